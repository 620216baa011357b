"""Routers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from trueup.model.errors import TemporaryError
from trueup.model.fields import Api, Parts, Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named, NamedOrNone
from trueup.openstack.network import fixed_ips
from trueup.openstack.network.addressing import in_order
from trueup.openstack.network.base import NeutronKind, NeutronResource
from trueup.openstack.network.fixed_ips import FixedIp
from trueup.openstack.network.networks import Network
from trueup.openstack.network.ports import Port
from trueup.openstack.network.subnets import Route, Subnet, is_automatic
from trueup.provider.abilities import LOST
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Mistakes
from trueup.provider.settings import Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

# Only OVN's routers have this extension and its attribute. Neutron does not name its back end.
_OVN_EXTENSION, _OVN_ATTRIBUTE = "enable-default-route-bfd", "enable_default_route_bfd"


class Router(NeutronResource):
    """Joins subnets to each other and to an external network."""

    kind = "routers"

    external_network: Annotated[NamedOrNone[Network] | None, Api(None)] = None
    """Where its gateway is."""
    external_fixed_ips: Annotated[Sequence[FixedIp] | None, Api(None)] = None
    """All of its gateway's addresses. By default the cloud chooses. Usually for admins only."""
    snat: Annotated[bool | None, Api(None)] = None
    """Whether traffic leaves with the gateway's address. Usually for admins only."""
    subnets: Annotated[Sequence[Named[Subnet]] | None, Parts("router_interfaces", "subnet")] = None
    """All the subnets that it is the gateway of."""
    ports: Annotated[Sequence[Named[Port]] | None, Parts("router_interfaces", "port")] = None
    """All the ports that are its interfaces. A port that leaves this list is made again."""
    routes: Annotated[Sequence[Route] | None, Parts("router_routes")] = None
    """All of its static routes."""
    admin_state_up: bool | None = None
    """False takes it out of service."""
    distributed: Annotated[bool | None, Replaces()] = None
    """Route on each compute host (DVR). Usually for admins only."""
    ha: Annotated[bool | None, Replaces()] = None
    """Run on several agents, with failover. Usually for admins only. OVN ignores false."""
    availability_zone_hints: Annotated[Sequence[str] | None, Replaces(), Unordered()] = None
    """The zones whose agents should serve it."""


class Routers(NeutronKind[Router]):
    resource, path, singular = Router, "/routers", "router"
    quota, extension = "router", "router"
    field_extensions = {"ha": "l3-ha", "distributed": "dvr"}
    listing = Listing(slow=True)
    schedule = Schedule(lock=lambda router, graph: ("router", router.id))
    facts = {
        "external_addresses": ("external_network", "external_fixed_ips"),
        "external_fixed_ips": ("external_network",),
        "status": ("admin_state_up",),
    }

    def read(self, raw: Raw) -> Live:
        live, gateway = super().read(raw), raw.get("external_gateway_info") or {}
        live.fields |= {
            "external_network": gateway.get("network_id"),
            "snat": gateway.get("enable_snat"),
        }
        live.facts["external_addresses"] = in_order(_gateway_ips(raw))
        live.facts["external_fixed_ips"] = fixed_ips.shown(_gateway_ips(raw))
        return live

    def encode(self, fields: Fields, write: Write[Router], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if fields.keys() & {"external_network", "external_fixed_ips", "snat"}:
            both = (live.fields if live else {}) | write.fields
            gateway = (
                {"network_id": both["external_network"]} if both.get("external_network") else {}
            )
            if gateway and ("snat" in write.fields or both.get("snat") is False):
                gateway["enable_snat"] = both["snat"]
            if gateway and (asked := write.fields.get("external_fixed_ips")):
                held = fixed_ips.subnet_by_address(_gateway_ips(live.raw if live else {}))
                gateway["external_fixed_ips"] = fixed_ips.request(
                    *fixed_ips.assign(asked, held), held
                )
            body["external_gateway_info"] = gateway
        return body

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        """Without If-Match, to which Zed answers 412 for a new gateway and, with OVN, 500.

        A description holds the mark beside other people's text, so it is read again first.
        """
        now = self.get(cloud, live.id) if "description" in body else None
        if now and now.get("description") != live.raw.get("description"):
            raise TemporaryError("its description was changed meanwhile")
        return super().put(cloud, replace(live, raw=live.raw | {"revision_number": None}), body)

    def can_turn_off(self, cloud: "Cloud", name: str) -> bool:
        """Newer releases of OVN have `ha`, but only as true."""
        is_fixed = name == "ha" and _OVN_EXTENSION in cloud.extensions
        return not is_fixed and super().can_turn_off(cloud, name)

    def validate(self, want: Partial[Router], graph: Graph) -> Mistakes:
        network = graph.get("networks", want.resource.external_network)
        for name in ("snat", "external_fixed_ips"):
            if name in want and not want.resource.external_network:
                yield (name,), f"{name}: needs an `external_network`"
        if (asked := want.fields.get("external_fixed_ips")) == []:
            yield (
                ("external_fixed_ips",),
                "external_fixed_ips: a gateway needs at least one address",
            )
        elif network:
            yield from fixed_ips.check("external_fixed_ips", asked, network.id, graph)
        if isinstance(network, Live) and not network.fields.get("external"):
            yield ("external_network",), f"external_network: '{network.name}' is not external"

    def dependencies(self, want: Partial[Router], graph: Graph) -> Iterable[Dependency]:
        yield from super().dependencies(want, graph)
        if "external_fixed_ips" in want:
            for subnet in graph.find("subnets", "network", want.resource.external_network):
                yield Dependency("external_fixed_ips", subnet, soft=True)

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        if held.get("snat") is not False:  # the default, which only an admin may ask for
            held.pop("snat", None)
        elif not graph.defaults.get("admin"):
            held["snat"] = LOST
        has_gateway = "external_network" in held and wanted.get("external_network") is not False
        asked = fixed_ips.listed(wanted.get("external_fixed_ips")) or [{}]
        if has_gateway and not all("address" in ip for ip in asked):
            held["external_addresses"] = LOST
        return held

    def diff(self, diff: Diff, graph: Graph) -> None:
        if diff.changed.get("ha") == (True, False) and _OVN_ATTRIBUTE in diff.live.raw:
            diff.drop("ha")
            diff.notes.append("`ha: false` has no effect: OVN gives every router failover")
        if diff.changed.get("external_network", (None,))[0]:
            diff.withdraws.add("external_network")
            diff.interrupts("gives up its external address")
        elif asked := fixed_ips.listed(diff.wanted.get("external_fixed_ips")):
            held = fixed_ips.subnet_by_address(_gateway_ips(diff.live.raw))
            addresses, new_in = fixed_ips.assign(asked, held)
            diff.changed["external_fixed_ips"] = (diff.live.facts["external_fixed_ips"], asked)
            automatic = {a for a, id in held.items() if is_automatic(graph.get("subnets", id))}
            if lost := sorted(held.keys() - addresses - automatic):
                diff.interrupts(f"gives up {', '.join(lost)}")
            elif not new_in and held.keys() >= {*addresses}:
                diff.drop("external_fixed_ips")


def _gateway_ips(raw: Raw) -> list[Raw]:
    return [*(raw.get("external_gateway_info") or {}).get("external_fixed_ips", ())]
