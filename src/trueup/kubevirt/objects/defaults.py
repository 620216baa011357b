"""Values that mean the same though they are written otherwise, such as a default and nothing."""

from typing import Any

from trueup.kubevirt.objects.paths import Keys
from trueup.kubevirt.objects.quantities import canonical

_DEFAULTS = {
    ("", "reclaimPolicy"): "Delete",
    ("", "type"): "Opaque",
    ("", "volumeBindingMode"): "Immediate",
    ("cpu", "cores"): 1,
    ("cpu", "sockets"): 1,
    ("cpu", "threads"): 1,
    ("interfaces", "model"): "virtio",
    ("machine", "type"): "q35",
    ("ports", "protocol"): "TCP",
    ("registry", "pullMethod"): "pod",
    ("roleRef", "apiGroup"): "rbac.authorization.k8s.io",
    ("spec", "completionMode"): "NonIndexed",
    ("spec", "contentType"): "kubevirt",
    ("spec", "preallocation"): False,
    ("spec", "volumeMode"): "Filesystem",
}
"""Of fields that cannot change, by the key that holds the field, and the field."""


def same_meaning(path: Keys, one: Any, other: Any) -> bool:
    return bool(plain(path, one) == plain(path, other))


def plain(path: Keys, value: Any) -> Any:
    """The value in one spelling. None if it goes without saying."""
    parent, key = ("", "", *path)[-2:]
    if isinstance(value, dict):
        inner = {name: plain((*path, name), item) for name, item in value.items()}
        return {name: item for name, item in inner.items() if item is not None}
    if isinstance(value, list):
        items = [plain(path, item) for item in value]
        return (sorted(set(map(str, items))) if key == "accessModes" else items) or None
    if key == "macAddress" and isinstance(value, str):
        return value.lower().replace("-", ":")
    return None if value == _DEFAULTS.get((parent, key)) else canonical(path, value)
