"""Waiting for a machine to start, stop or restart."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from trueup.kubevirt.guests import restarts, revisions, status, storage
from trueup.kubevirt.guests.status import instance_of
from trueup.kubevirt.kinds.progress import Grace, complaints, is_true
from trueup.kubevirt.kinds.volumes import filled
from trueup.kubevirt.objects.marks import is_deleting
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at
from trueup.kubevirt.objects.types import INSTALLATION, ApiType
from trueup.model.errors import ForbiddenError
from trueup.model.graph import Raw

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

Pending = Callable[[Raw], str | None]

MIGRATION_SECONDS = 60.0
"""How long the cluster gets to begin a migration."""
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
    return revisions.pending(machine)


def provisioned() -> Pending:
    """KubeVirt holds a restart back until the machine's new data volumes are filled."""
    fills: defaultdict[str, Pending] = defaultdict(filled)
    refusal = Grace()

    def pending(machine: Raw) -> str | None:
        volumes = by_name(storage.volumes_of(machine))
        for name in storage.awaited(machine):
            failed = name not in volumes and is_true(machine, "Failure")
            refusal.bear("; ".join(complaints(machine)) if failed else None)
            if state := fills[name](volumes[name]) if name in volumes else "Pending":
                return f"the data volume '{name}': {state}"
        return None

    return pending


def can_migrate(cloud: "Cluster", instance: Raw | None) -> bool:
    """Whether KubeVirt will move the guest to give it more CPUs or memory. By default, no."""
    if not is_true(instance, "LiveMigratable"):
        return False
    try:
        installations = cloud.list(INSTALLATION, [None])
    except ForbiddenError:
        return False
    methods = "spec.workloadUpdateStrategy.workloadUpdateMethods"
    return any("LiveMigrate" in (at(each, methods) or ()) for each in installations)


def migrating() -> Callable[[Raw], bool]:
    """Whether a migration may still bring the change. It may fail, or never begin."""
    deadline = time.monotonic() + MIGRATION_SECONDS

    def pending(machine: Raw) -> bool:
        instance = instance_of(machine)
        state = at(instance, "status.migrationState")
        under_way = state and not (state.get("completed") or state.get("failed"))
        hopeful = under_way or time.monotonic() < deadline
        lacks = restarts.awaits_migration(instance) and not restarts.is_required(machine)
        return bool(lacks and hopeful)

    return pending


def stopped(machine: Raw) -> str | None:
    return (
        "Stopping"
        if instance_of(machine) or at(machine, "status.ready")
        else revisions.pending(machine)
    )


def replaced(old: Raw) -> Pending:
    """The old instance is still ready for a moment after the call."""

    def pending(machine: Raw) -> str | None:
        instance = instance_of(machine)
        is_new = instance and instance["metadata"]["uid"] != old["metadata"]["uid"]
        fresh = instance and is_new and not (is_deleting(instance) or restarts.is_required(machine))
        return None if fresh else "Restarting"

    return pending


def started() -> Pending:
    boot = status.Boot()
    return lambda machine: boot.pending(instance_of(machine), machine)
