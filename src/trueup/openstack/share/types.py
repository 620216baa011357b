"""Share types and share networks: what a share is made with."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Api, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.client.services import SHARE
from trueup.openstack.network.subnets import Subnet
from trueup.openstack.rest.home import InHome
from trueup.openstack.rest.kind import Described, OpenStackKind
from trueup.openstack.rest.quotas import Charge
from trueup.openstack.share.base import LISTING, ManilaKind
from trueup.provider.abilities import Brings, Excludes
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

SERVERS = "driver_handles_share_servers"


class ShareType(Described):
    """A class of shares, which decides their back end. Only an admin can make one."""

    kind = "share_types"

    driver_handles_share_servers: Annotated[bool, Api(None)]
    """Whether its shares need a `share_network`."""
    extra_specs: Annotated[Mapping[str, str] | None, Api(None)] = None
    """Such as `{snapshot_support: "True"}`. Only the keys given here are managed."""
    is_public: Annotated[bool | None, Api("share_type_access:is_public")] = None
    """Every project may use it, as it may by default."""


class ShareNetwork(Described):
    """Where Manila puts the servers of shares."""

    kind = "share_networks"

    subnet: Annotated[Named[Subnet], Api(None), Replaces()]
    """The subnet in which the servers get their ports."""
    availability_zone: Annotated[str | None, Replaces()] = None
    """By default it serves every zone."""
    project: InHome = None


class ShareTypes(OpenStackKind[ShareType], Excludes):
    resource, service, path, singular = ShareType, SHARE, "/types", "share_type"
    listing = replace(LISTING, is_global=True)

    def decode(self, raw: Raw) -> Fields:
        specs = dict(raw["extra_specs"])
        has_servers = str(specs.pop(SERVERS, "")).lower() in ("true", "<is> true", "1", "yes")
        return super().decode(raw) | {SERVERS: has_servers, "extra_specs": specs}

    def encode(self, fields: Fields, write: Write[ShareType], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        return body if live else body | {"extra_specs": _specs(fields)}

    def validate(self, want: Partial[ShareType], graph: Graph) -> Mistakes:
        if SERVERS in (want.resource.extra_specs or {}):
            yield ("extra_specs", SERVERS), f"extra_specs: `{SERVERS}` is a field of its own"

    def exclusives(self, want: Partial[ShareType], graph: Graph) -> Iterable[Exclusive]:
        yield Exclusive("name", (self.name, want.resource.name), f"the name '{want.resource.name}'")

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        return cloud.api.list(self.service, self.path, self.plural, {"is_public": "all"})

    def update(self, cloud: "Cloud", write: Write[ShareType], live: Live) -> Raw:
        self.send_update(cloud, write, live)
        if write.changed & {SERVERS, "extra_specs"}:
            self.call(
                cloud, "POST", live, "extra_specs", body={"extra_specs": _specs(write.fields)}
            )
        for key, value in write.fields.get("extra_specs", {}).items():
            if value is None:
                cloud.api.remove(self.service, self.url(live.id, "extra_specs", key))
        return self.reread(cloud, live)


def _specs(fields: Fields) -> Raw:
    given = {k: v for k, v in fields.get("extra_specs", {}).items() if v is not None}
    return given | ({SERVERS: str(fields[SERVERS])} if SERVERS in fields else {})


class ShareNetworks(ManilaKind[ShareNetwork], Brings):
    resource, path, singular = ShareNetwork, "/share-networks", "share_network"
    listing = replace(LISTING, reads=("ports",))

    def decode(self, raw: Raw) -> Fields:
        first: Raw = next(iter(raw["share_network_subnets"]), {})
        own = {
            "subnet": first.get("neutron_subnet_id"),
            "availability_zone": first.get("availability_zone"),
        }
        return super().decode(raw) | own

    def encode(self, fields: Fields, write: Write[ShareNetwork], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if live is None:
            body["neutron_net_id"] = write.graph.field("subnets", fields["subnet"], "network")
            body["neutron_subnet_id"] = fields["subnet"]
        return body

    def brought(self, live: Live, graph: Graph) -> Iterable[Dependency]:
        """Only an admin is told which of Manila's ports in the subnet are this one's."""
        subnet = live.fields["subnet"]
        for port in graph.find("ports", "network", graph.field("subnets", subnet, "network")):
            in_subnet = any(ip["subnet_id"] == subnet for ip in port.raw["fixed_ips"])
            if in_subnet and port.raw["device_owner"] == "manila:share":
                yield Dependency("subnet", port)

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("share", "share_networks"): 1}
