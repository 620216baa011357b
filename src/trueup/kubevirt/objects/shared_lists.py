"""Lists of named items that others add to, though server-side apply has one owner for each."""

from collections.abc import Collection
from typing import Any

from trueup.kubevirt.objects.merging import name_of


def without_foreign(held: Any, foreign: Collection[str]) -> Any:
    return [item for item in held if name_of(item) not in foreign] if foreign else held


def only_foreign(held: list[Any], foreign: Collection[str]) -> list[Any]:
    """None keeps the place of each other item."""
    return [item if name_of(item) in foreign else None for item in held]


def interleaved(own: list[Any], placed: list[Any]) -> list[Any]:
    """The foreign items keep their places, since the order of disks says which one boots."""
    together, taken = list(own), {name_of(item) for item in own} - {None}
    for index, item in enumerate(placed):
        if item is not None and name_of(item) not in taken:
            together.insert(index, item)
    return together
