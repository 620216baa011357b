"""Repeating and leaving out what has `for_each` and `when`."""

from collections.abc import Iterator
from typing import Any

from trueup.files import forms, repeats
from trueup.files.checking import check
from trueup.files.document import List, Map, locate
from trueup.files.interpolation import Scope
from trueup.files.names import Each
from trueup.model import facts
from trueup.model.errors import Position, Problem
from trueup.model.resource import Model
from trueup.model.scalars import typed
from trueup.model.spec import MAX_RESOURCES, TOO_MANY_RESOURCES
from trueup.model.validation import sketch


class _Condition(Model):
    when: bool = True


def value_at(parent: Map, key: str) -> Position:
    return locate(parent, (key,), Position(parent.file))


def is_wanted(scope: Scope, written: Map, each: Each, address: str | None = None) -> bool:
    if "when" not in written:
        return True
    start = value_at(written, "when")
    value = scope.render(written["when"], start, each)
    if value is None or facts.pending(value):
        message = f"when: expected true or false before the plan, found {sketch(value)}"
        scope.report(Problem(message, start, address))
        return True
    condition = check(_Condition, {"when": value}, written, start, scope.report, address)
    return condition is None or condition.when


def iterations(
    scope: Scope, written: Map, outer: Each = None, address: str | None = None
) -> tuple[int, Iterator[Each]]:
    """How many there are, and each. Inside another loop, that one's item is `each.outer`."""
    if "for_each" not in written:
        return 1, iter([outer])
    start = value_at(written, "for_each")
    items = rendered(scope, written["for_each"], start, outer)
    try:
        count = repeats.count_of(items)
    except ValueError as error:
        scope.report(Problem(str(error), start, address))
        count = None
    if count is None:
        return 0, iter([])
    if count > MAX_RESOURCES:
        message = TOO_MANY_RESOURCES if address else f"for_each: over {MAX_RESOURCES:,} items"
        raise scope.loading.give_up(message, start)
    more = {"outer": dict(outer)} if outer else {}
    return count, (each | more for each in repeats.each_of(items, count))


def rendered(scope: Scope, written: Any, start: Position, each: Each = None) -> Any:
    """A value of any shape."""
    return scope.render(unrolled(scope, written, each, free=True), start, each)


def unrolled(scope: Scope, written: Any, each: Each, free: bool) -> Any:
    """As it would be written with the items of its lists spelled out, each at its place.

    In a value that is `free` to have any keys, such as a manifest, `when` may be its own data.
    """
    if not (isinstance(written, Map | List) and scope.loading.has_keys(written, repeats.KEYS)):
        return written
    if isinstance(written, Map):
        return _copy(
            Map(), written, {k: unrolled(scope, v, each, free) for k, v in written.items()}
        )
    items = List()
    items.file, items.at = written.file, []
    for item, at in zip(written, written.at, strict=True):
        copies = _copies(scope, item, each, free) if isinstance(item, Map) else None
        copies = [unrolled(scope, item, each, free)] if copies is None else copies
        items += copies
        items.at += [at] * len(copies)
    return items


def _copies(scope: Scope, item: Map, outer: Each, free: bool) -> list[Any] | None:
    """None if it is an item like any other."""
    if not item.keys() & repeats.KEYS or (free and not _is_repeated(scope, item, outer)):
        return None
    if "when" in item and not forms.uses_each(item["when"]) and not is_wanted(scope, item, outer):
        return []
    count, every = iterations(scope, item, outer)
    scope.loading.spend(0, 0, Position(item.file, *next(iter(item.at.values()))[:2]), 20 * count)
    copies = []
    for each in (each for each in every if is_wanted(scope, item, each)):
        own = {k: unrolled(scope, v, each, free) for k, v in item.items() if k not in repeats.KEYS}
        copies.append(_copy(repeats.Item(), item, own))
        copies[-1].each = each
    return copies


def _is_repeated(scope: Scope, item: Map, each: Each) -> bool:
    """Only a `for_each` that is used, or a `when` that is computed and gives a truth value."""
    if "for_each" in item:
        return any(forms.uses_each(str(v)) for key, v in item.items() if key != "for_each")
    when = item["when"]
    if not (isinstance(when, str) and when.startswith("${")):
        return False
    return isinstance(typed(scope.render(when, value_at(item, "when"), each)), bool)


def _copy(copy: Any, written: Map, content: dict[str, Any]) -> Any:
    copy.update(content)
    copy.file, copy.at = written.file, {key: written.at[key] for key in content}
    return copy
