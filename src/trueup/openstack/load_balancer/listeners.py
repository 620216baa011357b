"""Listeners."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Literal

from trueup.model.fields import Api, NotBlank, Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named, NamedOrNone
from trueup.model.values import Cidr
from trueup.openstack.key_manager.secrets import KeySecret, id_in
from trueup.openstack.load_balancer.balancer import LoadBalancer
from trueup.openstack.load_balancer.base import BranchKind, OctaviaResource, listing
from trueup.openstack.load_balancer.pools import LbPool, check_pool
from trueup.openstack.rest.accepted import PortNumber
from trueup.openstack.rest.home import ANY_CASE
from trueup.provider.abilities import Excludes, Normalizes
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Write

Protocol = Literal["http", "https", "tcp", "terminated_https", "udp", "sctp", "prometheus"]
_CERTIFICATES = ("default_tls_container_ref", "sni_container_refs", "client_ca_tls_container_ref")


class LbListener(OctaviaResource):
    """A port on which a load balancer takes connections."""

    kind = "lb_listeners"

    load_balancer: Annotated[Named[LoadBalancer], Api("loadbalancer_id"), Replaces()]
    """The one whose address it listens on."""
    protocol: Annotated[Protocol, ANY_CASE, Replaces()]
    """`https` passes TLS through, and `terminated_https` ends it here."""
    port: Annotated[PortNumber, Api("protocol_port"), Replaces()]
    """The port that clients connect to."""
    pool: Annotated[NamedOrNone[LbPool] | None, Api("default_pool_id")] = None
    """Gets the requests that no policy takes."""
    allowed_cidrs: Annotated[Sequence[Cidr] | None, Unordered(), NotBlank("let anyone connect")] = (
        None
    )
    """Who may connect. With `[]`, anyone."""
    connection_limit: int | None = None
    """How many connections it takes at once. -1 is no limit."""
    insert_headers: Mapping[str, str] | None = None
    """Such as `{X-Forwarded-For: "true"}`. Only the keys given here are managed."""
    timeout_client_data: int | None = None
    """How long a client may be silent, in milliseconds."""
    timeout_member_connect: int | None = None
    """How long a member may take to accept, in milliseconds."""
    timeout_member_data: int | None = None
    """How long a member may be silent, in milliseconds."""
    timeout_tcp_inspect: int | None = None
    """How long to wait for more packets to inspect, in milliseconds."""
    default_tls_container_ref: Annotated[Named[KeySecret] | None, Api(None)] = None
    """For `terminated_https`: a secret with the certificate and its key as PKCS#12, or a URL."""
    sni_container_refs: Annotated[Sequence[Named[KeySecret]] | None, Api(None), Unordered()] = None
    """More of them, chosen by the name that the client asks for."""
    client_authentication: Annotated[Literal["none", "optional", "mandatory"] | None, ANY_CASE] = (
        None
    )
    """Whether clients must show a certificate."""
    client_ca_tls_container_ref: Annotated[Named[KeySecret] | None, Api(None)] = None
    """A secret with the authority that signs the clients' certificates."""
    tls_ciphers: str | None = None
    """As OpenSSL writes them, between colons."""
    tls_versions: Annotated[Sequence[str] | None, Unordered()] = None
    """Such as `[TLSv1.2, TLSv1.3]`."""
    alpn_protocols: Sequence[str] | None = None
    """Such as `[h2, http/1.1]`."""


class LbListeners(BranchKind[LbListener], Normalizes, Excludes):
    resource, path, singular = LbListener, "/lbaas/listeners", "listener"
    quota, listing = "listener", listing()
    capitals = ("protocol", "client_authentication")

    def decode(self, raw: Raw) -> Fields:
        fields = super().decode(raw) | {name: raw.get(name) for name in _CERTIFICATES}
        return self._with_ids(fields) | {"load_balancer": raw["loadbalancers"][0]["id"]}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        return self._with_ids(fields)

    def _with_ids(self, fields: Fields) -> Fields:
        return fields | {
            name: self.fields[name].map_references(fields[name], lambda url, *_: id_in(url))
            for name in _CERTIFICATES
            if name in fields
        }

    def encode(self, fields: Fields, write: Write[LbListener], live: Live | None) -> Raw:
        def url(id: str, kind: str, _: Any) -> str:
            secret = write.graph.get(kind, id)
            return secret.raw["secret_ref"] if secret else id

        body = super().encode(fields, write, live)
        for name in fields.keys() & _CERTIFICATES:
            body[name] = self.fields[name].map_references(fields[name], url)
        if "insert_headers" in fields:
            headers = ((live and live.fields["insert_headers"]) or {}) | fields["insert_headers"]
            body["insert_headers"] = {k: v for k, v in headers.items() if v is not None}
        if live and body.get("allowed_cidrs") == []:
            body["allowed_cidrs"] = None
        return body

    def validate(self, want: Partial[LbListener], graph: Graph) -> Mistakes:
        listener = want.resource
        yield from check_pool("pool", listener.pool, want.fields, graph)
        if listener.protocol != "terminated_https":
            for name in (name for name in _CERTIFICATES if want.fields.get(name)):
                yield (name,), f"{name}: needs the protocol `terminated_https`"
        elif "default_tls_container_ref" not in want:
            yield ("protocol",), "`terminated_https` needs a `default_tls_container_ref`"
        if listener.insert_headers and listener.protocol not in ("http", "terminated_https"):
            yield ("insert_headers",), "insert_headers: needs `http` or `terminated_https`"
        verifies = listener.client_authentication not in (None, "none")
        if verifies and "client_ca_tls_container_ref" not in want:
            yield (
                ("client_authentication",),
                "client_authentication: needs a `client_ca_tls_container_ref`",
            )

    def exclusives(self, want: Partial[LbListener], graph: Graph) -> Iterable[Exclusive]:
        listener = want.resource
        transport = listener.protocol if listener.protocol in ("udp", "sctp") else "tcp"
        scope = (self.name, listener.load_balancer, transport, listener.port)
        yield Exclusive("port", scope, f"{transport.upper()} port {listener.port}")
