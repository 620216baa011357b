"""Networks, and what is wired to them."""

import ipaddress

from trueup.model import facts
from trueup.model.graph import Graph, Live, Node
from trueup.model.resource import Fields
from trueup.openstack.network.subnets import chosen_layout, is_automatic
from trueup.provider.view import Figure, KindView, Unexportable, Wire

# What is left of Ethernet's 1500 bytes: plain, and inside GRE, VXLAN and Geneve.
_USUAL_MTUS = (1500, 1458, 1450, 1442)
_NEUTRONS_MACS = "fa:16:3e:"
_OWNERS_WITH_A_KIND = ("compute:", "network:", "trunk:")


def wire(network: object, label: str = "") -> list[Wire]:
    return [Wire("networks", network, label)] if isinstance(network, str) else []


def user_of(id: str, graph: Graph, *uses: tuple[str, str]) -> Node | None:
    """The first object that names this id, by the kinds and fields given."""
    return next((node for kind, name in uses for node in graph.find(kind, name, id)), None)


def _bare(prefix: str) -> str:
    return prefix.removesuffix("/128" if ":" in prefix else "/32")


class Networks(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if fields.get("mtu") in _USUAL_MTUS:
            del fields["mtu"]
        if not fields.get("provider", {}).get("physical_network"):
            fields.pop("provider", None)  # the cloud chose a tunnel for it
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        segment = node.fields.get("provider")
        is_vlan = isinstance(segment, dict) and segment.get("type") == "vlan"
        vlan = segment.get("segmentation_id") if segment and is_vlan else None
        external = "external" if node.fields.get("external") else None
        return Figure("network", [external, vlan and f"VLAN {vlan}"])


class Subnets(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        usual = dict.fromkeys(("prefixlen", "gateway", "allocation_pools"))
        return super().export_fields(live, fields | usual | chosen_layout(fields), graph)

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        name: str | None = graph.field("networks", live.fields["network"], "name")
        return name

    def diagram(self, node: Node, graph: Graph) -> Figure:
        network = graph.get("networks", node.fields.get("network"))
        return Figure(caption=[node.fields.get("cidr")], within=network)


class Ports(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        owner = live.raw["device_owner"]
        if owner and not owner.startswith(_OWNERS_WITH_A_KIND):
            raise Unexportable(f"{owner} manages it")
        if owner.startswith("compute:"):
            fields.pop("dns_name", None)  # Nova sets it from the server's name
        automatic = {
            ipaddress.ip_address(ip["ip_address"])
            for ip in live.raw["fixed_ips"]
            if is_automatic(graph.get("subnets", ip["subnet_id"]))
        }
        fields["addresses"] = [
            a for a in fields["addresses"] if ipaddress.ip_address(a) not in automatic
        ]
        mac, secured = fields["mac_address"], fields.get("port_security")
        if mac.startswith(_NEUTRONS_MACS) and len(graph.find("ports", "mac_address", mac)) == 1:
            del fields["mac_address"]
        if secured == graph.field("networks", fields["network"], "port_security"):
            fields.pop("port_security", None)
        fields["allowed_address_pairs"] = [
            pair if "mac_address" in pair else _bare(pair["address"])
            for pair in fields["allowed_address_pairs"]
        ]
        groups = fields.pop("security_groups", [])
        only_default = [graph.field("security_groups", g, "name") for g in groups] == ["default"]
        chosen = {"security_groups": groups} if secured and not only_default else {}
        return (super().export_fields(live, fields, graph) or {}) | chosen

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        if server := user_of(live.id, graph, ("servers", "ports")):
            return f"{server.fields.get('name')}-eth{server.fields['ports'].index(live.id)}"
        return next(iter(live.fields["addresses"]), None)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        addresses = node.fields.get("addresses")
        caption = [*addresses] if isinstance(addresses, list) else []
        within = user_of(node.id, graph, ("servers", "ports"))
        if subport := user_of(node.id, graph, ("subports", "port")):
            within = graph.get("trunks", subport.fields.get("trunk"))
            caption.insert(0, f"VLAN {subport.fields.get('vlan')}")
        elif interface := user_of(node.id, graph, ("router_interfaces", "port")):
            within = graph.get("routers", interface.fields.get("router"))
        return Figure("device", caption, within, wire(node.fields.get("network")))


class Routers(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if graph.defaults.get("admin"):  # for anybody else, the cloud chooses them
            addresses = live.facts["external_addresses"]
            fields["external_fixed_ips"] = [{"address": address} for address in addresses]
        return super().export_fields(live, fields, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        return Figure("device", wires=wire(node.fields.get("external_network"), "gateway"))


class RouterInterfaces(KindView):
    def diagram(self, node: Node, graph: Graph) -> Figure:
        if node.fields.get("port"):
            return Figure()  # the port stands for it
        return Figure(
            caption=[graph.field("subnets", node.fields.get("subnet"), "gateway") or None],
            within=graph.get("routers", node.fields.get("router")),
            wires=wire(node.fields.get("network")),
        )


class FloatingIps(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        addresses = graph.field("ports", fields["port"], "addresses") or ()
        if sum("." in address for address in addresses) <= 1:
            del fields["fixed_ip_address"]
        return super().export_fields(live, fields, graph)

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        server = user_of(live.fields["port"], graph, ("servers", "ports"))
        return server.fields.get("name") if server else None

    def diagram(self, node: Node, graph: Graph) -> Figure:
        port = graph.get("ports", node.fields.get("port"))
        return Figure(
            "device", [node.fields.get("address")], port, wire(node.fields.get("network"))
        )


class FloatingIpAssociations(KindView):
    def diagram(self, node: Node, graph: Graph) -> Figure:
        floating_ip = graph.get("floating_ips", node.fields.get("address"))
        fields = floating_ip.fields if floating_ip else {}
        port = graph.get("ports", node.fields.get("port"))
        return Figure("device", [fields.get("address")], port, wire(fields.get("network")))


class Trunks(KindView):
    def diagram(self, node: Node, graph: Graph) -> Figure:
        return Figure(within=graph.get("ports", node.fields.get("port")))


class Subports(KindView):
    def diagram(self, node: Node, graph: Graph) -> Figure:
        return Figure(caption=[f"VLAN {node.fields.get('vlan')}"])


class SubnetPools(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        least, most = (64, 128) if live.raw["ip_version"] == 6 else (8, 32)
        usual = {
            "min_prefixlen": least,
            "max_prefixlen": most,
            "default_prefixlen": fields["min_prefixlen"],
        }
        chosen = {name: value for name, value in fields.items() if value != usual.get(name)}
        return super().export_fields(live, chosen, graph)

    def diagram(self, node: Node, graph: Graph) -> Figure:
        prefixes = node.fields.get("prefixes", ())
        return Figure(caption=() if facts.pending(prefixes) else prefixes)


class QosPolicies(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        usual = (("max_burst_kbps", 0), ("direction", "egress"))
        for name in ("bandwidth_limit", "minimum_bandwidth"):
            rules = [dict(i for i in rule.items() if i not in usual) for rule in fields[name]]
            fields[name] = rules[0] if len(rules) == 1 else rules
        return super().export_fields(live, fields, graph)
