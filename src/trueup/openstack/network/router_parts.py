"""A router's interfaces and routes."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Annotated

from trueup.model import values
from trueup.model.fields import Derived, Local, Owner, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Named, R
from trueup.openstack.network.addressing import subnets_of
from trueup.openstack.network.base import NeutronPart, contains, span
from trueup.openstack.network.ports import INTERFACE_OWNERS, Port, Ports, is_premade
from trueup.openstack.network.routers import Router
from trueup.openstack.network.subnets import Route, Subnet, ip_version
from trueup.openstack.rest.kind import OpenStackResource, gone_is_fine, retry_on_conflict
from trueup.provider.abilities import Cascades, Excludes, Normalizes
from trueup.provider.diff import Diff
from trueup.provider.errors import NotFoundError
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import ByKey, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_ATOMIC = "extraroute-atomic"
"""OVN has this extension only from 2026.1 on."""


class RouterInterface(OpenStackResource):
    """Joins a subnet or a port to a router whose other interfaces are somebody else's."""

    kind = "router_interfaces"

    router: Annotated[Named[Router], Owner(), Replaces()]
    """The router to join."""
    subnet: Annotated[Named[Subnet] | None, Replaces()] = None
    """The router takes its gateway address. Give this or `port`."""
    port: Annotated[Named[Port] | None, Replaces()] = None
    """The router takes this port, with its address."""
    network: Annotated[str | None, Derived(), Local()] = None


class RouterRoute(Route, OpenStackResource):
    kind = "router_routes"

    router: Annotated[Named[Router], Owner(cascade=True), Replaces()]


class _RouterPart(NeutronPart[R]):
    path, singular = "/routers", "router"
    schedule = Schedule(lock=lambda part, graph: ("router", part.fields["router"]))

    def add(self, cloud: "Cloud", write: Write[R], action: str, body: Raw) -> Raw:
        router = write.fields["router"]
        return self.act(
            cloud, router, write.graph.field("routers", router, "project"), action, body
        )

    def remove(self, cloud: "Cloud", live: Live, action: str, body: Raw) -> None:
        with gone_is_fine(), retry_on_conflict():
            self.act(cloud, live.fields["router"], live.place, action, body)


class RouterInterfaces(_RouterPart[RouterInterface], Normalizes, Excludes, Cascades):
    resource, listing = RouterInterface, Listing(within="ports")
    tracking = ByKey(("router", "port", "subnet"))

    def parts_of(self, owner: Raw) -> Iterable[Raw]:
        """IPv6 subnets of one network share a port."""
        if owner["device_owner"] in INTERFACE_OWNERS:
            subnets = [("subnet_id", ip["subnet_id"]) for ip in owner["fixed_ips"]]
            for name, id in [("port_id", owner["id"])] if is_premade(owner) else subnets:
                yield _interface(owner["device_id"], name, id, owner)

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | {"network": raw["network_id"]}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        name = "subnet" if "subnet" in fields else "port"
        network = graph.field(f"{name}s", fields.get(name), "network")
        return fields | {"network": network} if network else fields

    def validate(self, want: Partial[RouterInterface], graph: Graph) -> Mistakes:
        if ("subnet" in want) == ("port" in want):
            yield (), "give either `subnet` or `port`"
        elif graph.field("subnets", want.resource.subnet, "gateway") is False:
            yield ("subnet",), "a subnet with `gateway: false` cannot be on a router"

    def dependencies(self, want: Partial[RouterInterface], graph: Graph) -> Iterable[Dependency]:
        if subnet := graph.get("subnets", want.resource.subnet):
            yield Dependency("subnet", subnet, of="gateway")

    def exclusives(self, want: Partial[RouterInterface], graph: Graph) -> Iterable[Exclusive]:
        name = "subnet" if want.resource.subnet else "port"
        label = graph.field(f"{name}s", want.fields.get(name), "name")
        yield Exclusive(name, ("routed", want.fields.get(name)), f"the {name} '{label}'")
        for subnet in _routed(want.fields, graph):
            if addresses := span(cidr := subnet.fields.get("cidr")):
                what = f"{cidr} (subnet '{subnet.fields.get('name')}')"
                yield Exclusive(name, ("routes", want.resource.router), what, addresses)

    def deleted_with(self, live: Live) -> Iterable[tuple[str, str]]:
        return [("ports", live.fields["port"])] if live.fields["port"] else []

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        """It is written through its router, but read from its port."""
        return Ports().fetch(cloud, id)

    def create(self, cloud: "Cloud", write: Write[RouterInterface]) -> Raw:
        name = "subnet" if "subnet" in write.fields else "port"
        id = write.fields[name]
        reply = self.add(cloud, write, "add_router_interface", {f"{name}_id": id})
        return _interface(
            write.fields["router"], f"{name}_id", id, reply | {"id": reply["port_id"]}
        )

    def delete(self, cloud: "Cloud", live: Live) -> None:
        body = {name: live.raw[name] for name in ("subnet_id", "port_id") if live.raw[name]}
        self.remove(cloud, live, "remove_router_interface", body)


class RouterRoutes(_RouterPart[RouterRoute]):
    resource, tracking = RouterRoute, ByKey(("router", "destination", "nexthop"))
    field_extensions = {"nexthop": "extraroute"}
    listing = Listing("routers", inline_only=True, reads=("ports",), may_use=("router_interfaces",))

    def parts_of(self, owner: Raw) -> Iterable[Raw]:
        for route in owner.get("routes", ()):
            route = {
                "destination": values.prefix(route["destination"]),
                "nexthop": values.address(route["nexthop"]),
            }
            id = f"{owner['id']}/{route['destination']} via {route['nexthop']}"
            yield route | {
                "id": id,
                "router_id": owner["id"],
                "project_id": owner.get("project_id"),
            }

    def dependencies(self, want: Partial[RouterRoute], graph: Graph) -> Iterable[Dependency]:
        for interface in graph.find("router_interfaces", "router", want.resource.router):
            cidrs = (subnet.fields.get("cidr") for subnet in _routed(interface.fields, graph))
            if any(contains(cidr, want.fields.get("nexthop")) is not False for cidr in cidrs):
                yield Dependency("nexthop", interface)

    def diff(self, diff: Diff, graph: Graph) -> None:
        diff.replace = bool(diff.changed)

    def create(self, cloud: "Cloud", write: Write[RouterRoute]) -> Raw:
        if _ATOMIC in cloud.extensions:
            reply = self.add(cloud, write, "add_extraroutes", _routes(write.fields))["router"]
        else:
            reply = self._rewrite(cloud, write.fields, wanted=True)
        wanted = self.identity(write.fields)
        return next(r for r in self.parts_of(reply) if self.identity(self.decode(r)) == wanted)

    def delete(self, cloud: "Cloud", live: Live) -> None:
        if _ATOMIC in cloud.extensions:
            self.remove(cloud, live, "remove_extraroutes", _routes(live.fields))
        else:
            with gone_is_fine():
                self._rewrite(cloud, live.fields, wanted=False)

    def _rewrite(self, cloud: "Cloud", route: Fields, wanted: bool) -> Raw:
        """The whole list, which `put` sends only if nobody has changed the router meanwhile."""
        if (raw := self.fetch(cloud, route["router"])) is None:
            raise NotFoundError(f"the router {route['router']} is gone", 404)
        held = (self.decode(each) for each in self.parts_of(raw))
        others = [each for each in held if self.identity(each) != self.identity(route)]
        router = Live("routers", raw["id"], {}, raw, place=raw["project_id"])
        with retry_on_conflict():
            return self.put(cloud, router, _routes(*others, *[route] * wanted)["router"])


def interfaces_of(port: Node | None, graph: Graph, version: int | None = None) -> list[Node]:
    """The router interfaces through which a port reaches other networks."""
    if port is None:
        return []
    network = port.fields.get("network")
    subnets = subnets_of(port.fields, graph) or graph.find("subnets", "network", network)
    own = {s.id for s in subnets if version in (None, ip_version(s.fields, graph))}
    interfaces = graph.find("router_interfaces", "network", network)
    return [each for each in interfaces if own & {s.id for s in _routed(each.fields, graph)}]


def _routed(interface: Fields, graph: Graph) -> list[Node]:
    port, subnet = (graph.get(f"{name}s", interface.get(name)) for name in ("port", "subnet"))
    return subnets_of(port.fields, graph) if port else [subnet] if subnet else []


def _interface(router: str, name: str, id: str, port: Raw) -> Raw:
    known = {
        "network_id": port.get("network_id"),
        "project_id": port.get("project_id") or port.get("tenant_id"),
    }
    return {
        "id": f"{port['id']}/{id}",
        "router_id": router,
        "subnet_id": None,
        "port_id": None,
        name: id,
    } | known


def _routes(*routes: Fields) -> Raw:
    return {
        "router": {"routes": [{n: each[n] for n in ("destination", "nexthop")} for each in routes]}
    }
