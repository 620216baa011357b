"""Host aggregates, and single keys of their metadata."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Api, Owner, Replaces, Unordered, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named, R
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.rest import accepted
from trueup.openstack.rest.kind import (
    OpenStackKind,
    OpenStackResource,
    gone_is_fine,
    retry_on_conflict,
)
from trueup.provider.abilities import Extracts, Lists
from trueup.provider.relations import Mistakes
from trueup.provider.settings import ByKey, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_ZONE = "availability_zone"


class Aggregate(OpenStackResource):
    """A set of compute hosts, with metadata for the scheduler."""

    kind = "aggregates"

    name: Annotated[str | None, accepted.TRIMMED_NAME] = None
    """Its name in the cloud. By default, its key."""
    hosts: Annotated[Sequence[str] | None, Api(None), Unordered()] = None
    """All of its hosts."""
    availability_zone: Annotated[str | None, accepted.NOVA_ZONE] = None
    """The zone that it puts its hosts in."""
    metadata: Annotated[Mapping[str, str] | None, Api(None), accepted.NOVA_KEYS] = None
    """Only the keys given here are managed."""


class AggregateMetadata(OpenStackResource):
    """One key in the metadata of an aggregate that somebody else owns."""

    kind = "aggregate_metadata"

    aggregate: Annotated[Named[Aggregate], Owner(), Replaces(), Weak()]
    """It must exist when the key is set."""
    key: Annotated[str, Replaces(), accepted.NOVA_KEYS]
    """The one key that this owns."""
    value: str
    """That key's value."""


class _InAggregates(OpenStackKind[R]):
    service, path, singular = COMPUTE, "/os-aggregates", "aggregate"

    def act(self, cloud: "Cloud", id: str, action: str, **body: object) -> Raw:
        reply = cloud.api.call(self.service, "POST", self.url(id, "action"), {action: body})
        return dict(reply[self.singular])


class Aggregates(_InAggregates[Aggregate]):
    resource, tracking = Aggregate, ByKey(("name",))

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | {"hosts": raw.get("hosts") or [], "metadata": _metadata(raw)}

    def validate(self, want: Partial[Aggregate], graph: Graph) -> Mistakes:
        if _ZONE in want.fields.get("metadata", {}):
            yield ("metadata", _ZONE), f"metadata: set the field `{_ZONE}` instead"

    def finish(self, cloud: "Cloud", write: Write[Aggregate], raw: Raw) -> Raw:
        return self._fill(cloud, write, self.read(raw))

    def update(self, cloud: "Cloud", write: Write[Aggregate], live: Live) -> Raw:
        return self._fill(cloud, write, self.read(self.send_update(cloud, write, live)))

    def delete(self, cloud: "Cloud", live: Live) -> None:
        for host in live.fields["hosts"]:
            with gone_is_fine():
                self.act(cloud, live.id, "remove_host", host=host)
        self.send_delete(cloud, live)

    def _fill(self, cloud: "Cloud", write: Write[Aggregate], live: Live) -> Raw:
        raw, had = live.raw, set(live.fields["hosts"])
        wanted = set(write.fields.get("hosts", had))
        if metadata := write.fields.get("metadata"):
            raw = self.act(cloud, live.id, "set_metadata", metadata=metadata)
        for action, hosts in (("remove_host", had - wanted), ("add_host", wanted - had)):
            for host in sorted(hosts):
                with retry_on_conflict():  # another aggregate may be giving the host up right now
                    raw = self.act(cloud, live.id, action, host=host)
        return raw


class AggregateMetadataKeys(_InAggregates[AggregateMetadata], Extracts):
    """Its id is `AGGREGATE/KEY`."""

    resource, tracking = AggregateMetadata, ByKey(("aggregate", "key"))
    listing = Listing(within="aggregates")
    schedule = Schedule(lock=lambda key, graph: ("aggregate", key.fields["aggregate"]))
    noun = "aggregate metadata key"

    def extract(self, lists: Lists) -> Iterable[Raw]:
        for raw in lists["aggregates"]:
            for key, value in _metadata(raw).items():
                yield {
                    "id": f"{raw['id']}/{key}",
                    "aggregate_id": str(raw["id"]),
                    "key": key,
                    "value": value,
                }

    def validate(self, want: Partial[AggregateMetadata], graph: Graph) -> Mistakes:
        if want.resource.key == _ZONE:
            yield ("key",), f"key: the zone is the aggregate's own field `{_ZONE}`"

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        return self._pick(super().get(cloud, id.partition("/")[0]), id)

    def create(self, cloud: "Cloud", write: Write[AggregateMetadata]) -> Raw:
        return self._set(cloud, write.fields) or {}

    def update(self, cloud: "Cloud", write: Write[AggregateMetadata], live: Live) -> Raw:
        return self._set(cloud, live.fields | write.fields) or live.raw

    def delete(self, cloud: "Cloud", live: Live) -> None:
        with gone_is_fine():
            self._set(cloud, live.fields | {"value": None})

    def _set(self, cloud: "Cloud", fields: Fields) -> Raw | None:
        metadata = {fields["key"]: fields["value"]}
        aggregate = self.act(cloud, fields["aggregate"], "set_metadata", metadata=metadata)
        return self._pick(aggregate, f"{fields['aggregate']}/{fields['key']}")

    def _pick(self, aggregate: Raw | None, id: str) -> Raw | None:
        keys = self.extract({"aggregates": [aggregate] if aggregate else []})
        return next((raw for raw in keys if raw["id"] == id), None)


def _metadata(raw: Raw) -> Raw:
    return {key: value for key, value in (raw.get("metadata") or {}).items() if key != _ZONE}
