"""A guest's spec: what a VirtualMachine's template and an instance have in common."""

import hashlib
import math
from collections.abc import Iterator, Mapping

from trueup.kubevirt.guests import devices
from trueup.kubevirt.guests.devices import DISKS, INTERFACES
from trueup.kubevirt.objects import types
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at, items_at, map_at, nested, put
from trueup.kubevirt.objects.types import Identity
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields

PLACES = {
    "cpus": ("domain.cpu.sockets", "domain.cpu.cores", "domain.cpu.threads"),
    "memory": ("domain.memory.guest",),
    "machine_type": ("domain.machine.type",),
    "node_selector": ("nodeSelector",),
    "disks": (DISKS, "volumes"),
    "interfaces": (INTERFACES, "networks"),
}
SIZES = (
    "domain.memory.guest",
    "domain.resources.requests.memory",
    "domain.resources.limits.memory",
)
POD_INTERFACE = {"name": "default", "masquerade": {}}
POD_NETWORK = {"name": "default", "pod": {}}

_USED = {
    "dataVolume.name": types.DATA_VOLUME.key,
    "persistentVolumeClaim.claimName": types.CLAIM.key,
    "configMap.name": ("", "ConfigMap"),
    "serviceAccount.serviceAccountName": ("", "ServiceAccount"),
    "secret.secretName": types.SECRET.key,
    **{
        f"{sort}.{key}.name": types.SECRET.key
        for sort in devices.CLOUD_INITS
        for key in ("secretRef", "networkDataSecretRef")
    },
}


def built(fields: Fields, defined: Raw, graph: Graph, preferred: bool = False) -> Raw:
    """What the short fields say. If a preference applies, it chooses the disks' bus."""
    spec = nested(
        {
            "domain.devices": {},
            "domain.cpu": topology(fields.get("cpus"), map_at(defined, "domain.cpu")) or None,
            "domain.memory.guest": fields.get("memory"),
            "domain.machine.type": fields.get("machine_type"),
            "nodeSelector": fields.get("node_selector") or None,
        }
    )
    _put_disks(spec, fields, defined, graph, None if preferred else "virtio")
    if "interfaces" in fields:
        _put_interfaces(spec, fields, defined, graph)
    return spec


def topology(cpus: int | str | None, given: Raw) -> Raw:
    """Sockets, which can be hot-plugged, of as many cores and threads as are `given`."""
    if not isinstance(cpus, int):
        return nested({"sockets": cpus})
    if cpus == cpu_count(given) and cpus > 1:
        return {}
    per_socket = cpu_count(given | {"sockets": 1})
    if per_socket and cpus % per_socket == 0:
        return {"sockets": cpus // per_socket}
    return {"sockets": cpus} | {name: 1 for name in ("cores", "threads") if name in given}


def cpu_count(cpu: Raw) -> int | None:
    factors = [cpu[name] for name in ("sockets", "cores", "threads") if cpu.get(name)]
    return math.prod(factors) if factors and all(isinstance(f, int) for f in factors) else None


def _put_disks(spec: Raw, fields: Fields, defined: Raw, graph: Graph, bus: str | None) -> None:
    entries, known = list(fields.get("disks", ())), by_name(items_at(defined, DISKS))
    if "cloud_init_volume" in fields:
        last = devices.cloud_init(fields["cloud_init_volume"], entries, defined, graph)
        # The first disk boots, so those of the definition must not fall behind this one.
        named = {each["name"]: each for each in entries} | {last["name"]: None}
        entries += [{"name": name} for name in known if name not in named]
        own = next((each for each in entries if each["name"] == last["name"]), None)
        entries = [each for each in entries if each is not own] + [(own or {}) | last]
    if entries or "disks" in fields:
        volumes = (devices.volume(each, fields.get("name", ""), graph) for each in entries)
        put(spec, DISKS, [_disk(each, known, bus) for each in entries])
        put(spec, "volumes", [each for each in volumes if each] or (None if entries else []))


def _disk(entry: Fields, known: dict[str, Raw], bus: str | None) -> Raw:
    return devices.disk(
        entry, known.get(entry["name"], {}), None if entry["name"] in known else bus
    )


def _put_interfaces(spec: Raw, fields: Fields, defined: Raw, graph: Graph) -> None:
    known, joined = by_name(items_at(defined, INTERFACES)), by_name(items_at(defined, "networks"))
    interfaces, networks = [], []
    for entry in fields["interfaces"]:
        network = None if "network" in entry else joined.get(entry["name"])
        networks.append(network or devices.network(entry, fields.get("namespace"), graph))
        interfaces.append(devices.interface(entry, known.get(entry["name"], {}), networks[-1]))
    put(spec, INTERFACES, interfaces)
    put(spec, "networks", networks)
    if not interfaces:
        put(spec, "domain.devices.autoattachPodInterface", False)


def short(spec: Raw, templates: list[Raw], name: str) -> Fields:
    return {
        "cpus": cpu_count(map_at(spec, "domain.cpu")),
        "memory": at(spec, "domain.memory.guest"),
        "machine_type": at(spec, "domain.machine.type"),
        "node_selector": map_at(spec, "nodeSelector"),
        "disks": devices.disk_entries(spec, templates, name),
        "interfaces": devices.interface_entries(spec),
    }


def uses(spec: Raw, namespace: str) -> Iterator[tuple[str, Identity]]:
    for volume in items_at(spec, "volumes"):
        for path, type in _USED.items():
            if isinstance(name := at(volume, path), str):
                yield "disks", Identity(type, namespace, name)
                if type == types.CLAIM.key:  # a data volume's claim has its name
                    yield "disks", Identity(types.DATA_VOLUME.key, namespace, name)
    for network in items_at(spec, "networks"):
        if isinstance(name := at(network, "multus.networkName"), str):
            elsewhere, _, name = name.rpartition("/")
            yield "interfaces", Identity(types.ATTACHMENT.key, elsewhere or namespace, name)


def macs(spec: Raw, running: Raw | None) -> dict[str, str]:
    """By interface: the one in the spec, else the one that the running instance has drawn."""
    seen = by_name(items_at(running, "status.interfaces"))
    held = by_name(items_at(spec, INTERFACES))
    drawn = {name: each["mac"] for name, each in seen.items() if each.get("mac")}
    return drawn | {name: i["macAddress"] for name, i in held.items() if i.get("macAddress")}


def keep_macs(spec: Raw, had: Mapping[str, str], seed: str) -> None:
    """KubeVirt draws a new MAC at each boot for an interface that has none in its spec."""
    for name, interface in by_name(items_at(spec, INTERFACES)).items():
        chosen = bytes([2]) + hashlib.sha256(f"{seed}/{name}".encode()).digest()[:5]
        interface.setdefault("macAddress", had.get(name) or chosen.hex(":"))
