"""Load balancers, and what lies under them."""

from trueup.model.graph import Graph, Live, Node
from trueup.model.resource import Fields
from trueup.openstack.load_balancer.relations import (
    BALANCERS,
    balancer_of,
    network_of,
    octavias_port,
)
from trueup.openstack.views.network import wire
from trueup.provider.view import Figure, KindView

_USUAL_MONITOR = {
    "path": "/",
    "max_retries_down": 3,
    "http_method": "GET",
    "expected_codes": "200",
    "admin_state_up": True,
}


class LoadBalancers(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        has_own_port = octavias_port(live, graph) is None
        for name in ("vip_network", *(("subnet", "vip_address") if has_own_port else ["vip_port"])):
            del fields[name]
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        wires = wire(network_of(node.fields, graph))
        return Figure("device", [node.fields.get("vip_address")], wires=wires)


class Branches(KindView):
    """Each is a row of its load balancer."""

    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if monitor := fields.get("monitor"):
            fields["monitor"] = {k: v for k, v in monitor.items() if v != _USUAL_MONITOR.get(k)}
        return super().export_fields(live, fields, graph)

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        balancer = graph.field(BALANCERS, balancer_of(live, graph), "name")
        words = (balancer, live.fields.get("protocol"), live.fields.get("port"))
        return "-".join(str(word) for word in words if word)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        fields = node.fields
        server = graph.field("servers", fields.get("server"), "name")
        caption = [server, *map(fields.get, ("address", "protocol", "port", "action"))]
        return Figure(caption=caption, within=graph.get(BALANCERS, balancer_of(node, graph)))
