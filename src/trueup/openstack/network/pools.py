"""Subnet pools and address groups: named sets of prefixes."""

import ipaddress
from collections.abc import Sequence
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated

from trueup.model import facts, values
from trueup.model.fields import Replaces, Unordered
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields
from trueup.model.values import Cidr, Prefix
from trueup.openstack.identity.projects import InProject
from trueup.openstack.network.base import NeutronKind, NeutronResource, span
from trueup.openstack.rest.kind import Described
from trueup.provider.abilities import Normalizes
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_LENGTHS = ("min_prefixlen", "default_prefixlen", "max_prefixlen")


class SubnetPool(NeutronResource):
    """Prefixes that subnets are cut from."""

    kind = "subnet_pools"

    prefixes: Annotated[Sequence[Cidr], Unordered()]
    """They can only grow."""
    default_prefixlen: int | None = None
    """For a subnet that asks for no size. By default `min_prefixlen`."""
    min_prefixlen: int | None = None
    """That of the largest subnet allowed."""
    max_prefixlen: int | None = None
    """That of the smallest subnet allowed."""
    default_quota: int | None = None
    """How much one project may take: in addresses, or for IPv6 in /64s."""
    is_default: bool | None = None
    """The cloud's default pool for its IP version."""
    shared: Annotated[bool | None, Replaces()] = None
    """Every project may use it."""


class AddressGroup(Described):
    """Addresses that security group rules can name together."""

    kind = "address_groups"

    project: InProject = None
    addresses: Annotated[Sequence[Prefix] | None, Unordered()] = None
    """All of its addresses."""


class SubnetPools(NeutronKind[SubnetPool], Normalizes):
    resource, path, singular = SubnetPool, "/subnetpools", "subnetpool"
    shareable, quota, extension = True, "subnetpool", "subnet_allocation"

    def decode(self, raw: Raw) -> Fields:
        fields = super().decode(raw)
        lengths = {name: int(value) for name, value in fields.items() if name.endswith("prefixlen")}
        return fields | lengths | {"prefixes": _merged(raw["prefixes"])}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        prefixes = fields.get("prefixes")
        return (
            fields | {"prefixes": _merged(prefixes)}
            if prefixes and not facts.pending(prefixes)
            else fields
        )

    def validate(self, want: Partial[SubnetPool], graph: Graph) -> Mistakes:
        prefixes = want.fields.get("prefixes", [None])
        if not facts.pending(prefixes) and len({":" in str(prefix) for prefix in prefixes}) != 1:
            yield ("prefixes",), "prefixes: give at least one, and all of one IP version"
        lengths = [(n, v) for n in _LENGTHS if isinstance(v := want.fields.get(n), int)]
        for (shorter, least), (name, length) in pairwise(lengths):
            if length < least:
                yield (name,), f"{name}: {length} is less than {shorter}, which is {least}"

    def encode(self, fields: Fields, write: Write[SubnetPool], live: Live | None) -> Raw:
        """A length that the file leaves out gives way to those that it sets."""
        if live and fields.keys() & {*_LENGTHS}:
            for at, name in enumerate(_LENGTHS):
                least = max((write.fields.get(n, 0) for n in _LENGTHS[:at]), default=0)
                most = min((write.fields.get(n, 128) for n in _LENGTHS[at + 1 :]), default=128)
                if name not in write.fields and not least <= live.fields[name] <= most:
                    fields = fields | {name: max(least, min(live.fields[name], most))}
        return super().encode(fields, write, live)

    def diff(self, diff: Diff, graph: Graph) -> None:
        before, after = diff.changed.get("prefixes", ((), ()))
        spans = [span(prefix) for prefix in after]
        if not all(spans):
            return
        for prefix in before:
            low, high = span(prefix) or (0, 0)
            if not any(each and each[0] <= low and high <= each[1] for each in spans):
                diff.refuse("prefixes", f"a pool can only grow, and this would take {prefix} away")


def _merged(prefixes: Sequence[str]) -> list[str]:
    """As Neutron stores them."""
    networks = [ipaddress.ip_network(prefix) for prefix in prefixes]
    v4 = ipaddress.collapse_addresses(n for n in networks if isinstance(n, ipaddress.IPv4Network))
    v6 = ipaddress.collapse_addresses(n for n in networks if isinstance(n, ipaddress.IPv6Network))
    return [str(network) for network in (*v4, *v6)]


class AddressGroups(NeutronKind[AddressGroup], Normalizes):
    resource, path, singular = AddressGroup, "/address-groups", "address_group"
    shareable, extension = True, "address-group"

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | {"addresses": [values.prefix(a) for a in raw["addresses"]]}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        """Neutron clears the host bits."""
        if "addresses" not in fields or facts.pending(fields["addresses"]):
            return fields
        networks = (str(ipaddress.ip_network(a, strict=False)) for a in fields["addresses"])
        return fields | {"addresses": list(dict.fromkeys(networks))}

    def encode(self, fields: Fields, write: Write[AddressGroup], live: Live | None) -> Raw:
        body = super().encode(fields, write, live)
        return {key: value for key, value in body.items() if not (live and key == "addresses")}

    def update(self, cloud: "Cloud", write: Write[AddressGroup], live: Live) -> Raw:
        raw = super().update(cloud, write, live)
        had = set(live.fields["addresses"])
        wanted = set(write.fields.get("addresses", had))
        for action, addresses in (
            ("add_addresses", wanted - had),
            ("remove_addresses", had - wanted),
        ):
            if addresses:
                raw = self.call(cloud, "PUT", live, action, body={"addresses": sorted(addresses)})[
                    self.singular
                ]
        return raw
