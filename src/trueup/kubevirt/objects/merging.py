"""Laying the short fields over a definition."""

from typing import Any, NamedTuple

from trueup.kubevirt.objects.paths import Keys, at
from trueup.kubevirt.objects.quantities import equal
from trueup.model.change import HIDDEN

_EXCLUDES = {
    "secretRef": ("userData", "userDataBase64"),
    "networkDataSecretRef": ("networkData", "networkDataBase64"),
}
"""Cloud-init takes its data from just one place."""


class Clash(NamedTuple):
    """A value of the definition that a short field overrules."""

    path: Keys
    lost: Any
    won: Any


def name_of(item: Any) -> str | None:
    name = at(item, "name") or at(item, "metadata.name")
    return name if isinstance(name, str) else None


def by_name(items: list[Any]) -> dict[str, Any]:
    return {name: item for item in items if (name := name_of(item))}


def merged(under: Any, over: Any, clashes: list[Clash], path: Keys = ()) -> Any:
    """Maps merge by key, and lists of named items by name, with those of `over` first."""
    if under is None:
        return over
    if (
        isinstance(under, dict)
        and isinstance(over, dict)
        and not _differ_in_sort(path, under, over)
    ):
        inner = {k: merged(under.get(k), value, clashes, (*path, k)) for k, value in over.items()}
        displaced = [key for rival in over for key in _EXCLUDES.get(rival, ()) if key in under]
        clashes += (Clash((*path, key), HIDDEN, "Secret") for key in displaced)
        return {key: value for key, value in under.items() if key not in displaced} | inner
    if _is_named(under) and _is_named(over) and over:
        below, above = by_name(under), by_name(over)
        both = [
            merged(below.get(name), item, clashes, (*path, name)) for name, item in above.items()
        ]
        return both + [item for name, item in below.items() if name not in above]
    if not equal(path, under, over):
        clashes.append(Clash(path, under, over))
    return over


def _is_named(value: Any) -> bool:
    return isinstance(value, list) and len(by_name(value)) == len(value)


def _differ_in_sort(path: Keys, one: dict[str, Any], other: dict[str, Any]) -> bool:
    """A volume, a network or a source has one key that says what it is. Two such do not merge."""
    parent, key = ("", "", *path)[-2:]
    if key != "source" and parent not in ("volumes", "networks"):
        return False
    sorts = [item.keys() - {"name"} for item in (one, other)]
    return all(sorts) and sorts[0] != sorts[1]
