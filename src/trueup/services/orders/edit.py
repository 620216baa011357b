"""An order's edits, applied to attributes and held to their rules."""

import copy
import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

from trueup.model.change import HIDDEN
from trueup.model.errors import InputError, Problem
from trueup.model.scalars import typed
from trueup.services.catalog import paths
from trueup.services.catalog.attributes import dump, load, scalars
from trueup.services.catalog.definition import RenderContext, Service
from trueup.services.catalog.shape import Data, Slot, allocated_slots, attributes_of, items, walk
from trueup.services.orders.order import Order

_ABSENT = object()


def edited(service: type[Service], base: Data, order: Order, render_context: RenderContext) -> Data:
    """Complete and canonical. Allocated attributes hold what was given, else what `base` had."""
    data = _plain(base if order.attributes is None else order.attributes)
    for path in order.remove:
        paths.remove(data, paths.parse(path))
    for path, value in order.set.items():
        paths.put(data, paths.parse(path), _plain(value))
    for slot in walk(service, data):
        if slot.attribute.secret and slot.value == HIDDEN:
            _keep_secret(slot, base)
        elif slot.value is not None and not slot.attribute.takes_text:
            slot.put(typed(slot.value))
    _check_text(service, data)
    return _aligned(service, dump(load(service, data, render_context)), base, order)


def _aligned(service: type[Service], data: Data, base: Data, order: Order) -> Data:
    if repeated := list(_repeated_keys(service, data)):
        raise InputError(*repeated)
    named = {paths.parse(path) for path in (*order.set, *order.remove)}
    for slot in walk(service, data):
        if slot.attribute.key and slot.value:
            _keep_order(slot, paths.get(base, slot.path))
        elif slot.attribute.allocation and slot.value is None and slot.path not in named:
            slot.put(paths.get(base, slot.path))
    return data


def fixed_changes(service: type[Service], deployed: Data, data: Data) -> Iterator[Problem]:
    """A part that is new, or gone, changes nothing that was fixed."""
    old, new = (_without_allocated(service, each) for each in (deployed, data))
    for slot in walk(service, new):
        if not slot.attribute.fixed:
            continue
        before, after = paths.get(old, slot.path, _ABSENT), slot.value
        if slot.attribute.allocation:
            before, after = (paths.get(each, slot.path) for each in (deployed, data))
            if before is not None:
                yield from _moving(slot, old, new)
            before = _ABSENT if before is None or after is None else before
        if before is not _ABSENT and not _agree(before, after, bool(slot.attribute.part)):
            stays = "" if slot.secret or slot.attribute.part else f" It stays {json.dumps(before)}."
            yield Problem(f"it is fixed, so it cannot change.{stays}", None, slot.label)


def _moving(slot: Slot, old: Data, new: Data) -> Iterator[Problem]:
    """A change to what an allocation reads would give it another value."""
    assert slot.attribute.allocation
    for name in slot.attribute.allocation.reads:
        steps, near = paths.parse(name), slot
        while steps[0] not in attributes_of(near.owner) and near.outer:
            near = near.outer
        path = (*near.path[:-1], *steps)
        while isinstance(paths.get(old, path[:-1]), str):  # it leads through a reference
            path = path[:-1]
        if paths.get(old, path) != paths.get(new, path):
            message = f"it cannot change, as {slot.label} depends on it and is fixed"
            yield Problem(message, None, paths.spell(path))


def _agree(before: Any, after: Any, of_parts: bool) -> bool:
    """In parts, an attribute that the class has gained since is no change."""
    if of_parts and isinstance(before, dict) and isinstance(after, dict):
        return all(_agree(item, after.get(name), True) for name, item in before.items())
    if of_parts and isinstance(before, list) and isinstance(after, list):
        pairs = zip(before, after, strict=False)
        return len(before) == len(after) and all(_agree(*pair, True) for pair in pairs)
    return bool(before == after)


def _plain(value: Any) -> Any:
    """A copy in plain maps and lists."""
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    return [_plain(item) for item in value] if isinstance(value, list) else value


def _keep_secret(slot: Slot, base: Data) -> None:
    """What was shown can be sent back as it is."""
    value = paths.get(base, slot.path)
    if value is None:
        raise InputError(
            Problem(f"{HIDDEN} stands for a secret. Give its value.", None, slot.label)
        )
    slot.put(value)


def _check_text(service: type[Service], data: Data) -> None:
    for slot in walk(service, data):
        if slot.attribute.part:
            continue
        for text in scalars(slot.value):
            if isinstance(text, str) and ("\0" in text or text != _as_unicode(text)):
                raise InputError(Problem("it has a character that is not text", None, slot.label))


def _as_unicode(text: str) -> str:
    return text.encode(errors="replace").decode()


def _repeated_keys(service: type[Service], data: Data) -> Iterator[Problem]:
    for slot in walk(service, data):
        if slot.attribute.key:
            counts = Counter(way for way, _ in items(slot.attribute, slot.value))
            for way in (way for way, count in counts.items() if count > 1):
                label = slot.label if slot.secret else paths.spell((*slot.path, *way))
                yield Problem(f"two items have this {slot.attribute.key}", None, label)


def _keep_order(slot: Slot, before: Any) -> None:
    """The items that stay keep their order, and new ones follow."""
    places = {way: index for index, (way, _) in enumerate(items(slot.attribute, before))}
    pairs = sorted(items(slot.attribute, slot.value), key=lambda p: places.get(p[0], len(places)))
    slot.put([item for _, item in pairs])


def _without_allocated(service: type[Service], data: Data) -> Data:
    data = copy.deepcopy(data)
    for slot in allocated_slots(service, data):
        slot.put(None)
    return data
