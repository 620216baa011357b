"""A field that the file leaves out is not the stack's, so a replacement must not lose it."""

from collections.abc import Callable

from trueup.engine.decision import Decision
from trueup.model.resource import Fields


def inherited(decision: Decision, stays: Callable[[str, str], bool]) -> Fields:
    """Without what the file sets, the keys that it has dropped, and objects that do not stay."""
    assert decision.live
    kept: Fields = {}
    for name, value in decision.kind.inherit(decision.live, decision.fields).items():
        field, wanted = decision.kind.fields[name], decision.fields.get(name)
        if field.is_map and not isinstance(wanted, str):
            _, changed = decision.changed.get(name, (None, None))
            own = {*(wanted or ()), *(changed or ())}
            kept[name] = {key: item for key, item in value.items() if key not in own}
        elif wanted is None and field.is_list and field.references:
            kept[name] = [id for id, kind, _ in field.referred(value) if stays(kind, id)]
        elif wanted is None:
            kept[name] = value
    return kept
