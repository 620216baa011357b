"""What Keystone's kinds share."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields, R
from trueup.openstack.client.services import IDENTITY
from trueup.openstack.rest.kind import OpenStackKind
from trueup.provider.abilities import Excludes
from trueup.provider.relations import Exclusive
from trueup.provider.settings import Listing
from trueup.provider.values import Partial

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class KeystoneKind(OpenStackKind[R], Excludes):
    service = IDENTITY
    listing = Listing(is_global=True)

    def domain_of(self, fields: Fields, graph: Graph) -> str | None:
        """Where its name must be unique."""
        return fields.get("domain") or graph.defaults.get("domain")

    def exclusives(self, want: Partial[R], graph: Graph) -> Iterable[Exclusive]:
        if name := want.fields.get("name"):
            scope = (self.name, self.domain_of(want.fields, graph), name.casefold())
            yield Exclusive("name", scope, f"the name '{name}'")


def concerned_domains(cloud: "Cloud") -> list[Raw]:
    """Those that the stack mentions or owns."""
    domains = cloud.api.list(IDENTITY, "/domains", "domains", IDENTITY.page)
    return [domain for domain in domains if cloud.concerns("domains", domain)]
