"""Server groups."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import PositiveInt

from trueup.model.fields import Api, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.identity.projects import InProject
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.quotas import Charge
from trueup.openstack.rest.scoping import TokenScopedKind
from trueup.provider.abilities import CarriesOver, Normalizes
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_PAGE = 1000
_MOST = "max_server_per_host"

Policy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]


class ServerGroup(OpenStackResource):
    """Keeps servers together, or apart. A server joins one only when it is made."""

    kind = "server_groups"

    name: Annotated[str | None, Replaces(), accepted.TRIMMED_NAME] = None
    """Its name in the cloud. By default, its key."""
    policy: Annotated[Policy, Replaces()]
    """A soft policy gives way when the hosts do not allow it."""
    max_server_per_host: Annotated[PositiveInt | None, Api(None), Replaces()] = None
    """With `anti-affinity`, how many of its servers may share a host. By default 1."""
    project: InProject = None


class ServerGroups(TokenScopedKind[ServerGroup], Normalizes, CarriesOver):
    resource, service, path, singular = ServerGroup, COMPUTE, "/os-server-groups", "server_group"
    tracking, project_key = ByKey(("project", "name")), "project_id"

    def decode(self, raw: Raw) -> Fields:
        usual = 1 if raw["policy"] == "anti-affinity" else None
        return super().decode(raw) | {_MOST: (raw.get("rules") or {}).get(_MOST, usual)}

    def encode(self, fields: Fields, write: Write[ServerGroup], live: Live | None) -> Raw:
        rules = {"rules": {_MOST: fields[_MOST]}} if _MOST in fields else {}
        return super().encode(fields, write, live) | rules

    def validate(self, want: Partial[ServerGroup], graph: Graph) -> Mistakes:
        if _MOST in want and want.resource.policy != "anti-affinity":
            yield (_MOST,), f"{_MOST}: needs `policy: anti-affinity`"

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        return {name: value for name, value in held.items() if (name, value) != (_MOST, 1)}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        home = graph.defaults.get("project")
        return {"project": home} | fields if home else fields

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("compute", "server_groups"): 1}

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        """This list has no links, so only an empty page shows that it has ended."""
        query = {"all_projects": True} if cloud.is_admin and cloud.projects[1:] else {}
        groups: list[Raw] = []
        for project in cloud.tokens:
            start = len(groups)
            while True:
                paging = {"limit": _PAGE, "offset": len(groups) - start}
                page = cloud.api.list(self.service, self.path, self.plural, query | paging, project)
                groups += page
                if not page:
                    break
        return [group for group in groups if group["project_id"] in cloud.projects]
