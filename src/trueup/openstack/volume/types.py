"""Volume types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Api, NotBlank, Unordered, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.client.services import VOLUME
from trueup.openstack.identity.projects import Project, check_access
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import Described, OpenStackKind, gone_is_fine, retry_on_conflict
from trueup.provider.abilities import Excludes, Normalizes
from trueup.provider.relations import Exclusive, Mistakes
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


class VolumeTypes(OpenStackKind[VolumeType], Normalizes, Excludes):
    resource, service, path, singular = VolumeType, VOLUME, "/types", "volume_type"

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | ({"projects": raw["projects"]} if "projects" in raw else {})

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        return {"public": False} | fields if fields.get("projects") else fields

    def validate(self, want: Partial[VolumeType], graph: Graph) -> Mistakes:
        return check_access(want.fields, self.noun)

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
        query = {"is_public": "None"} if cloud.is_admin else {}
        raws = cloud.api.list(self.service, self.path, self.plural, query)
        return [self._with_projects(cloud, r) if cloud.concerns(self.name, r) else r for r in raws]

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().get(cloud, id)
        return raw and self._with_projects(cloud, raw)

    def finish(self, cloud: "Cloud", write: Write[VolumeType], raw: Raw) -> Raw:
        return self._set_projects(cloud, write, raw) if "projects" in write.fields else raw

    def update(self, cloud: "Cloud", write: Write[VolumeType], live: Live) -> Raw:
        # Only a private type shows its projects, but a public one keeps them for when it is again.
        sets_projects = "projects" in write.fields and write.changed & {"projects", "public"}
        if sets_projects and not live.raw["is_public"]:
            self._set_projects(cloud, write, live.raw)
        raw = self.send_update(cloud, write, live)
        if sets_projects and live.raw["is_public"]:
            self._set_projects(cloud, write, raw)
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

    def _with_projects(self, cloud: "Cloud", raw: Raw) -> Raw:
        if raw["is_public"] or not cloud.is_admin:
            return raw | {"projects": []}
        url = self.url(raw["id"], "os-volume-type-access")
        access = cloud.api.list(self.service, url, "volume_type_access")
        return raw | {"projects": [each["project_id"] for each in access]}

    def _set_projects(self, cloud: "Cloud", write: Write[VolumeType], raw: Raw) -> Raw:
        had, wanted = {*self._with_projects(cloud, raw)["projects"]}, {*write.fields["projects"]}
        live = self.read(raw)
        for project in wanted - had:
            body = {"addProjectAccess": {"project": project}}
            self.call(cloud, "POST", live, "action", body=body)
        for project in had - wanted:
            body = {"removeProjectAccess": {"project": project}}
            with gone_is_fine():
                self.call(cloud, "POST", live, "action", body=body)
        return raw | {"projects": sorted(wanted)}
