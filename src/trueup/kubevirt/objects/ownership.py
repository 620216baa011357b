"""Who has set which field of an object, as its `managedFields` tell."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from trueup.kubevirt.objects.paths import Keys, at, copied, items_at, put
from trueup.model.graph import Raw

MANAGER = "trueup"
FORMER_MANAGER = "trueup-former"
"""Has the fields that trueup set, but no longer stands by."""
CARRIER = "trueup-carried"
"""Has the fields that others had set in the object which this one replaces."""
_CONTROLLERS = ("kube-", "k3s", "virt-controller", "virt-handler", "cdi-", "csi-")


@dataclass(frozen=True)
class Owner:
    name: str
    applies: bool
    """It declares these fields, rather than having edited them once."""
    tree: Raw

    @property
    def is_us(self) -> bool:
        return self.applies and self.name == MANAGER

    @property
    def is_controller(self) -> bool:
        """A part of the cluster, which does the same for a new object."""
        return self.name.startswith(_CONTROLLERS)

    def node(self, path: Keys) -> Raw | None:
        """What it has at a path. An empty node stands for a whole value."""
        return self._descend(path)[0]

    def depth(self, path: Keys) -> int:
        """How many of a path's keys it takes to reach what it has there; 0 if it has nothing."""
        return self._descend(path)[1]

    def _descend(self, path: Keys) -> tuple[Raw | None, int]:
        node = self.tree
        for depth, key in enumerate(path, 1):
            if f"f:{key}" not in node:
                return None, 0
            if not (node := node[f"f:{key}"]):
                return node, depth
        return node, len(path)

    def has(self, path: Keys) -> bool:
        """For certain: a map that it has made, but has no key in, looks like one that it owns."""
        return self.depth(path) == len(path)

    def has_all(self, path: Keys, value: Any) -> bool:
        return self.has(path) and _has_all(self.node(path), value)

    def paths(self) -> Iterator[Keys]:
        return _paths(self.tree, ())


def owners(raw: Raw) -> list[Owner]:
    return [_owner(entry) for entry in _entries(raw) if not entry.get("subresource")]


def ours(raw: Raw) -> Owner | None:
    return next((owner for owner in owners(raw) if owner.is_us), None)


def holders(everyone: Sequence[Owner], path: Keys) -> list[Owner]:
    """Nobody owns a map as a whole while another has a key in it."""
    deepest = max((owner.depth(path) for owner in everyone), default=0)
    return [owner for owner in everyone if deepest and owner.depth(path) == deepest]


def is_keyed(node: Raw | None) -> bool:
    """Whether it is a list whose items have owners of their own."""
    return any(key.startswith(("k:", "v:")) for key in node or ())


def handed_over(raw: Raw, paths: Iterable[Keys]) -> list[Raw]:
    """The entries once those who merely edited these fields no longer have them."""
    entries: list[Raw] = copied(_entries(raw))
    for path in paths:
        for entry in entries:
            if not _owner(entry).applies:
                put(entry, ("fieldsV1", *(f"f:{key}" for key in path)), None)
    return [entry for entry in entries if entry.get("fieldsV1")] or [_placeholder(raw)]


def _placeholder(raw: Raw) -> Raw:
    """With no entry at all, the next apply would give each field to `before-first-apply`."""
    return {
        "manager": FORMER_MANAGER,
        "operation": "Update",
        "apiVersion": raw["apiVersion"],
        "fieldsType": "FieldsV1",
        "fieldsV1": {"f:metadata": {"f:annotations": {"f:trueup/placeholder": {}}}},
    }


def passed_on(raw: Raw, paths: Iterable[Keys]) -> list[Raw]:
    """The entries once these fields of ours are the carrier's."""
    entries: list[Raw] = copied(_entries(raw))
    own = next(entry for entry in entries if _owner(entry).is_us)
    us = _owner(copied(own))
    carrier = own | {"manager": CARRIER, "operation": "Update", "fieldsV1": {}}
    for path in paths:
        place = ("fieldsV1", *(f"f:{key}" for key in path[: us.depth(path)]))
        put(carrier, place, us.node(path))
        put(own, place, None)
    return [*entries, carrier]


def given_up(raw: Raw) -> list[Raw]:
    """The entries once our fields count as edited, so that the next stack may take them."""
    former = {"manager": FORMER_MANAGER, "operation": "Update"}
    entries = [entry for entry in _entries(raw) if entry.get("manager") != FORMER_MANAGER]
    return [entry | former if _owner(entry).is_us else entry for entry in entries]


def _entries(raw: Raw) -> list[Raw]:
    return items_at(raw, "metadata.managedFields")


def _owner(entry: Raw) -> Owner:
    applies = entry.get("operation") == "Apply"
    return Owner(entry.get("manager", "unknown"), applies, entry.get("fieldsV1") or {})


def _paths(node: Raw, path: Keys) -> Iterator[Keys]:
    fields = [key for key in node if key.startswith("f:")]
    for key in fields:
        yield from _paths(node[key], (*path, key[2:]))
    if path and not fields:
        yield path


def _has_all(node: Raw | None, value: Any) -> bool:
    if node is None:
        return False
    if isinstance(value, dict):
        return all(_has_all(node.get(f"f:{key}"), item) for key, item in value.items())
    if isinstance(value, list) and node:
        return all(_has_item(node, item) for item in value)
    return True


def _has_item(node: Raw, item: Any) -> bool:
    for label, inner in node.items():
        if label.startswith("v:") and json.loads(label[2:]) == item:
            return True
        if label.startswith("k:"):
            # The item may leave a part of its key to the default.
            fits = all(at(item, (k,)) in (None, v) for k, v in json.loads(label[2:]).items())
            if fits and _has_all(inner, item):
                return True
    return False
