"""What KubeVirt refuses in a guest, as far as it does not depend on how a cluster is set up."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from trueup.kubevirt.guests.devices import DISKS, INTERFACES, TARGETS
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.names import DNS_LABEL, label_mistakes
from trueup.kubevirt.objects.paths import at, items_at, map_at
from trueup.model import facts
from trueup.model.graph import Raw

_BUSES = ("sata", "scsi", "usb", "virtio")
_MODELS = ("e1000", "e1000e", "igb", "ne2k_pci", "pcnet", "rtl8139", "virtio")
_MEMORY = (
    "memory.guest",
    "memory.hugepages",
    "resources.requests.memory",
    "resources.limits.memory",
)


def mistakes(guest: Raw) -> Iterator[tuple[str, str | None, str]]:
    """Each with its short field, and the name of the item in that."""
    disks, interfaces = by_name(items_at(guest, DISKS)), by_name(items_at(guest, INTERFACES))
    networks = by_name(items_at(guest, "networks"))
    for name, disk in disks.items():
        yield from (("disks", name, f"disk '{name}': {text}") for text in _in_disk(disk))
    for name, interface in interfaces.items():
        for text in _in_interface(interface, networks.get(name, {})):
            yield "interfaces", name, f"interface '{name}': {text}"
    orders = (each.get("bootOrder") for each in (*disks.values(), *interfaces.values()))
    for order, count in Counter(each for each in orders if isinstance(each, int)).items():
        if count > 1:
            yield "disks", None, f"two devices have the boot order {order}"
    defaults = [n for n, each in networks.items() if "pod" in each or at(each, "multus.default")]
    for name in defaults[1:]:
        rule = "only one interface can be on the pod network or be `primary`"
        yield "interfaces", name, f"interface '{name}': {rule}, and '{defaults[0]}' is"
    for text in label_mistakes(map_at(guest, "nodeSelector")):
        yield "node_selector", None, f"node_selector: {text}"


def has_memory(guest: Raw) -> bool:
    """KubeVirt admits a machine without any, and then refuses each of its instances."""
    return any(at(guest, f"domain.{path}") for path in _MEMORY)


def _in_disk(disk: Raw) -> Iterator[str]:
    if _breaks(disk["name"], DNS_LABEL):
        yield "a name takes up to 63 lower-case letters, digits and '-'"
    if _breaks(disk.get("serial") or None, r"[A-Za-z0-9_.+-]{1,256}"):
        yield "a serial takes up to 256 letters, digits and '_.+-'"
    for target in TARGETS:
        buses = [bus for bus in _BUSES if (target, bus) != ("cdrom", "virtio")]
        if _breaks(bus := at(disk, f"{target}.bus") or None, "|".join(buses)):
            yield f"a {target} has no bus '{bus}'. Write one of {', '.join(buses)}."


def _in_interface(interface: Raw, network: Raw) -> Iterator[str]:
    if _breaks(interface["name"], r"[A-Za-z0-9_-]+"):
        yield "a name takes letters, digits, '-' and '_'"
    if _breaks(model := interface.get("model") or None, "|".join(_MODELS)):
        yield f"there is no model '{model}'. Write one of {', '.join(_MODELS)}."
    if "masquerade" in interface and "multus" in network:
        yield "`masquerade` works only on the pod network"


def _breaks(value: Any, pattern: str) -> bool:
    return not (value is None or facts.pending(value) or re.fullmatch(pattern, str(value)))
