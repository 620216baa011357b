"""Where an instance stands after its work has succeeded or failed. No I/O."""

from dataclasses import replace
from typing import Any

from trueup.services.instances.authorization import Authorization
from trueup.services.instances.progress import Attempt, Progress
from trueup.services.instances.record import TEARDOWN, InstanceRecord
from trueup.services.reconcile.deployer import Deployed
from trueup.stacks.run import Consent


def promoted(now: InstanceRecord, number: int, deployed: Deployed) -> InstanceRecord:
    """The revision becomes the active one. A newer candidate goes on."""
    candidate = None if now.candidate == number else now.candidate
    work_phase, progress = now.work_phase, now.progress
    if candidate and work_phase in ("allocating", "deploying"):
        work_phase = "updating"
    if candidate:
        progress = progress.handed_over()
    progress = replace(progress, edits=[e for e in progress.edits if e.revision > number])
    # To follow another instance is no change that anybody would want to roll back.
    previous = now.previous if number in (now.active, progress.following) else now.active
    now = replace(now, work_phase=work_phase, candidate=candidate, progress=progress)
    return holding(replace(now, active=number, previous=previous), deployed)


def holding(now: InstanceRecord, deployed: Deployed) -> InstanceRecord:
    """The clouds hold the active revision, and nothing else."""
    assert now.active
    found = replace(now, outputs=deployed.outputs, resources=deployed.resources)
    return replace(found, live=[now.active], health="ok")


def emptied(now: InstanceRecord) -> InstanceRecord:
    """If a release then fails, an update can start again from `previous`."""
    last = now.candidate or now.active or now.previous
    now = replace(now, candidate=None, active=None, previous=last, live=[])
    now = now.progressed(redo=[], has_run_steps=False)
    return replace(now, outputs={}, resources={}, health="unknown")


def rested(now: InstanceRecord, all_released: bool) -> InstanceRecord:
    if now.goal != "delete":
        return _aimed(now, work_phase="active", goal="deploy").progressed(edits=[], replaying=None)
    if not all_released:
        return replace(now, work_phase="failed")
    return replace(now, work_phase="deleted", previous=None, progress=Progress())


def after_failure(now: InstanceRecord, message: str, refused: bool, holds: bool) -> InstanceRecord:
    """`refused` means that the failing step wrote to no cloud."""
    assert now.authorization
    health = now.health if now.untouched else "unknown"
    signals = {name: why for name, why in now.progress.attempt.signals.items() if why is None}
    failed = replace(now, work_phase="failed", error=message, health=health)
    failed = failed.attempted(signals=signals, deadlines={})
    if now.goal == "restore":
        # A rollback that would lose data holds the candidate, as `on_failure="hold"` does.
        if refused and now.candidate:
            unattended = now.authorization.without_consent()
            failed = _aimed(failed, goal="deploy", authorization=unattended)
        error = _joined(now.error, f"The rollback did not go through: {message}")
        return replace(failed, error=error).progressed(replays=[])
    if now.goal == "delete":
        return _not_deleted(failed) if refused and TEARDOWN not in now.live else failed
    if not now.active or (holds and not (refused and now.untouched)):
        return failed
    return _rolling_back(failed, now.error)


def _rolling_back(failed: InstanceRecord, earlier_error: str | None) -> InstanceRecord:
    assert failed.authorization
    progress, actor = failed.progress, failed.authorization.actor
    if len(progress.edits) > 1:
        failed = failed.progressed(replays=[*progress.edits, *progress.replays], replaying=None)
    elif progress.replaying:
        error = _joined(earlier_error, f"{progress.replaying} failed: {failed.error}")
        failed = replace(failed, error=error)
    # Nobody has been given what this change made, so there is no data in that to lose.
    made = tuple(address for address in progress.made if "*" not in address)
    unattended = Authorization(actor, Consent(addresses=made))
    failed = failed.progressed(edits=[])
    return _aimed(failed, work_phase="rolling_back", goal="restore", authorization=unattended)


def _not_deleted(failed: InstanceRecord) -> InstanceRecord:
    """Nothing was deleted, so a later retry must not delete either, nor inherit this consent."""
    assert failed.authorization
    unattended = failed.authorization.without_consent()
    if earlier := failed.progress.attempt.interrupted:
        authorization = Authorization.from_json(earlier["authorization"])
        failed = replace(failed, work_phase=earlier["work_phase"], goal=earlier["goal"])
        attempt = Attempt(**earlier["attempt"])
        return replace(failed, authorization=authorization).progressed(attempt=attempt)
    failed = _aimed(failed, goal="deploy", authorization=unattended)
    if failed.candidate:
        return failed
    if not failed.untouched:
        return replace(failed, goal="restore")
    if failed.progress.has_run_steps:  # those of the delete may have to be undone
        return replace(failed, work_phase="rolling_back", goal="restore")
    return replace(failed, work_phase="active")


def _aimed(instance: InstanceRecord, **changes: Any) -> InstanceRecord:
    return replace(instance, **changes).progressed(attempt=Attempt())


def _joined(*lines: str | None) -> str:
    return "\n".join(filter(None, lines))
