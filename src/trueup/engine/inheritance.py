"""A field that the file leaves out is not the stack's, so a replacement must not lose it."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from trueup.engine.compare import overlaid
from trueup.engine.decision import Decision
from trueup.engine.snapshot import Key, Snapshot
from trueup.model.kind import Kind
from trueup.model.ledger import Record
from trueup.model.resource import Fields


def inherit(decision: Decision, held: Fields, stays: Callable[[str, str], bool]) -> None:
    """Take over what was `held`, but for what the file sets or has dropped, and what goes."""
    kept: Fields = {}
    set_before = decision.record.keys if decision.record else {}
    for name, value in held.items():
        field, wanted = decision.kind.fields[name], decision.fields.get(name)
        if field.is_map and not isinstance(wanted, str):
            own = () if wanted is None else {*wanted, *set_before.get(name, ())}
            kept[name] = {key: item for key, item in value.items() if key not in own}
        elif wanted is None and field.is_list and field.references:
            kept[name] = [id for id, kind, _ in field.referred(value) if stays(kind, id)]
        elif wanted is None:
            kept[name] = value
    decision.inherited = {name: value for name, value in kept.items() if value not in ([], {})}
    decision.fields = overlaid(decision.kind, decision.inherited, decision.fields)


def bequeathed(kinds: Mapping[str, Kind[Any]], record: Record) -> Iterator[Key]:
    """The objects that a broken-off replacement has yet to take over."""
    for name, value in record.inherited.items():
        yield from ((kind, id) for id, kind, _ in kinds[record.kind].fields[name].referred(value))


def remembered(kind: Kind[Any], record: Record | None, snapshot: Snapshot, held: Fields) -> Fields:
    """What is `held` now, and what a broken-off replacement was to take over, if it is there."""
    earlier = dict(record.inherited) if record else {}
    together = overlaid(kind, earlier, held)
    for name, value in earlier.items():
        if kind.fields[name].is_list and kind.fields[name].references:
            there = (id for id, of, _ in kind.fields[name].referred(value) if snapshot.get(of, id))
            together[name] = list(dict.fromkeys([*there, *held.get(name, ())]))
    return together
