"""Volume types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Api, NotBlank
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields
from trueup.openstack.client.services import VOLUME
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import Described, OpenStackKind, gone_is_fine, retry_on_conflict
from trueup.provider.abilities import Excludes
from trueup.provider.relations import Exclusive
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class VolumeType(Described):
    """A class of storage."""

    kind = "volume_types"

    public: Annotated[bool | None, Api("is_public"), NotBlank("make a new type public")] = None
    """By default true: every project may use it."""
    extra_specs: Annotated[Mapping[str, str] | None, accepted.CINDER_KEYS] = None
    """Such as `volume_backend_name`. Only the keys given here are managed."""


class VolumeTypes(OpenStackKind[VolumeType], Excludes):
    resource, service, path, singular = VolumeType, VOLUME, "/types", "volume_type"

    def encode(self, fields: Fields, write: Write[VolumeType], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if live:
            body.pop("extra_specs", None)
        elif "is_public" in body:
            body["os-volume-type-access:is_public"] = body.pop("is_public")
        return body

    def exclusives(self, want: Partial[VolumeType], graph: Graph) -> Iterable[Exclusive]:
        if name := want.resource.name:
            yield Exclusive("name", (self.name, name), f"the name '{name}'")

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.api.list(
            self.service, self.path, self.plural, {"is_public": "None"} if cloud.is_admin else {}
        )

    def update(self, cloud: "Cloud", write: Write[VolumeType], live: Live) -> Raw:
        self.send_update(cloud, write, live)
        specs = write.fields["extra_specs"] if "extra_specs" in write.changed else {}
        if kept := {key: value for key, value in specs.items() if value is not None}:
            self.call(cloud, "POST", live, "extra_specs", body={"extra_specs": kept})
        for key in specs.keys() - kept.keys():
            with gone_is_fine():
                self.call(cloud, "DELETE", live, "extra_specs", key)
        return self.reread(cloud, live)

    def delete(self, cloud: "Cloud", live: Live) -> None:
        with retry_on_conflict(400):  # its last volume may not be quite gone
            self.send_delete(cloud, live)
