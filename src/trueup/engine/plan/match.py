"""Finding the object that an entry stands for, and whether the stack may have it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from trueup.engine import hooks
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.decision import Decision, Findings
from trueup.engine.plan.ownership import Owned, Ownership
from trueup.engine.plan.verdicts import Refusal
from trueup.model.entry import Entry
from trueup.model.graph import Live
from trueup.model.ledger import Claim, Record
from trueup.model.mark import is_instance_id
from trueup.model.resource import Fields
from trueup.provider.abilities import AdoptsShorthand, has
from trueup.provider.kind import AnyKind


@dataclass(frozen=True)
class Match:
    entry: Entry
    live: Live | None = None
    owned: Owned | None = None
    """How the stack owns that object, if it does."""
    fields: Fields | None = None
    """The wanted ones. None where the entry has a mistake."""
    unfinished: bool = False
    reasons: tuple[str, ...] = ()
    refusals: tuple[Refusal, ...] = ()


class Matcher:
    """Serves one pass over the entries. `is_claimed` tells what that has given out so far."""

    def __init__(
        self,
        expanded: ExpandedStack,
        snapshots: Mapping[str, Snapshot],
        ownership: Ownership,
        findings: Findings,
        is_claimed: Callable[[str, Live], object],
    ) -> None:
        self._expanded, self._snapshots, self._ownership = expanded, snapshots, ownership
        self._findings, self._is_claimed = findings, is_claimed
        self._spoken_for = {
            *expanded.entries,
            *(e.former_address for e in expanded.entries.values()),
        }

    def match(
        self,
        entry: Entry,
        fields_of: Callable[[Entry, Live | None], Fields | None],
        place_of: Callable[[Entry, Fields], str | None],
    ) -> Match:
        """The wanted fields depend on the object that stays, and a natural key on the fields."""
        owned = self._owned(entry)
        if unfinished := bool(owned and owned.record and owned.record.unfinished):
            entry = replace(entry, options=entry.options.changed(ignore=()))
        live = owned.live if owned else None
        if live and live.name and entry.keeps_name:
            entry = replace(entry, fields=entry.fields | {"name": live.name})
        fields = fields_of(entry, live)
        match = Match(entry, live, owned, fields, unfinished)
        if fields is not None and not (live and self._still_stands_for(entry, fields, live)):
            place = place_of(entry, fields)
            match = replace(match, entry=self._adopting_with_parent(entry, fields, place))
            match = self._taken_over(match, fields, place)
            if match.live and not entry.inline:
                match = replace(match, fields=fields_of(entry, match.live))
        if match.live and (mistake := self._names_another(entry, match.live)):
            return replace(match, refusals=(Refusal(f"adopt: {mistake}", ["adopt"]),))
        return match

    def _still_stands_for(self, entry: Entry, fields: Fields, live: Live) -> bool:
        """An entry whose natural key has changed may now stand for another object that exists."""
        kind = self._expanded.kind(entry)
        same = kind.marked or kind.identity(fields) == kind.identity(live.fields)
        return same or not self._equal(entry, fields)

    def _owned(self, entry: Entry) -> Owned | None:
        by_address = self._ownership.by_address
        owned = by_address.get(entry.address) or by_address.get(entry.former_address or "")
        if owned and (owned.block, owned.live.kind) == (entry.block, entry.kind):
            return owned
        return None

    def leftover(self, entry: Entry) -> Record | None:
        records = self._snapshots[entry.block].records
        record = records.get(entry.address) or records.get(entry.former_address or "")
        if record and record.address not in self._ownership.by_address and not record.inline:
            return record
        return None

    def _orphan(self, block: str, live: Live | None) -> Owned | None:
        """How the stack owns an object whose own entry has left the file."""
        address = self._ownership.address_of.get((block, live.kind, live.id)) if live else None
        return self._ownership.by_address[address] if address else None

    def has_changed_block(self, block: str, live: Live) -> bool:
        """Whether the stack owns it through another block of that home, which has let it go."""
        for other, snapshot in self._snapshots.items():
            address = self._ownership.address_of.get((other, live.kind, live.id))
            if address and other != block and snapshot.label == self._snapshots[block].label:
                return address not in self._spoken_for
        return False

    def sharers(self, block: str, live: Live) -> list[Claim]:
        """The instances of one catalog own an equal object together."""
        if not is_instance_id(self._expanded.name):
            return []
        others = self._snapshots[block].other_owners(live, self._expanded.name)
        return [claim for claim in others if is_instance_id(claim.stack)]

    def co_owners(self, block: str, kind: AnyKind, live: Live) -> list[Claim]:
        """Two stacks may both have made it, where a request for an equal object succeeds."""
        if is_instance_id(self._expanded.name) or kind.tracking.always_exists:
            return self.sharers(block, live)
        return self._snapshots[block].other_owners(live, self._expanded.name)

    def _equal(self, entry: Entry, fields: Fields) -> Live | None:
        """For a kind that can bear no mark: a free object with the entry's natural key."""
        kind = self._expanded.kind(entry)
        matches = self._snapshots[entry.block].identified(kind, kind.identity(fields))
        free = [live for live in matches if self._is_free(entry.block, live)]
        return max(free, key=lambda live: live.in_use, default=None)

    def _adopting_with_parent(self, entry: Entry, fields: Fields, place: str | None) -> Entry:
        """The shorthand of an adopted object stands for what that has already, such as a port."""
        parent = self._expanded.entries.get(entry.parent or "")
        if parent is None or not parent.options.adopt:
            return entry
        kind, snapshot = self._expanded.kind(parent), self._snapshots[entry.block]
        adopted = self._adopted_by(parent, place)
        if adopted is None or not has(kind, AdoptsShorthand):
            return entry
        for id in kind.already_has(adopted, entry.kind, fields, snapshot.graph):
            live = snapshot.get(entry.kind, id)
            if live and self._is_free(entry.block, live) and not self._is_named(parent, live):
                return replace(entry, options=entry.options.changed(adopt=id))
        return entry

    def _adopted_by(self, entry: Entry, place: str | None) -> Live | None:
        """Asked before the entry's own turn, which reports any mistake."""
        snapshot, adopt = self._snapshots[entry.block], entry.options.adopt
        if owned := self._owned(entry):
            return owned.live
        if isinstance(adopt, str):
            return snapshot.get(entry.kind, adopt)
        named_by = self._expanded.kind(entry).tracking.named_by
        named = snapshot.find(entry.kind, named_by, entry.fields.get(named_by))
        return next((live for live in named if live.place in (None, place)), None)

    def _is_named(self, parent: Entry, live: Live) -> bool:
        """Whether the file asks for this object by name or id, in `parent` or in another entry."""
        asked: list[object] = []
        for name, field in self._expanded.kind(parent).fields.items():
            references = field.referred(parent.fields.get(name))
            asked += (reference for reference, kind, _ in references if kind == live.kind)
        for other in self._expanded.entries.values():
            sought = other.options.adopt or other.options.existing
            if sought and (other.block, other.kind) == (parent.block, live.kind):
                asked.append(other.fields.get("name", other.key) if sought is True else sought)
        return live.id in asked or live.name in asked

    def _taken_over(self, match: Match, fields: Fields, place: str | None) -> Match:
        """With the object that an entry without one of its own should have, if there is one."""
        entry, match = match.entry, replace(match, live=None, owned=None)
        kind, adopt = self._expanded.kind(entry), entry.options.adopt
        snapshot, named_by = self._snapshots[entry.block], kind.tracking.named_by
        found: list[Live] = []
        if isinstance(adopt, str):
            found += filter(None, [snapshot.get(kind.name, adopt)])
            if not (found or snapshot.offline or entry.address in snapshot.records):
                message = f"adopt: {snapshot.label} has no {kind.noun} with the id {adopt}"
                self._findings.problems.append(entry.problem(message, "adopt"))
        elif not kind.marked:
            found += filter(None, [self._equal(entry, fields)])
        elif adopt or entry.follows_name:
            named = snapshot.find(kind.name, named_by, fields.get(named_by))
            found += (live for live in named if live.place in (None, place))
            if not adopt:
                own = (live for live in found if self._orphan(entry.block, live))
                found = [live for live in own if self._is_free(entry.block, live)]
            elif not found:
                return replace(match, reasons=("`adopt` found no object with this name",))
        if adopt and (mistake := self._obstacle(entry, found)):
            return replace(match, refusals=(Refusal(f"adopt: {mistake}", ["adopt"]),))
        live = next(iter(found), None)
        return replace(match, live=live, owned=self._orphan(entry.block, live))

    def describes(self, decision: Decision, live: Live, place: str | None) -> bool:
        """Whether the file, and not only the record, says that this is the entry's object."""
        kind, graph = decision.kind, self._snapshots[decision.block].graph
        name = decision.fields.get(kind.tracking.named_by)
        named = name is not None and name == live.fields.get(kind.tracking.named_by)
        # Such as its name within its domain.
        theirs = {
            h.scope
            for h in hooks.exclusives(kind, live.fields, graph)
            if h.field == kind.tracking.named_by
        }
        ours = {
            h.scope
            for h in hooks.exclusives(kind, decision.fields, graph)
            if h.field == kind.tracking.named_by
        }
        return named and live.place in (None, place) and ours == theirs

    def _names_another(self, entry: Entry, live: Live) -> str | None:
        """An id that is gone is no mistake: a replacement leaves one in the file."""
        adopt, snapshot = entry.options.adopt, self._snapshots[entry.block]
        if isinstance(adopt, str) and adopt != live.id and snapshot.get(entry.kind, adopt):
            return f"this address has {live.id} already. Give {adopt} a key of its own."
        return None

    def _is_free(self, block: str, live: Live) -> bool:
        address = self._ownership.address_of.get((block, live.kind, live.id))
        return not self._is_claimed(block, live) and (
            address is None or address not in self._spoken_for
        )

    def _obstacle(self, entry: Entry, matches: list[Live]) -> str | None:
        snapshot, name = self._snapshots[entry.block], self._expanded.name
        if len(matches) > 1:
            ids = ", ".join(live.id for live in matches)
            return f"several objects have this name: {ids}. Set `adopt` to one of these ids."
        for live in matches:
            if (live.kind, live.id) in snapshot.beyond:
                return f"{live.id} is in a project or namespace that this stack does not name"
            if not self._is_free(entry.block, live):
                return f"{live.id} already belongs to another address of this stack"
            if self._orphan(entry.block, live) or self._is_copy(live):
                continue
            if live.mark:
                return f"{live.id} belongs to stack '{live.mark.stack}', as {live.mark.address}"
            others = snapshot.other_owners(live, name)
            if others and not (self.sharers(entry.block, live) or self._is_everyones(entry)):
                return f"{live.id} belongs to stack '{others[0].stack}', as {others[0].address}"
        return None

    def _is_copy(self, live: Live) -> bool:
        copies = self._ownership.copies.get(live.mark.address, ()) if live.mark else ()
        return any(copy.live is live for copy in copies)

    def _is_everyones(self, entry: Entry) -> bool:
        return self._expanded.kind(entry).tracking.always_exists
