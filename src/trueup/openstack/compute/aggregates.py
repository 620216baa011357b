"""Host aggregates, and single keys of their metadata."""

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

from trueup.model.fields import Api, Owner, Replaces, Unordered, Weak
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Named
from trueup.openstack.rest.kind import (
    OpenStackKind,
    OpenStackResource,
    gone_is_fine,
    retry_on_conflict,
)
from trueup.provider.kind import Lists, Mistakes, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_ZONE = "availability_zone"


class Aggregate(OpenStackResource):
    """A set of compute hosts, with metadata for the scheduler."""

    kind = "aggregates"

    name: str | None = None
    """Its name in the cloud. By default, its key."""
    hosts: Annotated[Sequence[str] | None, Api(None), Unordered()] = None
    """All of its hosts."""
    availability_zone: str | None = None
    """The zone that it puts its hosts in."""
    metadata: Annotated[Mapping[str, str] | None, Api(None)] = None
    """Only the keys given here are managed."""


class AggregateMetadata(OpenStackResource):
    """One key in the metadata of an aggregate that somebody else owns."""

    kind = "aggregate_metadata"

    aggregate: Annotated[Named[Aggregate], Owner(), Replaces(), Weak()]
    """It must exist when the key is set."""
    key: Annotated[str, Replaces()]
    """The one key that this owns."""
    value: str
    """That key's value."""


class _InAggregates(OpenStackKind):
    service, path, singular, marked = "compute", "/os-aggregates", "aggregate", False

    def act(self, cloud: "Cloud", id: str, action: str, **body: object) -> Raw:
        reply = cloud.api.call(self.service, "POST", self.url(id, "action"), {action: body})
        return dict(reply[self.singular])


class Aggregates(_InAggregates):
    resource, key = Aggregate, ("name",)

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | {"hosts": raw.get("hosts") or [], "metadata": _metadata(raw)}

    def check(self, fields: Fields, graph: Graph) -> Mistakes:
        if _ZONE in fields.get("metadata", {}):
            yield ("metadata", _ZONE), f"metadata: set the field `{_ZONE}` instead"

    def finish(self, cloud: "Cloud", write: Write, raw: Raw) -> Waiting[Raw]:
        yield from ()
        return self._fill(cloud, write, self.read(raw))

    def update(self, cloud: "Cloud", write: Write, live: Live) -> Waiting[Raw]:
        return self._fill(cloud, write, self.read((yield from super().update(cloud, write, live))))

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        for host in live.fields["hosts"]:
            with gone_is_fine():
                self.act(cloud, live.id, "remove_host", host=host)
        yield from super().delete(cloud, live)

    def _fill(self, cloud: "Cloud", write: Write, live: Live) -> Raw:
        raw, had = live.raw, set(live.fields["hosts"])
        wanted = set(write.fields.get("hosts", had))
        if metadata := write.fields.get("metadata"):
            raw = self.act(cloud, live.id, "set_metadata", metadata=metadata)
        for action, hosts in (("remove_host", had - wanted), ("add_host", wanted - had)):
            for host in sorted(hosts):
                with retry_on_conflict():  # another aggregate may be giving the host up right now
                    raw = self.act(cloud, live.id, action, host=host)
        return raw


class AggregateMetadataKeys(_InAggregates):
    """Its id is `AGGREGATE/KEY`."""

    resource, within, key = AggregateMetadata, "aggregates", ("aggregate", "key")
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

    def check(self, fields: Fields, graph: Graph) -> Mistakes:
        if fields.get("key") == _ZONE:
            yield ("key",), f"key: the zone is the aggregate's own field `{_ZONE}`"

    def lock_key(self, fields: Fields, live: Live | None) -> tuple[str, str]:
        return ("aggregate", fields["aggregate"])

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        return self._pick(super().get(cloud, id.partition("/")[0]), id)

    def create(self, cloud: "Cloud", writes: Sequence[Write]) -> Sequence[Raw]:
        return [self._set(cloud, write.fields) or {} for write in writes]

    def update(self, cloud: "Cloud", write: Write, live: Live) -> Waiting[Raw]:
        yield from ()
        return self._set(cloud, live.fields | write.fields) or live.raw

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        yield from ()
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
