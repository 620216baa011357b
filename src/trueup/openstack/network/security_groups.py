"""Security groups and their rules."""

import re
from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, Literal

from trueup.model import facts, values
from trueup.model.fields import Api, NotBlank, Owner, Parts, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.model.values import Parsed, Prefix
from trueup.openstack.network.base import NeutronKind, NeutronResource
from trueup.openstack.network.pools import AddressGroup
from trueup.openstack.rest.kind import OpenStackResource
from trueup.openstack.rest.quotas import Charge
from trueup.provider.abilities import Abbreviates, Extracts, Lists, Normalizes
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

# The names that Neutron knows, by IANA's numbers.
_PROTOCOLS = {
    0: "hopopt", 1: "icmp", 2: "igmp", 4: "ipip", 6: "tcp", 8: "egp", 17: "udp", 33: "dccp",
    41: "ipv6-encap", 43: "ipv6-route", 44: "ipv6-frag", 46: "rsvp", 47: "gre", 50: "esp",
    51: "ah", 58: "ipv6-icmp", 59: "ipv6-nonxt", 60: "ipv6-opts", 89: "ospf", 112: "vrrp",
    113: "pgm", 132: "sctp", 136: "udplite",
}  # fmt: skip
_WITH_PORTS = ("tcp", "udp", "sctp", "dccp", "udplite")
_ICMP = ("icmp", "ipv6-icmp")
_EVERYWHERE = ("0.0.0.0/0", "::/0")
_DECLARED = "[trueup:declared]"
"""Tells the stack that owns the group, which may have no way to our ledger, to leave the rule."""


def _protocol(text: str) -> str:
    name = text.lower().replace("icmpv6", "ipv6-icmp")
    if name.isdecimal() and int(name) < 256:
        return _PROTOCOLS.get(int(name), str(int(name)))
    if name not in ("any", *_PROTOCOLS.values()):
        raise ValueError(text)
    return name


def _ports(text: str) -> int | str:
    match = re.fullmatch(r"([0-9]{1,5})(?: ?[-:] ?([0-9]{1,5}))?", text)
    numbers = [int(number) for number in match.groups() if number] if match else []
    if not numbers or max(numbers) > 65535:
        raise ValueError(text)
    return numbers[0] if len(numbers) == 1 else f"{numbers[0]}-{numbers[1]}"


def _ethertype(text: str) -> str:
    if text.lower() not in ("ipv4", "ipv6"):
        raise ValueError(text)
    return f"IPv{text[-1]}"


_BOTH = ("string", "integer")
Protocol = Annotated[str | int, Parsed(_protocol, "a protocol, such as tcp, or its number", _BOTH)]
Ports = Annotated[int | str, Parsed(_ports, "a port or a range such as 8000-8100", _BOTH)]
Ethertype = Annotated[str, Parsed(_ethertype, "IPv4 or IPv6")]
_ANYONE = NotBlank("allow any address")
_AS_THEY_ARE = NotBlank("leave the rules as they are. For no rules, write `[]`")
_INBOUND = NotBlank("allow inbound traffic")


class Rule(Model):
    """Traffic to let through. What is omitted means any."""

    protocol: Annotated[Protocol | None, Replaces(), NotBlank("allow any protocol")] = None
    """Such as `tcp`, `udp`, `icmp` or `vrrp`."""
    port: Annotated[Ports | None, Api(None), Replaces(), NotBlank("allow any port")] = None
    """`22` or `8000-8100`. For ICMP, the type, or `TYPE-CODE`."""
    remote: Annotated[Prefix | None, Api("remote_ip_prefix"), Replaces(), _ANYONE] = None
    """The other end's addresses."""
    remote_group: Annotated["Named[SecurityGroup] | None", Replaces(), _ANYONE] = None
    """In place of `remote`: the ports that have this group."""
    remote_address_group: Annotated[Named[AddressGroup] | None, Replaces(), _ANYONE] = None
    """In place of `remote`: the addresses in this group."""
    ethertype: Annotated[Ethertype | None, Replaces()] = None
    """By default that of `remote`, else IPv4."""
    description: Annotated[str | None, Replaces()] = None
    """Free text."""


def _rules(direction: str) -> Parts:
    return Parts("security_group_rules", fixed={"direction": direction})


class SecurityGroup(NeutronResource):
    """A firewall for ports."""

    kind = "security_groups"

    ingress: Annotated[Sequence[Rule] | None, _rules("ingress"), _AS_THEY_ARE] = None
    """All of its inbound rules."""
    egress: Annotated[Sequence[Rule] | None, _rules("egress"), _AS_THEY_ARE] = None
    """All of its outbound rules. If omitted, it keeps the cloud's, which usually allow all."""
    stateful: bool | None = None
    """By default true: replies to allowed traffic pass."""


class SecurityGroupRule(Rule, OpenStackResource):
    """One rule in a group whose other rules are somebody else's."""

    kind = "security_group_rules"

    security_group: Annotated[Named[SecurityGroup], Owner(cascade=True), Replaces()]
    """The group to add it to."""
    direction: Annotated[Literal["ingress", "egress"], Replaces(), _INBOUND] = "ingress"
    """As seen from the group's ports."""


class SecurityGroups(NeutronKind[SecurityGroup]):
    resource, path, singular = SecurityGroup, "/security-groups", "security_group"
    bulk, shareable = True, True

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.incidental = raw["name"] == "default" and not live.mark
        return live

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("network", "security_group"): 1}

    def finish(self, cloud: "Cloud", write: Write[SecurityGroup], raw: Raw) -> Raw:
        """A new group has the cloud's template rules, which a managed list leaves no room for."""
        for rule in raw["security_group_rules"]:
            if rule["direction"] in write.lists:
                project = cloud.acting_in(raw["project_id"])
                cloud.api.remove(
                    self.service, f"/security-group-rules/{rule['id']}", project=project
                )
        return super().finish(cloud, write, raw)


class SecurityGroupRules(NeutronKind[SecurityGroupRule], Normalizes, Abbreviates, Extracts):
    resource, path, singular = SecurityGroupRule, "/security-group-rules", "security_group_rule"
    listing, quota, batch_size = Listing(within="security_groups"), "security_group_rule", 100
    tracking = ByKey((
        "security_group", "direction", "ethertype", "remote", "remote_group",
        "remote_address_group", "port", "protocol",
    ))  # fmt: skip

    def extract(self, lists: Lists) -> Iterable[Raw]:
        return (
            rule for group in lists["security_groups"] for rule in group["security_group_rules"]
        )

    def decode(self, raw: Raw) -> Fields:
        fields = super().decode(raw)
        if (fields.get("description") or "").endswith(_DECLARED):
            fields["description"] = fields["description"].removesuffix(_DECLARED).removesuffix(" ")
        low, high = raw["port_range_min"], raw["port_range_max"]
        fields["port"] = low if high is None or low is None else f"{low}-{high}"
        fields["remote"] = fields["remote"] and values.prefix(fields["remote"])
        if protocol := fields["protocol"]:
            known = _PROTOCOLS.get(int(protocol)) if protocol.isdecimal() else None
            fields["protocol"] = known or protocol.lower().replace("icmpv6", "ipv6-icmp")
        return dict.fromkeys(fields) | self.normalize(
            {n: v for n, v in fields.items() if v is not None}, Graph()
        )

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.declared = (raw.get("description") or "").endswith(_DECLARED)
        return live

    def encode(self, fields: Fields, write: Write[SecurityGroupRule], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        if _is_in_another_stacks_group(write):
            noted = " ".join(filter(None, (fields.get("description"), _DECLARED)))
            body |= {"description": noted} if len(noted) <= self.text_limit else {}
        if "port" in fields:
            low, _, high = str(fields["port"]).partition("-")
            body["port_range_min"] = int(low)
            body["port_range_max"] = (
                int(high or low) if high or fields["protocol"] not in _ICMP else None
            )
        return body | {
            "project_id": write.graph.field("security_groups", fields["security_group"], "project")
        }

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        """One spelling for the rules that Neutron takes for the same."""
        rule = {"direction": "ingress"} | fields
        remote, protocol = rule.get("remote", ""), rule.get("protocol")
        if not facts.pending(remote):
            rule.setdefault(
                "ethertype", "IPv6" if ":" in remote or protocol == "ipv6-icmp" else "IPv4"
            )
        if remote in _EVERYWHERE and (":" in remote) == (rule["ethertype"] == "IPv6"):
            del rule["remote"]
        if protocol == "any":
            del rule["protocol"]
        if protocol == "icmp" and rule.get("ethertype") == "IPv6":
            rule["protocol"] = "ipv6-icmp"
        low, _, high = str(rule.get("port")).partition("-")
        if protocol not in _ICMP and low == high:
            rule["port"] = int(low)
        if protocol not in _ICMP and (low, high) == ("1", "65535"):
            del rule["port"]
        return rule

    def abbreviate(self, fields: Fields) -> Fields:
        implied = self.normalize({n: v for n, v in fields.items() if n != "ethertype"}, Graph())
        obvious = {("ethertype", implied.get("ethertype")), ("description", "")}
        return {n: fields[n] for n in self.fields if n in fields and (n, fields[n]) not in obvious}

    def validate(self, want: Partial[SecurityGroupRule], graph: Graph) -> Mistakes:
        remotes = [
            name for name in ("remote", "remote_group", "remote_address_group") if name in want
        ]
        if len(remotes) > 1:
            yield (remotes[1],), f"give either `{remotes[0]}` or `{remotes[1]}`"
        if facts.pending(
            [want.fields.get(name) for name in ("remote", "port", "protocol", "ethertype")]
        ):
            return
        if "remote" in want and (":" in want.fields["remote"]) != (
            want.fields["ethertype"] == "IPv6"
        ):
            yield ("remote",), f"remote: {want.fields['remote']} is not {want.fields['ethertype']}"
        if "port" in want:
            numbers = [int(number) for number in str(want.fields["port"]).split("-")]
            if want.fields.get("protocol") in _ICMP:
                if max(numbers) > 255:
                    yield ("port",), "port: an ICMP type or code is at most 255"
            elif want.fields.get("protocol") not in _WITH_PORTS:
                yield (
                    ("port",),
                    f"port: needs a `protocol` that has ports: {', '.join(_WITH_PORTS)}",
                )
            elif numbers != sorted(numbers) or numbers[0] == 0:
                yield (
                    ("port",),
                    f"port: {want.fields['port']} is not within 1-65535, from low to high",
                )

    def batch_key(self, fields: Fields) -> Hashable | None:
        key: str = fields["security_group"]
        return key

    def create_many(
        self, cloud: "Cloud", writes: Sequence[Write[SecurityGroupRule]]
    ) -> Sequence[Raw]:
        raws = super().create_many(cloud, writes)
        by_key = {self.identity(self.decode(raw)): raw for raw in raws}
        return [
            by_key.get(self.identity(w.fields), raw) for w, raw in zip(writes, raws, strict=True)
        ]


def _is_in_another_stacks_group(write: Write[Any]) -> bool:
    group = write.graph.get("security_groups", write.fields["security_group"])
    theirs, ours = group.mark if isinstance(group, Live) else None, write.mark
    return bool(theirs and ours and (theirs.stack, theirs.home) != (ours.stack, ours.home))
