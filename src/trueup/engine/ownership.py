"""Which objects are the stack's: those that bear its mark, and those that its ledger names."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from trueup.engine.links import Usage
from trueup.engine.outline import Outline
from trueup.engine.snapshot import Snapshot
from trueup.model.graph import Live
from trueup.model.kind import Kind
from trueup.model.ledger import Record
from trueup.model.mark import Mark


@dataclass(frozen=True)
class Owned:
    block: str
    kind: Kind[Any]
    live: Live
    mark: Mark
    """The one that it bears, else the one that its record stands for."""
    record: Record | None


class Ownership:
    def __init__(
        self, outline: Outline, snapshots: Mapping[str, Snapshot], usage: Mapping[str, Usage]
    ) -> None:
        self._outline = outline
        self._snapshots = snapshots
        self.by_address: dict[str, Owned] = {}
        self.twins: list[Owned] = []
        """Objects that share their mark with one in `by_address`."""
        claims: defaultdict[str, dict[str, Owned]] = defaultdict(dict)
        for block in snapshots:
            for owned in self._owned_in(block):
                # Two blocks can be one cloud, and then see the same object.
                claims[owned.mark.address].setdefault(owned.live.id, owned)

        def precedence(owned: Owned) -> tuple[bool, bool, str, str]:
            recorded = owned.record is not None and owned.record.id == owned.live.id
            users = usage[owned.block].users(owned.live)
            kinds = outline.providers.of(owned.block).kinds
            # A new object may come with parts of its own, which show no use.
            used = owned.live.in_use or any(not kinds[user.kind].cascades for user, _ in users)
            return not recorded, not used, owned.live.created, owned.live.id

        for address, rivals in claims.items():
            first, *others = rivals.values()
            if others:
                first, *others = sorted(rivals.values(), key=precedence)
            self.by_address[address] = first
            self.twins += others
        self.address_of = {(o.block, o.live.kind, o.live.id): a for a, o in self.by_address.items()}

    def _owned_in(self, block: str) -> Iterator[Owned]:
        snapshot, name = self._snapshots[block], self._outline.name
        kinds = self._outline.providers.of(block).kinds
        records = [record for record in snapshot.records.values() if not record.inline]
        by_id = {(record.kind, record.id): record for record in records}
        for kind in kinds.values():
            for live in snapshot.all(kind.name) if kind.marked else ():
                if live.mark and self._counts(live, live.mark, block):
                    record = by_id.get((kind.name, live.id))
                    unanswered = snapshot.records.get(live.mark.address)
                    if record is None and unanswered and unanswered.id is None:
                        record = unanswered
                    yield Owned(block, kind, live, live.mark, record)
        for record in records:
            found = snapshot.recorded(kinds[record.kind], record)
            if found and found.mark is None:
                mark = Mark(name, snapshot.home, record.address, record.protect, record.keep)
                yield Owned(block, kinds[record.kind], found, mark, record)

    def _counts(self, live: Live, mark: Mark, block: str) -> bool:
        snapshot = self._snapshots[block]
        *alias, kind = mark.address.split(".")[:-1] or [""]
        named = ".".join([block.partition(".")[0], *alias])
        return (
            (mark.stack, mark.home) == (self._outline.name, snapshot.home)
            and kind == live.kind  # a snapshot may have copied its volume's mark
            and (live.kind, live.id) not in snapshot.beyond
            and (named == block or named not in self._snapshots)
        )
