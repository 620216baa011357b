"""A stack's ledger, kept in its record in each of its homes."""

import threading
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from trueup.engine.observe.target import ConnectedTarget
from trueup.model.errors import PermanentError, RefusedError, TemporaryError, TrueupError
from trueup.model.ledger import Claims, Memory, Record, Target
from trueup.provider.connection import Providers
from trueup.provider.kind import AnyKind
from trueup.provider.parallel import in_parallel
from trueup.provider.records import OvertakenError
from trueup.stacks.record import journal
from trueup.stacks.record.claims import joined
from trueup.stacks.record.content import StackRecord
from trueup.stacks.record.home import Home, HomeRecords, list_records
from trueup.stacks.record.journal import RunJournal
from trueup.stacks.record.lease import RENEW_SECONDS, HeldError, Holder, LockLostError
from trueup.stacks.record.local import LocalState

_RETRY_SECONDS = 2


class RecordLedger:
    """Writes stay in memory until the record is held, and are saved in batches from then on."""

    def __init__(
        self, stack: str, providers: Providers, local: LocalState, was: str | None = None
    ) -> None:
        self._was = was
        self.stack, self._providers, self.local = stack, providers, local
        self.homes: dict[str, Home] = {}
        """By the target's id. Two blocks can be one home."""
        self.migrating: set[str] = set()
        """The blocks whose ledger is still in the database."""
        self._journal: RunJournal | None = None
        self._lost: str | None = None

    def visit(
        self, connections: Iterable[ConnectedTarget], listing: HomeRecords | None = None
    ) -> None:
        """Read the records of these targets' homes, unless one home's `listing` is at hand."""
        new = {
            connected.target.id: connected
            for connected in connections
            if connected.target.id not in self.homes
        }

        def home(connected: ConnectedTarget) -> Home:
            records = listing or list_records(connected)
            return Home(self.stack, connected, self._providers, self.local, records, self._was)

        self.homes.update(zip(new, in_parallel(home, new.values()), strict=True))

    @property
    def every_home(self) -> list[Home]:
        """With those under the stack's former name."""
        formers = [home.former for home in self.homes.values() if home.former]
        return [*formers, *self.homes.values()]

    def neighbours(self) -> list[StackRecord]:
        return [record for home in self.homes.values() for record in home.others]

    def migrate(self, target: Target) -> None:
        """Take in what the database has of a stack from before its record."""
        home, records = self.homes[target.id], self.local.records(self.stack, target)
        if self._was and not home.record and self.local.records(self._was, target):
            raise RefusedError(
                f"stack '{self._was}' has no record yet. Apply it once, then rename it."
            )
        if not records:
            return
        self.migrating.add(target.block)
        if home.record:
            kinds = home.connected.provider.kinds
            records = list(_untold(records, home.recall(target.block).records, kinds))
        home.write(target.block, records, ())

    @property
    def has_vanished(self) -> bool:
        """The database has seen a record of the stack, and now there is none."""
        recorded = any(home.record for home in self.homes.values())
        return not (recorded or self.migrating) and bool(self.local.targets(self.stack))

    # As a Ledger

    def recall(self, target: Target) -> Memory:
        return self.homes[target.id].recall(target.block)

    def claims(self, target: Target, kinds: Collection[str]) -> Claims:
        in_database = self.local.claims(self.stack, target, kinds)
        return joined(in_database, self.homes[target.id].claims(kinds))

    def announce(self, target: Target, records: Iterable[Record]) -> None:
        self.homes[target.id].announce(target.block, records)

    def write(self, target: Target, put: Iterable[Record] = (), drop: Iterable[str] = ()) -> None:
        put, drop, home = list(put), list(drop), self.homes[target.id]
        version = home.write(target.block, put, drop)
        if self._journal:
            self._save(home, version)
            answered = [*drop, *(record.address for record in put)]
            self._journal.note(target.block, (r for r in put if r.intent), answered)

    # The lease

    def check_lease(self) -> None:
        """Called before each request to a cloud."""
        if any(home.deadline and home.deadline.has_passed for home in [*self.homes.values()]):
            self._lost = self._lost or "it could not be renewed in time"
        if self._lost:
            raise LockLostError(self.stack, self._lost)

    @contextmanager
    def held(self, heads: Mapping[str, StackRecord], may_fall_back: bool) -> Iterator[None]:
        """Lock each record, and renew its lease.

        The caller releases the homes. Whatever it has not released is left as after a kill.
        """
        holder, done = Holder.new(), threading.Event()
        own = RunJournal(holder.run)
        renewer = threading.Thread(target=self._renew, args=(done,), daemon=True)
        renewer.start()
        try:
            self._lock_all(heads, holder, may_fall_back)
            self._journal = own
            yield
        finally:
            done.set()
            renewer.join()
            self._journal = None
            own.close()
            if not any(home.deadline for home in self.every_home):
                journal.discard(holder.run)

    def _lock_all(self, heads: Mapping[str, StackRecord], holder: Holder, fall_back: bool) -> None:
        for id, home in sorted(self.homes.items()):
            try:
                if home.former and home.former.record:
                    home.former.lock(home.former.record, holder, fall_back)
                home.lock(heads[id], holder, fall_back)
            except TrueupError as error:
                for each in self.every_home:
                    each.give_back()
                if isinstance(error, OvertakenError):
                    raise self._overtaken(home) from None
                raise
        for home in self.every_home:
            for lease in home.leases:
                journal.discard(lease.holder.run)

    def _overtaken(self, home: Home) -> HeldError:
        home.read()
        if lease := home.running:
            return home.refusal(lease)
        last = home.record.applied if home.record else None
        who = f"{last.user} on {last.host}" if last else "another run"
        return HeldError(
            f"Nothing was changed: {who} has locked stack '{self.stack}' since this plan was made. "
            "Run it again."
        )

    def _renew(self, done: threading.Event) -> None:
        pause = RENEW_SECONDS
        while not done.wait(pause):
            try:
                for home in self.every_home:
                    self._save(home, None)
                pause = RENEW_SECONDS
            except LockLostError:
                return
            except TrueupError:
                pause = _RETRY_SECONDS

    def _save(self, home: Home, version: int | None) -> None:
        try:
            home.save(version)
        except OvertakenError:
            self._lost = "its record was deleted, or taken by another run"
        except PermanentError as error:
            # Not a rejection of the write that was to follow.
            raise TemporaryError(f"cannot save the stack's record: {error}") from None
        self.check_lease()


def _untold(
    rows: Iterable[Record], known: Collection[Record], kinds: Mapping[str, AnyKind]
) -> Iterator[Record]:
    """A colleague has made the record from marks. It counts, but lacks what they cannot tell."""
    by_id, taken = {(r.kind, r.id): r for r in known}, {record.address for record in known}
    for row in (row for row in rows if row.id and not row.inline):
        if record := by_id.get((row.kind, row.id)):
            keys = {n: sorted({*some, *record.keys.get(n, ())}) for n, some in row.keys.items()}
            written = {n: digest for n, digest in row.digests.items() if n in record.assumed}
            yield replace(
                record,
                keys={**record.keys, **keys},
                digests={**record.digests, **written},
                assumed=sorted({*record.assumed} - ({*written} - {*row.assumed})),
            )
        elif not kinds[row.kind].marked:
            yield replace(row, address=f"{row.address} (former)") if row.address in taken else row
