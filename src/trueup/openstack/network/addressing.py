"""A port's addresses: which it has, which it should have, and how to ask for them."""

import ipaddress
from collections.abc import Iterable
from typing import Any

from trueup.model import facts
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields
from trueup.openstack.network import fixed_ips
from trueup.openstack.network.base import contains
from trueup.openstack.network.subnets import ip_version, is_automatic
from trueup.provider.abilities import LOST
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.writes import Write


def addresses_of(port: Raw) -> list[str]:
    return in_order(port["fixed_ips"])


def in_order(fixed: Iterable[Raw]) -> list[str]:
    """IPv4 first."""
    addresses = (ipaddress.ip_address(ip["ip_address"]) for ip in fixed)
    return [str(address) for address in sorted(addresses, key=lambda a: (a.version, a))]


def named_subnets(port: Fields) -> list[str]:
    asked = fixed_ips.listed(port.get("fixed_ips")) or ()
    return [each["subnet"] for each in (port, *asked) if each.get("subnet")]


def subnets_of(port: Fields, graph: Graph) -> list[Node]:
    """The subnets that a port has, or may get, an address in."""
    subnets = graph.find("subnets", "network", port.get("network"))
    if isinstance(addresses := port.get("addresses"), list):
        return [subnet for subnet in subnets if any(_may_hold(subnet, a) for a in addresses)]
    if (asked := fixed_ips.listed(port.get("fixed_ips"))) is not None:
        return [subnet for subnet in subnets if any(_may_serve(subnet, ip) for ip in asked)]
    return [subnet for subnet in subnets if port.get("subnet") in (None, subnet.id)]


def check(port: Fields, graph: Graph) -> Mistakes:
    subnet, addresses = graph.get("subnets", port.get("subnet")), port.get("addresses")
    subnets = [subnet] if subnet else _all_subnets(port.get("network"), graph)
    if subnets is not None and isinstance(addresses, list):
        yield from _outside(addresses, subnets)
    yield from fixed_ips.check("fixed_ips", port.get("fixed_ips"), port.get("network"), graph)
    if (asked := fixed_ips.listed(port.get("fixed_ips"))) is None:
        return
    if "subnet" in port:
        yield ("subnet",), "give either `subnet` or `fixed_ips`"
    # A replacement has both, to keep the addresses that the cloud once chose.
    if isinstance(addresses, list) and not _satisfies(addresses, asked, subnets or []):
        yield ("addresses",), "give either `addresses` or `fixed_ips`"


def _outside(addresses: list[str], subnets: list[Node]) -> Mistakes:
    for index, address in enumerate(addresses):
        if not any(_may_hold(each, address) for each in subnets):
            cidrs = ", ".join(each.fields["cidr"] for each in subnets)
            where = f"its subnet {cidrs}" if cidrs else "every subnet: its network has none"
            yield ("addresses", index), f"addresses: {address} is outside {where}"


def _satisfies(addresses: list[str], asked: list[Fields], subnets: list[Node]) -> bool:
    chosen = [subnet for subnet in subnets if not is_automatic(subnet)]
    held = {a: subnet.id for a in addresses for subnet in chosen if _may_hold(subnet, a)}
    given, new_in = fixed_ips.assign(asked, held)
    return {*given} == {*addresses} and {*new_in}.isdisjoint(subnet.id for subnet in chosen)


def review(diff: Diff, graph: Graph) -> None:
    """`graph` is the cloud as it will be, so a subnet that is deleted or replaced is not in it."""
    wanted, held = diff.wanted, _subnet_by_address(diff.live)
    if (asked := fixed_ips.listed(wanted.get("fixed_ips"))) is not None:
        wanted = wanted | {"addresses": fixed_ips.outcome(*fixed_ips.assign(asked, held))}
        diff.changed["addresses"] = ([*held], wanted["addresses"])
        diff.drop("fixed_ips")
    if wanted.get("subnet") in held.values():
        diff.drop("subnet")
    elif "subnet" in diff.changed:
        diff.changed["subnet"] = (diff.live.facts["subnet"], wanted["subnet"])
        diff.changed["addresses"] = ([*held], wanted.get("addresses", facts.token("addresses")))
    if "addresses" not in diff.changed:
        return
    subnets = _all_subnets(diff.live.fields["network"], graph)
    staying = {a for a, id in held.items() if subnets is None or graph.get("subnets", id)}
    automatic = {a for a, id in held.items() if is_automatic(graph.get("subnets", id))}
    if isinstance(wanted.get("addresses"), list):
        if {*wanted["addresses"], *automatic} == staying == held.keys():
            diff.drop("addresses")
        staying &= {*wanted["addresses"], *automatic}
    elif "subnet" in diff.changed:
        staying = automatic
    if lost := sorted(held.keys() - staying):
        diff.interrupts(f"gives up {', '.join(lost)}")
        diff.withdraws |= {"addresses"} if any("." in address for address in lost) else set()


def inherited(live: Live, wanted: Fields, graph: Graph) -> object:
    """What a port's replacement asks for, or LOST. Addresses from SLAAC follow its MAC."""
    chosen = [
        a for a, id in _subnet_by_address(live).items() if not _is_slaac(a, id, wanted, graph)
    ]
    asking = ("network", "subnet", "fixed_ips")
    subnets = subnets_of({name: wanted.get(name) for name in asking}, graph)
    cidrs = [subnet.fields.get("cidr") for subnet in subnets]
    # On another network that exists, the same address may well be in use.
    free = wanted["network"] == live.fields["network"] or facts.pending(wanted["network"])
    if free and all(any(contains(cidr, address) for cidr in cidrs) for address in chosen):
        return chosen or None
    return LOST if chosen else None


def _is_slaac(address: str, subnet: str, port: Fields, graph: Graph) -> bool:
    holding = subnets_of({"network": port["network"], "addresses": [address]}, graph)
    return any(map(is_automatic, [graph.get("subnets", subnet), *holding]))


def in_between(write: Write[Any], live: Live) -> list[str]:
    """What a port keeps while it is detached."""
    wanted, held = write.fields.get("addresses"), _subnet_by_address(live)
    kept = (address for address, subnet in held.items() if subnet not in write.lost)
    return [address for address in kept if not isinstance(wanted, list) or address in wanted]


def request(write: Write[Any], live: Live | None) -> list[Raw]:
    """Neutron replaces the whole list, so what stays is sent too."""
    fields, graph = write.fields, write.graph
    held = _subnet_by_address(live) if live else {}
    automatic = {a: id for a, id in held.items() if is_automatic(graph.get("subnets", id))}
    new_in: list[str] = []
    if fields.get("addresses") is not None:
        addresses = fields["addresses"]
    elif fields.get("fixed_ips") is not None:
        addresses, new_in = fixed_ips.assign(fields["fixed_ips"], held)
    elif subnet := fields.get("subnet"):
        addresses = [address for address, id in held.items() if id == subnet]
        new_in = [] if addresses else [subnet]
    else:
        # As for a new port: one of each version that the network has.
        addresses, versions = [*held], {ipaddress.ip_address(a).version for a in held}
        subnets = graph.find("subnets", "network", live.fields["network"] if live else None)
        offered = {ip_version(subnet.fields, graph): subnet.id for subnet in subnets}
        new_in = [id for version, id in offered.items() if version not in versions]
    chosen = dict.fromkeys(
        [*addresses, *(a for a, id in automatic.items() if id not in write.lost)]
    )
    return [
        *fixed_ips.request(chosen, new_in, held),
        *({"subnet_id": id, "delete_subnet": True} for id in {*automatic.values()} & write.lost),
    ]


def _may_hold(subnet: Node, address: str) -> bool:
    return contains(subnet.fields.get("cidr"), address) is not False


def _may_serve(subnet: Node, ip: Fields) -> bool:
    return ip["subnet"] == subnet.id if "subnet" in ip else _may_hold(subnet, ip.get("address", ""))


def _subnet_by_address(port: Live) -> dict[str, str]:
    return fixed_ips.subnet_by_address(port.raw["fixed_ips"])


def _all_subnets(network: str | None, graph: Graph) -> list[Node] | None:
    """None if the network is not known, or is shared and so may have more than are listed."""
    node = graph.get("networks", network)
    if node is None or (isinstance(node, Live) and node.shared):
        return None
    return graph.find("subnets", "network", network)
