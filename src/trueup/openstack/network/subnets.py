"""Subnets."""

import ipaddress
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from trueup.model import facts, values
from trueup.model.fields import Api, Replaces, Unordered
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.model.values import Cidr, IpAddress, Parsed
from trueup.openstack.network import subnet_layout
from trueup.openstack.network.base import NeutronKind, NeutronResource, is_shared, span
from trueup.openstack.network.networks import CLOUDS_OWN, Network, strangers_ports, used_by
from trueup.openstack.network.pools import SubnetPool
from trueup.provider.abilities import LOST, Excludes, Extracts, Normalizes
from trueup.provider.diff import Diff
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.settings import Listing
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from ipaddress import IPv4Address, IPv6Address

    from trueup.openstack.client.cloud import Cloud

    Gateway = str | IPv4Address | IPv6Address | Literal[False]
else:
    Gateway = Annotated[
        str,
        Parsed(
            lambda text: text.lower() not in ("false", "none") and values.address(text),
            "an IP address, or false for none",
            ("string", "boolean"),
        ),
    ]

_LAYOUT = ("gateway", "allocation_pools")


class AllocationPool(Model):
    """A range of addresses."""

    start: IpAddress
    """The first."""
    end: IpAddress
    """The last."""


class Route(Model):
    """A static route."""

    destination: Cidr
    """The addresses that it leads to."""
    nexthop: IpAddress
    """Where to send their traffic."""


class Subnet(NeutronResource):
    """A range of addresses in a network."""

    kind = "subnets"

    network: Annotated[Named[Network], Replaces()]
    """The network that it is in."""
    cidr: Annotated[Cidr | None, Replaces()] = None
    """Give this or `subnet_pool`."""
    subnet_pool: Annotated[Named[SubnetPool] | None, Api("subnetpool_id"), Replaces()] = None
    """Where to take a CIDR from."""
    prefixlen: Annotated[int | None, Replaces()] = None
    """The size to take from the pool."""
    gateway: Annotated[Gateway | None, Api("gateway_ip")] = None
    """By default the first address."""
    dhcp: Annotated[bool | None, Api("enable_dhcp")] = None
    """By default true."""
    dns: Annotated[Sequence[IpAddress] | None, Api("dns_nameservers")] = None
    """Name servers, in order of preference."""
    allocation_pools: Annotated[Sequence[AllocationPool] | None, Unordered()] = None
    """The addresses to hand out. By default all but the gateway."""
    routes: Annotated[Sequence[Route] | None, Api("host_routes"), Unordered()] = None
    """All the routes that DHCP gives to guests."""
    ipv6_mode: Annotated[
        Literal["slaac", "dhcpv6-stateful", "dhcpv6-stateless"] | None,
        Api("ipv6_address_mode"),
        Replaces(),
    ] = None
    """How guests get their addresses. It sets the router's advertisements too."""
    service_types: Annotated[Sequence[str] | None, Unordered()] = None
    """If it has any, only ports with such an owner, as `network:floatingip`, get its addresses."""


class Subnets(NeutronKind[Subnet], Normalizes, Excludes, Extracts):
    resource, path, singular = Subnet, "/subnets", "subnet"
    bulk, shareable, quota = True, True, "subnet"
    listing = Listing(joins=("networks",))
    field_extensions = {"service_types": "subnet-service-types"}

    def is_visible(self, cloud: "Cloud", raw: Raw) -> bool:
        raw["in_scope"] = raw["project_id"] in cloud.projects
        return True  # whether it is shared is for its network to say, in `extract`

    def extract(self, lists: Mapping[str, Sequence[Raw]]) -> Iterable[Raw]:
        shared = {network["id"] for network in lists["networks"] if is_shared(network)}
        raws = (raw | {"shared": raw["network_id"] in shared} for raw in lists[self.name])
        # One that was asked for by its id has no such key.
        return (raw for raw in raws if raw.get("in_scope", True) or raw["shared"])

    def decode(self, raw: Raw) -> Fields:
        fields = super().decode(raw)
        fields["cidr"] = values.cidr(raw["cidr"])
        fields["prefixlen"] = int(raw["cidr"].partition("/")[2])
        fields["gateway"] = raw["gateway_ip"] and values.address(raw["gateway_ip"])
        fields["dns"] = [values.address(address) for address in raw["dns_nameservers"]]
        return fields

    def encode(self, fields: Fields, write: Write[Subnet], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if fields.get("gateway") is False:
            body["gateway_ip"] = None
        if "ipv6_mode" in fields:
            body["ipv6_ra_mode"] = fields["ipv6_mode"]
        pools = (
            live.fields["allocation_pools"]
            if live and "allocation_pools" not in write.fields
            else []
        )
        if subnet_layout.is_in_pools(fields.get("gateway"), pools):
            body["allocation_pools"] = subnet_layout.without(fields["gateway"], pools)
        if live is None:
            body["ip_version"] = ip_version(fields, write.graph)
        return body

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        """A subnet of a network that the stack puts in another project goes there too."""
        network = graph.get("networks", fields.get("network"))
        project = network.fields.get("project") if network else None
        elsewhere = project not in (None, graph.defaults.get("project"))
        return (
            {"project": project} | fields
            if network and elsewhere and not is_shared(network.raw)
            else fields
        )

    def validate(self, want: Partial[Subnet], graph: Graph) -> Mistakes:
        cidr = want.fields.get("cidr")
        if "network" in want and not (cidr or want.resource.subnet_pool):
            yield (), "give a `cidr` or a `subnet_pool`"
        if cidr and "prefixlen" in want:
            yield ("prefixlen",), "give either `cidr` or `prefixlen`"
        yield from subnet_layout.mistakes(want.fields)

    def exclusives(self, want: Partial[Subnet], graph: Graph) -> Iterable[Exclusive]:
        if addresses := span(want.fields.get("cidr")):
            yield Exclusive("cidr", ("cidr", want.resource.network), want.fields["cidr"], addresses)

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        old = live.fields
        chosen = chosen_layout(old)
        held = {n: value for n, value in held.items() if n not in _LAYOUT} | chosen
        sources = ("cidr", "subnet_pool", "prefixlen")
        moves = any(wanted.get(name, old.get(name)) != old.get(name) for name in sources)
        if "cidr" in wanted or not (moves or "prefixlen" in wanted):
            del held["prefixlen"]
        else:  # the pool chooses again
            held |= dict.fromkeys(["cidr", *(name for name in chosen if chosen[name])], LOST)
        if moves and "subnet_pool" in held:
            held["subnet_pool"] = LOST
        if ip_version(wanted if moves else old, graph) != ip_version(old, graph):
            held |= dict.fromkeys(held.keys() & {"dns", "routes", "ipv6_mode", "prefixlen"}, LOST)
        if "gateway" in wanted and wanted["gateway"] != (old["gateway"] or False):
            held |= dict.fromkeys(held.keys() & {"allocation_pools"}, LOST)
        return held

    def diff(self, diff: Diff, graph: Graph) -> None:
        if "gateway" in diff.changed:
            diff.withdraws.add("gateway")
        will_be = diff.live.fields | diff.wanted
        if not subnet_layout.is_in_pools(will_be["gateway"], will_be["allocation_pools"]):
            return
        if "allocation_pools" not in diff.wanted:
            diff.reasons.append(f"takes {will_be['gateway']} out of its allocation pools")
        elif "gateway" not in diff.wanted and "cidr" not in diff.changed:
            message = f"allocation_pools: must leave out the gateway {will_be['gateway']}"
            diff.refuse("allocation_pools", message)

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        """OVN's metadata port takes an IPv6 address with the first update, and needs a pool."""
        is_served = live.raw["ip_version"] == 6 and body.get("enable_dhcp", live.raw["enable_dhcp"])
        if is_served and body.get("allocation_pools") == []:
            live = self.read(super().put(cloud, live, {"enable_dhcp": True}))
        return super().put(cloud, live, body)

    def finish(self, cloud: "Cloud", write: Write[Subnet], raw: Raw) -> Raw:
        """In a create, Neutron takes an empty list of pools for one that was left out."""
        if write.fields.get("allocation_pools") == [] and raw["allocation_pools"]:
            raw = self.put(cloud, self.read(raw), {"allocation_pools": []})
        return super().finish(cloud, write, raw)

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        for change in changes:
            reasons = self._gateway_refusals(cloud, change, after)
            if change.creates and change.fields:
                reasons = subnet_layout.create_refusals(change.fields)
            yield from ((change.address, reason) for reason in reasons)
        going = {c.live.id: c.address for c in changes if c.deletes and c.live}
        networks = {before.field(self.name, id, "network") for id in going}
        staying = [network for network in networks if after.get("networks", network)]
        for port in strangers_ports(cloud, staying, before):
            used = {ip["subnet_id"] for ip in port["fixed_ips"]}
            yield from ((going[id], used_by(port)) for id in used & going.keys())

    def _gateway_refusals(
        self, cloud: "Cloud", change: PlannedChange, after: Graph
    ) -> Iterable[str]:
        """A port that no snapshot shows, such as DHCP's, may have the address too."""
        gateway = (change.fields or {}).get("gateway")
        if not (change.live and gateway and "gateway" in change.changed) or facts.pending(gateway):
            return
        if not after.find("router_interfaces", "subnet", change.live.id):
            return
        query = {"fixed_ips": [f"ip_address={gateway}", f"subnet_id={change.live.id}"]}
        project = cloud.acting_in(change.live.place)
        for port in cloud.api.list(self.service, "/ports", "ports", query, project):
            is_planned = (
                port["project_id"] in cloud.projects and port["device_owner"] not in CLOUDS_OWN
            )
            if not is_planned or gateway in (after.field("ports", port["id"], "addresses") or ()):
                yield (
                    f"gateway: the port {port['id']} has {gateway}, so the router cannot take it. "
                    "Choose another address."
                )


def chosen_layout(subnet: Fields) -> Fields:
    """The gateway and the allocation pools, where they are not what Neutron gives by itself."""
    cidr, gateway = ipaddress.ip_network(subnet["cidr"]), subnet["gateway"]
    chosen = {"gateway": gateway or False, "allocation_pools": subnet["allocation_pools"]}
    if cidr.num_addresses > 2:
        first, last = cidr[1], cidr[-2 if cidr.version == 4 else -1]
        start = first + 1 if gateway == str(first) else first
        if subnet["allocation_pools"] == [{"start": str(start), "end": str(last)}]:
            del chosen["allocation_pools"]
    # Neutron gives an IPv6 subnet either of the two, depending on its release.
    if gateway in (str(cidr[0]), str(cidr[0] + 1)):
        del chosen["gateway"]
    return chosen


def ip_version(subnet: Fields, graph: Graph) -> int:
    prefixes = graph.field("subnet_pools", subnet.get("subnet_pool"), "prefixes") or [""]
    known = subnet["cidr"] if span(subnet.get("cidr")) else prefixes[0]
    return 6 if span(known) and ":" in known else 4


def is_automatic(subnet: Node | None) -> bool:
    """Whether ports get their addresses in it from their MACs."""
    return subnet is not None and subnet.fields.get("ipv6_mode") in ("slaac", "dhcpv6-stateless")
