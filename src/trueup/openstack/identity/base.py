"""What Keystone's kinds share."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields
from trueup.openstack.rest.kind import OpenStackKind
from trueup.provider.kind import Exclusive

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

PAGE = {"limit": 1000}
"""Without a limit, Keystone may end a list early and not say so."""


class KeystoneKind(OpenStackKind):
    service = "identity"

    def domain_of(self, fields: Fields, graph: Graph) -> str | None:
        """Where its name must be unique."""
        return fields.get("domain") or graph.defaults.get("domain")

    def exclusives(self, fields: Fields, graph: Graph) -> Iterable[Exclusive]:
        if name := fields.get("name"):
            scope = (self.name, self.domain_of(fields, graph), name.casefold())
            yield Exclusive("name", scope, f"the name '{name}'")

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.api.list(self.service, self.path, self.plural, PAGE)

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        raw: Raw = self.call(cloud, "PATCH", live, body={self.singular: body})[self.singular]
        return raw
