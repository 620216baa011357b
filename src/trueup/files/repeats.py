"""`for_each` and `when`, on a resource, a module or an item of a list."""

from collections.abc import Iterator
from typing import Any

from trueup.files import document
from trueup.files.loading import failed
from trueup.model import facts
from trueup.model.scalars import Plain
from trueup.model.validation import sketch

KEYS = ("for_each", "when")


class Item(document.Map):
    """One copy of a list's item, without those keys. If it has just `value`, it stands for that."""

    __slots__ = ("each",)
    each: Any


def count_of(items: Any) -> int | None:
    """Raises ValueError, or gives None if the mistake has been reported."""
    if isinstance(items, int) and not isinstance(items, bool) and items >= 0:
        return items
    if isinstance(items, str) and items.isascii() and items.isdecimal() and len(items) < 19:
        return int(items)
    if failed(items):
        return None
    if isinstance(items, dict | list):
        return len(items)
    known = " before the plan" if facts.pending(items) else ""
    raise ValueError(f"for_each: expected a list, a map or a count{known}, found {sketch(items)}")


def each_of(items: Any, count: int) -> Iterator[dict[str, Any]]:
    """In a list, an item is its own key unless it is a map or a list, which gets its index."""
    pairs: Any
    if isinstance(items, dict):
        pairs = items.items()
    elif not isinstance(items, list):
        pairs = ((Plain(index), Plain(index)) for index in range(count))
    elif all(isinstance(item, str | int | float) for item in items):
        pairs = ((item if isinstance(item, str) else Plain(item), item) for item in items)
    else:
        pairs = ((Plain(index), item) for index, item in enumerate(items))
    return ({"key": key, "value": value} for key, value in pairs)
