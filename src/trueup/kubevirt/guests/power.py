"""Waiting for a machine to start, stop or restart."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from trueup.kubevirt.guests import status
from trueup.kubevirt.guests.status import instance_of
from trueup.kubevirt.objects.marks import is_deleting
from trueup.kubevirt.objects.paths import at
from trueup.kubevirt.objects.types import ApiType
from trueup.model.graph import Raw

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

Pending = Callable[[Raw], str | None]

_CALLS = ApiType("subresources.kubevirt.io/v1", "VirtualMachine", "virtualmachines")


def restart(cloud: "Cluster", machine: Raw) -> None:
    url = _CALLS.url(machine["metadata"]["namespace"], machine["metadata"]["name"])
    cloud.api.send("PUT", f"{url}/restart", {})


def will_run(strategy: str | None, former: str | None) -> bool:
    """Under the other strategies a guest may stay off, except when they are new to it."""
    return strategy == "Always" or (strategy in ("Once", "RerunOnFailure") and strategy != former)


def noticed(machine: Raw) -> str | None:
    """Until the controller has seen the last change, the status is about the one before."""
    if at(machine, "status.stateChangeRequests"):
        return "starting or stopping"
    # Neither generation in the status moves while there is no instance.
    behind = (at(machine, "status.desiredGeneration") or 0) < machine["metadata"]["generation"]
    if behind and status.is_active(instance_of(machine)):
        return "KubeVirt has not seen the change yet"
    return None


def stopped(machine: Raw) -> str | None:
    return "Stopping" if instance_of(machine) or at(machine, "status.ready") else None


def replaced(old: Raw) -> Pending:
    """The old instance is still ready for a moment after the call."""

    def pending(machine: Raw) -> str | None:
        instance = instance_of(machine)
        is_new = instance and instance["metadata"]["uid"] != old["metadata"]["uid"]
        fresh = instance and is_new and not (is_deleting(instance) or status.needs_restart(machine))
        return None if fresh else "Restarting"

    return pending


def started() -> Pending:
    boot = status.Boot()
    return lambda machine: boot.pending(instance_of(machine), machine)
