"""Ports."""

import ipaddress
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator

from trueup.model import values
from trueup.model.fields import Api, NotBlank, Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Model, Named, NamedOrNone
from trueup.model.values import IpAddress, Mac, Prefix
from trueup.openstack.network import addressing, fixed_ips, port_options
from trueup.openstack.network.base import NeutronKind, NeutronResource
from trueup.openstack.network.fixed_ips import FixedIp
from trueup.openstack.network.networks import Network
from trueup.openstack.network.port_options import DhcpOption
from trueup.openstack.network.qos import QosPolicy
from trueup.openstack.network.security_groups import SecurityGroup
from trueup.openstack.network.subnets import Subnet
from trueup.provider.abilities import (
    LOST,
    Detaches,
    Excludes,
    Extracts,
    Lists,
    Normalizes,
)
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import Listing
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

INTERFACE_OWNERS = (
    "network:router_interface",
    "network:router_interface_distributed",
    "network:ha_router_replicated_interface",
)
_FOR_THE_NETWORKS_OWNER = ("addresses", "mac_address", "allowed_address_pairs", "port_security")
_ADDRESSING = ("addresses", "subnet", "fixed_ips")
_SECURITY = ("security_groups", "allowed_address_pairs")


class AddressPair(Model):
    """Another source address that the port may send from."""

    address: Prefix
    """Such as a virtual IP."""
    mac_address: Mac | None = None
    """By default the port's."""


def _as_pair(value: Any) -> Any:
    return value if isinstance(value, Mapping | AddressPair) else {"address": value}


if TYPE_CHECKING:
    Pair = AddressPair | Prefix
else:
    Pair = Annotated[AddressPair, BeforeValidator(_as_pair, AddressPair | str)]


class Port(NeutronResource):
    """A network interface, with its addresses."""

    kind = "ports"

    network: Annotated[Named[Network] | None, Replaces()] = None
    """Give this, `subnet` or `fixed_ips`."""
    subnet: Annotated[Named[Subnet] | None, Api(None)] = None
    """In place of `network`, to take an address from this subnet."""
    addresses: Annotated[Sequence[IpAddress] | None, Api(None), Unordered()] = None
    """All of its addresses but those from SLAAC. By default the cloud chooses."""
    fixed_ips: Annotated[Sequence[FixedIp] | None, Api(None)] = None
    """In place of `subnet` and `addresses`: all its addresses. As a fact, it is sorted by them."""
    mac_address: Mac | None = None
    """A change replaces the port if it is in use."""
    security_groups: Annotated[
        Sequence[Named[SecurityGroup]] | None,
        Unordered(),
        NotBlank("give a new port the group `default`"),
    ] = None
    """If omitted, a new port gets the project's group `default`."""
    port_security: Annotated[bool | None, Api("port_security_enabled")] = None
    """False turns off security groups and anti-spoofing. By default the network's."""
    allowed_address_pairs: Annotated[Sequence[Pair] | None, Api(None), Unordered()] = None
    """Each an address, a CIDR or `{address, mac_address}`."""
    qos_policy: NamedOrNone[QosPolicy] | None = None
    """Overrules the network's."""
    vnic_type: Annotated[str | None, Api("binding:vnic_type")] = None
    """A change replaces the port if it is in use."""
    admin_state_up: bool | None = None
    """False takes it out of service."""
    dns_name: str | None = None
    """Its host name in Neutron's DNS."""
    dns_domain: str | None = None
    """Overrules the network's. It ends in a dot."""
    dhcp_options: Annotated[Sequence[DhcpOption] | None, Api(None), Unordered()] = None
    """All of its own DHCP options."""
    binding_profile: Annotated[Mapping[str, Any] | None, Api(None)] = None
    """For the network driver. Only the keys given here are managed. Usually for services only."""


class Ports(NeutronKind[Port], Normalizes, Excludes, Detaches, Extracts):
    resource, path, singular = Port, "/ports", "port"
    bulk, quota, listing = True, "port", Listing(reads=("subnets",), slow=True)
    facts = {
        "addresses": ("mac_address", "fixed_ips"),
        "subnet": ("addresses", "fixed_ips"),
        "fixed_ips": ("addresses",),
        "status": (),
        "device_id": (),
    }
    field_extensions = {
        "qos_policy": "qos",
        "dns_name": "dns-integration",
        "dns_domain": "dns-domain-ports",
        "dhcp_options": "extra_dhcp_opt",
    }

    def extract(self, lists: Lists) -> Iterable[Raw]:
        """Not those that Neutron makes for its own routers and DHCP servers."""
        return (
            raw
            for raw in lists[self.name]
            if not raw["device_owner"].startswith("network:") or is_premade(raw)
        )

    def decode(self, raw: Raw) -> Fields:
        mac = (
            values.mac(raw["mac_address"]) if len(raw["mac_address"]) == 17 else raw["mac_address"]
        )
        pairs = [
            {
                "address": values.prefix(pair["ip_address"]),
                "mac_address": pair["mac_address"].lower(),
            }
            for pair in raw.get("allowed_address_pairs", ())
        ]
        return (
            super().decode(raw)
            | port_options.decode(raw)
            | {
                "addresses": addressing.addresses_of(raw),
                "mac_address": mac,
                "allowed_address_pairs": _without_mac(pairs, mac),
            }
        )

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.facts["subnet"] = next((ip["subnet_id"] for ip in raw["fixed_ips"]), None)
        live.facts["fixed_ips"] = fixed_ips.shown(raw["fixed_ips"])
        live.in_use = bool(raw["device_id"])
        return live

    def encode(self, fields: Fields, write: Write[Port], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        body |= port_options.encode(fields, live.raw if live else {})
        pairs = (live.fields | write.fields)["allowed_address_pairs"] if live else []
        if pairs and "mac_address" in fields:  # Neutron would leave them the old one
            own = {"mac_address": fields["mac_address"]}
            fields = fields | {"allowed_address_pairs": [own | pair for pair in pairs]}
        if "allowed_address_pairs" in fields:
            body["allowed_address_pairs"] = [
                {"ip_address": _bare(pair["address"])}
                | {k: v for k, v in pair.items() if k != "address"}
                for pair in fields["allowed_address_pairs"]
            ]
        if live and fields.get("port_security") is False:
            body |= {name: [] for name in _SECURITY}
        if fields.keys() & _ADDRESSING or ("addresses" in write.changed and live):
            body["fixed_ips"] = addressing.request(write, live)
        return body

    def batch_key(self, fields: Fields) -> Hashable | None:
        """Zed's bulk create drops address pairs, and not every one takes the others."""
        alone = ("allowed_address_pairs", "dhcp_options", "binding_profile")
        return None if any(map(fields.get, alone)) else super().batch_key(fields)

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        network = graph.field(
            "subnets", next(iter(addressing.named_subnets(fields)), None), "network"
        )
        return {"network": network} | fields if network else fields

    def validate(self, want: Partial[Port], graph: Graph) -> Mistakes:
        network, subnet = want.resource.network, graph.get("subnets", want.resource.subnet)
        if not (network or "subnet" in want or addressing.named_subnets(want.fields)):
            yield (), "give a `network` or a `subnet`"
        if subnet and subnet.fields.get("network") != network:
            yield ("subnet",), "subnet: it is not in this port's network"
        if (
            want.fields.get("port_security", graph.field("networks", network, "port_security"))
            is False
        ):
            why = (
                "`port_security: false`"
                if "port_security" in want
                else "a network without port security"
            )
            yield from (
                ((n,), f"{n}: cannot go with {why}") for n in _SECURITY if want.fields.get(n)
            )
        yield from addressing.check(want.fields, graph)
        options = [(o.name, o.ip_version) for o in want.resource.dhcp_options or ()]
        if len(set(options)) < len(options):
            yield ("dhcp_options",), "dhcp_options: the same option is given twice"

    def dependencies(self, want: Partial[Port], graph: Graph) -> Iterable[Dependency]:
        yield from super().dependencies(want, graph)
        yield from (
            Dependency("addresses", subnet) for subnet in addressing.subnets_of(want.fields, graph)
        )

    def exclusives(self, want: Partial[Port], graph: Graph) -> Iterable[Exclusive]:
        asked = [ip.get("address") for ip in fixed_ips.listed(want.fields.get("fixed_ips")) or ()]
        held = {name: want.fields.get(name) for name in ("addresses", "mac_address")}
        for name, value in (held | ({} if held["addresses"] else {"fixed_ips": asked})).items():
            for address in value if isinstance(value, list) else [value]:
                if address:
                    yield Exclusive(name, ("address", want.resource.network, address), address)

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        network = wanted.get("network", held["network"])
        if addressing.named_subnets(wanted):
            del held["network"]
        if "binding_profile" in held and "binding_profile" not in wanted:
            held["binding_profile"] = LOST  # even an admin may be refused it
        if live.raw["device_owner"].startswith("compute:"):
            held.pop("dns_name", None)  # Nova sets it from the server's name
        if live.fields.get("port_security"):
            held["security_groups"] = live.fields["security_groups"]  # none must stay none
        if held.get("port_security") == graph.field("networks", network, "port_security"):
            held.pop("port_security", None)
        held["addresses"] = addressing.inherited(live, wanted | {"network": network}, graph)
        held = {name: value for name, value in held.items() if value is not None}
        owner = graph.field("networks", network, "project") or graph.defaults.get("project")
        if not graph.defaults.get("admin") and owner != wanted.get("project", live.place):
            held |= dict.fromkeys(held.keys() & _FOR_THE_NETWORKS_OWNER, LOST)
        return held

    def diff(self, diff: Diff, graph: Graph) -> None:
        wanted, live = diff.wanted, diff.live
        addressing.review(diff, graph)
        if isinstance(pairs := wanted.get("allowed_address_pairs"), list):
            held = live.fields["allowed_address_pairs"]
            pairs = _without_mac(pairs, live.fields["mac_address"])
            if all(p in held for p in pairs) and all(p in pairs for p in held):
                diff.drop("allowed_address_pairs")
        if diff.changed.get("port_security") == (True, False):
            diff.changed |= {n: (live.fields[n], []) for n in _SECURITY if live.fields.get(n)}
        fixed = sorted(diff.changed.keys() & {"mac_address", "vnic_type"})
        if fixed and live.raw["device_owner"]:
            diff.replace = True
            diff.reasons.append(f"{fixed[0]} cannot change while the port is in use")

    def detach(self, between: Fields, write: Write[Port], live: Live) -> Fields:
        if "addresses" in between:
            between["addresses"] = addressing.in_between(write, live)
        return between

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        yield from super().preflight(cloud, changes, before, after)
        for change in changes:
            device = change.live.raw["device_id"] if change.live and change.deletes else None
            known = any(before.get(kind, device) for kind in ("servers", "routers", "trunks"))
            if change.live and device and not known:
                user = f"{change.live.raw['device_owner']} {device}".strip()
                yield (
                    change.address,
                    f"it cannot be deleted: {user}, which is not this stack's, uses it",
                )


def is_premade(raw: Raw) -> bool:
    """Neutron gives the ports that it makes for a router neither a name nor a description."""
    return raw["device_owner"] in INTERFACE_OWNERS and bool(raw["name"] or raw.get("description"))


def _without_mac(pairs: list[Raw], own: str) -> list[Raw]:
    return [{k: v for k, v in pair.items() if (k, v) != ("mac_address", own)} for pair in pairs]


def _bare(prefix: str) -> str:
    interface = ipaddress.ip_interface(prefix)
    return str(interface.ip) if interface.network.num_addresses == 1 else prefix
