"""The disks and interfaces that somebody else has added to a guest, as a CSI driver does."""

from trueup.kubevirt.guests.devices import CLOUD_INITS, DISKS, INTERFACES
from trueup.kubevirt.guests.storage import TEMPLATES
from trueup.kubevirt.objects import ownership
from trueup.kubevirt.objects.comparison import Applied
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import Keys, at, items_at, keys
from trueup.model.graph import Raw

PLUGGERS = ("virt-api", "virt-controller")
"""The field managers that a hot-plug leaves on the lists."""


def lists(root: str) -> list[Keys]:
    """`root` is the path of the guest's spec."""
    return [keys(f"{root}.{path}") for path in (DISKS, "volumes", INTERFACES, "networks")]


def foreign_items(root: str, written: Raw, raw: Raw) -> dict[Keys, set[str]]:
    """Their names in each list that the stack writes."""
    disks, volumes, interfaces, networks = lists(root)
    applied, us = Applied(raw), ownership.ours(raw)

    def added(path: Keys) -> dict[str, Raw]:
        wanted, held = by_name(items_at(written, path)), by_name(items_at(raw, path))
        if applied.is_present and not applied.names_items and us and us.has(path):
            return {}  # the first release wrote no item but the file's
        return {n: item for n, item in held.items() if not (n in wanted or applied.names(path, n))}

    attached = added(volumes)
    if not applied.names_items:
        attached = {name: each for name, each in attached.items() if _is_hotpluggable(each)}
    if any(each.keys() & CLOUD_INITS for each in items_at(written, volumes)):
        attached = {name: each for name, each in attached.items() if not each.keys() & CLOUD_INITS}
    sources = {at(each, "dataVolume.name") for each in attached.values()}
    # The pod network is the stack's even where the file is silent about it.
    joined = {name for name, each in added(networks).items() if "multus" in each}
    drives = added(disks).keys() - by_name(items_at(raw, volumes)).keys()  # empty CD-ROM drives
    found = {
        disks: added(disks).keys() & attached.keys() | drives,
        volumes: set(attached),
        keys(TEMPLATES): added(keys(TEMPLATES)).keys() & sources,
        interfaces: added(interfaces).keys() & joined,
        networks: joined,
    }

    def is_written(path: Keys) -> bool:
        return at(written, path) is not None or bool(us and us.has(path))

    return {path: names for path, names in found.items() if names and is_written(path)}


def _is_hotpluggable(volume: Raw) -> bool:
    return any(at(source, "hotpluggable") for source in volume.values())
