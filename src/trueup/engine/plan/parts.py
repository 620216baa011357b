"""The parts that no entry wants: which of them go, and which a replacement takes over."""

from collections import defaultdict
from collections.abc import Iterator

from trueup.engine import hooks
from trueup.engine.expand.shorthand import label
from trueup.engine.observe.snapshot import Key, Snapshot
from trueup.engine.plan.carry_over import follow_part, is_the_old_object
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.planner import Planner
from trueup.engine.plan.verdicts import Verdict
from trueup.model import facts
from trueup.model.entry import Inline
from trueup.model.errors import KeyPath
from trueup.model.fields import Parts
from trueup.model.graph import Live
from trueup.model.resource import Fields
from trueup.provider.kind import AnyKind


def unlisted_parts(planner: Planner) -> Iterator[tuple[Decision, Verdict]]:
    """Add each to the planner before taking the next. An owner notes what it is to inherit."""
    wanted = defaultdict(list)
    for part in planner.decisions.values():
        if part.inline:
            wanted[part.inline].append(part)
    duplicates = {
        (duplicate.block, duplicate.live.kind, duplicate.live.id)
        for duplicate in planner.inputs.ownership.duplicates
    }
    for owner in [*planner.decisions.values(), *planner.removals]:
        if owner.removes or (owner.resolved and owner.manages):
            for name in owner.kind.parts:
                parts = _PartList(planner, owner, name, duplicates)
                yield from parts.decide(wanted[Inline(owner.address, name)])


class _PartList:
    def __init__(
        self, planner: Planner, owner: Decision, name: str, duplicates: set[tuple[str, str, str]]
    ) -> None:
        self._planner, self._owner, self._name, self._duplicates = planner, owner, name, duplicates
        self._block, self._inline = owner.block, Inline(owner.address, name)
        self._snapshot = planner.inputs.snapshots[owner.block]
        self._parts = owner.kind.parts[name]
        self._kind = planner.inputs.expanded.providers.kind(owner.block, self._parts.kind)
        assert self._kind.owner
        self._back = self._kind.owner.name

    def decide(self, wanted: list[Decision]) -> Iterator[tuple[Decision, Verdict]]:
        owner, name = self._owner, self._name
        listed_before = owner.removes and owner.record and name in owner.record.lists
        managed = bool(name in owner.lists or listed_before)
        going = [live for live in self._surplus() if self._goes(live, managed)]
        for live in going:
            yield self._delete(live, managed)
        if name in owner.lists:
            # What is about to be removed is noted too, in case the run ends before that.
            joined = [*(part.fields for part in wanted), *(live.fields for live in going)]
            if foreign := {id for fields in joined for _, id in self._foreign(fields)}:
                owner.listed = {**owner.listed, name: foreign}
        elif owner.manages:
            for item in self._taken_over(going):
                if part := self._made(item):
                    yield part, Verdict("create")

    def _surplus(self) -> Iterator[Live]:
        live = self._owner.live
        if live is None:
            return
        for part in self._snapshot.find(self._kind.name, self._back, live.id):
            if self._parts.covers(part.fields) and not self._planner.of(self._block, part):
                yield part

    def _goes(self, part: Live, managed: bool) -> bool:
        if part.declared or self._snapshot.other_owners(part, self._planner.inputs.expanded.name):
            return False
        if not managed:
            return self._owner.removes and (self._kind.cascades or not self._foreign(part.fields))
        # Its ledger may be out of reach, but a stack's mark on the other end tells whose it is.
        ends = (self._snapshot.get(*key) for key in self._unlisted(part))
        return not any(end and end.mark for end in ends)

    def _delete(self, part: Live, managed: bool) -> tuple[Decision, Verdict]:
        address = self._inline.address(_label(self._snapshot, self._kind, self._parts, part))
        decision = Decision(address, self._block, self._kind, live=part, inline=self._inline)
        if managed and self._unlisted(part):
            reason = "disconnects an object that somebody else has attached"
            return decision, Verdict("delete", data_loss=True).because(reason)
        return decision, Verdict("delete")

    def _foreign(self, fields: Fields) -> list[Key]:
        """The objects outside the stack that a part joins to its owner."""
        own = self._planner.inputs.ownership.address_of
        joined = hooks.joined_by(self._kind, fields, self._snapshot.graph)
        known = ((self._block, *key) for key in joined if not facts.pending(key[1]))
        return [key[1:] for key in known if key not in own and key not in self._duplicates]

    def _unlisted(self, part: Live) -> list[Key]:
        """Those of them that the stack's list never had."""
        listed = self._owner.record.keys.get(self._name, ()) if self._owner.record else ()
        return [key for key in self._foreign(part.fields) if key[1] not in listed]

    def _taken_over(self, going: list[Live]) -> list[Fields]:
        """A list that the file leaves out is made again in the owner's replacement."""
        owner, name, kind = self._owner, self._name, self._kind
        record = owner.record or owner.leftover
        remembered = record.inherited.get(name) if record else None
        if remembered is None and owner.action != "replace":
            return []
        if remembered and is_the_old_object(owner):
            remembered = [item for item in remembered if self._may_go_first(item)]
        held = [hooks.as_item(kind, self._parts, live.fields) for live in going]
        forecast = self._planner.forecast(self._block)
        items = ({n: v for n, v in item.items() if n in kind.plain_fields} for item in held)
        followed = [follow_part(owner, kind, i, forecast) for i in [*(remembered or ()), *items]]
        if None in followed:
            owner.reasons.append(f"cannot keep all of its {name}")
        kept = {
            label(stored, self._parts): (stored, sent) for stored, sent in filter(None, followed)
        }
        owner.inherited[name] = [stored for stored, _ in kept.values()]
        owner.unfinished = True
        return [sent for _, sent in kept.values()]

    def _may_go_first(self, item: Fields) -> bool:
        """Any other goes only with its owner, so somebody has taken it away if it is missing."""
        kind = self._kind
        linked = kind.listing.may_use or any(kind.fields[name].references for name in item)
        return bool(linked) or not kind.cascades

    def _made(self, item: Fields) -> Decision | None:
        owner, kind, graph = self._owner, self._kind, self._planner.graphs[self._block]
        fields = hooks.normalize(kind, {self._back: owner.id, **self._parts.fixed, **item}, graph)
        if self._snapshot.identified(kind, kind.identity(fields)):
            return None
        address = self._inline.address(label(item, self._parts))
        part = Decision(address, self._block, kind, inline=self._inline)
        part.fields, part.resolved, part.mark = fields, True, owner.mark
        return part


def _label(snapshot: Snapshot, kind: AnyKind, parts: Parts, live: Live) -> str:
    def name(id: str, target: str, path: KeyPath) -> str:
        return snapshot.graph.field(target, id, "name") or id

    item = hooks.as_item(kind, parts, live.fields)
    return label(
        {n: kind.fields[n].map_references(value, name) for n, value in item.items()}, parts
    )
