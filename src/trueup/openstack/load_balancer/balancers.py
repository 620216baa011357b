"""Load balancers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from trueup.model import facts
from trueup.model.entry import Entry
from trueup.model.errors import KeyPath, PermanentError
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields
from trueup.openstack.load_balancer.balancer import LoadBalancer
from trueup.openstack.load_balancer.base import OctaviaKind, in_turn, listing, settled
from trueup.openstack.load_balancer.relations import network_of, octavias_port
from trueup.openstack.load_balancer.tree import Tree
from trueup.openstack.network.base import contains
from trueup.openstack.network.floating_ips import floating_ips_like
from trueup.provider.abilities import (
    AdoptsShorthand,
    Brings,
    BulkPolls,
    CarriesOver,
    CreatesTree,
    Expands,
    Preflights,
)
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_PLACEMENT = ("subnet", "vip_network", "vip_port")
_AMPHORA = {"amphora", "amphorav2", "octavia"}
"""Names of one provider."""


class LoadBalancers(
    OctaviaKind[LoadBalancer],
    Expands,
    AdoptsShorthand,
    Brings,
    CarriesOver,
    CreatesTree["Cloud"],
    BulkPolls["Cloud"],
    Preflights["Cloud"],
):
    resource, path, singular = LoadBalancer, "/lbaas/loadbalancers", "loadbalancer"
    quota, listing = "loadbalancer", listing("ports")
    schedule = replace(OctaviaKind.schedule, usual_seconds=60)
    facts = {"vip_port_id": (), "provisioning_status": (), "operating_status": ()}
    id_facts = {"vip_port_id": "ports"}

    def expand(self, entry: Entry) -> Iterable[Entry]:
        yield entry
        if network := entry.fields.get("floating_ip"):
            fields = {"network": network, "port": facts.token(f"{entry.address}.vip_port_id")}
            at: dict[str, KeyPath] = dict.fromkeys(fields, ("floating_ip",))
            yield entry.child("floating_ips", "", fields, at)

    def already_has(self, live: Live, kind: str, fields: Fields, graph: Graph) -> Iterable[str]:
        return floating_ips_like(fields, graph)

    def validate(self, want: Partial[LoadBalancer], graph: Graph) -> Mistakes:
        subnet = graph.get("subnets", want.resource.subnet)
        if not any(name in want for name in _PLACEMENT):
            yield (), "give a `subnet`, a `vip_network` or a `vip_port`"
        if (
            subnet
            and "floating_ip" in want
            and not subnet.raw
            and not _ways_out(want.fields, graph)
        ):
            yield ("floating_ip",), "a floating IP needs the subnet to be in a router's `subnets`"
        if subnet and contains(subnet.fields.get("cidr"), want.resource.vip_address) is False:
            yield ("vip_address",), f"vip_address: it is outside the subnet {subnet.fields['cidr']}"

    def dependencies(self, want: Partial[LoadBalancer], graph: Graph) -> Iterable[Dependency]:
        """A floating IP follows the load balancer, since its port is in no plan."""
        for interface in _ways_out(want.fields, graph):
            yield Dependency("subnet", interface, soft=True)
        for subnet in graph.find("subnets", "network", want.resource.vip_network):
            yield Dependency("vip_network", subnet, soft=True)

    def brought(self, live: Live, graph: Graph) -> Iterable[Dependency]:
        port = octavias_port(live, graph)
        return [Dependency("subnet", port)] if port else []

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """The file says where it is. It keeps its address if that is where it was."""
        placement = {name: wanted[name] for name in _PLACEMENT if name in wanted}
        moves = any(value != live.fields[name] for name, value in placement.items())
        gone = [*_PLACEMENT, *(["vip_address"] if moves or "vip_port" in wanted else [])]
        if "vip_network" in wanted and not (moves or "vip_address" in wanted):
            gone.remove("subnet")
        return {name: value for name, value in held.items() if name not in gone}

    def diff(self, diff: Diff, graph: Graph) -> None:
        if {*diff.changed.get("provider", [None])} <= _AMPHORA:
            diff.drop("provider")
        super().diff(diff, graph)

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        freed = {c.live.fields["vip_port"] for c in changes if c.deletes and c.live}
        for change in (each for each in changes if each.creates):
            fields = change.fields or {}
            network, address = network_of(fields, after), fields.get("vip_address")
            for port in after.find("ports", "addresses", address):
                if port.fields["network"] == network and port.id not in {
                    *freed,
                    fields.get("vip_port"),
                }:
                    name = port.fields.get("name") or port.id
                    yield change.address, f"vip_address: the port '{name}' has {address} already"

    def create_tree(
        self, cloud: "Cloud", write: Write[Any], branches: Sequence[Write[Any]]
    ) -> tuple[Raw, Mapping[str, Raw]]:
        tree = Tree(branches)
        request = self.wrapped(self.body(write) | tree.request())
        raw = self.unwrapped(cloud.api.call(self.service, "POST", self.path, request))
        return raw, tree.made(raw)

    def finish(self, cloud: "Cloud", write: Write[LoadBalancer], raw: Raw) -> Waiting[Raw]:
        return self._settled(raw["id"])

    def update(self, cloud: "Cloud", write: Write[LoadBalancer], live: Live) -> Waiting[Raw]:
        yield from in_turn(live.id, lambda: self.send_update(cloud, write, live))
        return (yield from self._settled(live.id))

    def _settled(self, id: str) -> Waiting[Raw]:
        if (raw := (yield from settled(id))) is None:
            raise PermanentError(f"the load balancer {id} was deleted meanwhile")
        return raw

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        """Without `cascade`, Octavia refuses if somebody has added a listener since the plan."""
        raw = yield from self._at_rest(cloud, live)
        if raw:
            query = {"cascade": "true"} if raw["provisioning_status"] == "ERROR" else {}
            url = self.url(live.id)
            yield from in_turn(live.id, lambda: cloud.api.remove(self.service, url, query=query))
            if (yield Until(self.name, live.id, _pending)):
                raise PermanentError(f"Octavia could not delete the load balancer {live.id}")

    def _at_rest(self, cloud: "Cloud", live: Live) -> Waiting[Raw | None]:
        raw = self.fetch(cloud, live.id)
        if _pending(raw):
            raw = yield Until(self.name, live.id, _pending)
        return raw

    def poll(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        return self.poll_by_list(cloud, ids)


def _pending(raw: Raw | None) -> str | None:
    status = raw["provisioning_status"] if raw else ""
    return f"it is {status}" if status.startswith("PENDING") else None


def _ways_out(fields: Fields, graph: Graph) -> list[Node]:
    return graph.find("router_interfaces", "network", network_of(fields, graph))
