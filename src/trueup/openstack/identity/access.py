"""What is either `public` or for some `projects`, as flavors and volume types are."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple

from trueup.model import facts
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, R
from trueup.openstack.rest.kind import OpenStackKind, gone_is_fine
from trueup.provider.abilities import Normalizes
from trueup.provider.relations import Mistakes
from trueup.provider.values import Partial

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class AccessApi(NamedTuple):
    """One service's words for the projects that may use an object."""

    path: str
    """Below the object's URL."""
    key: str
    """That of the list's wrapper."""
    project: str
    """What the service calls a project."""
    grant: str
    revoke: str


class PublicOrPrivateKind(OpenStackKind[R], Normalizes):
    list_path: ClassVar[str]
    access: ClassVar[AccessApi]

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | ({"projects": raw["projects"]} if "projects" in raw else {})

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        return {"public": False} | fields if fields.get("projects") else fields

    def validate(self, want: Partial[R], graph: Graph) -> Mistakes:
        projects = want.fields.get("projects")
        if facts.shaped(projects) and want.fields.get("public") is True:
            advice = "Remove `projects` or `public`."
            yield ("projects",), f"projects: a public {self.noun} is for every project. {advice}"
        if projects == [] and "public" not in want.fields:
            yield ("projects",), "projects: is empty. Say who may use it: `public: false` or `true`"

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        query = {"is_public": "None"} if cloud.is_admin else {}
        raws = cloud.api.list(self.service, self.list_path, self.plural, query)
        return [self.with_projects(cloud, r) if cloud.concerns(self.name, r) else r for r in raws]

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().get(cloud, id)
        return raw and self.with_projects(cloud, raw)

    def with_projects(self, cloud: "Cloud", raw: Raw) -> Raw:
        if raw[self._api_names["public"]] or not cloud.is_admin:
            return raw | {"projects": []}
        url = self.url(raw["id"], self.access.path)
        listed = cloud.api.list(self.service, url, self.access.key)
        return raw | {"projects": [each[f"{self.access.project}_id"] for each in listed]}

    def set_projects(self, cloud: "Cloud", live: Live, projects: Sequence[str]) -> None:
        had, wanted, api = {*live.raw.get("projects", ())}, {*projects}, self.access
        for project in wanted - had:
            self.call(cloud, "POST", live, "action", body={api.grant: {api.project: project}})
        for project in had - wanted:
            with gone_is_fine():
                self.call(cloud, "POST", live, "action", body={api.revoke: {api.project: project}})
