"""Server groups."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from trueup.model.fields import Replaces
from trueup.model.graph import Graph, Node, Raw
from trueup.model.resource import Fields
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.identity.projects import InProject
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.quotas import Charge
from trueup.openstack.rest.scoping import TokenScopedKind
from trueup.provider.abilities import Normalizes
from trueup.provider.settings import ByKey

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_PAGE = 1000

Policy = Literal["affinity", "anti-affinity", "soft-affinity", "soft-anti-affinity"]


class ServerGroup(OpenStackResource):
    """Keeps servers together, or apart. A server joins one only when it is made."""

    kind = "server_groups"

    name: Annotated[str | None, Replaces(), accepted.TRIMMED_NAME] = None
    """Its name in the cloud. By default, its key."""
    policy: Annotated[Policy, Replaces()]
    """A soft policy gives way when the hosts do not allow it."""
    project: InProject = None


class ServerGroups(TokenScopedKind[ServerGroup], Normalizes):
    resource, service, path, singular = ServerGroup, COMPUTE, "/os-server-groups", "server_group"
    tracking, project_key = ByKey(("project", "name")), "project_id"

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
