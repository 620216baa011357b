"""Zones, and what they share with records."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.mark import Mark
from trueup.model.resource import Fields, R
from trueup.model.values import Parsed
from trueup.openstack.client.services import DNS
from trueup.openstack.dns.values import LABEL
from trueup.openstack.rest.home import HomeKind, InHome
from trueup.openstack.rest.kind import Described
from trueup.openstack.rest.quotas import Charge, Limits
from trueup.provider.abilities import BulkPolls, Excludes, KnowsEarly, Preflights
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import DataLoss, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


def bare(name: str) -> str:
    """In lower case, and without the final dot."""
    return name.lower().removesuffix(".")


def _zone_name(text: str) -> str:
    if not re.fullmatch(rf"{LABEL}(\.{LABEL})+", name := bare(text)) or len(name) > 253:
        raise ValueError(text)
    return name


class DnsZone(Described):
    """A domain whose records Designate serves."""

    kind = "dns_zones"

    name: Annotated[Annotated[str, Parsed(_zone_name, "a domain such as example.org")], Replaces()]
    """The domain. Its final dot is optional."""
    email: str | None = None
    """Whom to write to about it. Needed to make it."""
    ttl: int | None = None
    """In seconds, for the records that have none of their own."""
    project: InHome = None


class DesignateKind(HomeKind[R], BulkPolls["Cloud"]):
    """A write is done once the name servers have it."""

    service, listing, text_limit = DNS, Listing(service=DNS.type), 160
    schedule = Schedule(usual_seconds=5)

    def check_mark(self, fields: Fields, mark: Mark) -> Mistakes:
        return super().check_mark(fields | {"name": ""}, mark)

    def diff(self, diff: Diff, graph: Graph) -> None:
        if diff.live.raw["action"] == "DELETE":
            diff.replace, diff.data_loss = True, False
            diff.reasons.append("Designate is already deleting it")
        elif diff.live.mark and self._is_unserved(diff.live.raw):
            diff.changed["status"] = ("ERROR", "ACTIVE")
            diff.reasons.append("the name servers do not have it yet, so the apply waits for them")

    def _is_unserved(self, raw: Raw) -> bool:
        return bool(raw["status"] == "ERROR")

    def limits(self, cloud: "Cloud", before: Graph, after: Graph) -> Limits:
        quotas = cloud.api.call(self.service, "GET", f"/quotas/{cloud.home}")
        limits = {"zones": (quotas["zones"], len(before.all("dns_zones")))}
        for zone in after.all("dns_zones"):
            held = len(before.find("dns_records", "zone", zone.id)) or 2  # a new one has SOA and NS
            limits[recordsets_of(zone)] = (quotas["zone_recordsets"], held)
        return limits

    def finish(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Waiting[Raw]:
        return self._served(raw)

    def update(self, cloud: "Cloud", write: Write[R], live: Live) -> Waiting[Raw]:
        return self._served(self.send_update(cloud, write, live))

    def _served(self, raw: Raw) -> Waiting[Raw]:
        if self._pending(raw):
            raw = yield from self.until(raw["id"], self._pending)
        return raw

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        if live.raw["action"] != "DELETE":
            self.send_delete(cloud, live)
        yield Until(
            self.name,
            live.id,
            lambda raw: (self._pending(raw) or "it is still there") if raw else None,
        )

    def _pending(self, raw: Raw) -> str | None:
        """ERROR is not final. Two changes that overlap cause it, and Designate recovers."""
        if raw["status"] == "ERROR":
            return (
                f"{raw['name']} is in ERROR until Designate has tried the name servers again. "
                "If that lasts, ask an operator for the cause, which is in designate-worker's log"
            )
        return "the name servers do not have the change yet" if raw["status"] == "PENDING" else None

    def poll(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        return self.poll_by_list(cloud, ids)


def recordsets_of(zone: Node) -> str:
    """The name of a quota that each zone has to itself."""
    return f"zone_recordsets of {zone.fields.get('name')}"


class DnsZones(DesignateKind[DnsZone], Excludes, KnowsEarly, Preflights["Cloud"]):
    resource, path, singular = DnsZone, "/zones", "zone"
    data, facts = DataLoss("LOSES ITS RECORDS"), {"serial": ()}

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | {"name": bare(raw["name"])}

    def encode(self, fields: Fields, write: Write[DnsZone], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        return body | {"name": f"{body['name']}."} if "name" in body else body

    def validate(self, want: Partial[DnsZone], graph: Graph) -> Mistakes:
        if (email := want.resource.email) and not re.fullmatch(r"[^@\s]+@[^@\s]+", email):
            yield ("email",), f"email: '{email}' is not an email address"

    def _is_unserved(self, raw: Raw) -> bool:
        """A zone that is served also shows the ERROR of anybody's record in it."""
        return super()._is_unserved(raw) and raw["action"] == "CREATE"

    def dependencies(self, want: Partial[DnsZone], graph: Graph) -> Iterable[Dependency]:
        """Designate deletes no zone that has another inside it."""
        labels = want.resource.name.split(".") if "name" in want else []
        for start in range(1, len(labels)):
            for parent in graph.find(self.name, "name", ".".join(labels[start:])):
                yield Dependency("name", parent, soft=True)

    def exclusives(self, want: Partial[DnsZone], graph: Graph) -> Iterable[Exclusive]:
        yield Exclusive("name", (self.name, want.resource.name), f"the name '{want.resource.name}'")

    def known_before_create(self, want: Partial[DnsZone], graph: Graph) -> Fields:
        return {"name": want.resource.name}

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("DNS", "zones"): 1}

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        for change in changes:
            if change.creates and "email" not in (change.fields or {}):
                yield change.address, "to make it, give an `email`"
