"""Records. An entry is a whole set: all the values of one name and type. Its id is `ZONE/ID`."""

import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, get_args
from urllib.parse import quote

from pydantic import BeforeValidator

from trueup.model import facts
from trueup.model.fields import Api, Derived, Local, Replaces, Unordered
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.dns.values import APEX, LABEL, canonical
from trueup.openstack.dns.zones import DesignateKind, DnsZone, bare, recordsets_of
from trueup.openstack.rest.home import InHome
from trueup.openstack.rest.kind import Described
from trueup.openstack.rest.quotas import Charge
from trueup.provider.abilities import Excludes, KnowsEarly, Normalizes, Preflights
from trueup.provider.errors import RejectedError
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.settings import Marked
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

Type = Literal[
    "A", "AAAA", "CAA", "CERT", "CNAME", "HTTPS", "MX", "NAPTR", "NS", "PTR", "SPF", "SRV", "SSHFP",
    "SVCB", "TLSA", "TXT",
]  # fmt: skip
_TYPES = (*get_args(Type), "SOA")


def _upper(value: Any) -> Any:
    return value.upper() if isinstance(value, str) else value


class DnsRecord(Described):
    """All the values that one name has of one type."""

    kind = "dns_records"

    zone: Annotated[Named[DnsZone], Api(None), Replaces()]
    """The zone that it is in."""
    name: Annotated[str | None, Api(None), Replaces()] = None
    """Relative to the zone unless it ends in the zone's name, or `@`. By default, its key."""
    type: Annotated[Type, BeforeValidator(_upper), Replaces()]
    """Such as `A` or `TXT`."""
    values: Annotated[Sequence[str], Api("records"), Unordered()]
    """A name's final dot and the quotes of text are optional. A name with no dot is in the zone."""
    ttl: int | None = None
    """In seconds. By default the zone's."""
    project: InHome = None
    title: Annotated[str | None, Derived(), Local()] = None


def _relative(name: str, zone: str) -> str:
    """A name outside the zone keeps its final dot."""
    if bare(name) == zone:
        return APEX
    return bare(name).removesuffix(f".{zone}") if bare(name).endswith(f".{zone}") else name.lower()


def _fqdn(name: str, zone: str) -> str:
    return zone if name == APEX else f"{name}.{zone}"


def _zone_name(fields: Fields, graph: Graph) -> str | None:
    name = graph.field("dns_zones", fields.get("zone"), "name")
    return None if facts.pending(name) else name


def _spelled(fields: Fields, zone: str | None) -> Fields:
    """With its name relative, and its values in their one spelling, as far as they are known."""
    name, type, fields = fields.get("name"), fields.get("type", ""), dict(fields)

    def value(text: str) -> str:
        with suppress(ValueError):  # which `validate` reports
            return text if facts.pending(text) else canonical(type, text, zone)
        return text

    if isinstance(fields.get("values"), list):
        fields["values"] = list(dict.fromkeys(map(value, fields["values"])))
    if zone and name and not facts.pending(name):
        fields["name"] = _relative(name, zone)
        fields["title"] = f"{_fqdn(fields['name'], zone)} {type}"
    return fields


class DnsRecords(DesignateKind[DnsRecord], Normalizes, Excludes, KnowsEarly, Preflights["Cloud"]):
    resource, path, singular = DnsRecord, "/recordsets", "recordset"
    tracking, facts = Marked(named_by="title"), {"fqdn": ()}
    listing = replace(DesignateKind.listing, reads=("dns_zones",))

    def decode(self, raw: Raw) -> Fields:
        fields = super().decode(raw) | {"zone": raw["zone_id"], "name": raw["name"]}
        return _spelled(fields, bare(raw["zone_name"]))

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.facts["fqdn"] = bare(raw["name"])
        live.incidental = live.mark is None  # the consent to delete a zone covers it
        return live

    def encode(self, fields: Fields, write: Write[DnsRecord], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        zone = _zone_name(write.fields, write.graph) or ""
        return body if live else body | {"name": f"{_fqdn(fields['name'], zone)}."}

    # Planning

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        return _spelled(fields, _zone_name(fields, graph))

    def validate(self, want: Partial[DnsRecord], graph: Graph) -> Mistakes:
        record, zone = want.resource, _zone_name(want.fields, graph)
        values = facts.shaped(want.fields.get("values"))
        for index, value in enumerate(values or ()):
            try:
                if not facts.pending(value):
                    canonical(record.type, value, zone)
            except ValueError as error:
                yield ("values", index), f"values: '{value}' is not {error}"
        if values == [] or (record.type == "CNAME" and len(values or ()) > 1):
            yield ("values",), f"values: give {'exactly' if values else 'at least'} one value"
        name = (record.name or APEX).lower()
        if name.endswith(".") and zone:
            yield ("name",), f"name: '{name}' is not in the zone {zone}"
        elif not re.fullmatch(rf"@|(\*|{LABEL})(\.{LABEL})*\.?", name):
            yield ("name",), f"name: '{name}' is not a valid DNS name"
        elif name == APEX and "name" in want and record.type in ("CNAME", "NS"):
            yield ("type",), f"type: the zone's own name cannot be given a {record.type} record"
        elif record.type == "SRV" and "name" in want and not re.match(r"_[^.]+\._", name):
            yield (
                ("name",),
                "name: an SRV name starts with a service and a protocol, as in `_sip._tcp`",
            )
        _ = record.values  # while one is not known, all this is checked again before the write

    def exclusives(self, want: Partial[DnsRecord], graph: Graph) -> Iterable[Exclusive]:
        """A CNAME has its name to itself, so it spans all the types."""
        record = want.resource
        index = _TYPES.index(record.type) if record.type in _TYPES else len(_TYPES)
        span = (0, len(_TYPES)) if record.type == "CNAME" else (index, index)
        what = f"the {record.type} record of '{record.name}'"
        yield Exclusive("name", (self.name, record.zone, record.name), what, span)

    def known_before_create(self, want: Partial[DnsRecord], graph: Graph) -> Fields:
        name, zone = want.resource.name, _zone_name(want.fields, graph)
        return {"fqdn": _fqdn(name, zone)} if name and zone else {}

    def charge(self, node: Node, graph: Graph) -> Charge:
        zone = graph.get("dns_zones", node.fields.get("zone"))
        return {("DNS", recordsets_of(zone)): 1} if zone else {}

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        sizes = {
            c.address: len(facts.shaped((c.fields or {}).get("values")) or ()) for c in changes
        }
        if max(sizes.values()) > 1:
            with suppress(RejectedError):
                most = cloud.api.call(self.service, "GET", f"/quotas/{cloud.home}")[
                    "recordset_records"
                ]
                for address in (address for address, size in sizes.items() if 0 <= most < size):
                    yield (
                        address,
                        f"values: the DNS quota 'recordset_records' allows at most {most} values",
                    )

    # I/O

    def url(self, id: str, *more: str) -> str:
        zone, _, own = id.partition("/")
        return f"/zones/{quote(zone, safe='')}/recordsets/{quote(own, safe='')}".removesuffix("/")

    def in_home(self, cloud: "Cloud", raw: Raw) -> Raw:
        return super().in_home(cloud, raw) | {"id": f"{raw['zone_id']}/{raw['id']}"}

    def create(self, cloud: "Cloud", write: Write[DnsRecord]) -> Raw:
        url = self.url(write.fields["zone"])
        return self.in_home(cloud, cloud.api.call(self.service, "POST", url, self.body(write)))

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        return self.in_home(cloud, self.call(cloud, "PUT", live, body=body))
