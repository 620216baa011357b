"""Finding what belongs to a load balancer. The views use this too, so it imports no kind."""

from typing import Any

from trueup.model.graph import Graph, Node
from trueup.model.resource import Fields

BALANCERS = "load_balancers"
_PARENTS = {"load_balancer": BALANCERS, "listener": "lb_listeners", "pool": "lb_pools"}


def balancer_of(node: Node | None, graph: Graph) -> str | None:
    if node is None or node.kind == BALANCERS:
        return node.id if node else None
    if balancer := node.fields.get("load_balancer"):
        return str(balancer)
    name = next(name for name in _PARENTS if name in node.fields)
    return balancer_of(graph.get(_PARENTS[name], node.fields[name]), graph)


def octavias_port(balancer: Node, graph: Graph) -> Node | None:
    """Its port, unless that is one that it was given."""
    port = graph.get("ports", balancer.fields.get("vip_port"))
    return port if port and port.fields.get("name") == f"octavia-lb-{balancer.id}" else None


def network_of(fields: Fields, graph: Graph) -> Any:
    return (
        fields.get("vip_network")
        or graph.field("subnets", fields.get("subnet"), "network")
        or graph.field("ports", fields.get("vip_port"), "network")
    )
