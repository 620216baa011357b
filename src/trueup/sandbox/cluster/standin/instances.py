"""Takes each VirtualMachineInstance through its phases."""

import itertools
import time

from trueup.sandbox.cluster.client import Client, Json
from trueup.sandbox.cluster.standin.live_updates import allotted, is_migratable
from trueup.sandbox.cluster.standin.objects import FINAL, condition, deleting, patch, phase

FINALIZER = "kubevirt.io/foregroundDeleteVirtualMachine"
STEP_S = 0.1
NEXT_PHASE = {
    "": "Pending",
    "Pending": "Scheduling",
    "Scheduling": "Scheduled",
    "Scheduled": "Running",
}
FAILURES = {
    "ErrorUnschedulable": (
        "PodScheduled",
        "Unschedulable",
        "0/1 nodes are available: 1 Insufficient memory.",
    ),
    "ErrImagePull": ("Synchronized", "ErrImagePull", "failed to pull image: not found"),
    "ImagePullBackOff": ("Synchronized", "ImagePullBackOff", "Back-off pulling image"),
}
"""By a VM's printable status, the condition that it comes from: type, reason and message."""


class Instances:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._serials = itertools.count()
        self.due: dict[str, float] = {}
        """By uid, when an instance takes its next step."""

    def sync(self, vmi: Json, failure: str | None, migrates: bool) -> None:
        uid = vmi["metadata"]["uid"]
        change = _next_step(vmi, failure) or (_migration(vmi) if migrates else None)
        if change is None:
            self.due.pop(uid, None)
        elif time.monotonic() >= self.due.setdefault(uid, time.monotonic() + STEP_S):
            del self.due[uid]
            if change["status"].get("phase") == "Running":
                wanted = vmi["spec"]["domain"].get("devices", {}).get("interfaces")
                change["status"]["interfaces"] = [
                    self._connected(interface) for interface in wanted or [{"name": "default"}]
                ]
            patch(self._client, vmi, change)

    def _connected(self, interface: Json) -> Json:
        """A fresh address at every boot; a loopback one, so that dialling it stays local."""
        high, low = divmod(next(self._serials) % (256 * 254), 254)
        address = f"127.244.{high}.{low + 1}"
        return {
            "name": interface["name"],
            "ipAddress": address,
            "ipAddresses": [address],
            "mac": interface.get("macAddress", f"02:00:00:00:{high:02x}:{low + 1:02x}"),
        }


def _next_step(vmi: Json, failure: str | None) -> Json | None:
    """The change that takes an instance one step further, or None when it is at rest."""
    conditions = [condition(vmi, "Ready", False, reason="GuestNotRunning")]
    if phase(vmi) in FINAL:
        finalizers = vmi["metadata"].get("finalizers", [])
        rest = [name for name in finalizers if name != FINALIZER]
        change = {"metadata": {"finalizers": rest}, "status": {"conditions": conditions}}
        return change if rest != finalizers else None
    if deleting(vmi):
        status: Json = {"phase": "Succeeded" if phase(vmi) == "Running" else "Failed"}
    elif phase(vmi) not in NEXT_PHASE:
        return None
    elif phase(vmi) == "Scheduling" and failure in FAILURES:
        kind, reason, message = FAILURES[failure]
        conditions.append(condition(vmi, kind, False, reason=reason, message=message))
        stalled = conditions == vmi["status"].get("conditions")
        return None if stalled else {"status": {"conditions": conditions}}
    else:
        status = {"phase": NEXT_PHASE[phase(vmi)]}
        if status["phase"] == "Scheduled":
            status["nodeName"] = "node01"
        elif status["phase"] == "Running":
            status |= allotted(vmi)
            conditions = [
                condition(vmi, "Ready", True),
                condition(vmi, "LiveMigratable", is_migratable(vmi)),
            ]
    return {"status": {**status, "conditions": conditions}}


def _migration(vmi: Json) -> Json | None:
    """More CPUs or memory in an instance's spec reach its guest only as it moves."""
    status, wanted = vmi.get("status", {}), allotted(vmi)
    has_all = all(status.get(key) == value for key, value in wanted.items())
    if phase(vmi) != "Running" or has_all or not is_migratable(vmi):
        return None
    if status.get("migrationState", {}).get("completed", True):
        return {"status": {"migrationState": {"completed": False}}}
    node = "node02" if status["nodeName"] == "node01" else "node01"
    return {"status": wanted | {"nodeName": node, "migrationState": {"completed": True}}}
