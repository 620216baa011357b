"""A field that the file leaves out is not the stack's, so a replacement must not lose it.

What is taken over goes into the record, in case the run is killed after the delete. There, a
reference to one of the stack's own objects is `@ADDRESS`, since that may be made again too.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from trueup.engine import hooks
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan.compare import overlaid
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.links import Usage
from trueup.engine.plan.ownership import Ownership
from trueup.model.fields import Additive, Field, Replaces, Sensitive
from trueup.model.graph import Graph
from trueup.model.ledger import OWN_OBJECT
from trueup.model.resource import Fields
from trueup.provider.abilities import LOST
from trueup.provider.kind import AnyKind


@dataclass(frozen=True)
class Forecast:
    """One cloud after the plan, as the last pass over the entries found."""

    block: str
    snapshot: Snapshot
    ownership: Ownership
    usage: Usage
    kinds: Mapping[str, AnyKind]
    graph: Graph
    decisions: Mapping[str, Decision]
    """By address, and by former address."""

    def follow(self, decision: Decision, reference: str, kind: str) -> tuple[str, str] | None:
        """A reference as the record has it and as it is sent, or None if it leads nowhere."""
        address = self.ownership.address_of.get((self.block, kind, reference))
        if reference.startswith(OWN_OBJECT):
            address = reference.removeprefix(OWN_OBJECT)
        other = self.decisions.get(address or "")
        if other and other.manages and other.kind.name == kind:
            return OWN_OBJECT + other.address, other.id
        if other and other.action == "delete":
            return None
        live = self.snapshot.get(kind, reference)
        if live is None and not hooks.accepts_unlisted_id(self.kinds[kind], reference):
            decision.unseen |= set() if address else {(kind, reference)}
            return None
        visible = live is None or live.shared or live.place in (None, self._place(decision))
        return (reference, reference) if visible else None

    def is_taken(self, decision: Decision, fields: Fields, name: str) -> bool:
        """Whether another object has since taken what this field needs, and keeps it."""
        for wanted in hooks.exclusives(decision.kind, fields, self.graph):
            rivals = self.usage.holders.against(wanted) if wanted.field == name else ()
            for theirs, live in rivals:
                node = self.graph.get(live.kind, live.id) if live is not decision.live else None
                if node and theirs in hooks.exclusives(
                    self.kinds[live.kind], node.fields, self.graph
                ):
                    return True
        return False

    def _place(self, decision: Decision) -> str | None:
        if decision.kind.place is None:
            return None
        had = (
            decision.live.place
            if decision.live
            else self.graph.defaults.get(decision.kind.place.name)
        )
        place: str | None = decision.fields.get(decision.kind.place.name, had)
        return place


def carry_over(decision: Decision, held: Fields, forecast: Forecast) -> Decision:
    """Take over what was `held` or is remembered, but for what the file sets or has dropped."""
    kind, wanted = decision.kind, decision.fields
    lost = [name for name, value in held.items() if value is LOST and name not in wanted]
    held = {name: value for name, value in held.items() if value not in (LOST, None)}
    stored, sent = Fields(), Fields()
    for name, value in _unmanaged(
        decision, _remembered(decision, held, forecast), forecast
    ).items():
        if kind.fields[name].has(Sensitive):  # a map, of which the record gets only the keys
            stored[name], sent[name] = dict.fromkeys(value), value
            lost += (key for key, item in value.items() if item is None and decision.makes)
            continue
        followed = _followed(decision, kind.fields[name], value, forecast)
        if followed and (decision.live is None or decision.unfinished):
            followed = _still_free(decision, name, followed, forecast)
        if followed is None or (isinstance(value, list) and len(followed[1]) < len(value)):
            lost.append(name)
        if followed:
            stored[name], sent[name] = followed
    together = _merged(kind, sent, wanted)
    mistakes = hooks.mistakes(kind, together, forecast.graph)
    mistakes += (
        hooks.check_mark(kind, together, decision.mark) if decision.mark and kind.marked else []
    )
    for path, _ in mistakes:
        if path and path[0] in sent and path[0] not in wanted:
            lost.append(str(path[0]))
            del stored[str(path[0])], sent[str(path[0])]
    reasons = [f"cannot keep {', '.join(dict.fromkeys(lost))}"] if lost else []
    fields = _merged(kind, sent, wanted)
    return replace(decision, inherited=stored, fields=fields, reasons=decision.reasons + reasons)


def follow_part(owner: Decision, kind: AnyKind, item: Fields, forecast: Forecast) -> Any:
    """A part's fields as the record has them and as they are sent, or None."""
    stored, sent = Fields(), Fields()
    for name, value in item.items():
        if (followed := _followed(owner, kind.fields[name], value, forecast)) is None:
            return None
        stored[name], sent[name] = followed
    return stored, sent


def is_the_old_object(decision: Decision) -> bool:
    """Whether a broken-off replacement has left it standing. What it has now counts, then."""
    return decision.live is not None and not (decision.record and decision.record.unfinished)


def _remembered(decision: Decision, held: Fields, forecast: Forecast) -> Fields:
    """What is `held` now, laid over what a broken-off replacement was to take over."""
    kind, record = decision.kind, decision.record or decision.leftover
    earlier = {n: v for n, v in (record.inherited if record else {}).items() if n in kind.carriable}
    if earlier and is_the_old_object(decision):  # but its delete may have let go of these
        attached = {each.field for each in hooks.exclusives(kind, earlier, forecast.graph)}
        earlier = {n: v for n, v in earlier.items() if n in attached and kind.fields[n].references}
    together = overlaid(kind, earlier, held)
    for name, value in earlier.items():
        field = kind.fields[name]
        if field.is_list and field.references:
            together[name] = [*value, *held.get(name, ())]
        elif field.has(Replaces) and not (field.is_map or decision.makes):
            del together[name]  # the request that made the new object has set it
    return together


def _unmanaged(decision: Decision, held: Fields, forecast: Forecast) -> Fields:
    kind, kept = decision.kind, Fields()
    set_before = decision.record.keys if decision.record else {}
    for name, value in held.items():
        field, wanted = kind.fields[name], decision.fields.get(name)
        if field.is_map and not isinstance(wanted, str):
            own = () if wanted is None else {*wanted, *set_before.get(name, ())}
            if others := {key: item for key, item in value.items() if key not in own}:
                kept[name] = others
        elif field.has(Additive) and isinstance(wanted, list):
            kept[name] = [id for id in value if id not in {*wanted, *set_before.get(name, ())}]
        elif wanted is None and not (
            field is kind.place and value == forecast.graph.defaults.get(name)
        ):
            kept[name] = value
    return kept


def _followed(decision: Decision, field: Field, value: Any, forecast: Forecast) -> Any:
    """A value as the record has it and as it is sent. A list only loses some of its items."""
    pairs = [forecast.follow(decision, id, kind) for id, kind, _ in field.referred(value)]
    if not pairs:
        return value, value
    if not field.is_list:
        return pairs[0]
    found = dict(filter(None, pairs))
    return list(found), list(found.values())


def _still_free(decision: Decision, name: str, followed: Any, forecast: Forecast) -> Any:
    stored, sent = followed

    def is_free(value: Any) -> bool:
        return not forecast.is_taken(decision, decision.fields | {name: value}, name)

    if not isinstance(sent, list):
        return (stored, sent) if is_free(sent) else None
    free = [pair for pair in zip(stored, sent, strict=True) if is_free([pair[1]])]
    if sent and not (free or decision.kind.fields[name].references):
        return None
    return [first for first, _ in free], [second for _, second in free]


def _merged(kind: AnyKind, inherited: Fields, wanted: Fields) -> Fields:
    """In an `Additive` list, the file's items come first."""
    merged = overlaid(kind, inherited, wanted)
    for name in kind.additive:
        if name in inherited and name in wanted:
            merged[name] = list(dict.fromkeys([*wanted[name], *inherited[name]]))
    return merged
