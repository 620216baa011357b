"""What the status of a machine and of its instance says."""

from trueup.kubevirt.guests.devices import INTERFACES
from trueup.kubevirt.kinds.progress import Grace, complaints, is_true
from trueup.kubevirt.objects.marks import JOINED, is_deleting
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at, items_at
from trueup.model.errors import PermanentError
from trueup.model.graph import Raw
from trueup.model.resource import Fields

CLOUD_INIT_DIGEST = ("metadata", "annotations", "trueup/cloud-init")

_ERRORS = {
    "CrashLoopBackOff",
    "DataVolumeError",
    "ErrImagePull",
    "ErrorPvcNotFound",
    "ErrorUnschedulable",
    "ImagePullBackOff",
    "Unschedulable",
}
_PROVISIONING = "unbound immediate PersistentVolumeClaims"
"""The scheduler's words for a volume that is still being made, which may take minutes."""


def instance_of(machine: Raw) -> Raw | None:
    instance: Raw | None = at(machine, (JOINED, "instance"))
    return instance


def strategy_of(machine: Raw) -> str | None:
    running = at(machine, "spec.running")
    legacy = None if running is None else "Always" if running else "Halted"
    strategy: str | None = at(machine, "spec.runStrategy") or legacy
    return strategy


def is_active(instance: Raw | None) -> bool:
    """It runs, or is on its way to."""
    if instance is None or is_deleting(instance):
        return False
    return at(instance, "status.phase") not in ("Succeeded", "Failed")


def is_running(instance: Raw | None) -> bool:
    return is_active(instance) and at(instance, "status.phase") == "Running"


def is_ready(instance: Raw | None) -> bool:
    return is_running(instance) and is_true(instance, "Ready")


def facts(spec: Raw, instance: Raw | None) -> Fields:
    """Lists are in the order of the interfaces."""
    planned = by_name(items_at(spec, INTERFACES))
    seen = by_name(items_at(instance, "status.interfaces")) if is_running(instance) else {}
    names = list(planned or seen)
    macs = (at(planned.get(name), "macAddress") or at(seen.get(name), "mac") for name in names)
    return {
        "addresses": [address for name in names for address in addresses_of(seen.get(name, {}))],
        "mac_addresses": [mac for mac in macs if mac],
        "node": at(instance, "status.nodeName") if is_active(instance) else None,
        "ready": is_ready(instance),
    }


def addresses_of(interface: Raw) -> list[str]:
    found = interface.get("ipAddresses") or filter(None, [interface.get("ipAddress")])
    return [address for address in found if not address.lower().startswith("fe80:")]


class Boot:
    """Follows one boot, and fails it with the cluster's own reason."""

    def __init__(self) -> None:
        self._grace = Grace()

    def pending(self, instance: Raw | None, machine: Raw | None = None) -> str | None:
        """A guest that is allowed to shut itself down may do so before it is seen ready."""
        phase = at(instance, "status.phase")
        strategy = strategy_of(machine) if machine else "Once"
        if is_ready(instance) and (machine is None or at(machine, "status.ready")):
            return None
        if is_true(instance, "Paused") or (phase == "Succeeded" and strategy != "Always"):
            return None
        reasons = [each.get("reason") for each in items_at(instance, "status.conditions")]
        states = [at(machine, "status.printableStatus"), *reasons]
        error = next((state for state in states if state in _ERRORS), None)
        said = dict.fromkeys([*complaints(machine), *complaints(instance)])
        told = ": ".join([error or phase or states[0] or "Starting", *said])
        if phase == "Failed" and strategy == "Once":
            raise PermanentError(f"it cannot start: {told}")
        troubled = (error and _PROVISIONING not in told) or is_true(machine, "Failure")
        self._grace.bear(f"it cannot start: {told}" if troubled else None)
        return told
