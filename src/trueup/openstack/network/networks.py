"""Networks."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model import facts
from trueup.model.fields import Api, Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Model, NamedOrNone
from trueup.model.values import Parsed
from trueup.openstack.network.base import NeutronKind, NeutronResource, list_where
from trueup.openstack.network.qos import QosPolicy
from trueup.provider.abilities import LOST, Excludes
from trueup.provider.relations import Exclusive
from trueup.provider.settings import Listing
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_SEGMENT = {
    "type": "provider:network_type",
    "physical_network": "provider:physical_network",
    "segmentation_id": "provider:segmentation_id",
}
CLOUDS_OWN = (
    "network:dhcp",
    "network:distributed",
    "network:floatingip_agent_gateway",
    "network:router_centralized_snat",
)

_OF_AMPHORAE = ("octavia-lb-vrrp-", "octavia-lb-member-")
"""How the names of these ports start. They go with a load balancer, whose own port is seen."""


class Segment(Model):
    """The physical network behind a provider network."""

    type: Annotated[str, Parsed(str.lower, "a type of network")] | None = None
    """Such as `vlan`, `flat` or `vxlan`."""
    physical_network: str | None = None
    """As the cloud's agents call it, such as `physnet1`."""
    segmentation_id: int | None = None
    """The VLAN, or the tunnel's id."""


class Network(NeutronResource):
    """A layer-2 network."""

    kind = "networks"

    external: Annotated[bool | None, Api("router:external")] = None
    """Routers and floating IPs can use it as the way out. Usually for admins only."""
    shared: bool | None = None
    """Every project may use it. Usually for admins only."""
    mtu: int | None = None
    """In bytes. By default, the most that the cloud can carry."""
    port_security: Annotated[bool | None, Api("port_security_enabled")] = None
    """The default for its new ports."""
    qos_policy: NamedOrNone[QosPolicy] | None = None
    """For those of its ports that have none of their own."""
    provider: Annotated[Segment | None, Api(None), Replaces()] = None
    """By default the cloud chooses a segment. Usually for admins only."""
    admin_state_up: bool | None = None
    """False takes it out of service."""
    dns_domain: str | None = None
    """The domain of its ports' names, ending in a dot."""
    availability_zone_hints: Annotated[Sequence[str] | None, Replaces(), Unordered()] = None
    """The zones whose agents should serve it."""
    vlan_transparent: Annotated[bool | None, Replaces()] = None
    """Let the guests' own VLAN tags through."""


class Networks(NeutronKind[Network], Excludes):
    resource, path, singular = Network, "/networks", "network"
    bulk, shareable, quota = True, True, "network"
    listing = Listing(slow=True)
    facts = {"status": ("admin_state_up",)}
    field_extensions = {
        "qos_policy": "qos",
        "dns_domain": "dns-integration",
        "vlan_transparent": "vlan-transparent",
    }

    def decode(self, raw: Raw) -> Fields:
        shown = _SEGMENT["type"] in raw  # to admins only
        segment = {name: raw.get(api) for name, api in _SEGMENT.items()}
        return super().decode(raw) | ({"provider": segment} if shown else {})

    def encode(self, fields: Fields, write: Write[Network], live: Live | None) -> Raw:
        segment = {_SEGMENT[name]: value for name, value in fields.get("provider", {}).items()}
        return super().encode(fields, write, live) | segment

    def exclusives(self, want: Partial[Network], graph: Graph) -> Iterable[Exclusive]:
        type, physical, id = map((facts.shaped(want.fields.get("provider")) or {}).get, _SEGMENT)
        if (type == "flat" or id) and not facts.pending(id):
            what = " ".join(str(word) for word in (type, id, physical and f"on {physical}") if word)
            yield Exclusive("provider", ("segment", type, physical, id), f"the segment {what}")

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        held = super().carry_over(held, live, wanted, graph)
        segment = held.pop("provider", {})
        if segment.get("physical_network"):  # else the cloud chose a tunnel, and chooses again
            held["provider"] = {name: value for name, value in segment.items() if value}
        type = (facts.shaped(wanted.get("provider")) or {}).get("type")
        if type not in (None, segment.get("type")):
            held["mtu"] = LOST
        return held

    def looks_beyond(self, cloud: "Cloud") -> bool:
        return super().looks_beyond(cloud) or "subnets" in cloud.scope.names

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        yield from super().preflight(cloud, changes, before, after)
        going = {c.live.id: c for c in changes if c.deletes and c.live}
        for port in strangers_ports(cloud, [*going], before):
            yield going[port["network_id"]].address, used_by(port)
        for change in going.values():
            assert change.live
            for subnet in change.live.raw["subnets"]:
                if not before.get("subnets", subnet):
                    yield (
                        change.address,
                        f"it cannot be deleted: another project has the subnet {subnet} in it",
                    )


def strangers_ports(cloud: "Cloud", networks: Sequence[str], before: Graph) -> Iterable[Raw]:
    """The ports on these networks that no snapshot shows, because other projects have them."""
    for port in list_where(cloud, "/ports", "ports", "network_id", networks):
        device = any(before.get(kind, port["device_id"]) for kind in ("routers", "floating_ips"))
        if port["name"].startswith(_OF_AMPHORAE):
            continue
        if not (device or before.get("ports", port["id"]) or port["device_owner"] in CLOUDS_OWN):
            yield port


def used_by(port: Raw) -> str:
    whose = f"{port['device_owner']} {port['device_id']}".strip() or f"project {port['project_id']}"
    return f"it cannot be deleted: the port {port['id']} of {whose} uses it"
