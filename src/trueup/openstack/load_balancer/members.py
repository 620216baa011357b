"""The members of pools. One that names a server has that server's id in a tag."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any

from trueup.model import facts
from trueup.model.errors import PermanentError, TemporaryError
from trueup.model.fields import Api, Derived, Owner, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Named
from trueup.model.values import IpAddress
from trueup.openstack.load_balancer.base import BranchKind, change, listing
from trueup.openstack.load_balancer.pools import LbPool, Member
from trueup.openstack.load_balancer.relations import BALANCERS, balancer_of, network_of
from trueup.openstack.network.addressing import in_order
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.nested import NestedKind
from trueup.provider.abilities import (
    Abbreviates,
    Excludes,
    Normalizes,
    ReportsHealth,
    WritesTogether,
)
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import ByKey
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_NOTE, _SERVER, _DECLARED = "trueup:", "trueup:server=", "trueup:declared"
_USUAL = {"name": "", "weight": 1, "backup": False, "admin_state_up": True, "tags": []}
_RESENT = ("address", "protocol_port", "monitor_address", "monitor_port", *_USUAL)
"""A request for all the members resets what it does not repeat."""


class LbMember(Member, OpenStackResource):
    """Adds one member to a pool whose other members are somebody else's."""

    kind = "lb_members"

    pool: Annotated[Named[LbPool], Owner(cascade=True), Replaces()]
    """The pool to join."""
    server_address: Annotated[IpAddress | None, Api(None), Derived(), Replaces()] = None


class LbMembers(
    BranchKind[LbMember],
    NestedKind[LbMember],
    Normalizes,
    Abbreviates,
    Excludes,
    WritesTogether["Cloud"],
    ReportsHealth["Cloud"],
):
    resource, path, singular = LbMember, "/lbaas/pools/{}/members", "member"
    quota, listing = "member", listing(BALANCERS)
    tracking = ByKey(("pool", "server", "address", "port"))
    facts = {"address": (), "operating_status": ()}

    def read(self, raw: Raw) -> Live:
        live, tags = super().read(raw), raw.get("tags") or []
        server = next((tag.removeprefix(_SERVER) for tag in tags if tag.startswith(_SERVER)), None)
        live.fields |= {
            "server": server,
            "address": None if server else raw["address"],
            "server_address": raw["address"] if server else None,
            "tags": [tag for tag in tags if not tag.startswith(_NOTE)],
        }
        live.facts["address"], live.declared = raw["address"], _DECLARED in tags
        return live

    def body(self, write: Write[LbMember], live: Live | None = None) -> Raw:
        body, fields = super().body(write, live), (live.fields if live else {}) | write.fields
        if live is None:
            body["address"] = fields.get("address") or fields.get("server_address")
            if not body["address"]:
                raise PermanentError("the member's server has no address that it could use")
        if live is None or "tags" in write.changed:
            notes = [_SERVER + fields["server"]] if fields.get("server") else []
            body["tags"] = [*fields.get("tags", ()), *notes, *([_DECLARED] if write.mark else [])]
        return body

    # Planning

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        address = _address(fields, graph) if "server" in fields else None
        return fields | {"server_address": address} if address else fields

    def abbreviate(self, fields: Fields) -> Fields:
        return {n: v for n, v in fields.items() if v != _USUAL.get(n) and n != "server_address"}

    def validate(self, want: Partial[LbMember], graph: Graph) -> Mistakes:
        server = graph.get("servers", want.resource.server)
        if ("server" in want) == ("address" in want):
            yield (), "give a member either a `server` or an `address`"
        elif server and not server.fields.get("ports"):
            yield ("server",), "server: it has no port, and so no address"
        elif server and _ports(want.fields, graph) and "server_address" not in want:
            yield ("server",), "server: it has no address that the member could use"
        if any(tag.startswith(_NOTE) for tag in want.resource.tags or ()):
            yield ("tags",), f"tags: the prefix '{_NOTE}' is reserved for trueup"
        if not 0 <= (want.resource.weight or 0) <= 256:
            yield ("weight",), "weight: must be from 0 to 256"

    def dependencies(self, want: Partial[LbMember], graph: Graph) -> Iterable[Dependency]:
        for id in facts.shaped(graph.field("servers", want.resource.server, "ports")) or ():
            if port := graph.get("ports", id):
                yield Dependency("server", port, soft=True)

    def exclusives(self, want: Partial[LbMember], graph: Graph) -> Iterable[Exclusive]:
        member = want.resource
        if address := member.address or member.server_address:
            scope = (self.name, member.pool, address, member.port)
            yield Exclusive("port", scope, f"{address} with port {member.port}")

    def diff(self, diff: Diff, graph: Graph) -> None:
        if "server" in diff.wanted and "server_address" not in diff.wanted:
            held = diff.live.fields["server_address"]
            diff.changed["server_address"] = (held, facts.token("server_address"))
        super().diff(diff, graph)

    # I/O

    def list_under(self, cloud: "Cloud", owners: Sequence[Raw]) -> Sequence[Raw]:
        pools = [pool for pool in owners if pool["members"] and cloud.concerns("lb_pools", pool)]
        return super().list_under(cloud, pools)

    def fetch(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = super().fetch(cloud, id)
        return raw and self.under(id.partition("/")[0], raw)

    def balancer_above(self, cloud: "Cloud", live: Live) -> str:
        return str(self._pool(cloud, live.fields["pool"])["loadbalancers"][0]["id"])

    def _pool(self, cloud: "Cloud", id: str) -> Raw:
        return dict(cloud.api.call(self.service, "GET", f"/lbaas/pools/{id}")["pool"])

    def write_together(
        self, cloud: "Cloud", writes: Sequence[Write[Any]], gone: Sequence[Live], graph: Graph
    ) -> Waiting[Sequence[Raw]]:
        pool = writes[0].fields["pool"] if writes else gone[0].fields["pool"]
        url, going = self.collection(pool), {live.id for live in gone}

        def listed() -> list[Raw]:
            return [self.under(pool, raw) for raw in cloud.api.list(self.service, url, "members")]

        def send() -> None:
            """The request deletes whoever it leaves out, so it is made from a fresh list."""
            raws = listed()
            if going and len(raws) != len(self._pool(cloud, pool)["members"]):
                raise TemporaryError("Octavia's list of the pool's members is incomplete")
            held = {_endpoint(raw): raw for raw in raws if raw["id"] not in going}
            members = {key: {name: raw.get(name) for name in _RESENT} for key, raw in held.items()}
            written = {}
            for write in writes:
                body = self.body(write)
                if raw := held.get(key := _endpoint(body)):
                    body = members[key] | self.body(write, self.read(raw))
                written[key] = body
            request = {"members": [*(members | written if going else written).values()]}
            query = {} if going else {"additive_only": "true"}
            cloud.api.call(self.service, "PUT", url, request, query=query)

        yield from change(balancer_of(graph.get("lb_pools", pool), graph) or "", send)
        return [self.checked(raw) for raw in self.matching(writes, listed() if writes else [])]

    def matching(self, writes: Sequence[Write[Any]], members: Sequence[Raw]) -> list[Raw]:
        """For each write, the one of a pool's members that it was about."""
        by_endpoint = {_endpoint(raw): raw for raw in members}
        try:
            return [by_endpoint[_endpoint(self.body(write))] for write in writes]
        except KeyError as error:
            raise PermanentError(f"Octavia has not made the member {error}") from None

    def ailment(self, cloud: "Cloud", live: Live) -> str | None:
        raw = self.reread(cloud, live)
        status = raw["operating_status"]
        if status in ("ONLINE", "NO_MONITOR", "DRAINING") or not raw["admin_state_up"]:
            return None
        pool = self._pool(cloud, live.fields["pool"])  # one that nothing uses is never checked
        is_checked = pool["listeners"] and pool["admin_state_up"] and pool.get("healthmonitor_id")
        return f"the member {raw['address']} is {status}" if is_checked else None


def _endpoint(raw: Raw) -> tuple[str, int]:
    return raw["address"], raw["protocol_port"]


def _ports(member: Fields, graph: Graph) -> list[Node] | None:
    """Those of its server, or None while the addresses of any are yet to be given."""
    ids = facts.shaped(graph.field("servers", member["server"], "ports")) or ()
    ports = [port for id in ids if (port := graph.get("ports", id)) and _has_its_addresses(port)]
    return ports if len(ports) == len(ids) else None


def _has_its_addresses(port: Node) -> bool:
    held = {ip["ip_address"]: ip["subnet_id"] for ip in port.raw.get("fixed_ips", ())}
    stays = port.fields.get("subnet") in (None, *held.values())
    return bool(port.raw) and stays and all(a in held for a in port.fields["addresses"])


def _address(member: Fields, graph: Graph) -> str | None:
    """That in its `subnet`, else in the load balancer's network, else its first. IPv4 is first."""
    balancer = graph.get(BALANCERS, balancer_of(graph.get("lb_pools", member.get("pool")), graph))
    near = network_of(balancer.fields, graph) if balancer else None
    ports = sorted(_ports(member, graph) or (), key=lambda port: port.fields["network"] != near)
    for port in ports:
        ips = (
            ip for ip in port.raw["fixed_ips"] if member.get("subnet") in (None, ip["subnet_id"])
        )
        if addresses := in_order(ips):
            return addresses[0]
    return None
