"""Which changes KubeVirt writes into a running instance, and which need a restart.

It goes by the rollout strategy `LiveUpdate`, which is KubeVirt's default.
"""

import copy
import re

from trueup.sandbox.cluster.client import Json

HEADROOM = 4
"""How many times its first sockets and memory an instance can get."""
_POWERS = {"": 0, "k": 1, "K": 1, "M": 2, "G": 3, "T": 4}


def needs_restart(wanted: Json, vmi: Json) -> bool:
    """`wanted` is the spec that a new instance would get."""
    held = vmi["spec"]
    if _fixed(wanted, held) != _fixed(held, wanted) or _loses_an_interface(wanted, held):
        return True
    sockets, had = (spec["domain"].get("cpu", {}).get("sockets", 1) for spec in (wanted, held))
    memory, has = (_bytes(spec["domain"].get("memory", {}).get("guest")) for spec in (wanted, held))
    pluggable = is_migratable(vmi) and 2**30 <= has < memory <= HEADROOM * has
    return not (had <= sockets <= HEADROOM * had and (memory == has or pluggable))


def is_migratable(vmi: Json) -> bool:
    """Claims are taken to be ReadWriteOnce."""
    volumes = vmi["spec"].get("volumes", ())
    return not any(each.keys() & {"dataVolume", "persistentVolumeClaim"} for each in volumes)


def allotted(vmi: Json) -> Json:
    """The part of the status that tells what the guest has, after a boot or a migration."""
    domain = vmi["spec"]["domain"]
    cpu, memory = domain.get("cpu", {}), domain.get("memory", {}).get("guest")
    status: Json = {
        "currentCPUTopology": {n: cpu.get(n, 1) for n in ("sockets", "cores", "threads")}
    }
    return status | (
        {"memory": {"guestRequested": memory, "guestCurrent": memory}} if memory else {}
    )


def _fixed(spec: Json, other: Json) -> Json:
    """Without what can change live on the way to or from the `other` spec."""
    spec = copy.deepcopy(spec)
    domain, devices = spec["domain"], spec["domain"].setdefault("devices", {})
    for key in ("nodeSelector", "affinity", "tolerations", "networks"):
        spec.pop(key, None)
    devices.pop("interfaces", None)
    for part, key in (("cpu", "sockets"), ("memory", "guest")):
        if part in domain and part in other["domain"]:
            domain[part].pop(key, None)
    plugged = {each["name"] for each in spec.get("volumes", ()) if _is_hotpluggable(each)}
    for holder, key in ((spec, "volumes"), (devices, "disks")):
        holder[key] = [each for each in holder.get(key, ()) if each["name"] not in plugged]
    return spec


def _is_hotpluggable(volume: Json) -> bool:
    return any(isinstance(each, dict) and each.get("hotpluggable") for each in volume.values())


def _loses_an_interface(wanted: Json, held: Json) -> bool:
    """Or has one changed. A new one needs no restart, unless it is on the pod network."""
    new, old = (
        [*spec["domain"].get("devices", {}).get("interfaces", ()), *spec.get("networks", ())]
        for spec in (wanted, held)
    )
    return any(each not in new for each in old) or any("pod" in e and e not in old for e in new)


def _bytes(quantity: object) -> float:
    match = re.fullmatch(r"([0-9.]+)([kKMGT]?)(i?)", str(quantity))
    return float(match[1]) * (1024.0 if match[3] else 1000.0) ** _POWERS[match[2]] if match else 0
