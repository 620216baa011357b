"""What Neutron's kinds share."""

import ipaddress
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, ClassVar

from trueup.model import facts
from trueup.model.errors import ForbiddenError
from trueup.model.fields import Api, Unordered
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, R
from trueup.openstack.client.services import NETWORK
from trueup.openstack.identity.projects import InProject
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import Described, OpenStackKind
from trueup.openstack.rest.quotas import Charge
from trueup.provider.abilities import (
    LOST,
    BulkCreates,
    BulkPolls,
    CarriesOver,
    Extracts,
    Preflights,
)
from trueup.provider.errors import NotFoundError
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_IDS_PER_CALL = 100
_SHARING = {"shared": "access_as_shared", "external": "access_as_external"}

Tags = Annotated[Sequence[str] | None, Api(None), Unordered(), accepted.NEUTRON_TAGS]


class NeutronResource(Described):
    project: InProject = None
    tags: Tags = None
    """All of its tags."""


class NeutronKind(
    OpenStackKind[R], CarriesOver, BulkPolls["Cloud"], BulkCreates["Cloud"], Preflights["Cloud"]
):
    service, project_key = NETWORK, "project_id"
    bulk: ClassVar[bool] = False
    """Whether Neutron creates several in one transaction."""
    shareable: ClassVar[bool] = False
    tag_path: ClassVar[str | None] = None
    quota: ClassVar[str | None] = None
    extension: ClassVar[str | None] = None
    field_extensions: ClassVar[Mapping[str, str]] = {}

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | ({"tags": raw.get("tags")} if "tags" in self.fields else {})

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.shared = is_shared(raw)
        return live

    def charge(self, node: Node, graph: Graph) -> Charge:
        return {("network", self.quota): 1} if self.quota else {}

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """Neutron shows an object as shared if any policy covers us, but takes that for `*`."""
        policies = graph.all("rbac_policies")
        others = [each.fields for each in policies if each.raw.get("object_id") == live.id]
        to_all = {policy["action"] for policy in others if policy["target_project"] == "*"}
        is_admin, held = graph.defaults.get("admin"), dict(held)
        for name, action in _SHARING.items():
            if held.get(name) and action not in to_all and any(map(_is_being_made, policies)):
                del held[name]
            elif held.get(name) and not (is_admin and action in to_all):
                held[name] = LOST
        if held.get("is_default") and not is_admin:
            held["is_default"] = LOST
        if any(policy["target_project"] != "*" for policy in others):
            held["the RBAC policies that others made"] = LOST
        return held

    def batch_key(self, fields: Fields) -> Hashable | None:
        return ("project", fields.get("project")) if self.bulk else None

    def looks_beyond(self, cloud: "Cloud") -> bool:
        """Whether the stack may refer to one that another project shares."""
        return self.shareable and self.name in cloud.scope.names

    def list(self, cloud: "Cloud") -> Sequence[Raw]:
        try:
            with cloud.neutron_lists:
                raws = [*self._in_scope(cloud)]
        except NotFoundError:
            raise ForbiddenError(self._lacks(self.extension or self.name)) from None
        return [*{raw["id"]: raw for raw in raws if self.is_visible(cloud, raw)}.values()]

    def _in_scope(self, cloud: "Cloud") -> Iterable[Raw]:
        if not cloud.is_admin:
            for project in cloud.projects:
                query = {} if self.looks_beyond(cloud) else {"project_id": project}
                yield from cloud.api.list(self.service, self.path, self.plural, query, project)
        elif self.looks_beyond(cloud):
            yield from cloud.api.list(self.service, self.path, self.plural)
        else:
            yield from list_where(cloud, self.path, self.plural, "project_id", cloud.projects)

    def is_visible(self, cloud: "Cloud", raw: Raw) -> bool:
        """An admin's list has the private objects of every project."""
        return raw["project_id"] in cloud.projects or is_shared(raw)

    def poll(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        listed = {raw["id"]: raw for raw in list_where(cloud, self.path, self.plural, "id", ids)}
        return {id: listed.get(id) or self.get(cloud, id) for id in ids}

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        for change in changes:
            written = (change.fields or {}).keys() if change.creates else change.changed
            for name in self.field_extensions.keys() & written:
                is_off = (change.fields or {}).get(name) is False
                if not is_off and self.field_extensions[name] not in cloud.extensions:
                    yield change.address, f"{name}: {self._lacks(self.field_extensions[name])}"

    def _supported(self, cloud: "Cloud", write: Write[R]) -> Write[R]:
        """What the cloud lacks is off already, and it refuses to be told so."""
        off = (name for name in self.field_extensions if write.fields.get(name) is False)
        lacking = {name for name in off if not self.can_turn_off(cloud, name)}
        return replace(write, fields={n: v for n, v in write.fields.items() if n not in lacking})

    def can_turn_off(self, cloud: "Cloud", name: str) -> bool:
        return self.field_extensions[name] in cloud.extensions

    def _lacks(self, extension: str) -> str:
        return f"the cloud's network service lacks the extension '{extension}'"

    def create(self, cloud: "Cloud", write: Write[R]) -> Raw:
        return self.create_many(cloud, [write])[0]

    def create_many(self, cloud: "Cloud", writes: Sequence[Write[R]]) -> Sequence[Raw]:
        bodies = [self.body(self._supported(cloud, write)) for write in writes]
        request = {self.plural: bodies} if len(bodies) > 1 else {self.singular: bodies[0]}
        project = cloud.acting_in(bodies[0].get("project_id"))
        reply = cloud.api.call(self.service, "POST", self.path, request, project=project)
        raws: list[Raw] = reply.get(self.plural) or [reply[self.singular]]
        # The order of a bulk answer is not promised, but each description is unique.
        by_text = {raw.get("description"): raw for raw in raws}
        return [
            by_text.get(b.get("description"), raw) if self.marked else raw
            for b, raw in zip(bodies, raws, strict=True)
        ]

    def finish(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Raw:
        return self._tag(cloud, write, raw)

    def update(self, cloud: "Cloud", write: Write[R], live: Live) -> Raw:
        raw = self.send_update(cloud, write, live)
        return self._tag(cloud, write, raw) if "tags" in write.changed else raw

    def put(self, cloud: "Cloud", live: Live, body: Raw) -> Raw:
        revision = live.raw.get("revision_number")
        headers = {} if revision is None else {"If-Match": f"revision_number={revision}"}
        reply = cloud.api.call(
            self.service,
            "PUT",
            self.url(live.id),
            {self.singular: body},
            headers=headers,
            project=cloud.acting_in(live.place),
        )
        raw: Raw = reply[self.singular]
        return raw

    def _tag(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Raw:
        tags = write.fields.get("tags")
        if tags is None or set(tags) == set(raw.get("tags", ())):
            return raw
        url, project = (
            f"{self.tag_path or self.path}/{raw['id']}/tags",
            cloud.acting_in(raw["project_id"]),
        )
        return raw | dict(cloud.api.call(self.service, "PUT", url, {"tags": tags}, project=project))


class NeutronPart(NeutronKind[R], Extracts):
    """A part that has no collection of its own. Its id is `OWNER/REST`."""

    def parts_of(self, owner: Raw) -> Iterable[Raw]:
        raise NotImplementedError

    def extract(self, lists: Mapping[str, Sequence[Raw]]) -> Iterable[Raw]:
        return (part for owner in lists[self.listing.within or ""] for part in self.parts_of(owner))

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        owner = super().get(cloud, id.partition("/")[0])
        return (
            next((part for part in self.parts_of(owner) if part["id"] == id), None)
            if owner
            else None
        )

    def act(self, cloud: "Cloud", owner: str, project: str | None, action: str, body: Raw) -> Raw:
        url = self.url(owner, action)
        reply: Raw = cloud.api.call(
            self.service, "PUT", url, body, project=cloud.acting_in(project)
        )
        return reply


def _is_being_made(node: Node) -> bool:
    return bool(facts.pending(node.id))


def is_shared(raw: Raw) -> bool:
    return bool(raw.get("shared") or raw.get("router:external"))


def list_where(cloud: "Cloud", path: str, key: str, name: str, values: Sequence[str]) -> list[Raw]:
    """Those whose `name` is one of the values, in calls short enough for any proxy."""
    chunks = (values[i : i + _IDS_PER_CALL] for i in range(0, len(values), _IDS_PER_CALL))
    return [raw for chunk in chunks for raw in cloud.api.list(NETWORK, path, key, {name: chunk})]


def span(cidr: Any) -> tuple[int, int] | None:
    """The first and last address of a CIDR that is known. IPv6 comes after all of IPv4."""
    if not cidr or facts.pending(cidr):
        return None
    network = ipaddress.ip_network(cidr, strict=False)
    offset = 2**32 if network.version == 6 else 0
    return int(network.network_address) + offset, int(network.broadcast_address) + offset


def contains(cidr: Any, address: Any) -> bool | None:
    """None if either is not known."""
    outer, inner = span(cidr), span(address)
    return outer[0] <= inner[0] <= outer[1] if outer and inner else None
