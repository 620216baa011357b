"""A stack's record in one home: reading it, changing it in memory, and saving it."""

import threading
import time
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

from trueup.engine.observe.target import ConnectedTarget
from trueup.model.errors import ForbiddenError, RefusedError, TrueupError
from trueup.model.ledger import Claims, Memory, Record
from trueup.provider.connection import Providers
from trueup.provider.records import RecordLock, RecordStore, StoredRecord, record_key
from trueup.stacks.record import content
from trueup.stacks.record.claims import claims_in, readable
from trueup.stacks.record.content import StackRecord
from trueup.stacks.record.lease import (
    LEASE_SECONDS,
    RENEW_SECONDS,
    Deadline,
    HeldError,
    Holder,
    RecordLease,
)
from trueup.stacks.record.local import LocalState
from trueup.stacks.record.pending import PendingLedger

_WATCH_SECONDS = 2.0


class HomeRecords(NamedTuple):
    """The records of all the stacks in a home."""

    by_key: Mapping[str, StoredRecord]
    denial: str | None = None
    """Why this user can have none."""


def list_records(connected: ConnectedTarget) -> HomeRecords:
    try:
        return HomeRecords(connected.cloud.records.read())
    except ForbiddenError as error:
        return HomeRecords({}, str(error))


class Home:
    def __init__(
        self,
        stack: str,
        connected: ConnectedTarget,
        providers: Providers,
        local: LocalState,
        listing: HomeRecords,
        was: str | None = None,
    ) -> None:
        self.connected, self._stack, self._was = connected, stack, was
        self._providers, self._local = providers, local
        self._user = connected.cloud.defaults.get("user")
        self._lock: RecordLock | None = None
        self._saving = threading.Lock()
        self.deadline: Deadline | None = None
        self._load(listing)

    # Reading

    def read(self) -> None:
        self._load(list_records(self.connected))

    def _load(self, listing: HomeRecords) -> None:
        self._store: RecordStore = self.connected.cloud.records
        self._all, self.unstorable = listing
        key, target = record_key(self._stack), self.connected.target
        if key not in self._all and key in (in_database := self._local.fallback_records(target)):
            self._store, self._all = self._local.fallback(target), {**in_database, **self._all}
        self._stored = self._all.get(key)
        self.record = self._unpacked(self._stored) if self._stored else None
        objects = self.record.objects if self.record else {}
        self.former = self._former(listing)
        """The record under the stack's former name, while the stack is being renamed."""
        self.leases: list[RecordLease] = []
        """Those of other runs, alive or killed."""
        if self._stored and (lease := RecordLease.of(self._stored, self._store)):
            self.leases.append(lease)
            objects = {block: lease.dated(block, records) for block, records in objects.items()}
        if self._stored:
            self.leases += filter(
                None, (RecordLease.of(bid, self._store) for bid in self._stored.bids)
            )
        if self.record is None and self.former and self.former.record:
            old = self.former.record
            self.record = replace(old, stack=self._stack, renamed_from=old.stack)
            objects = self.former.ledger.objects(with_announced=False)[1]
        self.ledger: PendingLedger = PendingLedger(objects)

    @property
    def former_name(self) -> str | None:
        """Once a rename is done, `was` means nothing, since another stack may take the name."""
        return self.record.renamed_from if self.record else self._was

    def _former(self, listing: HomeRecords) -> "Home | None":
        if (name := self.former_name) is None or self._was == self._stack:
            return None
        home = Home(name, self.connected, self._providers, self._local, listing, was=name)
        if home.record and home.record.renamed_from and self.record is None:
            raise RefusedError(
                f"stack '{name}' is still being renamed from '{home.record.renamed_from}'. "
                "Apply it once under that name first."
            )
        return home if home.record else None

    @property
    def running(self) -> RecordLease | None:
        return next((lease for lease in self.leases if lease.is_alive), None)

    def _unpacked(self, stored: StoredRecord) -> StackRecord | None:
        if stored.content is None:
            return None
        try:
            record = content.unpack(stored.content)
            content.check(record, self._stack, self._providers)
        except content.UnreadableError as error:
            advice = " If it cannot be mended, delete it: the next apply rebuilds it from marks."
            raise RefusedError(
                f"cannot use the record of stack '{self._stack}', which is {stored.where} in "
                f"{self.connected.target.label}: {error}."
                + ("" if isinstance(error, content.NewerError) else advice)
            ) from None
        return record

    def wait_until_free(self, tell: Callable[[str], None]) -> None:
        """Only a renewal tells a run on another machine from one that was killed there."""
        first_seen = {(lease.holder, lease.renewed) for lease in self.leases}
        give_up, told = time.monotonic() + LEASE_SECONDS + RENEW_SECONDS, False
        while lease := self.running:
            renewed = (lease.holder, lease.renewed) not in first_seen
            if lease.traces or renewed or time.monotonic() > give_up:
                raise self.refusal(lease)
            left = min(LEASE_SECONDS - lease.idle, LEASE_SECONDS)
            if not told:
                tell(
                    f"Stack '{self._stack}' is held by {lease.holder}. "
                    f"Waiting up to {left:.0f} s to see if that run was killed."
                )
            time.sleep(min(left, _WATCH_SECONDS))
            told = True
            self.read()

    def refusal(self, lease: RecordLease) -> HeldError:
        return HeldError(
            f"stack '{self._stack}' is in use by another run: {lease.holder}. "
            "Try again when that ends."
        )

    def recall(self, block: str) -> Memory:
        own = (r for r in self.ledger.records(block) if r.user in (None, self._user))
        records = [replace(record, user=None) if record.user else record for record in own]
        if self.record is None:
            return Memory(records, former_name=self.former_name)
        theirs = frozenset(record.address for record in self.of_other_users(block))
        kinds, places = frozenset(self.record.kinds), frozenset(self.record.places)
        return Memory(records, True, kinds, places, theirs, self.former_name)

    def of_other_users(self, block: str) -> list[Record]:
        return [r for r in self.ledger.records(block) if r.user not in (None, self._user)]

    def claims(self, kinds: Collection[str]) -> Claims:
        return claims_in(self._neighbours, kinds, self._user) if kinds else {}

    @cached_property
    def _neighbours(self) -> list[StackRecord]:
        """All the records here."""
        return [self.record, *self.others] if self.record else self.others

    @cached_property
    def others(self) -> list[StackRecord]:
        found = readable(stored for stored in self._all.values() if stored is not self._stored)
        return [record for record in found if record.stack != self.former_name]

    # Changing it

    def announce(self, block: str, records: Iterable[Record]) -> None:
        self.ledger.announce(block, map(self._with_user, records))

    def write(self, block: str, put: Iterable[Record], drop: Iterable[str]) -> int:
        """Returns the version that must be saved before the intents among them are acted on."""
        keys = [(address, user) for address in drop for user in {None, self._user}]
        return self.ledger.write(block, [*map(self._with_user, put)], keys)

    def _with_user(self, record: Record) -> Record:
        if not self.connected.provider.kinds[record.kind].tracking.personal:
            return record
        return replace(
            record,
            user=self._user,
            successor=record.successor and self._with_user(record.successor),
        )

    def lock(self, head: StackRecord, holder: Holder, may_fall_back: bool) -> None:
        """`head` is all that the record is to say beside its objects."""
        self._head, deadline = head, Deadline()
        self._saved, packed = self._packed(with_announced=True)
        stored, in_cloud = self._stored, self._store is self.connected.cloud.records
        text, fallback = holder.as_text(), self._local.fallback(self.connected.target)
        try:
            self._lock = self.connected.cloud.records.lock(
                self._stack, stored if in_cloud else None, packed, text
            )
        except ForbiddenError as error:
            if in_cloud and self.record:
                raise RefusedError(
                    f"Nothing was changed: this user cannot write the stack's record in "
                    f"{self.connected.target.label}: {error}"
                ) from None
            if not may_fall_back:
                raise RefusedError(
                    f"Nothing was changed: {self.connected.target.label} lets this user store no "
                    f"record of the stack: {error}. To keep it in a database that all who apply "
                    "the stack share, name that with --db."
                ) from None
            self._lock = fallback.lock(self._stack, None if in_cloud else stored, packed, text)
        else:
            if not in_cloud:
                fallback.discard(self._stack)
        self.deadline = deadline

    def save(self, version: int | None = None) -> None:
        """Renew the lease. With a `version`, only if that has not been saved meanwhile."""
        with self._saving:
            if self._lock is None or (version is not None and version <= self._saved):
                return
            deadline, saving, packed = Deadline(), self._saved, None
            if self.ledger.version != self._saved:
                saving, packed = self._packed(with_announced=True)
            self._lock.save(packed)
            self._saved, self.deadline = saving, deadline

    def release(self, head: StackRecord) -> None:
        """What was announced and never begun is dropped."""
        with self._saving:
            assert self._lock
            self._head = head
            self._lock.release(self._packed(with_announced=False)[1])
            self._lock = self.deadline = None

    def delete(self) -> None:
        with self._saving:
            assert self._lock
            self._lock.delete()
            self._lock = self.deadline = None

    def give_back(self) -> None:
        """As it was, after a run that could not begin."""
        with suppress(TrueupError):
            if self._lock and self._stored and self._stored.content:
                self._lock.release(self._stored.content)
            elif self._lock:
                self._lock.delete()
        self._lock = self.deadline = None

    def _packed(self, with_announced: bool) -> tuple[int, str]:
        version, objects = self.ledger.objects(with_announced)
        return version, content.pack(replace(self._head, objects=objects))
