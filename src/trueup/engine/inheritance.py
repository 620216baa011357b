"""A field that the file leaves out is not the stack's, so a replacement must not lose it."""

from collections.abc import Callable

from trueup.engine.compare import overlaid
from trueup.engine.decision import Decision
from trueup.model.resource import Fields


def inherit(decision: Decision, held: Fields, stays: Callable[[str, str], bool]) -> None:
    """Take over what was `held`, but for what the file sets or has dropped, and what goes."""
    kept: Fields = {}
    for name, value in held.items():
        field, wanted = decision.kind.fields[name], decision.fields.get(name)
        if field.is_map and not isinstance(wanted, str):
            _, changed = decision.changed.get(name, (None, None))
            own = {*(wanted or ()), *(changed or ())}
            kept[name] = {key: item for key, item in value.items() if key not in own}
        elif wanted is None and field.is_list and field.references:
            kept[name] = [id for id, kind, _ in field.referred(value) if stays(kind, id)]
        elif wanted is None:
            kept[name] = value
    decision.inherited, decision.fields = kept, overlaid(decision.kind, kept, decision.fields)
