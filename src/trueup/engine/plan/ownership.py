"""Which objects are the stack's: those that its ledger names, and those that bear its mark."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.duplicates import families, made_together
from trueup.engine.plan.links import Usage
from trueup.model.address import Address, provider_of
from trueup.model.empty import no_items
from trueup.model.graph import Live
from trueup.model.ledger import Record
from trueup.model.mark import Mark, is_instance_id
from trueup.provider.kind import AnyKind


@dataclass(frozen=True, slots=True)
class Owned:
    block: str
    kind: AnyKind
    live: Live
    mark: Mark
    """The one that it bears, else the one that its record stands for."""
    record: Record | None
    proven: bool = True
    """False if it has lost its mark, and only a record that others can edit vouches for it."""
    accounted: bool = True
    """False if it bears the mark, but no request of this stack's is known to have made it."""

    @property
    def is_recorded(self) -> bool:
        return self.record is not None and (self.record.id == self.live.id or not self.kind.marked)


class Ownership:
    def __init__(
        self, expanded: ExpandedStack, snapshots: Mapping[str, Snapshot], usage: Mapping[str, Usage]
    ) -> None:
        self._expanded, self._snapshots, self._usage = expanded, snapshots, usage
        self.by_address: dict[str, Owned] = {}
        self.duplicates: list[Owned] = []
        """Objects that share their mark and their name with one in `by_address`."""
        self.copies: defaultdict[str, list[Owned]] = defaultdict(list)
        """By address, other people's objects whose description was copied from the stack's."""
        self.taken: dict[str, Live] = {}
        """By address, recorded objects that now bear another stack's mark."""
        self.retired = list({o.live.id: o for b in snapshots for o in self._retired_in(b)}.values())
        """Objects that an earlier apply could not delete yet."""
        self._deposed: list[Owned] = []
        claims: defaultdict[str, dict[str, Owned]] = defaultdict(dict)
        for block in snapshots:
            for owned in self._owned_in(block):
                # Two blocks can be one cloud, and then see the same object.
                claims[owned.mark.address].setdefault(owned.live.id, owned)
        contested = [
            (o.block, o.live) for rs in claims.values() for o in rs.values() if len(rs) > 1
        ]
        self._family_ranks = families(contested, usage)
        for address, rivals in claims.items():
            self._choose(address, list(rivals.values()))
        self.address_of = {(o.block, o.live.kind, o.live.id): a for a, o in self.by_address.items()}

    def copies_at(self, *addresses: str | None) -> Sequence[str]:
        ids = sorted(copy.live.id for a in addresses for copy in self.copies.get(a or "", ()))
        return ids or no_items()

    def deposed_at(self, *addresses: str | None) -> Sequence[str]:
        ids = [o.live.id for o in self._deposed if o.mark.address in addresses]
        return ids or no_items()

    def _choose(self, address: str, rivals: list[Owned]) -> None:
        if len(rivals) == 1 and rivals[0].is_recorded:
            self.by_address[address] = rivals[0]
            return
        snapshot = self._snapshots[rivals[0].block]
        record = snapshot.records.get(address) or Record(address, "")
        first: Owned | None = None
        for owned in sorted(
            rivals, key=lambda o: (o.live.id in record.deposed, self._precedence(o))
        ):
            if first and owned.live.id in record.deposed:
                self._deposed.append(owned)
                self.duplicates.append(owned)
            elif self._is_copy(owned, record, first):
                self.copies[address].append(owned)
            elif first is None:
                accounted = owned.record is not None or self._mark_suffices(owned, snapshot)
                first = self.by_address[address] = replace(owned, accounted=accounted)
            elif owned.proven:
                resent = record.resent or record.may_have_made_one
                accounted = resent and made_together(first.live, owned.live)
                self.duplicates.append(replace(owned, accounted=accounted))

    def _mark_suffices(self, owned: Owned, snapshot: Snapshot) -> bool:
        """With no record to ask, only its name tells the stack's object from a colleague's copy."""
        named = is_instance_id(self._expanded.name) or self._has_its_name(owned)
        return named and not snapshot.from_cloud

    def _is_copy(self, owned: Owned, record: Record, first: Owned | None) -> bool:
        """A request that was sent twice makes two objects of one name. A person picks another."""
        if owned.is_recorded or owned.live.id in record.deposed:
            return False
        if owned.live.id in record.copies:
            return True
        if first:
            return owned.live.name != first.live.name
        return record.id is not None and not self._has_its_name(owned)

    def _has_its_name(self, owned: Owned) -> bool:
        entry = self._expanded.entries.get(owned.mark.address)
        if entry and not entry.keeps_name:
            return owned.live.name in (None, entry.fields.get("name"))
        path = Address(owned.mark.address).path
        return owned.live.name in (None, path, path.replace("/", "-"))

    def _precedence(self, owned: Owned) -> tuple[Any, ...]:
        live, kinds = owned.live, self._expanded.providers.of(owned.block).kinds
        users = self._usage[owned.block].users(live)
        # A new object may come with parts of its own, which show no use.
        used = live.in_use or any(not kinds[user.kind].cascades for user, _ in users)
        return (
            not owned.proven,
            not owned.is_recorded,
            not self._has_its_name(owned),
            not used,
            self._family_ranks.get((owned.block, live.kind, live.id), ()),
            live.created,
            live.id,
        )

    def _retired_in(self, block: str) -> Iterator[Owned]:
        for kind in self._expanded.providers.of(block).kinds.loaded():
            for live in self._snapshots[block].marked_by(kind.name, self._expanded.name):
                if live.retired and self._counts(live, live.retired, block):
                    yield Owned(block, kind, live, live.retired, None)

    def _owned_in(self, block: str) -> Iterator[Owned]:
        snapshot, name = self._snapshots[block], self._expanded.name
        kinds = self._expanded.providers.of(block).kinds
        records = [record for record in snapshot.records.values() if not record.inline]
        by_id = {(record.kind, record.id): record for record in records}
        successors = {id: record.address for record in records for id in record.deposed}
        for kind in (kind for kind in kinds.loaded() if kind.marked):
            for each in snapshot.marked_by(kind.name, name):
                if each.mark and self._counts(each, each.mark, block):
                    known = by_id.get((kind.name, each.id))
                    mark = each.mark
                    if known is None and each.id in successors:  # which may have a new key
                        mark = replace(mark, address=successors[each.id])
                    yield self._marked(block, kind, each, mark, known)
        for record in records:
            kind = kinds[record.kind]
            live = snapshot.recorded(kind, record)
            if live is None or live.retired or (live.mark and self._counts(live, live.mark, block)):
                continue
            if live.mark is None or self._is_ours(live.mark, snapshot):
                mark = Mark(name, snapshot.home, record.address, record.protect, record.keep)
                proven = not kind.marked or self._is_proven(live, record, snapshot)
                yield Owned(block, kind, live, mark, record, proven)
            elif record.intent is None:
                self.taken[record.address] = live

    def _marked(
        self, block: str, kind: AnyKind, live: Live, mark: Mark, record: Record | None
    ) -> Owned:
        snapshot = self._snapshots[block]
        if record is None:
            unanswered = snapshot.records.get(mark.address)
            record = unanswered if unanswered and unanswered.id is None else None
        elif snapshot.from_cloud and not record.intent:
            # Somebody may have pasted an older description, or that of another of its objects.
            flags = (mark.protect or record.protect, mark.keep or record.keep)
            if (mark.address, mark.protect, mark.keep) != (record.address, *flags):
                mark = Mark(mark.stack, mark.home, record.address, *flags)
        return Owned(block, kind, live, mark, record)

    def _is_proven(self, live: Live, record: Record, snapshot: Snapshot) -> bool:
        """Whoever can edit a stack record can already write to all that is in its home."""
        if not snapshot.from_cloud or live.place == snapshot.home:
            return True
        entry = self._expanded.entries.get(record.address)
        if entry is None:
            return False
        by_name = entry.options.adopt is True and live.name == entry.fields.get("name")
        return by_name or entry.options.adopt == live.id

    def _is_ours(self, mark: Mark, snapshot: Snapshot) -> bool:
        names = (self._expanded.name, snapshot.former_name)
        return mark.stack in names and mark.home == snapshot.home

    def _counts(self, live: Live, mark: Mark, block: str) -> bool:
        snapshot = self._snapshots[block]
        address = Address(mark.address)
        named = address.block(provider_of(block))
        return (
            self._is_ours(mark, snapshot)
            and address.kind == live.kind  # a snapshot may have copied its volume's mark
            and (live.kind, live.id) not in snapshot.beyond
            and (named == block or named not in self._snapshots)
        )
