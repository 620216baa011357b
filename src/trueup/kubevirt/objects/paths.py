"""Reaching into nested maps. A list is one value here, as it is to server-side apply."""

from collections.abc import Iterable, Iterator
from typing import Any

from trueup.model.graph import Raw

Keys = tuple[str, ...]


def keys(dotted: str) -> Keys:
    return tuple(dotted.split("."))


def at(value: Any, path: Keys | str) -> Any:
    """None where the path leads nowhere."""
    for key in keys(path) if isinstance(path, str) else path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def map_at(value: Any, path: Keys | str) -> Raw:
    found = at(value, path)
    return found if isinstance(found, dict) else {}


def items_at(value: Any, path: Keys | str) -> list[Raw]:
    """The maps in the list at a path."""
    found = at(value, path)
    return [item for item in found if isinstance(item, dict)] if isinstance(found, list) else []


def put(body: Raw, path: Keys | str, value: Any) -> None:
    """None removes the key, and the maps that this leaves empty."""
    first, *rest = keys(path) if isinstance(path, str) else path
    if rest:
        inner = map_at(body, (first,))
        if value is None and at(inner, tuple(rest)) is None:
            return
        put(inner, tuple(rest), value)
        value = inner or None
    if value is None:
        body.pop(first, None)
    else:
        body[first] = value


def nested(values: dict[str, Any]) -> Raw:
    """A body from dotted paths. Those whose value is None are left out."""
    body: Raw = {}
    for path, value in values.items():
        put(body, path, value)
    return body


def leaves(value: Any, path: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    if isinstance(value, dict) and value:
        for key, item in value.items():
            yield from leaves(item, (*path, key))
    elif value is not None:
        yield path, value


def under(path: Keys, prefixes: Iterable[Keys]) -> bool:
    return any(path[: len(prefix)] == prefix for prefix in prefixes)


def copied(value: Any) -> Any:
    """A deep copy, without the keys whose value is null."""
    if isinstance(value, dict):
        return {key: copied(item) for key, item in value.items() if item is not None}
    return [copied(item) for item in value] if isinstance(value, list) else value
