"""External allocators on NetBox: addresses, prefixes and VLANs."""

import hashlib
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from ipaddress import (
    IPv4Address,
    IPv4Interface,
    IPv4Network,
    IPv6Address,
    IPv6Interface,
    IPv6Network,
    ip_interface,
    ip_network,
)
from typing import Any, Self

import requests

from trueup.allocation.external import External, Holding, Ticket
from trueup.allocation.source import AllocationError

__all__ = ["NetBox"]

Json = dict[str, Any]
Parent = str | IPv4Network | IPv6Network
_PAGE = 1000


@dataclass(frozen=True)
class NetBox:
    """One NetBox. Nothing is asked of it until a value is allocated."""

    url: str
    token: str = field(repr=False)
    timeout: float = 30

    @classmethod
    def from_env(cls) -> Self:
        """From NETBOX_URL and NETBOX_TOKEN. A catalog loads without them."""
        return cls(os.environ.get("NETBOX_URL", ""), os.environ.get("NETBOX_TOKEN", ""))

    def addresses(
        self,
        name: str,
        type: type[IPv4Address | IPv6Address] = IPv4Interface,
        *,
        prefix: Parent | Mapping[str, Parent] | None = None,
        vrf: str | None = None,
        per_team: int | None = None,
    ) -> External:
        """From a prefix in NetBox, or one for each scope. Without any, it serves `within=`."""
        with_length = issubclass(type, IPv4Interface | IPv6Interface)
        return _Addresses(_Settings(self, name, prefix, per_team, vrf), with_length)

    def prefixes(
        self,
        name: str,
        *,
        prefix: Parent | Mapping[str, Parent] | None = None,
        length: int,
        vrf: str | None = None,
        per_team: int | None = None,
    ) -> External:
        return _Prefixes(_Settings(self, name, prefix, per_team, vrf), length)

    def vlans(
        self, name: str, *, group: str | Mapping[str, str], per_team: int | None = None
    ) -> External:
        """From a VLAN group, or one for each scope: its slug, or `SITE/SLUG` if sites share it."""
        return _Vlans(_Settings(self, name, group, per_team))


@dataclass(frozen=True)
class _Settings:
    """What every kind of pool in NetBox is given."""

    netbox: NetBox
    name: str
    parents: Any
    per_team: int | None
    vrf: str | None = None


class _Objects(External):
    """NetBox has no idempotency key, so an object's description holds its claim's key."""

    path: str
    value_field: str

    def __init__(self, settings: _Settings) -> None:
        super().__init__(settings.name, settings.per_team)
        self._netbox, self._parents, self._vrf = settings.netbox, settings.parents, settings.vrf
        self._mark = f"trueup:{settings.name}:"

    def open(self) -> None:
        url, token = self._netbox.url.strip(), self._netbox.token.strip()
        if not (url and token):
            raise AllocationError("set NETBOX_URL and NETBOX_TOKEN")
        if not (token.isascii() and token.isprintable()):
            raise AllocationError(
                "the NetBox token has characters that are not printable ASCII. Copy it again."
            )
        self._api = url.rstrip("/").removesuffix("/api") + "/api/ipam/"
        self._http = requests.Session()
        scheme = "Bearer" if token.startswith("nbt_") else "Token"
        self._http.headers.update(Authorization=f"{scheme} {token}", Accept="application/json")

    def close(self) -> None:
        self._http.close()

    def find(self, ticket: Ticket) -> Any:
        return next(map(self._value, self._marked(ticket)), None)

    def allocate(self, ticket: Ticket) -> Any:
        parent = self._parent(ticket)
        mark = {"description": self._mark + ticket.key}
        if ticket.wanted is None:
            made = self._take_next(parent, ticket, mark)
        else:
            made = self._take_wanted(parent, ticket, mark)
        # The request of a killed run may have landed after `find` looked.
        for twin in self._marked(ticket):
            if twin["id"] != made["id"]:
                self._call("DELETE", f"{self.path}/{twin['id']}/")
        return self._value(made)

    def release(self, ticket: Ticket) -> None:
        for each in self._marked(ticket):
            self._call("DELETE", f"{self.path}/{each['id']}/")

    def inventory(self) -> Iterator[Holding]:
        for each in self._list(self.path, description__isw=self._mark):
            if each["description"].startswith(self._mark):
                yield Holding(each["description"].removeprefix(self._mark), self._value(each))

    def _value(self, found: Json) -> Any:
        return found[self.value_field]

    def _parent(self, ticket: Ticket) -> Json:
        """The prefix or VLAN group to take from."""
        raise NotImplementedError

    def _take_next(self, parent: Json, ticket: Ticket, mark: Json) -> Json:
        raise NotImplementedError

    def _wanted(self, parent: Json, ticket: Ticket) -> tuple[Json, Json]:
        """The query for what is in the way of the wanted value, and the body that makes it."""
        raise NotImplementedError

    def _take_wanted(self, parent: Json, ticket: Ticket, mark: Json) -> Json:
        query, body = self._wanted(parent, ticket)
        there = list(self._list(self.path, **query))
        if not there:
            return self._call("POST", f"{self.path}/", body | mark)
        same = [each for each in there if self._value(each) == ticket.wanted]
        if ticket.adopting and len(same) == 1 and not same[0]["description"].startswith("trueup:"):
            comments = "\n\n".join(filter(None, (same[0]["comments"], same[0]["description"])))
            return self._call(
                "PATCH", f"{self.path}/{same[0]['id']}/", mark | {"comments": comments}
            )
        raise AllocationError(f"{ticket.wanted} is not free in NetBox")

    def _parent_name(self, ticket: Ticket) -> str:
        if not isinstance(self._parents, Mapping):
            return str(self._parents or ticket.scope.partition("@")[0])
        if ticket.scope not in self._parents:
            raise AllocationError(f"it has no scope '{ticket.scope}'")
        return str(self._parents[ticket.scope])

    def _marked(self, ticket: Ticket) -> list[Json]:
        description = self._mark + ticket.key
        found = self._list(self.path, description=description)
        return [each for each in found if each["description"] == description]

    def _one(self, what: str, path: str, **query: Any) -> Json:
        found = list(self._list(path, **query))
        if len(found) != 1:
            raise AllocationError(f"NetBox has {'more than one' if found else 'no'} {what}")
        return found[0]

    def _list(self, path: str, **query: Any) -> Iterator[Json]:
        # By id, and not by the `next` link, which a proxy may point elsewhere.
        query |= {"limit": _PAGE, "ordering": "id"}
        while True:
            page = self._call("GET", f"{path}/", query=query)
            yield from page["results"]
            if not (page["next"] and page["results"]):
                return
            query["id__gt"] = page["results"][-1]["id"]

    def _call(
        self,
        method: str,
        path: str,
        body: Json | None = None,
        query: Json | None = None,
        full: str = "",
    ) -> Json:
        try:
            reply = self._http.request(
                method,
                self._api + path,
                json=body,
                params=query,
                timeout=self._netbox.timeout,
                allow_redirects=False,  # a redirected write turns into a read, which succeeds
            )
        except requests.RequestException as error:
            raise AllocationError(f"NetBox did not answer ({type(error).__name__})") from error
        if reply.status_code == 409 and full:
            raise AllocationError(full)
        if method == "DELETE" and reply.status_code in (204, 404):
            return {}
        is_json = "json" in reply.headers.get("Content-Type", "")
        if reply.status_code >= 300 or not is_json:
            said = reply.text[:300] if is_json else "is this NetBox's own URL?"
            raise AllocationError(f"NetBox answered {reply.status_code} to {method} {path}: {said}")
        content: Json = reply.json()
        return content


class _InPrefix(_Objects):
    def _parent(self, ticket: Ticket) -> Json:
        prefix = self._parent_name(ticket)
        if not prefix:
            raise AllocationError("it needs a `prefix=`, or `within=` on the attribute")
        vrf = self._one(f"VRF {self._vrf}", "vrfs", name=self._vrf)["id"] if self._vrf else "null"
        return self._one(f"prefix {prefix}", "prefixes", prefix=prefix, vrf_id=vrf)

    def _inside(self, parent: Json, wanted: IPv4Network | IPv6Network) -> int | None:
        """Returns the id of the parent's VRF."""
        outer = ip_network(parent["prefix"])
        if wanted.network_address not in outer or wanted.prefixlen <= outer.prefixlen:
            raise AllocationError(f"{wanted} is not in {outer}")
        return parent["vrf"]["id"] if parent["vrf"] else None


class _Addresses(_InPrefix):
    path, value_field = "ip-addresses", "address"

    def __init__(self, settings: _Settings, with_length: bool) -> None:
        super().__init__(settings)
        self._with_length = with_length

    def _value(self, found: Json) -> str:
        interface = ip_interface(found["address"])
        return str(interface if self._with_length else interface.ip)

    def _take_next(self, parent: Json, ticket: Ticket, mark: Json) -> Json:
        size = ip_network(parent["prefix"]).num_addresses
        full = f"{parent['prefix']} is exhausted: its size is {size:,}, and none is free"
        return self._call("POST", f"prefixes/{parent['id']}/available-ips/", mark, full=full)

    def _wanted(self, parent: Json, ticket: Ticket) -> tuple[Json, Json]:
        address = ip_interface(ticket.wanted).ip
        vrf = self._inside(parent, ip_network(address))
        written = f"{address}/{ip_network(parent['prefix']).prefixlen}"
        if self._with_length and written != ticket.wanted:
            raise AllocationError(f"{ticket.wanted} has another length. Did you mean {written}?")
        return {"address": str(address), "vrf_id": vrf or "null"}, {"address": written, "vrf": vrf}


class _Prefixes(_InPrefix):
    path, value_field = "prefixes", "prefix"

    def __init__(self, settings: _Settings, length: int) -> None:
        super().__init__(settings)
        self._length = length

    def _take_next(self, parent: Json, ticket: Ticket, mark: Json) -> Json:
        length = ticket.length or self._length
        size = 2 ** max(length - ip_network(parent["prefix"]).prefixlen, 0)
        full = f"{parent['prefix']} is exhausted: its size is {size:,}, and no /{length} is free"
        path = f"prefixes/{parent['id']}/available-prefixes/"
        return self._call("POST", path, mark | {"prefix_length": length}, full=full)

    def _wanted(self, parent: Json, ticket: Ticket) -> tuple[Json, Json]:
        wanted = ip_network(ticket.wanted)
        vrf = self._inside(parent, wanted)
        if not ticket.adopting and wanted.prefixlen != (ticket.length or self._length):
            raise AllocationError(f"{wanted} has the wrong prefix length for this attribute")
        place = {"within": parent["prefix"], "vrf_id": vrf or "null"}
        for outer in self._list(self.path, contains=str(wanted), **place):
            if outer["prefix"] != str(wanted):
                raise AllocationError(f"{wanted} is not free in NetBox: {outer['prefix']} has it")
        return place | {"within_include": str(wanted)}, {"prefix": str(wanted), "vrf": vrf}


class _Vlans(_Objects):
    path, value_field = "vlans", "vid"

    def _parent(self, ticket: Ticket) -> Json:
        written = self._parent_name(ticket)
        groups = list(self._list("vlan-groups", slug=written.rpartition("/")[2]))
        # A slug is unique only within a site, or whatever else the group is scoped to.
        found = [each for each in groups if written in (each["slug"], _scoped_slug(each))]
        if len(found) == 1:
            return found[0]
        choices = " or ".join(sorted(f"'{_scoped_slug(each)}'" for each in groups))
        problem = f"NetBox has {'more than one' if found else 'no'} VLAN group {written}"
        raise AllocationError(f"{problem}. Write {choices}." if groups else problem)

    def _take_next(self, parent: Json, ticket: Ticket, mark: Json) -> Json:
        # Before NetBox 4.1, a group has just one range.
        one = [(parent.get("min_vid", 1), parent.get("max_vid", 0))]
        size = sum(last - first + 1 for first, last in parent.get("vid_ranges", one))
        full = f"VLAN group {parent['slug']} is exhausted: its size is {size:,}, and none is free"
        path = f"vlan-groups/{parent['id']}/available-vlans/"
        return self._call("POST", path, mark | _vlan_name(ticket), full=full)

    def _wanted(self, parent: Json, ticket: Ticket) -> tuple[Json, Json]:
        body = {"vid": ticket.wanted, "group": parent["id"]} | _vlan_name(ticket)
        return {"vid": ticket.wanted, "group_id": parent["id"]}, body


def _scoped_slug(group: Json) -> str:
    """A rack or a cluster has only a name. A group without a scope is `/SLUG`."""
    scope = group.get("scope") or {}
    return f"{scope.get('slug') or scope.get('name') or ''}/{group['slug']}"


def _vlan_name(ticket: Ticket) -> Json:
    """A name is required, unique in its group, and too short for the key."""
    return {"name": f"trueup-{hashlib.sha256(ticket.key.encode()).hexdigest()[:16]}"}
