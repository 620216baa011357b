"""Floating IPs, and their associations with ports."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from trueup.model import facts
from trueup.model.errors import PermanentError
from trueup.model.fields import Api, Owner, Replaces, Weak
from trueup.model.graph import Graph, Id, Live, Raw
from trueup.model.resource import Fields, Named, NamedOrNone, R
from trueup.model.values import IpAddress
from trueup.openstack.identity.projects import InProject
from trueup.openstack.network.base import NeutronKind, NeutronPart, Tags, contains
from trueup.openstack.network.networks import Network
from trueup.openstack.network.ports import Port
from trueup.openstack.network.qos import QosPolicy
from trueup.openstack.network.router_parts import interfaces_of
from trueup.openstack.network.subnets import Subnet
from trueup.openstack.rest.kind import OpenStackResource, gone_is_fine
from trueup.provider.abilities import LOST, Excludes
from trueup.provider.diff import Diff
from trueup.provider.errors import NotFoundError
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import ByKey, DataLoss, Listing, Marked
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class FloatingIp(OpenStackResource):
    """A public address, which can move from port to port."""

    kind = "floating_ips"

    network: Annotated[Named[Network], Api("floating_network_id"), Replaces()]
    """The external network that it comes from."""
    subnet: Annotated[Named[Subnet] | None, Replaces()] = None
    """The subnet of that network to take the address from."""
    port: NamedOrNone[Port] | None = None
    """The port that it leads to."""
    address: Annotated[IpAddress | None, Api("floating_ip_address"), Replaces()] = None
    """By default the cloud chooses."""
    fixed_ip_address: IpAddress | None = None
    """Which of the port's addresses it leads to, if that has several."""
    qos_policy: NamedOrNone[QosPolicy] | None = None
    """Limits its traffic."""
    dns_name: Annotated[str | None, Replaces()] = None
    """The name to publish it under, where Neutron is joined to a DNS service."""
    dns_domain: Annotated[str | None, Replaces()] = None
    """The zone of `dns_name`, ending in a dot."""
    description: str | None = None
    """Free text."""
    project: InProject = None
    tags: Tags = None
    """All of its tags."""


class FloatingIpAssociation(OpenStackResource):
    """Points a floating IP that somebody else owns at a port."""

    kind = "floating_ip_associations"

    address: Annotated[Named[FloatingIp], Api("id"), Owner(), Replaces(), Weak()]
    """The floating IP: its address, its id or its key."""
    port: Named[Port]
    """The port that it leads to."""


def way_to(network: Id, port_id: Id, graph: Graph) -> Iterable[Dependency]:
    """The way from the external network to the port."""
    port = graph.get("ports", port_id)
    for interface in interfaces_of(port, graph, version=4):
        router = graph.get("routers", interface.fields["router"])
        if router and router.fields.get("external_network") == network:
            yield from (
                Dependency("port", interface),
                Dependency("port", router, of="external_network"),
            )
    if port:
        yield Dependency("port", port, of="addresses")


def _holds(network: Id, fields: Fields, graph: Graph) -> Iterable[Exclusive]:
    """A port has one floating IP for each of its IPv4 addresses."""
    port = graph.get("ports", fields.get("port"))
    if port and sum("." in address for address in port.fields.get("addresses") or ()) <= 1:
        yield Exclusive(
            "port", ("floating", network, port.id), f"the port '{port.fields.get('name')}'"
        )


class _KeepsQosPolicy(NeutronKind[R]):
    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        """Zed takes the policy off a floating IP with every update that does not repeat it."""
        if "qos_policy_id" not in body and (policy := live.raw.get("qos_policy_id")):
            # Later releases keep it unasked, and refuse one that this project cannot see.
            with suppress(NotFoundError):
                return super().put(cloud, live, body | {"qos_policy_id": policy})
        return super().put(cloud, live, body)


class FloatingIps(_KeepsQosPolicy[FloatingIp], Excludes):
    resource, path, singular = FloatingIp, "/floatingips", "floatingip"
    quota, extension = "floatingip", "router"
    tracking, data = Marked(named_by="address"), DataLoss("LOSES ITS ADDRESS")
    facts = {"fixed_ip_address": ("port.addresses",)}
    field_extensions = {"dns_name": "dns-integration"}
    listing = Listing(reads=("ports", "routers"), may_use=("routers", "router_interfaces"))

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.in_use = bool(raw["port_id"])
        return live

    def encode(self, fields: Fields, write: Write[FloatingIp], live: Live | None) -> Raw:
        together = ("port", "fixed_ip_address")  # Neutron takes neither without the other
        if fields.keys() & together:
            fields = fields | {
                name: write.fields[name] for name in together if name in write.fields
            }
        return super().encode(fields, write, live)

    def validate(self, want: Partial[FloatingIp], graph: Graph) -> Mistakes:
        network, port = (
            graph.get("networks", want.resource.network),
            graph.get("ports", want.resource.port),
        )
        if "fixed_ip_address" in want and not want.resource.port:
            yield ("fixed_ip_address",), "fixed_ip_address: needs a `port`"
        if ("dns_name" in want) != ("dns_domain" in want):
            given = "dns_name" if "dns_name" in want else "dns_domain"
            yield (given,), "give both `dns_name` and `dns_domain`, or neither"
        if subnet := graph.get("subnets", want.resource.subnet):
            if subnet.fields.get("network") != want.resource.network:
                yield ("subnet",), "subnet: it is not in this floating IP's network"
            elif contains(subnet.fields.get("cidr"), want.fields.get("address")) is False:
                yield ("address",), f"address: it is outside its subnet {subnet.fields['cidr']}"
        if isinstance(network, Live) and not network.fields.get("external"):
            yield ("network",), f"the network '{network.name}' is not external"
        if port and facts.pending(port.fields.get("network")) and not interfaces_of(port, graph):
            yield ("port",), "a floating IP needs its port's subnet to be in a router's `subnets`"

    def dependencies(self, want: Partial[FloatingIp], graph: Graph) -> Iterable[Dependency]:
        yield from super().dependencies(want, graph)
        yield from (
            Dependency("network", s, soft=True)
            for s in graph.find("subnets", "network", want.resource.network)
        )
        yield from way_to(want.resource.network, want.resource.port, graph)

    def exclusives(self, want: Partial[FloatingIp], graph: Graph) -> Iterable[Exclusive]:
        yield from _holds(want.resource.network, want.fields, graph)
        if address := want.resource.address:
            yield Exclusive("address", ("address", want.resource.network, address), str(address))

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        moves = wanted.get("network") != live.fields["network"]
        if moves or not graph.defaults.get("admin"):  # only an admin may choose the address
            held["address"] = LOST
        if moves and "port" in held:
            held["port"] = LOST
        if wanted.get("port", held.get("port")) != live.fields["port"]:
            held.pop("fixed_ip_address", None)
        return held

    def diff(self, diff: Diff, graph: Graph) -> None:
        if diff.changed.get("port", (None,))[0]:
            diff.downtime = True
        # Neutron does not say which subnet the address came from.
        cidr = graph.field("subnets", diff.wanted.get("subnet"), "cidr")
        if (is_inside := contains(cidr, diff.live.fields["address"])) is not None:
            diff.verified("subnet")
            if not is_inside:
                diff.changed["subnet"] = (None, diff.wanted["subnet"])

    def finish(self, cloud: "Cloud", write: Write[FloatingIp], raw: Raw) -> Raw:
        if write.fields.get("dns_name") and not raw.get("dns_name"):
            raise PermanentError(
                "Neutron dropped its `dns_name`, as it does where it is joined to no DNS service. "
                "Take `dns_name` and `dns_domain` out."
            )
        return super().finish(cloud, write, raw)


class FloatingIpAssociations(
    _KeepsQosPolicy[FloatingIpAssociation], NeutronPart[FloatingIpAssociation], Excludes
):
    """Its id is the floating IP's."""

    resource, path, singular = FloatingIpAssociation, "/floatingips", "floatingip"
    tracking, listing = ByKey(("address",)), Listing(within="floating_ips", mirrors="port")

    def parts_of(self, owner: Raw) -> Iterable[Raw]:
        return [owner] if owner["port_id"] else []

    def dependencies(
        self, want: Partial[FloatingIpAssociation], graph: Graph
    ) -> Iterable[Dependency]:
        return way_to(
            graph.field("floating_ips", want.resource.address, "network"), want.resource.port, graph
        )

    def exclusives(self, want: Partial[FloatingIpAssociation], graph: Graph) -> Iterable[Exclusive]:
        return _holds(
            graph.field("floating_ips", want.resource.address, "network"), want.fields, graph
        )

    def diff(self, diff: Diff, graph: Graph) -> None:
        diff.replace = bool(diff.changed)  # without a port there is no association to update

    def create(self, cloud: "Cloud", write: Write[FloatingIpAssociation]) -> Raw:
        id = write.fields["address"]
        if (raw := self.fetch(cloud, id)) is None:
            raise NotFoundError(f"the floating IP {id} is gone", 404)
        held = Live("floating_ips", id, {}, raw, place=raw["project_id"])
        return self.put(cloud, held, {"port_id": write.fields["port"]})

    def delete(self, cloud: "Cloud", live: Live) -> None:
        with gone_is_fine():
            self.put(cloud, live, {"port_id": None})


def floating_ips_like(fields: Fields, graph: Graph) -> list[str]:
    """The ids of those that are on this port, and from this network."""
    on_port = graph.find("floating_ips", "port", fields.get("port"))
    return [each.id for each in on_port if each.fields["network"] == fields.get("network")]
