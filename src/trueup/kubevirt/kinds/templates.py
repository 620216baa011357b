"""Instance types and preferences: what many virtual machines have in common."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import PositiveInt

from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.resource import Defined
from trueup.kubevirt.objects import types
from trueup.kubevirt.objects.paths import at, map_at, nested, under
from trueup.kubevirt.objects.quantities import Size
from trueup.model.fields import Derived, Local, Replaces
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields, R
from trueup.provider.relations import Mistakes
from trueup.provider.settings import Listing
from trueup.provider.values import Partial


class _Template(Defined):
    cluster_wide: Annotated[bool | None, Replaces()] = None
    """Offer it to every namespace."""
    revision: Annotated[str | None, Derived(), Local()] = None
    """The uid and the generation that it has once the plan is applied, if it exists."""
    planned_spec: Annotated[Mapping[str, Any] | None, Derived(), Local()] = None
    """Its spec by then."""


class InstanceType(_Template):
    """A size that virtual machines can name in place of their own CPUs and memory."""

    kind = "instance_types"

    cpus: PositiveInt | None = None
    """The number of virtual CPUs."""
    memory: Size | None = None
    """With a unit, such as `2Gi`."""


class Preference(_Template):
    """Defaults for the virtual machines that name it."""

    kind = "preferences"

    machine_type: str | None = None
    """Such as `q35`."""
    disk_bus: str | None = None
    """Such as `virtio` or `sata`."""
    interface_model: str | None = None
    """Such as `virtio` or `e1000e`."""


class _Templates(ObjectKind[R]):
    """Its `types` are the namespaced one and the cluster-wide one."""

    listing = Listing(planned_first=True)

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        fields = super().normalize(fields, graph)
        if not ((node := self.identity_in(fields).find(graph)) and (raw := node.raw)):
            return fields
        comparison = self.compare(fields, raw, graph)
        edited = any(under(each.path, [("spec",)]) for each in comparison.differences)
        generation = raw["metadata"].get("generation", 1) + edited
        revision = f"{raw['metadata']['uid']}-{generation}"
        return fields | {"revision": revision, "planned_spec": map_at(comparison.result, "spec")}

    def type_for(self, fields: Fields) -> types.ApiType:
        own, wide = self.types
        defined = at(fields, "definition.kind") == wide.kind
        return wide if fields.get("cluster_wide", defined) is True else own

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        given = {path: fields.get(name) for name, (path,) in self.places.items() if path != "kind"}
        return {"spec": {}} | nested(given)

    def short(self, body: Raw) -> Fields:
        values = {name: at(body, path) for name, (path,) in self.places.items()}
        return values | {"cluster_wide": body["kind"] == self.types[1].kind}


class InstanceTypes(_Templates[InstanceType]):
    resource = InstanceType
    types = (types.INSTANCE_TYPE, types.CLUSTER_INSTANCE_TYPE)
    places = {
        "cluster_wide": ("kind",),
        "cpus": ("spec.cpu.guest",),
        "memory": ("spec.memory.guest",),
    }
    sizes = ("spec.memory.guest",)

    def validate(self, want: Partial[InstanceType], graph: Graph) -> Mistakes:
        yield from super().validate(want, graph)
        given = self.short(self.body(want.fields, graph))
        for name in ("cpus", "memory"):
            if given[name] is None and not {name, "definition"} & {
                *want.fields.get("unmanaged", ())
            }:
                yield (), f"'{name}' is required"


class Preferences(_Templates[Preference]):
    resource = Preference
    types = (types.PREFERENCE, types.CLUSTER_PREFERENCE)
    places = {
        "cluster_wide": ("kind",),
        "machine_type": ("spec.machine.preferredMachineType",),
        "disk_bus": ("spec.devices.preferredDiskBus",),
        "interface_model": ("spec.devices.preferredInterfaceModel",),
    }
