"""Attachments of volumes to servers. An attachment's id is `SERVER/VOLUME`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from trueup.model.errors import PermanentError
from trueup.model.fields import Follows, Owner, Replaces
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Named
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.compute import server_state
from trueup.openstack.compute.server import Server
from trueup.openstack.compute.servers import may_be_multiattach
from trueup.openstack.rest.kind import (
    OpenStackKind,
    OpenStackResource,
    gone_is_fine,
    retry_on_conflict,
)
from trueup.openstack.volume.volumes import Volume
from trueup.provider.abilities import Excludes, Extracts
from trueup.provider.diff import Diff
from trueup.provider.relations import Exclusive
from trueup.provider.settings import ByKey, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


class VolumeAttachment(OpenStackResource):
    """Attaches a volume to a server that somebody else owns, or apart from the server's entry."""

    kind = "volume_attachments"

    server: Annotated[Named[Server], Owner(), Replaces(), Follows(restarts=False)]
    """The server that gets it."""
    volume: Annotated[Named[Volume], Replaces()]
    """The volume to attach."""


def _attachment(server: str, volume: str, project: str | None) -> Raw:
    return {
        "id": f"{server}/{volume}",
        "server_id": server,
        "volume_id": volume,
        "tenant_id": project,
    }


def _pending(server: str, wanted: bool, volume: Raw | None) -> str | None:
    if volume and not volume["status"].startswith(("available", "in-use", "error")):
        return f"the volume is {volume['status']}"
    if volume and any(each["server_id"] == server for each in volume["attachments"]) != wanted:
        verb = "attached" if wanted else "detached"
        raise PermanentError(f"the volume was not {verb}: it is {volume['status']}")
    return None


class VolumeAttachments(OpenStackKind[VolumeAttachment], Extracts, Excludes):
    resource, service, project_key = VolumeAttachment, COMPUTE, "tenant_id"
    path, singular = "/servers", "server"
    tracking, listing = ByKey(("server", "volume")), Listing(within="servers", mirrors="volumes")
    schedule = Schedule(usual_seconds=5, lock=lambda node, graph: ("server", node.fields["server"]))

    def extract(self, lists: Mapping[str, Sequence[Raw]]) -> Iterable[Raw]:
        for server in lists["servers"]:
            for volume in server_state.attached_volumes(server):
                yield _attachment(server["id"], volume["id"], server.get("tenant_id"))

    def exclusives(self, want: Partial[VolumeAttachment], graph: Graph) -> Iterable[Exclusive]:
        id = want.fields["volume"]
        if not may_be_multiattach(id, graph):
            called = graph.field("volumes", id, "name") or id
            yield Exclusive("volume", ("attached", id), f"the volume '{called}'")

    def diff(self, diff: Diff, graph: Graph) -> None:
        if diff.changed:
            diff.interrupts("detaches a volume")

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        server = self.fetch(cloud, id.partition("/")[0])
        found = self.extract({"servers": [server] if server else []})
        return next((raw for raw in found if raw["id"] == id), None)

    def create(self, cloud: "Cloud", write: Write[VolumeAttachment]) -> Raw:
        server, volume = write.fields["server"], write.fields["volume"]
        project = write.graph.field("servers", server, "project")
        url, body = self.url(server, "os-volume_attachments"), {"volumeId": volume}
        with retry_on_conflict(400):  # Cinder may not have let go of it yet
            cloud.api.call(
                self.service,
                "POST",
                url,
                {"volumeAttachment": body},
                project=cloud.acting_in(project),
            )
        return _attachment(server, volume, project)

    def finish(self, cloud: "Cloud", write: Write[VolumeAttachment], raw: Raw) -> Waiting[Raw]:
        yield Until("volumes", raw["volume_id"], partial(_pending, raw["server_id"], True))
        return raw

    def update(self, cloud: "Cloud", write: Write[VolumeAttachment], live: Live) -> Raw:
        return live.raw

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        server, volume = live.fields["server"], live.fields["volume"]
        url = self.url(server, "os-volume_attachments", volume)
        with gone_is_fine(), retry_on_conflict(400):
            cloud.api.call(self.service, "DELETE", url, project=cloud.acting_in(live.place))
        yield Until("volumes", volume, partial(_pending, server, False))
        yield Until(self.name, live.id, lambda raw: "Nova still lists it" if raw else None)
