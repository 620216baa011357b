"""DNS, shares and port forwardings."""

from trueup.model.graph import Graph, Live, Node
from trueup.model.resource import Fields
from trueup.openstack.dns.values import APEX
from trueup.provider.view import Figure, KindView, Unexportable


class DnsZones(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if live.raw["type"] != "PRIMARY":
            raise Unexportable("its records come from another name server")
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        return Figure("device", [node.fields.get("name")])


class DnsRecords(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if fields["name"] == APEX and fields["type"] in ("SOA", "NS"):
            return None  # they come with the zone
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        values = node.fields.get("values")
        caption = [node.fields.get("type"), *(values[:2] if isinstance(values, list) else ())]
        return Figure(caption=caption, within=graph.get("dns_zones", node.fields.get("zone")))


class Shares(KindView):
    def diagram(self, node: Node, graph: Graph) -> Figure:
        size = node.fields.get("size")
        return Figure(caption=[node.fields.get("protocol"), size and f"{size} GiB"])


class PortForwardings(KindView):
    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        return f"{live.fields['protocol']}-{live.fields['external_port']}"

    def diagram(self, node: Node, graph: Graph) -> Figure:
        outside, inside = node.fields.get("external_port"), node.fields.get("internal_port")
        return Figure(caption=[node.fields.get("protocol"), f"{outside} to {inside}"])
