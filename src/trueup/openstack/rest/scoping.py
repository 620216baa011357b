"""Nova and Cinder take the project from the token, so acting in one needs a role there."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, ClassVar

from trueup.model import facts
from trueup.model.errors import ForbiddenError
from trueup.model.graph import Graph, Id, Node, Raw
from trueup.model.resource import R
from trueup.openstack.client.services import IDENTITY
from trueup.openstack.rest.kind import OpenStackKind
from trueup.provider.abilities import Preflights
from trueup.provider.relations import Dependency
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_FEW_PROJECTS = 3


class TokenScopedKind(OpenStackKind[R], Preflights["Cloud"]):
    list_path: ClassVar[str]

    def dependencies(self, want: Partial[R], graph: Graph) -> Iterable[Dependency]:
        yield from super().dependencies(want, graph)
        for grant in _operator_grants(want.fields.get("project"), graph):
            yield Dependency("project", grant, soft=True)

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        def ask(project: str | None = None, **query: object) -> list[Raw]:
            raws = cloud.api.list(self.service, self.list_path, self.plural, query, project)
            # Only admins are told whose a volume is, and nobody whose a server in a down cell is.
            owner = {self.project_key or "": project or query.get("project_id") or cloud.home}
            return [owner | raw for raw in raws]

        others = cloud.projects[1:]
        if not cloud.is_admin:
            return [raw for project in cloud.projects for raw in ask(project)]
        if len(others) > _FEW_PROJECTS:
            return [
                raw for raw in ask(all_tenants=1) if raw[self.project_key or ""] in cloud.projects
            ]
        return ask() + [raw for other in others for raw in ask(all_tenants=1, project_id=other)]

    def create(self, cloud: "Cloud", write: Write[R]) -> Raw:
        project = write.fields.get("project") or cloud.home
        reply = cloud.api.call(
            self.service, "POST", self.path, self.request(write), project=project
        )
        return {self.project_key or "": project} | self.unwrapped(reply)

    def request(self, write: Write[R]) -> Raw:
        body = self.body(write)
        body.pop("project_id", None)
        return {self.singular: body}

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        projects = {c.fields.get("project"): c.address for c in changes if c.creates and c.fields}
        for project, address in projects.items():
            if project in (None, cloud.home):
                continue
            if getattr(cloud.api.token, "application_credential_id", None):
                yield (
                    address,
                    "an application credential works only in its own project. "
                    "To make this in another project, log in as a user.",
                )
                continue
            if _operator_grants(project, after):
                continue
            if (
                facts.pending(project)
                or _operator_grants(project, before)
                or not _may_enter(cloud, project)
            ):
                user, name = cloud.api.token.username, after.field("projects", project, "name")
                yield (
                    address,
                    f"to make it, user '{user}' needs a role in project '{name}'. Add an entry "
                    f"{{user: {user}, project: {name}, role: member}} to `role_assignments`.",
                )


def _operator_grants(project: Id, graph: Graph) -> list[Node]:
    user = graph.defaults.get("user")
    grants = graph.find("role_assignments", "project", project)
    return [
        grant
        for grant in [
            *(g for g in grants if not g.fields.get("inherited")),
            *_above(project, graph),
        ]
        if grant.fields.get("user") == user
        or user in (graph.field("groups", grant.fields.get("group"), "users") or ())
    ]


def _above(project: Id, graph: Graph) -> Iterable[Node]:
    """The grants that the project inherits from its domain and its ancestors."""
    if project is None:
        return
    domain = graph.field("projects", project, "domain") or graph.defaults.get("domain")
    grants, seen = graph.find("role_assignments", "domain", domain), {project}
    while (project := graph.field("projects", project, "parent")) and project not in seen:
        seen.add(project)
        grants += graph.find("role_assignments", "project", project)
    yield from (grant for grant in grants if grant.fields.get("inherited"))


def _may_enter(cloud: "Cloud", project: str | None) -> bool:
    try:
        cloud.api.call(IDENTITY, "GET", f"/projects/{project}", project=project)
    except ForbiddenError:
        return False
    return True
