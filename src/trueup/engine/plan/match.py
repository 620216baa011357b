"""Finding the object that an entry stands for, and whether the stack may have it."""

from collections.abc import Callable, Mapping

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.decision import Decision, Findings
from trueup.engine.plan.ownership import Owned, Ownership
from trueup.model.entry import Entry
from trueup.model.graph import Live
from trueup.model.ledger import Claim, Record
from trueup.model.mark import is_instance_id
from trueup.model.resource import Fields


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
        self._outline, self._snapshots, self._ownership = expanded, snapshots, ownership
        self._findings, self._is_claimed = findings, is_claimed
        self._spoken_for = {
            *expanded.entries,
            *(e.former_address for e in expanded.entries.values()),
        }

    def owned(self, entry: Entry) -> Owned | None:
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

    def orphan(self, block: str, live: Live | None) -> Owned | None:
        """How the stack owns an object whose own entry has left the file."""
        address = self._ownership.address_of.get((block, live.kind, live.id)) if live else None
        return self._ownership.by_address[address] if address else None

    def sharers(self, block: str, live: Live) -> list[Claim]:
        """The instances of one catalog own an equal object together."""
        if not is_instance_id(self._outline.name):
            return []
        others = self._snapshots[block].other_owners(live, self._outline.name)
        return [claim for claim in others if is_instance_id(claim.stack)]

    def equal(self, entry: Entry, fields: Fields) -> Live | None:
        """For a kind that can bear no mark: a free object with the entry's natural key."""
        kind = self._outline.kind(entry)
        matches = self._snapshots[entry.block].identified(kind, kind.identity(fields))
        free = [live for live in matches if self._is_free(entry.block, live)]
        return max(free, key=lambda live: live.in_use, default=None)

    def taken_over(
        self, decision: Decision, entry: Entry, fields: Fields, place: str | None
    ) -> Live | None:
        """The object that an entry without one of its own should have, if it is not to be made."""
        kind, adopt, snapshot = decision.kind, entry.options.adopt, self._snapshots[entry.block]
        if isinstance(adopt, str):
            matches = [live] if (live := snapshot.get(kind.name, adopt)) else []
            if not (matches or snapshot.offline or entry.address in snapshot.records):
                message = f"adopt: {snapshot.label} has no {kind.noun} with the id {adopt}"
                self._findings.problems.append(entry.problem(message, "adopt"))
        elif not kind.marked:
            matches = [live] if (live := self.equal(entry, fields)) else []
        elif adopt:
            matches = snapshot.find(kind.name, kind.named_by, fields.get(kind.named_by))
            matches = [live for live in matches if live.place in (None, place)]
            decision.reasons += [] if matches else ["there is none to adopt"]
        else:
            return None
        if adopt and (mistake := self._obstacle(entry, matches)):
            self._findings.refuse(decision, f"adopt: {mistake}", "adopt")
            return None
        return matches[0] if matches else None

    def describes(self, decision: Decision, live: Live, place: str | None) -> bool:
        """Whether the file, and not only the record, says that this is the entry's object."""
        kind, graph = decision.kind, self._snapshots[decision.block].graph
        name = decision.fields.get(kind.named_by)
        named = name is not None and name == live.fields.get(kind.named_by)
        # Such as its name within its domain.
        theirs = {h.scope for h in kind.exclusives(live.fields, graph) if h.field == kind.named_by}
        ours = {
            h.scope for h in kind.exclusives(decision.fields, graph) if h.field == kind.named_by
        }
        return named and live.place in (None, place) and ours == theirs

    def check_not_another(self, decision: Decision, entry: Entry, live: Live) -> None:
        """An id that is gone is no mistake: a replacement leaves one in the file."""
        adopt, snapshot = entry.options.adopt, self._snapshots[entry.block]
        if isinstance(adopt, str) and adopt != live.id and snapshot.get(entry.kind, adopt):
            message = f"adopt: this address has {live.id} already. Give {adopt} a key of its own."
            self._findings.refuse(decision, message, "adopt")

    def _is_free(self, block: str, live: Live) -> bool:
        address = self._ownership.address_of.get((block, live.kind, live.id))
        return not self._is_claimed(block, live) and (
            address is None or address not in self._spoken_for
        )

    def _obstacle(self, entry: Entry, matches: list[Live]) -> str | None:
        snapshot, name = self._snapshots[entry.block], self._outline.name
        if len(matches) > 1:
            return f"several have this name: {', '.join(m.id for m in matches)}. Give the id."
        for live in matches:
            if (live.kind, live.id) in snapshot.beyond:
                return f"{live.id} lies outside the places that this stack names"
            if not self._is_free(entry.block, live):
                return f"{live.id} already belongs to another address of this stack"
            if self.orphan(entry.block, live) or self._is_copy(live):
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
        return self._outline.kind(entry).always_exists
