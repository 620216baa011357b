"""What Nova would refuse or destroy, found before a server is touched."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from trueup.model import facts
from trueup.model.errors import did_you_mean
from trueup.model.graph import Graph, Live
from trueup.model.resource import Fields
from trueup.openstack.client.services import COMPUTE
from trueup.openstack.compute import server_diff, server_state
from trueup.provider.writes import PlannedChange

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


def refusals(
    cloud: "Cloud", changes: Sequence[PlannedChange], after: Graph
) -> Iterator[tuple[str, str]]:
    for change in changes:
        fields, live = change.fields or {}, change.live
        if live and live.raw.get("locked") and (change.deletes or not cloud.is_admin):
            yield change.address, "it is locked in Nova. Unlock it first."
        if live and not change.deletes and "ports" in change.changed:
            yield from ((change.address, reason) for reason in _lost_ports(live, fields, after))
        if change.creates or "image" in change.changed:
            yield from ((change.address, reason) for reason in _misfits(fields, after))
        if live and change.creates and not cloud.is_admin and _loses_its_disk(live, fields, after):
            yield (
                change.address,
                "by default, only an admin may boot an image on a flavor without a disk. "
                "Choose another flavor, or give a `boot_volume`.",
            )
    yield from _unknown_zones(cloud, changes, after)


def _lost_ports(live: Live, fields: Fields, after: Graph) -> Iterator[str]:
    leaving = server_diff.ports_to_detach(live, facts.shaped(fields.get("ports")) or [])
    for id in server_state.found_ports(live.raw):
        port = after.get("ports", id)
        owned = port and (port.mark if isinstance(port, Live) else True)
        if port and owned and id in leaving:
            yield (
                f"trueup did not plug in the port '{port.fields['name']}', so Nova may delete it "
                "on unplugging. Take the port out of the file too, or unplug it by hand."
            )


def _loses_its_disk(old: Live, fields: Fields, after: Graph) -> bool:
    """If the old server was booted so, this cloud's policy allows it."""
    was_allowed = old.raw.get("image") and not old.raw["flavor"].get("disk")
    is_diskless = after.field("flavors", fields.get("flavor"), "disk") == 0
    return "image" in fields and is_diskless and not was_allowed


def _misfits(fields: Fields, after: Graph) -> Iterator[str]:
    image, flavor = (
        after.get("images", fields.get("image")),
        after.get("flavors", fields.get("flavor")),
    )
    if image is None:
        return
    name = image.fields["name"]
    if image.raw.get("status", "active") != "active":
        yield f"the image '{name}' is {image.raw['status']}, and only an active image can boot"
    for size in ("disk", "ram"):
        least, offered = image.fields.get(f"min_{size}"), flavor and flavor.fields.get(size)
        # A flavor without a disk gives the server one of the image's size.
        if isinstance(least, int) and isinstance(offered, int) and 0 < offered < least:
            yield f"the image '{name}' has min_{size} {least}, and the flavor's {size} is {offered}"


def _unknown_zones(
    cloud: "Cloud", changes: Sequence[PlannedChange], after: Graph
) -> Iterator[tuple[str, str]]:
    written = {
        c.address: c.fields.get("availability_zone") for c in changes if c.creates and c.fields
    }
    asked = {a: z.partition(":")[0] for a, z in written.items() if z and not facts.pending(z)}
    if not any(asked.values()):
        return
    listed = cloud.api.list(COMPUTE, "/os-availability-zone", "availabilityZoneInfo")
    zones = [zone["zoneName"] for zone in listed]
    for address, zone in asked.items():
        if zone and zone not in zones and not after.find("aggregates", "availability_zone", zone):
            yield address, f"the cloud has no zone '{zone}'.{did_you_mean(zone, zones)}"
