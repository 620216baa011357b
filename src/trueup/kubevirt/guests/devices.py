"""One entry makes both halves of a device: a disk and its volume, an interface and its network."""

import itertools
from typing import Any

from trueup.kubevirt.guests.resources import CloudInit, Disk, Interface
from trueup.kubevirt.kinds.attachments import POD
from trueup.kubevirt.kinds.codec import concealed
from trueup.kubevirt.kinds.volumes import Storage, storage_fields, storage_spec
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at, items_at, map_at, nested
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields, Model

DISKS, INTERFACES = "domain.devices.disks", "domain.devices.interfaces"
TARGETS = ("disk", "cdrom", "lun")
BINDINGS = {"binding", "bridge", "masquerade", "sriov", "passtBinding", "macvtap", "slirp"}
CLOUD_INITS = ("cloudInitNoCloud", "cloudInitConfigDrive")
_PLAIN_SOURCES = {
    "containerDisk.image": "container_image",
    "dataVolume.name": "data_volume",
    "persistentVolumeClaim.claimName": "claim",
}
_SPELLINGS = {"dedicated_io_thread": "dedicatedIOThread"}


def name_in(graph: Graph, kind: str, reference: str) -> str:
    """A reference holds an id, unless the object is one that the graph does not have."""
    return str(graph.field(kind, reference, "name") or reference)


def has_storage(disk: Fields) -> bool:
    return not disk.keys().isdisjoint(Storage.__pydantic_fields__)


def _passed_through(entry: Fields, model: type[Model]) -> Raw:
    def spelled(key: str) -> str:
        first, *rest = key.split("_")
        return _SPELLINGS.get(key) or first + "".join(word.title() for word in rest)

    # `sriov: true` reads better than the API's `sriov: {}`.
    return {
        spelled(key): {} if value is True and key in (*TARGETS, *BINDINGS) else value
        for key, value in entry.items()
        if key not in model.__pydantic_fields__
    }


# Disks


def disk(entry: Fields, defined: Raw, usual_bus: str | None) -> Raw:
    """`defined` is the disk of the same name in the definition."""
    made = nested({"name": entry["name"], "bootOrder": entry.get("boot_order")})
    made |= _passed_through(entry, Disk)
    target = next((name for name in TARGETS if name in made or name in defined), None)
    bus = entry.get("bus") or (None if target else usual_bus)
    if bus:
        made[target or "disk"] = map_at(made, target or "disk") | {"bus": bus}
    return made


def volume(entry: Fields, machine: str, graph: Graph) -> Raw | None:
    """None if the entry leaves its volume to the definition."""
    own = f"{machine}-{entry['name']}" if has_storage(entry) else None
    other = entry.get("data_volume")
    source = nested(
        {
            "containerDisk.image": entry.get("container_image"),
            "dataVolume.name": name_in(graph, "data_volumes", other) if other else own,
            "persistentVolumeClaim.claimName": entry.get("claim"),
        }
    )
    source |= map_at(entry, "volume")
    return source | {"name": entry["name"]} if source else None


def volume_template(entry: Fields, machine: str, defined: Raw) -> Raw:
    """`defined` is the whole definition."""
    name = f"{machine}-{entry['name']}"
    same = by_name(items_at(defined, "spec.dataVolumeTemplates")).get(name)
    return {"metadata": {"name": name}, "spec": storage_spec(entry, map_at(same, "spec"))}


def cloud_init(entry: Fields, disks: list[Fields], defined: Raw, graph: Graph) -> Fields:
    """As a disk entry. It takes the place of the definition's cloud-init, and of no other disk."""
    volumes = by_name(items_at(defined, "volumes"))
    taken = {*(each["name"] for each in disks if volume(each, "", graph)), *volumes}
    names = itertools.chain(
        (name for name, each in volumes.items() if each.keys() & CLOUD_INITS),
        (
            n
            for i in itertools.count()
            if (n := f"cloud-init-{i}" if i else "cloud-init") not in taken
        ),
    )
    references = {"secretRef.name": "secret", "networkDataSecretRef.name": "network_secret"}
    source = nested(
        {path: name_in(graph, "secrets", entry[f]) for path, f in references.items() if f in entry}
    )
    sort = CLOUD_INITS[entry.get("config_drive") is True]
    return {"name": next(names), "volume": {sort: source | _passed_through(entry, CloudInit)}}


def disk_entries(spec: Raw, templates: list[Raw], machine: str) -> list[Fields]:
    """The reverse: a guest's disks as a file would have them."""
    volumes, made = by_name(items_at(spec, "volumes")), by_name(templates)
    entries = []
    for name, each in by_name(items_at(spec, DISKS)).items():
        entry = {"name": name} | _source(volumes.get(name, {}), made, f"{machine}-{name}")
        rest = _without(each, "name", "bootOrder")
        if map_at(rest, "disk").keys() == {"bus"}:
            entry["bus"] = rest.pop("disk")["bus"]
        entries.append(entry | nested({"boot_order": each.get("bootOrder")}) | rest)
    return entries


def _source(volume: Raw, templates: dict[str, Raw], own: str) -> Fields:
    source = _without(volume, "name")
    if source == {"dataVolume": {"name": own}} and own in templates:
        return storage_fields(map_at(templates[own], "spec"))
    for path, field in _PLAIN_SOURCES.items():
        if source and source == nested({path: at(source, path)}):
            return {field: at(source, path)}
    return {"volume": concealed(source)} if source else {}


# Interfaces


def network(entry: Fields, namespace: str | None, graph: Graph) -> Raw:
    reference = entry.get("network", POD)
    if reference == POD:
        return {"name": entry["name"], "pod": {}}
    name = name_in(graph, "network_attachments", reference)
    elsewhere = graph.field("network_attachments", reference, "namespace")
    if elsewhere not in (None, namespace):
        name = f"{elsewhere}/{name}"
    multus = nested({"networkName": name, "default": entry.get("primary") or None})
    return {"name": entry["name"], "multus": multus}


def interface(entry: Fields, defined: Raw, network: Raw) -> Raw:
    """`defined` is the interface of the same name in the definition."""
    made = nested({"name": entry["name"], "macAddress": entry.get("mac_address")})
    made |= _passed_through(entry, Interface)
    if not BINDINGS & {*made, *defined}:
        made[_usual_binding(network)] = {}
    return made


def interface_entries(spec: Raw) -> list[Fields]:
    networks = by_name(items_at(spec, "networks"))
    entries = []
    for name, each in by_name(items_at(spec, INTERFACES)).items():
        joined = networks.get(name, {})
        entry = {
            "name": name,
            "network": at(joined, "multus.networkName") or POD,
            "primary": at(joined, "multus.default"),
            "mac_address": each.get("macAddress"),
        }
        entries.append(nested(entry) | _without(each, "name", "macAddress", _usual_binding(joined)))
    return entries


def _usual_binding(network: Raw) -> str:
    """A bridge on the pod network would rule out live migration."""
    return "bridge" if "multus" in network else "masquerade"


def _without(item: Raw, *keys: str) -> dict[str, Any]:
    return {key: value for key, value in item.items() if key not in keys}
