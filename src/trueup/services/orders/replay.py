"""One order's edits, taken from the revisions before and after it, to be applied to another."""

import copy
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from trueup.services.catalog import paths
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data, allocated_slots, attributes_of, items
from trueup.services.instances.revisions import Revision

_GONE = object()


def edits_between(
    service: type[Service], base: Revision, revision: Revision, overruled: list[str]
) -> tuple[Data, list[str]]:
    """What to set and what to remove, by path. Nothing that touches an `overruled` path."""
    before, after = (_as_ordered(service, each) for each in (base, revision))
    later = [paths.parse(path) for path in overruled]
    found = {
        paths.spell(path): value
        for path, value in _differences(service, before, after, ())
        if not any(path[: len(other)] == other[: len(path)] for other in later)
    }
    removed = [path for path, value in found.items() if value is _GONE]
    return {path: value for path, value in found.items() if value is not _GONE}, removed


def _as_ordered(service: type[Service], revision: Revision) -> Data:
    data = copy.deepcopy(revision.current(service))
    for slot in allocated_slots(service, data):
        slot.put(revision.requests.get(slot.label))
    return data


def _differences(
    model: type[BaseModel], before: Data, after: Data, at: paths.AttributePath
) -> Iterator[tuple[paths.AttributePath, Any]]:
    for name, attribute in attributes_of(model).items():
        old, new, path = before.get(name), after.get(name), (*at, name)
        if old == new or (attribute.allocation and new is None):
            continue
        is_unkeyed = attribute.form == "list" and not attribute.key
        if attribute.part is None or is_unkeyed or None in (old, new):
            yield path, new
            continue
        old_items, new_items = dict(items(attribute, old)), dict(items(attribute, new))
        yield from (((*path, *way), _GONE) for way in old_items if way not in new_items)
        for way, item in new_items.items():
            if isinstance(item, dict) and isinstance(old_items.get(way), dict):
                yield from _differences(attribute.part, old_items[way], item, (*path, *way))
            elif way not in old_items or item != old_items[way]:
                yield (*path, *way), item
