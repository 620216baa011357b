"""A data volume whose class does not exist is admitted, and then waits for ever."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from trueup.kubevirt.kinds.volumes import storage_fields
from trueup.kubevirt.objects.paths import at, map_at
from trueup.kubevirt.objects.types import PERSISTENT_VOLUME, STORAGE_CLASS, ApiType, key_of
from trueup.model import facts
from trueup.model.errors import ForbiddenError, did_you_mean
from trueup.model.graph import Graph, Raw

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

_DEFAULT_FOR = (
    "storageclass.kubernetes.io/is-default-class",
    "storageclass.beta.kubernetes.io/is-default-class",
    "storageclass.kubevirt.io/is-default-virt-class",
)


class StorageClasses:
    """Those of the cluster, and those that the stack makes. They are read on first use."""

    def __init__(self, cluster: "Cluster", after: Graph) -> None:
        self._cluster, self._after = cluster, after

    def mistake(self, spec: Raw) -> str | None:
        """Why a new data volume with this spec would get no storage."""
        wanted = storage_fields(spec)
        name = wanted.get("storage_class")
        if name == "" or facts.pending(name) or self._classes is None:
            return None
        names = sorted({str(at(each, "metadata.name")) for each in self._classes})
        exists = name in names if name else any(map(_is_default, self._classes))
        if exists or self._may_bind_without_class(name, "access_modes" in wanted):
            return None
        known = f"It has {', '.join(names)}." if names else "It has none: create one."
        cluster = self._cluster.api.name
        if name is None:
            return f"{cluster} has no default storage class. Set `storage_class`. {known}"
        hint = did_you_mean(str(name), names).strip()
        return f"{cluster} has no storage class '{name}'. {hint or known}"

    def _may_bind_without_class(self, name: str | None, has_access_modes: bool) -> bool:
        """A persistent volume that was made by hand needs no StorageClass object.

        Few users may list those. Then the sign is a spec that does not rely on a class's modes.
        """
        if self._volumes is None:
            return has_access_modes
        return any((at(each, "spec.storageClassName") or None) == name for each in self._volumes)

    @cached_property
    def _classes(self) -> Sequence[Raw] | None:
        return self._all(STORAGE_CLASS)

    @cached_property
    def _volumes(self) -> Sequence[Raw] | None:
        return self._all(PERSISTENT_VOLUME)

    def _all(self, type: ApiType) -> Sequence[Raw] | None:
        """None if this user may not list them."""
        try:
            found = list(self._cluster.list(type, [None]))
        except ForbiddenError:
            return None
        for node in self._after.all("manifests"):
            defined = map_at(node.fields, "definition")
            if key_of(defined) == type.key:
                given = map_at(node.fields, "annotations")
                annotations = map_at(defined, "metadata.annotations") | given
                metadata = {"name": node.fields.get("name"), "annotations": annotations}
                found.append(defined | {"metadata": metadata})
        return found


def _is_default(storage_class: Raw) -> bool:
    annotations = map_at(storage_class, "metadata.annotations")
    return any(annotations.get(key) == "true" for key in _DEFAULT_FOR)
