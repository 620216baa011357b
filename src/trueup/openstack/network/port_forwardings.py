"""Port forwardings, with which one floating IP leads to several ports."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from trueup.model.fields import Api, Derived, Local, Owner, Replaces
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named
from trueup.model.values import IpAddress
from trueup.openstack.client.services import NETWORK
from trueup.openstack.network.floating_ips import FloatingIp, way_to
from trueup.openstack.network.ports import Port
from trueup.openstack.rest.accepted import PortNumber
from trueup.openstack.rest.home import ANY_CASE, InHome
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.nested import NestedKind
from trueup.provider.abilities import CarriesOver, Excludes, Normalizes, Preflights
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import Listing, Marked, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class PortForwarding(OpenStackResource):
    """Leads one TCP or UDP port of a floating IP to a port's address."""

    kind = "port_forwardings"

    floating_ip: Annotated[Named[FloatingIp], Owner(), Replaces()]
    """Its address, its id or its key. It must have no `port` of its own."""
    protocol: Annotated[Literal["tcp", "udp"], ANY_CASE] = "tcp"
    """The transport."""
    external_port: PortNumber
    """The port number that clients connect to."""
    port: Annotated[Named[Port], Api("internal_port_id"), Replaces()]
    """The port that it leads to."""
    internal_port: PortNumber
    """The port number there."""
    internal_ip_address: IpAddress | None = None
    """Which of the port's addresses. By default its first with IPv4."""
    description: str | None = None
    """Free text."""
    project: InHome = None
    title: Annotated[str | None, Derived(), Local()] = None


def _titled(fields: Fields) -> Fields:
    """It has no name, so `adopt: true` goes by this."""
    words = (fields.get(name) for name in ("floating_ip", "protocol", "external_port"))
    return fields | {"title": " ".join(map(str, words))}


class PortForwardings(
    NestedKind[PortForwarding], Normalizes, Excludes, CarriesOver, Preflights["Cloud"]
):
    resource, service, project_key = PortForwarding, NETWORK, "project_id"
    extension = "floating-ip-port-forwarding"
    path, singular = "/floatingips/{}/port_forwardings", "port_forwarding"
    tracking = Marked(named_by="title")
    listing = Listing(may_use=("routers", "router_interfaces"))
    schedule = Schedule(lock=lambda node, graph: ("floating IP", node.fields["floating_ip"]))

    def decode(self, raw: Raw) -> Fields:
        return _titled(super().decode(raw))

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        return _titled(fields)

    def encode(self, fields: Fields, write: Write[PortForwarding], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if live is None and "internal_ip_address" not in body:
            addresses = write.graph.field("ports", fields["port"], "addresses") or ()
            body["internal_ip_address"] = next((a for a in addresses if "." in a), None)
        return body

    def validate(self, want: Partial[PortForwarding], graph: Graph) -> Mistakes:
        forwarding = want.resource
        if graph.field("floating_ips", forwarding.floating_ip, "port"):
            yield (
                ("floating_ip",),
                "floating_ip: it is associated with a port already. Give it `port: false`.",
            )
        if graph.find("floating_ips", "port", forwarding.port):
            yield ("port",), "port: Neutron forwards nothing to a port that has a floating IP"
        held, address = (
            graph.field("ports", forwarding.port, "addresses"),
            forwarding.internal_ip_address,
        )
        if address and isinstance(held, list) and address not in held:
            yield ("internal_ip_address",), f"internal_ip_address: the port does not have {address}"

    def dependencies(self, want: Partial[PortForwarding], graph: Graph) -> Iterable[Dependency]:
        network = graph.field("floating_ips", want.resource.floating_ip, "network")
        return way_to(network, want.resource.port, graph)

    def exclusives(self, want: Partial[PortForwarding], graph: Graph) -> Iterable[Exclusive]:
        each, protocol = want.resource, want.resource.protocol.upper()
        outside = (self.name, each.floating_ip, protocol, each.external_port)
        yield Exclusive("external_port", outside, f"{protocol} port {each.external_port}")
        inside = (self.name, each.port, protocol, each.internal_port)
        yield Exclusive(
            "internal_port", inside, f"the internal {protocol} port {each.internal_port}"
        )

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        if wanted.get("port") != live.fields["port"]:
            del held["internal_ip_address"]
        return held

    def diff(self, diff: Diff, graph: Graph) -> None:
        """It goes with the address that it leads to."""
        held = graph.field("ports", diff.wanted.get("port"), "addresses")
        address = diff.live.fields["internal_ip_address"]
        if held is not None and address not in held:
            diff.replace = True
            diff.reasons.append(f"its port loses {address}")

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        for change in changes:
            if change.creates and self.extension not in cloud.extensions:
                yield (
                    change.address,
                    f"the cloud's network service lacks the extension '{self.extension}'",
                )

    def list_under(self, cloud: "Cloud", owners: Sequence[Raw]) -> Sequence[Raw]:
        """A floating IP shows its forwardings, but not their descriptions."""
        projects = {each["id"]: each["project_id"] for each in owners}
        raws = super().list_under(cloud, [each for each in owners if each.get("port_forwardings")])
        return [raw | {"project_id": projects[raw["floating_ip_id"]]} for raw in raws]

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().fetch(cloud, id)
        return raw and raw | {"project_id": raw["project_id"] or cloud.home}

    def create(self, cloud: "Cloud", write: Write[PortForwarding]) -> Raw:
        project = write.graph.field("floating_ips", write.fields["floating_ip"], "project")
        return self.send_create(cloud, write) | {"project_id": project}

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        return super().put(cloud, live, body) | {"project_id": live.place}
