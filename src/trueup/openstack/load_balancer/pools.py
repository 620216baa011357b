"""Pools, each with its health monitor."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import WrapValidator

from trueup.model import facts
from trueup.model.fields import Api, Follows, Parts, Replaces
from trueup.model.graph import Graph, Id, Live, Node, Raw
from trueup.model.resource import Fields, Model, Named, dump
from trueup.model.values import IpAddress
from trueup.openstack.compute.server import Server
from trueup.openstack.load_balancer.balancer import LoadBalancer
from trueup.openstack.load_balancer.base import (
    BranchKind,
    OctaviaResource,
    Tags,
    change,
    listing,
    recased,
    remove,
)
from trueup.openstack.network.subnets import Subnet
from trueup.openstack.rest.accepted import PortNumber
from trueup.openstack.rest.home import ANY_CASE
from trueup.openstack.rest.quotas import Charge
from trueup.provider.abilities import Normalizes
from trueup.provider.relations import Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

Protocol = Literal["http", "https", "tcp", "udp", "sctp", "proxy", "proxyv2"]
Algorithm = Literal["round_robin", "least_connections", "source_ip", "source_ip_port"]
Check = Literal["http", "https", "ping", "tcp", "tls-hello", "udp-connect", "sctp"]

_MONITORS = "/lbaas/healthmonitors"
_NEW_MONITOR = {"delay": 5, "timeout": 5, "max_retries": 3}
"""What the API has no default for."""
_FOR_HTTP = ("path", "http_method", "expected_codes", "http_version", "domain_name")
_DATAGRAMS = ("udp", "sctp")
_BEHIND = {
    "http": ("http", "proxy", "proxyv2"),
    "terminated_https": ("http", "proxy", "proxyv2"),
    "https": ("https", "tcp", "proxy", "proxyv2"),
    "tcp": ("http", "https", "tcp", "proxy", "proxyv2"),
    "udp": ("udp",),
    "sctp": ("sctp",),
    "prometheus": (),
}
"""The protocols of the pools that each protocol of a listener can have."""


class Monitor(Model):
    type: Annotated[Check, ANY_CASE]
    """How a member is checked."""
    path: str | None = None
    """For `http` and `https`. By default `/`."""
    delay: int | None = None
    """Seconds between two checks. By default 5."""
    timeout: int | None = None
    """Seconds that a check may take. By default 5, or `delay` if that is less."""
    max_retries: int | None = None
    """How many checks must pass before a member is `ONLINE`. By default 3."""
    max_retries_down: int | None = None
    """How many must fail before it is in `ERROR`."""
    http_method: str | None = None
    """By default `GET`."""
    expected_codes: str | None = None
    """Such as `200`, `200,202` or `200-204`."""
    http_version: float | None = None
    """1.0 or 1.1."""
    domain_name: str | None = None
    """The `Host` header, with `http_version: 1.1`."""
    admin_state_up: bool | None = None
    """False stops the checks."""


class SessionPersistence(Model):
    type: Annotated[Literal["source_ip", "http_cookie", "app_cookie"], ANY_CASE]
    """What a client is known by."""
    cookie_name: str | None = None
    """For `app_cookie`."""


def _or_false(model: type[Model]) -> Any:
    """Unlike a union, it takes `false` as a file spells it, and reports only the model's errors."""

    def validate(value: Any, as_model: Callable[[Any], Any]) -> Any:
        return False if dump(value) is False else as_model(value)

    return Annotated[model, WrapValidator(validate, model | Literal[False])]


if TYPE_CHECKING:
    MonitorOrFalse = Monitor | Literal[False]
    PersistenceOrFalse = SessionPersistence | Literal[False]
else:
    MonitorOrFalse, PersistenceOrFalse = _or_false(Monitor), _or_false(SessionPersistence)


class Member(Model):
    server: Annotated[Named[Server] | None, Api(None), Replaces(), Follows()] = None
    """The member takes its address, and is taken out while it is replaced or restarted."""
    address: Annotated[IpAddress | None, Replaces()] = None
    """In place of `server`."""
    port: Annotated[PortNumber, Api("protocol_port"), Replaces()]
    """The port that gets the connections."""
    subnet: Annotated[Named[Subnet] | None, Replaces()] = None
    """Where the load balancer reaches it, if not from its own subnet."""
    name: str | None = None
    """Its name in the cloud."""
    weight: int | None = None
    """Its share of the connections, up to 256. With 0 it gets no new ones."""
    backup: bool | None = None
    """It gets connections only while all the others are down."""
    monitor_address: IpAddress | None = None
    """Where it is checked, if not at its address."""
    monitor_port: PortNumber | None = None
    """Where it is checked, if not at its port."""
    admin_state_up: bool | None = None
    """False takes it out of service."""
    tags: Tags = None
    """All of its tags."""


class LbPool(OctaviaResource):
    """The members among which a load balancer spreads connections."""

    kind = "lb_pools"

    load_balancer: Annotated[Named[LoadBalancer], Api("loadbalancer_id"), Replaces()]
    """The one whose listeners can use it."""
    protocol: Annotated[Protocol, ANY_CASE, Replaces()]
    """What the members speak."""
    lb_algorithm: Annotated[Algorithm | None, ANY_CASE] = None
    """By default `round_robin`. The provider `ovn` has only `source_ip_port`."""
    session_persistence: PersistenceOrFalse | None = None
    """Keeps each client with one member. False for none."""
    tls_enabled: bool | None = None
    """Speak TLS to the members."""
    monitor: Annotated[MonitorOrFalse | None, Api(None)] = None
    """Checks the members. False for none."""
    members: Annotated[Sequence[Member] | None, Parts("lb_members")] = None
    """All of its members, but for those that an entry of `lb_members` adds."""


def monitor_body(monitor: Fields, whole: bool = True) -> Raw:
    body = {"url_path" if name == "path" else name: value for name, value in monitor.items()}
    if whole:
        body = _NEW_MONITOR | {"timeout": min(5, monitor.get("delay", 5))} | body
    return recased(body, ("type", "http_method"), str.upper)


def _monitor(raw: Raw) -> Fields:
    values = {
        name: raw.get("url_path" if name == "path" else name) for name in Monitor.model_fields
    }
    return recased({k: v for k, v in values.items() if v is not None}, ["type"], str.lower)


def check_pool(name: str, id: Id, listener: Fields, graph: Graph) -> Mistakes:
    """Whether a listener with these fields can use the pool."""
    if pool := graph.get("lb_pools", id):
        theirs, ours = pool.fields.get("protocol"), listener.get("protocol")
        if pool.fields.get("load_balancer") != listener.get("load_balancer"):
            yield (name,), f"{name}: it belongs to another load balancer"
        elif ours in _BEHIND and not facts.pending(theirs) and theirs not in _BEHIND[ours]:
            yield (name,), f"{name}: a listener for `{ours}` cannot have a pool for `{theirs}`"


class LbPools(BranchKind[LbPool], Normalizes):
    resource, path, singular = LbPool, "/lbaas/pools", "pool"
    quota, listing = "pool", listing()
    capitals = ("protocol", "lb_algorithm")

    def decode(self, raw: Raw) -> Fields:
        monitor, sticky = raw.get("healthmonitor"), raw.get("session_persistence")
        if sticky:
            sticky = {k: sticky[k] for k in SessionPersistence.model_fields if sticky.get(k)}
        return super().decode(raw) | {
            "load_balancer": raw["loadbalancers"][0]["id"],
            "monitor": monitor and _monitor(monitor),
            "session_persistence": sticky and recased(sticky, ["type"], str.lower),
        }

    def encode(self, fields: Fields, write: Write[LbPool], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if "session_persistence" in fields:
            sticky = fields["session_persistence"]
            body["session_persistence"] = recased(sticky, ["type"], str.upper) if sticky else None
        return body if live else {"lb_algorithm": "ROUND_ROBIN"} | body

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        if isinstance(monitor := fields.get("monitor"), dict):
            return fields | {"monitor": recased(monitor, ["http_method"], _upper)}
        return fields

    def validate(self, want: Partial[LbPool], graph: Graph) -> Mistakes:
        pool = want.resource
        if (sticky := pool.session_persistence) and (
            (sticky.type == "app_cookie") != bool(sticky.cookie_name)
        ):
            yield (
                ("session_persistence",),
                "session_persistence: `app_cookie` and `cookie_name` go together",
            )
        if monitor := pool.monitor:
            for name in _FOR_HTTP:
                if name in want.fields["monitor"] and monitor.type not in ("http", "https"):
                    yield ("monitor", name), f"monitor: `{name}` is for `http` and `https`"
            if monitor.path and not monitor.path.startswith("/"):
                yield ("monitor", "path"), "monitor: the `path` must start with `/`"
            if monitor.type in ("udp-connect", "sctp") and pool.protocol not in _DATAGRAMS:
                yield ("monitor", "type"), f"monitor: `{monitor.type}` is for UDP and SCTP pools"

    def charge(self, node: Node, graph: Graph) -> Charge:
        monitors = {("load balancer", "healthmonitor"): int(bool(node.fields.get("monitor")))}
        return {**super().charge(node, graph), **monitors}

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        pools, query = super().list(cloud), {"project_id": cloud.home}
        if not any(pool.get("healthmonitor_id") for pool in pools):
            return pools
        monitors = cloud.api.list(self.service, _MONITORS, "healthmonitors", query)
        return [self._joined(cloud, pool, monitors) for pool in pools]

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = self.fetch(cloud, id)
        return raw and self._joined(cloud, raw, ())

    def _joined(self, cloud: "Cloud", pool: Raw, listed: Sequence[Raw]) -> Raw:
        id = pool.get("healthmonitor_id")
        monitor = next((each for each in listed if each["id"] == id), None)
        if id and not monitor:
            monitor = (cloud.api.find(self.service, f"{_MONITORS}/{id}") or {}).get("healthmonitor")
        return pool | {"healthmonitor": monitor}

    def complete(self, cloud: "Cloud", write: Write[LbPool], live: Live) -> Waiting[None]:
        wanted, held = write.fields.get("monitor"), live.fields["monitor"]
        if wanted is None or (held and wanted and wanted.items() <= held.items()):
            return
        balancer, url = self.balancer_above(cloud, live), _MONITORS
        if held and wanted and wanted["type"] == held["type"]:
            method, url = "PUT", f"{url}/{live.raw['healthmonitor']['id']}"
            body = monitor_body({k: v for k, v in wanted.items() if k != "type"}, whole=False)
        else:
            if held:
                yield from remove(cloud, balancer, f"{url}/{live.raw['healthmonitor']['id']}")
            if not wanted:
                return
            kept = {k: v for k, v in (held or {}).items() if k not in _FOR_HTTP}
            method, body = "POST", monitor_body(kept | wanted) | {"pool_id": live.id}
        request = {"healthmonitor": body}
        yield from change(balancer, lambda: cloud.api.call(self.service, method, url, request))


def _upper(text: str) -> str:
    return text if facts.pending(text) else text.upper()
