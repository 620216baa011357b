"""What Neutron requires of a subnet's addresses, checked before anything is taken off it."""

import ipaddress
from collections.abc import Iterator, Sequence
from itertools import pairwise

from trueup.model import facts
from trueup.model.advice import Advice
from trueup.model.graph import Raw
from trueup.model.resource import Fields
from trueup.openstack.network.base import contains, span
from trueup.provider.relations import Mistakes


def mistakes(subnet: Fields) -> Mistakes:
    known = {name: value for name, value in subnet.items() if not facts.pending(value)}
    yield from _pool_mistakes(known)
    if "cidr" not in known:
        return
    cidr, gateway = ipaddress.ip_network(known["cidr"]), known.get("gateway") or ""
    if contains(known["cidr"], gateway) is False and not gateway.startswith("fe80:"):
        yield ("gateway",), f"gateway: {gateway} is outside {cidr}"
    if cidr.version == 4 and cidr.prefixlen < 31 and gateway in (str(cidr[0]), str(cidr[-1])):
        yield ("gateway",), f"gateway: {gateway} is the network's own address, or its broadcast"
    if "ipv6_mode" in known:
        if cidr.version == 4:
            yield ("ipv6_mode",), f"ipv6_mode: {cidr} is not IPv6"
        elif known["ipv6_mode"] != "dhcpv6-stateful" and cidr.prefixlen != 64:
            yield ("ipv6_mode",), f"ipv6_mode: {known['ipv6_mode']} needs a /64"
        elif known.get("dhcp") is False:
            yield ("ipv6_mode",), "ipv6_mode: cannot go with `dhcp: false`"
    for name in ("dns", "routes"):
        for index, item in enumerate(known.get(name, ())):
            addresses = item.values() if isinstance(item, dict) else [item]
            if any((":" in address) != (cidr.version == 6) for address in addresses):
                yield (name, index), f"{name}: this is not IPv{cidr.version}, as {cidr} is"


def _pool_mistakes(subnet: Fields) -> Mistakes:
    pools, cidr = subnet.get("allocation_pools", ()), subnet.get("cidr")
    for index, pool in enumerate(pools):
        for end, address in pool.items():
            if contains(cidr, address) is False:
                yield ("allocation_pools", index, end), f"{address} is outside {cidr}"
        if _number(pool["start"]) > _number(pool["end"]):
            yield ("allocation_pools", index), "allocation_pools: this pool ends before its start"
    for first, second in pairwise(sorted(pools, key=lambda pool: _number(pool["start"]))):
        if _number(second["start"]) <= _number(first["end"]):
            yield ("allocation_pools",), f"allocation_pools: two pools overlap at {second['start']}"
    if is_in_pools(subnet.get("gateway"), pools):
        yield (
            ("allocation_pools",),
            f"allocation_pools: must leave out the gateway {subnet['gateway']}",
        )


def create_refusals(subnet: Fields) -> Iterator[str]:
    """Those that follow from the defaults of a new subnet."""
    if not span(subnet.get("cidr")):
        return
    cidr = ipaddress.ip_network(subnet["cidr"])
    unfit = cidr.num_addresses < 4 or cidr.is_multicast or cidr.is_loopback
    if unfit and subnet.get("dhcp") in (None, True):
        yield f"DHCP cannot serve {cidr}. {Advice.NO_DHCP}"
    pools = subnet.get("allocation_pools")
    if (
        cidr.version == 4
        and "gateway" not in subnet
        and not unfit
        and is_in_pools(str(cidr[1]), pools)
    ):
        yield f"its allocation_pools must leave out {cidr[1]}, which is the gateway by default"


def is_in_pools(address: object, pools: Sequence[Raw] | None) -> bool:
    if not (isinstance(address, str) and pools) or facts.pending([address, pools]):
        return False
    return any(_number(p["start"]) <= _number(address) <= _number(p["end"]) for p in pools)


def without(address: str, pools: Sequence[Raw]) -> list[Raw]:
    gap, pieces = ipaddress.ip_address(address), []
    for pool in pools:
        if not is_in_pools(address, [pool]):
            pieces.append(pool)
            continue
        pieces += (
            [pool | {"end": str(gap - 1)}] if _number(pool["start"]) < _number(address) else []
        )
        pieces += (
            [pool | {"start": str(gap + 1)}] if _number(address) < _number(pool["end"]) else []
        )
    return pieces


def _number(address: str) -> int:
    return (span(address) or (0, 0))[0]
