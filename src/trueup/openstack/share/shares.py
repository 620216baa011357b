"""Shares, who may mount them, and their snapshots."""

import ipaddress
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import Field

from trueup.model import facts
from trueup.model.errors import PermanentError
from trueup.model.fields import Api, Copied, Owner, Parts, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.model.values import Misspelt, Parsed, cidr
from trueup.openstack.rest.home import ANY_CASE, InHome
from trueup.openstack.rest.kind import Described, OpenStackResource, gone_is_fine
from trueup.openstack.rest.quotas import Charge
from trueup.openstack.share.base import LISTING, ManilaKind, StoredKind
from trueup.openstack.share.types import SERVERS, ShareNetwork, ShareType
from trueup.provider.abilities import Abbreviates, CarriesOver, CopiesSources, Excludes, Nested
from trueup.provider.diff import Diff
from trueup.provider.errors import RejectedError
from trueup.provider.parallel import in_parallel
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.settings import ByKey, DataLoss, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

Protocol = Literal["nfs", "cifs", "cephfs", "glusterfs", "hdfs", "maprfs"]
_UPDATES_RULES = {"X-OpenStack-Manila-API-Version": "2.88"}
"""The first microversion in which an access rule's level can change."""
_IS_FIXED = "trueup_level_is_fixed"
"""Joined to a rule that was listed by an older Manila."""


def _is_address(text: str) -> bool:
    with suppress(ValueError):
        return bool(ipaddress.ip_interface(text))
    return False


def _client(text: str) -> str:
    """A single address has no length."""
    if not text:
        raise Misspelt("expected an address, a CIDR or a name")
    if not _is_address(text):
        return text
    network = ipaddress.ip_network(cidr(text))
    return str(network.network_address if network.num_addresses == 1 else network)


class ShareAccess(Model):
    to: Annotated[Annotated[str, Parsed(_client, "a client")], Api("access_to"), Replaces()]
    """An address or a CIDR, or with `type`, a name."""
    level: Annotated[Literal["rw", "ro"], Api("access_level")] = "rw"
    """Read and write, or only read."""
    type: Annotated[Literal["ip", "user", "cert", "cephx"], Api("access_type"), Replaces()] = "ip"
    """What `to` names."""


class Share(Described):
    """A file system that servers mount."""

    kind = "shares"

    protocol: Annotated[Protocol, ANY_CASE, Api("share_proto"), Replaces()]
    """How it is mounted."""
    size: Annotated[int, Field(ge=1)]
    """In GiB. Manila refuses to shrink a share below what it holds."""
    access: Annotated[Sequence[ShareAccess] | None, Parts("share_access_rules")] = None
    """All who may mount it."""
    share_type: Annotated[Named[ShareType] | None, Api("share_type"), Replaces()] = None
    """By default the cloud's."""
    share_network: Annotated[Named[ShareNetwork] | None, Replaces()] = None
    """For a type whose driver handles share servers."""
    snapshot: Annotated["Named[ShareSnapshot] | None", Copied(may_be_clone=True), Replaces()] = None
    """What it holds at first."""
    availability_zone: Annotated[str | None, Replaces()] = None
    """By default the cloud chooses."""
    metadata: Mapping[str, str] | None = None
    """Only the keys given here are managed."""
    project: InHome = None


class ShareSnapshot(Described):
    """What a share held at one moment."""

    kind = "share_snapshots"

    share: Annotated[Named[Share], Replaces()]
    """The share to take it of."""
    project: InHome = None


class ShareAccessRule(ShareAccess, OpenStackResource):
    kind = "share_access_rules"

    share: Annotated[Named[Share], Owner(cascade=True), Replaces()]


class Shares(StoredKind[Share], CopiesSources, CarriesOver):
    resource, path, singular = Share, "/shares", "share"
    data, facts = DataLoss(), {"export_locations": ("share_type",), "status": ()}

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | {"protocol": raw["share_proto"].lower()}

    def validate(self, want: Partial[Share], graph: Graph) -> Mistakes:
        has_servers = graph.field("share_types", want.resource.share_type, SERVERS)
        if has_servers is False and "share_network" in want:
            yield (
                ("share_network",),
                "share_network: this share type has no share servers. Remove `share_network`.",
            )
        if has_servers is True and not ("share_network" in want or "snapshot" in want):
            yield ("share_type",), "share_type: this type needs a `share_network`"

    def still_matches(self, name: str, written: object, live: Live, graph: Graph) -> bool:
        """A snapshot that has been deleted since is no reason to make the share again."""
        source = live.fields["snapshot"]
        names = (each.fields.get("name") for each in graph.all("share_snapshots"))
        is_known = written in names or graph.get("share_snapshots", str(written))
        return bool(source) and not (is_known or graph.get("share_snapshots", source))

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """The file must say what a new share holds, and a snapshot settles where that lies."""
        settled = (
            ("share_type", "share_network", "availability_zone") if "snapshot" in wanted else ()
        )
        return {name: value for name, value in held.items() if name not in ("snapshot", *settled)}

    def charge(self, node: Node, graph: Graph) -> Charge:
        size = facts.shaped(node.fields.get("size")) or 0
        return {("share", "shares"): 1, ("share", "gigabytes"): size}

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        def joined(raw: Raw) -> Raw:
            return self._with_paths(cloud, raw) if cloud.concerns(self.name, raw) else raw

        return in_parallel(joined, super().list(cloud))

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        raw = self.fetch(cloud, id)
        return raw and self._with_paths(cloud, raw)

    def _with_paths(self, cloud: "Cloud", raw: Raw) -> Raw:
        """The preferred one comes first, and the order is the same on every read."""
        reply = cloud.api.find(self.service, self.url(raw["id"], "export_locations")) or {}
        usable = [
            each for each in reply.get("export_locations", ()) if not each.get("is_admin_only")
        ]
        usable.sort(key=lambda each: (not each.get("preferred"), each["path"]))
        return raw | {"export_locations": [each["path"] for each in usable]}

    def finish(self, cloud: "Cloud", write: Write[Share], raw: Raw) -> Waiting[Raw]:
        return self._with_paths(cloud, (yield from self.available(raw)))

    def update(self, cloud: "Cloud", write: Write[Share], live: Live) -> Waiting[Raw]:
        self.send_update(cloud, write, live)
        if "metadata" in write.changed:
            wanted = write.fields["metadata"]
            given = {key: value for key, value in wanted.items() if value is not None}
            self.call(cloud, "POST", live, "metadata", body={"metadata": given})
            for key in wanted.keys() - given.keys():
                cloud.api.remove(self.service, self.url(live.id, "metadata", key))
        if "size" in write.changed:
            size, held = write.fields["size"], (yield from self.available(live.raw))["size"]
            if size != held:
                action = {"extend" if size > held else "shrink": {"new_size": size}}
                self.call(cloud, "POST", live, "action", body=action)
                yield from self.available(live.raw)
        return self.reread(cloud, live)

    def diff(self, diff: Diff, graph: Graph) -> None:
        super().diff(diff, graph)
        if diff.live.raw["status"] == "creating":  # a killed run left it, and it has no paths yet
            diff.changed.setdefault("size", (diff.live.fields["size"], diff.wanted.get("size")))


class ShareSnapshots(StoredKind[ShareSnapshot]):
    resource, path, singular = ShareSnapshot, "/snapshots", "snapshot"
    data = DataLoss()

    def charge(self, node: Node, graph: Graph) -> Charge:
        size = node.raw.get("share_size") or graph.field("shares", node.fields.get("share"), "size")
        return {("share", "snapshots"): 1, ("share", "snapshot_gigabytes"): facts.shaped(size) or 0}


class ShareAccessRules(ManilaKind[ShareAccessRule], Nested["Cloud"], Excludes, Abbreviates):
    resource, path, singular = ShareAccessRule, "/share-access-rules", "access"
    tracking, listing = ByKey(("share", "type", "to")), replace(LISTING, inline_only=True)
    schedule = Schedule(lock=lambda rule, graph: ("share", rule.fields["share"]))

    def decode(self, raw: Raw) -> Fields:
        fields = super().decode(raw)
        with suppress(ValueError):
            fields["to"] = _client(fields["to"])
        return fields

    def abbreviate(self, fields: Fields) -> Fields:
        return {name: value for name, value in fields.items() if (name, value) != ("type", "ip")}

    def validate(self, want: Partial[ShareAccessRule], graph: Graph) -> Mistakes:
        if want.resource.type == "ip" and not _is_address(want.resource.to):
            yield (
                ("to",),
                f"to: '{want.resource.to}' is not an IP address or a CIDR. "
                "For a name, give its `type`.",
            )

    def exclusives(self, want: Partial[ShareAccessRule], graph: Graph) -> Iterable[Exclusive]:
        rule = want.resource
        yield Exclusive("to", (self.name, rule.share, rule.type, rule.to), f"access for {rule.to}")

    def list_under(self, cloud: "Cloud", owners: Sequence[Raw]) -> Sequence[Raw]:
        def under(share: str) -> Sequence[Raw]:
            find = partial(cloud.api.find, self.service, self.path, query={"share_id": share})
            joined: Raw = {"share_id": share}
            try:
                reply = find(headers=_UPDATES_RULES)
            except RejectedError as error:
                if error.status != 406:
                    raise
                reply, joined[_IS_FIXED] = find(), True
            return [self.in_home(cloud, r) | joined for r in (reply or {}).get("access_list", ())]

        shares = [share["id"] for share in owners if cloud.concerns("shares", share)]
        return [raw for raws in in_parallel(under, shares) for raw in raws]

    def create(self, cloud: "Cloud", write: Write[ShareAccessRule]) -> Raw:
        body = self.body(write)
        url = f"/shares/{body.pop('share_id')}/action"
        reply = cloud.api.call(self.service, "POST", url, {"allow_access": body})
        return self.in_home(cloud, self.unwrapped(reply))

    def finish(self, cloud: "Cloud", write: Write[ShareAccessRule], raw: Raw) -> Waiting[Raw]:
        return self.until(raw["id"], _applying)

    def update(self, cloud: "Cloud", write: Write[ShareAccessRule], live: Live) -> Waiting[Raw]:
        body = {"update_access": {"access_level": write.fields["level"]}}
        cloud.api.call(self.service, "PUT", self.url(live.id), body, headers=_UPDATES_RULES)
        return self.until(live.id, _applying)

    def diff(self, diff: Diff, graph: Graph) -> None:
        if "level" in diff.changed and diff.live.raw.get(_IS_FIXED):
            diff.replace = True
            diff.reasons.append(
                f"{diff.live.fields['to']} loses access for a moment, since Manila changes a "
                "rule's level in place only from microversion 2.88"
            )
        if (state := diff.live.raw["state"]) in ("error", "queued_to_deny", "denying"):
            diff.replace = True
            diff.reasons.append(f"an access rule's state is {state}")

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        url, body = (
            f"/shares/{live.fields['share']}/action",
            {"deny_access": {"access_id": live.id}},
        )
        with gone_is_fine():
            cloud.api.call(self.service, "POST", url, body)
        yield Until(
            self.name, live.id, lambda raw: (_applying(raw) or "it is still there") if raw else None
        )


def _applying(raw: Raw) -> str | None:
    if raw["state"] == "error":
        raise PermanentError(f"the share's back end refused the rule for {raw['access_to']}")
    return None if raw["state"] == "active" else f"a rule is {raw['state']}"
