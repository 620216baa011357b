"""Finding the OpenStack objects that neither Terraform nor Heat knows by an id of their own."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress

from trueup.engine.observe.snapshot import Snapshot
from trueup.model import values
from trueup.model.graph import Live
from trueup.openstack.compute.server_state import attached_volumes
from trueup.stacks.importing.foreign import (
    Attributes,
    ForeignType,
    Held,
    last_id,
    matching,
    text,
    whole,
)


def ports_made_with(server: Live, ids: Collection[str], snapshot: Snapshot) -> Iterator[Held]:
    for number, id in enumerate(server.fields["ports"]):
        if id in ids and (port := snapshot.get("ports", id)):
            yield Held(port, suffix=f"-eth{number}")


def volumes_made_with(server: Live, given: Collection[str], snapshot: Snapshot) -> Iterator[Held]:
    """Nova gives no name to those that it makes."""
    for attached in attached_volumes(server.raw):
        volume = snapshot.get("volumes", attached["id"])
        boots = attached["id"] == server.fields["boot_volume"]
        is_nameless = volume and not volume.name and volume.id not in given
        if volume and is_nameless and (boots or attached.get("delete_on_termination")):
            yield Held(volume, suffix="-boot" if boots else "-data")


def router_interface(router: str, subnet: str, port: str, snapshot: Snapshot) -> list[Held]:
    """trueup knows an interface by its port if that has a name, and else by its subnet."""
    interfaces = snapshot.find("router_interfaces", "router", router)
    by_port = [each for each in interfaces if port and each.fields["port"] == port]
    by_subnet = [each for each in interfaces if subnet and each.fields["subnet"] == subnet]
    on_port = [each for each in interfaces if each.id.startswith(f"{port}/")]
    return [Held(each) for each in by_port or by_subnet or on_port]


def router_route(router: str, destination: str, nexthop: str, snapshot: Snapshot) -> list[Held]:
    with suppress(ValueError):
        route = {"destination": values.prefix(destination), "nexthop": values.address(nexthop)}
        return matching(snapshot, "router_routes", router=router, **route)
    return []


def association(floating_ip: str, snapshot: Snapshot) -> list[Held]:
    """By the floating IP's id or its address."""
    ids = [floating_ip, *(ip.id for ip in snapshot.find("floating_ips", "address", floating_ip))]
    found = (snapshot.get("floating_ip_associations", id) for id in ids)
    return [Held(live) for live in found if live]


def rule_of(kind: str, field: str) -> ForeignType:
    """A rule of a QoS or an L7 policy. Its id may follow its policy's."""

    def find(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
        id = last_id(text(attributes, "id"))
        for policy in snapshot.all(kind):
            if any(rule["id"] == id for rule in policy.raw["rules"]):
                yield Held(policy, field)

    return ForeignType(kind, find)


def _monitor(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    id, pools = text(attributes, "id"), snapshot.all("lb_pools")
    return [Held(pool, "monitor") for pool in pools if pool.raw["healthmonitor_id"] == id]


MONITOR = ForeignType("lb_pools", _monitor)


def with_parts(kind: str, parts: str, link: str) -> ForeignType:
    """An object whose resource sets the whole list of its parts."""

    def along(owner: Live, attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
        return matching(snapshot, parts, **{link: owner.id})

    return whole(kind, along=along)
