"""Volumes and their snapshots."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import PositiveInt

from trueup.model.errors import PermanentError
from trueup.model.fields import Api, Copied, Derived, Local, Replaces
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields, Named, R
from trueup.openstack.client.services import VOLUME
from trueup.openstack.identity.projects import InProject
from trueup.openstack.image.image import ImageRef, image_is_settled
from trueup.openstack.rest import accepted, hints, origins
from trueup.openstack.rest.hints import Hints
from trueup.openstack.rest.kind import Described, gone_is_fine, retry_on_conflict
from trueup.openstack.rest.quotas import Charge
from trueup.openstack.rest.scoping import TokenScopedKind
from trueup.openstack.volume.types import VolumeType
from trueup.provider.abilities import (
    LOST,
    BulkPolls,
    CarriesOver,
    CopiesSources,
    Extracts,
    Lists,
    Normalizes,
)
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_AT_REST = ("available", "in-use")
_UNSETTLED = ("creating", "downloading", "extending", "retyping")
_CINDERS_OWN = ("readonly", "attached_mode")


class Volume(Described):
    """A block device."""

    kind = "volumes"

    size: PositiveInt | None = None
    """In GiB. It can only grow. By default, the snapshot's."""
    image: Annotated[ImageRef | None, Api("imageRef"), Copied(may_be_clone=True), Replaces()] = None
    """Fill it from this image: a name or a query."""
    snapshot: Annotated["Named[VolumeSnapshot] | None", Copied(may_be_clone=True), Replaces()] = (
        None
    )
    """Fill it from this snapshot, in place of `image`."""
    type: Annotated[Named[VolumeType] | None, Api("volume_type")] = None
    """A change retypes it, which may move its data."""
    metadata: Annotated[Mapping[str, str] | None, accepted.CINDER_KEYS] = None
    """Only the keys given here are managed."""
    availability_zone: Annotated[str | None, Replaces()] = None
    """One of Cinder's zones."""
    scheduler_hints: Hints = None
    """For Cinder's filters, such as `local_to_instance`."""
    server_zone: Annotated[str | None, Local(), Derived()] = None
    project: InProject = None


class VolumeSnapshot(Described):
    """A volume as it was when this was made, attached or not."""

    kind = "volume_snapshots"

    volume: Annotated[Named[Volume], Replaces()]
    """The volume that it is taken of."""
    metadata: Annotated[Mapping[str, str] | None, accepted.CINDER_KEYS] = None
    """Only the keys given here are managed."""
    project: InProject = None


class _CinderKind(TokenScopedKind[R], BulkPolls["Cloud"]):
    service, data, schedule = VOLUME, DataLoss(), Schedule(usual_seconds=10)

    def decode(self, raw: Raw) -> Fields:
        metadata = origins.without_notes(raw.get("metadata"))
        return super().decode(raw) | {
            "metadata": {k: v for k, v in metadata.items() if k not in _CINDERS_OWN}
        }

    def validate(self, want: Partial[R], graph: Graph) -> Mistakes:
        return origins.check_metadata(want.fields)

    def diff(self, diff: Diff, graph: Graph) -> None:
        status = diff.live.raw["status"]
        if status in (*_UNSETTLED, "deleting"):
            diff.changed["status"] = (status, "available")
            diff.replace = status == "deleting" or None
        elif status == "error" and not diff.live.raw.get("attachments"):
            diff.replace, diff.changed["status"] = True, (status, "available")
        elif status.startswith("error"):
            diff.notes.append(f"its status is {status}")

    def poll(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        return self.poll_by_list(cloud, ids)

    def finish(self, cloud: "Cloud", write: Write[R], raw: Raw) -> Waiting[Raw]:
        return self._rest(cloud, self.read(raw))

    def update(self, cloud: "Cloud", write: Write[R], live: Live) -> Waiting[Raw]:
        self.relabel(cloud, write, live)
        # Key by key, since a PUT would drop those that others have set.
        metadata = write.fields["metadata"] if "metadata" in write.changed else {}
        if kept := {key: value for key, value in metadata.items() if value is not None}:
            self.call(cloud, "POST", live, "metadata", body={"metadata": kept})
        for key in metadata.keys() - kept.keys():
            with gone_is_fine():
                self.call(cloud, "DELETE", live, "metadata", key)
        return (
            (yield from self._rest(cloud, live))
            if "status" in write.changed
            else self.reread(cloud, live)
        )

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        if live.raw["status"] != "deleting":
            with retry_on_conflict(400):  # a server that had it may not have let go yet
                self.send_delete(cloud, live)

        def deletion(raw: Raw | None) -> str | None:
            if raw and raw["status"] != "deleting":
                raise PermanentError(f"Cinder did not delete it: its status is {raw['status']}")
            return "status deleting" if raw else None

        yield Until(self.name, live.id, deletion)

    def _rest(self, cloud: "Cloud", live: Live) -> Waiting[Raw]:
        def busy(raw: Raw) -> str | None:
            done = raw["status"] in _AT_REST or raw["status"].startswith("error")
            return None if done else f"status {raw['status']}"

        raw = yield from self.until(live.id, busy)
        if raw["status"] not in _AT_REST:
            raise PermanentError(f"its status is {raw['status']}{self._explanation(cloud, live)}")
        return raw

    def _explanation(self, cloud: "Cloud", live: Live) -> str:
        try:
            query = {"resource_uuid": live.id}
            messages = cloud.api.list(self.service, "/messages", "messages", query, live.place)
        except PermanentError:
            return ""
        return "".join(f": {message['user_message']}" for message in messages[:1])


class Volumes(_CinderKind[Volume], CopiesSources, CarriesOver, Extracts):
    resource, path, singular, list_path = Volume, "/volumes", "volume", "/volumes/detail"
    project_key, facts = "os-vol-tenant-attr:tenant_id", {"status": ()}
    listing = Listing(joins=("volume_types",))

    def extract(self, lists: Lists) -> Iterable[Raw]:
        """Cinder gives the type's name."""
        ids = {each["name"]: each["id"] for each in lists["volume_types"]}
        return (
            raw | {"volume_type": ids.get(raw["volume_type"], raw["volume_type"])}
            for raw in lists[self.name]
        )

    def decode(self, raw: Raw) -> Fields:
        image = (raw.get("volume_image_metadata") or {}).get("image_id")
        return super().decode(raw) | {"image": image}

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.in_use = bool(raw["attachments"])
        return live

    def create(self, cloud: "Cloud", write: Write[Volume]) -> Raw:
        """A cloud may attach a volume only in its own zone, if Cinder has its servers' zones."""
        zone = write.fields.get("server_zone", "").partition(":")[0]
        if zone and "availability_zone" not in write.fields:
            zones = cloud.api.list(self.service, "/os-availability-zone", "availabilityZoneInfo")
            if any(z["zoneName"] == zone and z["zoneState"]["available"] for z in zones):
                write = replace(write, fields=write.fields | {"availability_zone": zone})
        return super().create(cloud, write)

    def request(self, write: Write[Volume]) -> Raw:
        request = super().request(write)
        notes = origins.note(write, "image", "images")
        notes |= origins.note(write, "snapshot", "volume_snapshots")
        request["volume"]["metadata"] = write.fields.get("metadata", {}) | notes
        request["volume"]["metadata"] |= hints.note(write.fields)
        asked = write.fields.get("scheduler_hints", {})
        if asked := {name: value for name, value in asked.items() if value is not None}:
            request["OS-SCH-HNT:scheduler_hints"] = asked
        if "snapshot" in write.fields:  # Cinder may take no type but the snapshot's, at first
            request["volume"].pop("volume_type", None)
        return request

    def validate(self, want: Partial[Volume], graph: Graph) -> Mistakes:
        yield from super().validate(want, graph)
        if "image" in want and "snapshot" in want:
            yield ("snapshot",), "give either `image` or `snapshot`"

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        sources = held.keys() & {"image", "snapshot"}
        held = {name: value for name, value in held.items() if name not in sources}
        held |= hints.carried_over(live)
        if "snapshot" in wanted:  # by default, the snapshot's
            held = {name: value for name, value in held.items() if name not in ("size", "type")}
        if "server_zone" in wanted:
            held.pop("availability_zone", None)
        filled = wanted.keys() & {"image", "snapshot"}
        return held if filled else held | dict.fromkeys(sources, LOST)

    def still_matches(self, name: str, written: Any, live: Live, graph: Graph) -> bool:
        return (
            image_is_settled(written, live, graph)
            if name == "image"
            else origins.is_settled(name, written, live)
        )

    def diff(self, diff: Diff, graph: Graph) -> None:
        super().diff(diff, graph)
        hints.review(diff, made_by_trueup=False)
        if origins.same_content(diff, "image", "images", graph):
            diff.drop("image")
        if graph.field("volume_types", diff.wanted.get("type"), "name") == diff.live.fields["type"]:
            diff.drop("type")
        if diff.live.raw["status"] in _UNSETTLED:  # it learns of its image only at the end
            diff.drop("image")
        before, after = diff.changed.get("size", (0, 0))
        remade = diff.replace or any(
            self.fields[n].has(Replaces) for n in diff.changed if n in self.fields
        )
        if isinstance(after, int) and after < before and not remade:
            diff.refuse("size", f"a volume cannot shrink from {before} to {after} GiB")

    def charge(self, node: Node, graph: Graph) -> Charge:
        size = node.fields.get("size")
        return {
            ("volume", "volumes"): 1,
            ("volume", "gigabytes"): size if isinstance(size, int) else 0,
        }

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        yield from super().preflight(cloud, changes, before, after)
        for change in changes:
            if change.creates and not (change.fields or {}).keys() & {"size", "snapshot"}:
                yield change.address, "to make it, give its `size`"
            attachments = change.live.raw["attachments"] if change.live and change.deletes else ()
            for attachment in attachments:
                if not before.get("servers", attachment["server_id"]):
                    user = attachment["server_id"] or attachment["host_name"]
                    yield (
                        change.address,
                        f"it cannot be deleted: {user}, which is not this stack's, has it attached",
                    )

    def finish(self, cloud: "Cloud", write: Write[Volume], raw: Raw) -> Waiting[Raw]:
        raw = yield from super().finish(cloud, write, raw)
        return (yield from self._reshape(cloud, write, raw))

    def update(self, cloud: "Cloud", write: Write[Volume], live: Live) -> Waiting[Raw]:
        raw = yield from super().update(cloud, write, live)
        return (yield from self._reshape(cloud, write, raw))

    def _reshape(self, cloud: "Cloud", write: Write[Volume], raw: Raw) -> Waiting[Raw]:
        """Grow and retype it, where it is not as wanted."""
        live, actions = self.read(raw), list[Raw]()
        if write.fields.get("size", 0) > raw["size"]:
            actions.append({"os-extend": {"new_size": write.fields["size"]}})
        name = write.graph.field("volume_types", write.fields.get("type"), "name")
        if name and raw["volume_type"] not in (name, write.fields["type"]):
            actions.append(
                {"os-retype": {"new_type": write.fields["type"], "migration_policy": "on-demand"}}
            )
        for action in actions:
            if raw["status"] not in _AT_REST:
                yield from self._rest(cloud, live)
            with retry_on_conflict():
                self.call(cloud, "POST", live, "action", body=action)
            raw = yield from self._rest(cloud, live)
        return raw


class VolumeSnapshots(_CinderKind[VolumeSnapshot], Normalizes):
    resource, path, singular = VolumeSnapshot, "/snapshots", "snapshot"
    list_path = "/snapshots/detail"
    project_key, facts = "os-extended-snapshot-attributes:project_id", {"size": (), "status": ()}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        project = graph.field("volumes", fields.get("volume"), "project")
        return (
            {"project": project} | fields
            if project not in (None, graph.defaults.get("project"))
            else fields
        )

    def request(self, write: Write[VolumeSnapshot]) -> Raw:
        return {self.singular: super().request(write)[self.singular] | {"force": True}}

    def charge(self, node: Node, graph: Graph) -> Charge:
        size = node.raw.get("size") or graph.field("volumes", node.fields.get("volume"), "size")
        return {
            ("volume", "snapshots"): 1,
            ("volume", "gigabytes"): size if isinstance(size, int) else 0,
        }
