"""Addresses that are asked for by their subnet, as a port and a router's gateway take them."""

from collections.abc import Iterable, Mapping
from typing import Any

from trueup.model import facts, values
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.model.values import IpAddress
from trueup.openstack.network.base import contains, span
from trueup.openstack.network.subnets import Subnet
from trueup.provider.relations import Mistakes


class FixedIp(Model):
    """One address."""

    subnet: Named[Subnet] | None = None
    """Where to take it from. Give this, `address` or both."""
    address: IpAddress | None = None
    """By default the cloud chooses."""


def subnet_by_address(fixed_ips: list[Raw]) -> dict[str, str]:
    return {values.address(ip["ip_address"]): ip["subnet_id"] for ip in fixed_ips}


def shown(fixed_ips: list[Raw]) -> list[Fields]:
    """As a fact: in the order of the addresses, whatever that of the file or the cloud is."""
    held = subnet_by_address(fixed_ips)
    return [{"subnet": held[a], "address": a} for a in sorted(held, key=lambda a: span(a) or ())]


def assign(wanted: list[Fields], held: Mapping[str, str]) -> tuple[list[str], list[str]]:
    """The addresses that are given or held already, and the subnets to take new ones from."""
    addresses, new_in = [ip["address"] for ip in wanted if "address" in ip], []
    for subnet in (ip.get("subnet", "") for ip in wanted if "address" not in ip):
        spare = [a for a, id in held.items() if id == subnet and a not in addresses]
        if spare:
            addresses.append(spare[0])
        else:
            new_in.append(subnet)
    return addresses, new_in


def request(addresses: Iterable[str], new_in: Iterable[str], held: Mapping[str, str]) -> list[Raw]:
    return [
        *({"ip_address": a} | ({"subnet_id": held[a]} if a in held else {}) for a in addresses),
        *({"subnet_id": id} for id in new_in),
    ]


def listed(value: Any) -> list[Fields] | None:
    """None if the field is left out, or its items are not known yet."""
    is_known = isinstance(value, list) and all(isinstance(ip, dict) for ip in value)
    return value if is_known else None


def check(name: str, value: Any, network: Any, graph: Graph) -> Mistakes:
    for index, ip in enumerate(listed(value) or ()):
        subnet = graph.get("subnets", ip.get("subnet"))
        if not ip:
            yield (name, index), f"{name}: give a `subnet`, an `address` or both"
        elif subnet and subnet.fields.get("network") != network:
            yield (name, index, "subnet"), f"{name}: this subnet is in another network"
        elif subnet and contains(cidr := subnet.fields.get("cidr"), ip.get("address")) is False:
            yield (name, index), f"{name}: {ip['address']} is outside its subnet {cidr}"


def outcome(addresses: list[str], new_in: list[str]) -> list[str]:
    """What `assign` found, as a plan shows it."""
    return [*addresses, *(facts.token("addresses") for _ in new_in)]
