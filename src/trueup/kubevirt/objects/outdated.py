"""Versions and fields that older manifests have, and what to write instead."""

import re
from collections.abc import Iterator
from typing import Any

from trueup.kubevirt.objects.types import ApiType, group_of
from trueup.model.errors import KeyPath

_FIELDS = {
    ("spec", "running"): "write `power: on`, `power: off`, or `runStrategy`",
    ("disks", "volumeName"): "remove it, and give the disk and its volume the same `name`",
    ("volumes", "registryDisk"): "write `containerDisk`",
    ("cloudInitNoCloud", "userDataSecretRef"): "write `secretRef`",
    ("cloudInitConfigDrive", "userDataSecretRef"): "write `secretRef`",
    ("disks", "floppy"): "write `cdrom` or `disk`",
    ("interfaces", "slirp"): "write `masquerade`, or name a plugin in `binding`",
    ("interfaces", "macvtap"): "write `binding: {name: macvtap}`",
    ("networks", "genie"): "write `multus`",
}
"""By the key that holds the field, and the field."""


def version_mistake(api_version: str, current: ApiType) -> str | None:
    """A later version than the one that trueup knows may be right, so the cluster decides."""
    group, _, version = api_version.rpartition("/")
    rank = _rank(version)
    if group != group_of(current.api_version) or rank is None:
        return f"'{api_version}' is no version of {current.kind}. Write {current.api_version}."
    if rank < (_rank(current.api_version.rpartition("/")[2]) or ()):
        return f"{api_version} is outdated. Write {current.api_version}, or leave it out."
    return None


def outdated_fields(
    value: Any, path: KeyPath = (), holder: str = ""
) -> Iterator[tuple[KeyPath, str]]:
    if isinstance(value, list):
        for index, item in enumerate(value):
            yield from outdated_fields(item, (*path, index), holder)
    elif isinstance(value, dict):
        for key, item in value.items():
            if advice := _FIELDS.get((holder, key)):
                yield (*path, key), f"`{key}` is outdated: {advice}"
            yield from outdated_fields(item, (*path, key), key)


def _rank(version: str) -> tuple[int, ...] | None:
    match = re.fullmatch(r"v([0-9]{1,4})(?:(alpha|beta)([0-9]{1,4}))?", version)
    if not match:
        return None
    return int(match[1]), ("alpha", "beta", None).index(match[2]), int(match[3] or 0)
