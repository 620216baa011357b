"""Volume types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Api, NotBlank, Unordered, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.client.services import VOLUME
from trueup.openstack.identity.access import AccessApi, PublicOrPrivateKind
from trueup.openstack.identity.projects import Project
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import Described, gone_is_fine, retry_on_conflict
from trueup.provider.abilities import Excludes
from trueup.provider.relations import Exclusive
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_PUBLIC = NotBlank("make a new type public")


class VolumeType(Described):
    """A class of storage."""

    kind = "volume_types"

    public: Annotated[bool | None, Api("is_public"), _PUBLIC] = None
    """By default true, unless it has `projects`."""
    projects: Annotated[
        Sequence[Named[Project]] | None, Api(None), Unordered(), Weak(), _PUBLIC
    ] = None
    """All the projects that may use a type that is not public."""
    extra_specs: Annotated[Mapping[str, str] | None, accepted.CINDER_KEYS] = None
    """Such as `volume_backend_name`. Only the keys given here are managed."""


class VolumeTypes(PublicOrPrivateKind[VolumeType], Excludes):
    resource, service, path, singular = VolumeType, VOLUME, "/types", "volume_type"
    list_path = path
    access = AccessApi(
        "os-volume-type-access",
        "volume_type_access",
        "project",
        "addProjectAccess",
        "removeProjectAccess",
    )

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

    def finish(self, cloud: "Cloud", write: Write[VolumeType], raw: Raw) -> Raw:
        return self._write_projects(cloud, write, raw) if "projects" in write.fields else raw

    def update(self, cloud: "Cloud", write: Write[VolumeType], live: Live) -> Raw:
        # Only a private type shows its projects, but a public one keeps them for when it is again.
        sets_projects = "projects" in write.fields and write.changed & {"projects", "public"}
        if sets_projects and not live.raw["is_public"]:
            self._write_projects(cloud, write, live.raw)
        raw = self.send_update(cloud, write, live)
        if sets_projects and live.raw["is_public"]:
            self._write_projects(cloud, write, raw)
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

    def _write_projects(self, cloud: "Cloud", write: Write[VolumeType], raw: Raw) -> Raw:
        wanted = write.fields["projects"]
        self.set_projects(cloud, self.read(self.with_projects(cloud, raw)), wanted)
        return raw | {"projects": sorted(wanted)}
