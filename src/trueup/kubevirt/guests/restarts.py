"""Whether a running guest has what its machine says.

KubeVirt's condition `RestartRequired` tells only a part. It is not decided while a data volume is
being filled, and it stays false for what a migration could bring, whether or not one ever comes.
"""

from trueup.kubevirt.guests import revisions, spec
from trueup.kubevirt.guests.devices import INTERFACES
from trueup.kubevirt.guests.status import (
    CLOUD_INIT_DIGEST,
    instance_of,
    is_active,
    is_running,
    strategy_of,
)
from trueup.kubevirt.kinds.progress import is_true
from trueup.kubevirt.objects.comparison import Comparison
from trueup.kubevirt.objects.marks import OUTDATED_POD
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at, items_at, keys, map_at, under
from trueup.kubevirt.objects.quantities import amount
from trueup.model.advice import Advice
from trueup.model.graph import Raw
from trueup.provider.diff import Diff

GUEST = "spec.template.spec"
DIGEST = ("spec", "template", *CLOUD_INIT_DIGEST)
RESTART = "instance"
"""Stands among the changed fields when the plan restarts the guest."""

_SEEN_AT_BOOT = (keys(GUEST), *(keys(each.path) for each in revisions.MATCHERS), DIGEST)
_SEEN_BY_A_NEW_POD = [
    keys(f"{GUEST}.{path}")
    for path in ("nodeSelector", "affinity", "tolerations", "networks", INTERFACES)
]
_RENEWALS = {each.renewal for each in revisions.MATCHERS}
_HOT_PLUGGED = {"cpus", "memory", "instance_type", revisions.INSTANCE_TYPE.renewal}


def is_pending(machine: Raw) -> bool:
    return is_required(machine) or awaits_migration(instance_of(machine))


def is_required(machine: Raw) -> bool:
    """KubeVirt does not see that a Secret has changed, so the digests are compared too."""
    instance = instance_of(machine)
    if not (instance and is_active(instance)):
        return False
    stale = at(machine, DIGEST) not in (None, at(instance, CLOUD_INIT_DIGEST))
    as_at_boot = at(machine, "status.observedGeneration") == at(machine, "metadata.generation")
    outdated = at(machine, OUTDATED_POD) == _pod_of(instance) and not as_at_boot
    return stale or outdated or bool(new_volumes(machine)) or is_true(machine, "RestartRequired")


def awaits_migration(instance: Raw | None) -> bool:
    """KubeVirt has written CPUs or memory into the instance that its guest does not have."""
    cpus = spec.cpu_count(map_at(instance, "spec.domain.cpu"))
    has_cpus = spec.cpu_count(map_at(instance, "status.currentCPUTopology"))
    memory = amount(at(instance, "spec.domain.memory.guest"))
    has_memory = amount(at(instance, "status.memory.guestRequested"))
    pairs = ((cpus, has_cpus), (memory, has_memory))
    return is_active(instance) and any(asked and has and asked != has for asked, has in pairs)


def new_volumes(machine: Raw) -> list[Raw]:
    """The machine's volumes that its instance lacks. A finished memory dump is left out of it."""
    has = by_name(items_at(instance_of(machine), "spec.volumes"))
    wanted = by_name(items_at(machine, f"{GUEST}.volumes"))
    return [each for name, each in wanted.items() if name not in has and "memoryDump" not in each]


def outdated_pod(raw: Raw, comparison: Comparison) -> str | None:
    """What to note on a machine before a change that leaves no sign of not having arrived."""
    instance = instance_of(raw)
    changes = any(under(each.path, _SEEN_BY_A_NEW_POD) for each in comparison.differences)
    return _pod_of(instance) if instance and changes and is_active(instance) else None


def judge(diff: Diff, comparison: Comparison) -> None:
    """Of a machine with an active instance."""
    raw = diff.live.raw
    changes = any(under(each.path, _SEEN_AT_BOOT) for each in comparison.differences)
    changes |= not _RENEWALS.isdisjoint(diff.changed)
    if not (changes or is_pending(raw)):
        return
    live = diff.changed.keys() <= _HOT_PLUGGED and not is_required(raw)
    unless = ", unless the cluster can change it live" if live else ""
    runs_once = strategy_of(comparison.result) == "Once"
    if runs_once and diff.wanted.get("restart"):
        diff.refuse("restart", "KubeVirt restarts no machine whose run strategy is `Once`")
    elif not (runs_once or is_running(instance_of(raw))):
        # It never came up, and would go on trying with the old spec.
        diff.changed[RESTART] = ("starting", "restarted")
        diff.reasons.append("starts it again")
    elif diff.wanted.get("restart"):
        diff.changed[RESTART] = ("running", "restarted")
        diff.interrupts(f"restarts it{unless}", restarts=True)
    elif changes:
        diff.reasons.append(f"needs a restart{unless}")
    else:
        diff.notes.append(f"a restart is pending. {Advice.RESTART_PENDING}")


def _pod_of(instance: Raw) -> str:
    """A restart gives a guest a new uid, and a migration a new node."""
    return f"{instance['metadata']['uid']} {at(instance, 'status.nodeName') or ''}".strip()
