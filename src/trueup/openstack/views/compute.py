"""Servers and flavors."""

from trueup.model.graph import Graph, Live, Node
from trueup.model.resource import Fields
from trueup.provider.view import Figure, InventoryHost, KindView


class Servers(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if fields["power"] != "off":
            del fields["power"]  # a file cannot ask for `paused` or `shelved`
        for flavor in graph.find("flavors", "name", fields["flavor"]):
            if live.mark and isinstance(flavor, Live) and flavor.mark:
                fields["flavor"] = (
                    flavor  # a server knows it only by name, which may not be its key
                )
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        caption = []
        for name in ("flavor", "image"):
            value = node.fields.get(name)
            if isinstance(value, str):
                caption.append(graph.field(f"{name}s", value, "name") or value)
        power = node.fields.get("power")
        return Figure("device", [*caption, None if power == "on" else power])

    def host(self, live: Live, graph: Graph) -> InventoryHost | None:
        networks: dict[str, list[str]] = {}
        floating = []
        for id in live.fields["ports"]:
            if port := graph.get("ports", id):
                name = graph.field("networks", port.fields["network"], "name")
                networks.setdefault(name or port.fields["network"], []).extend(
                    port.fields["addresses"]
                )
            floating += [ip.fields["address"] for ip in graph.find("floating_ips", "port", id)]
        address = next(iter(floating + live.facts["addresses"]), None)
        return InventoryHost(address, networks, live.fields["metadata"])


class Flavors(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        del fields["id"]  # with it, the flavor could never be changed
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        vcpus, ram = node.fields.get("vcpus"), node.fields.get("ram")
        return Figure(caption=[vcpus and f"{vcpus} vCPU", ram and f"{ram} MiB"])
