"""How an accepted order changes an instance's work. No I/O."""

from collections.abc import Sequence
from dataclasses import asdict, replace

from trueup.services.instances.authorization import Authorization
from trueup.services.instances.progress import Attempt, Edit, Progress
from trueup.services.instances.record import WORKING, InstanceRecord, WorkPhase


def started(
    instance: InstanceRecord,
    operation: str,
    revision: int | None,
    authorization: Authorization,
    edited: Sequence[str] = (),
) -> InstanceRecord:
    """`edited` are the paths that the order changes."""
    work_phases: dict[str, WorkPhase] = {"rollback": "rolling_back", "delete": "deleting"}
    # Without a candidate, the last change has gone through, even if it has yet to come to rest.
    is_changing = instance.work_phase in WORKING and instance.candidate
    progress = instance.progress if is_changing else instance.progress.handed_over()
    progress = replace(progress, attempt=Attempt(), replaying=None)
    if operation == "delete":
        progress = replace(progress, attempt=Attempt(interrupted=_interrupted(instance)))
    elif operation == "update" and revision:
        progress = _with_edit(instance, progress, revision, authorization, edited)
    else:
        progress = replace(progress, edits=[], replays=[])
    return replace(
        instance,
        work_phase=work_phases.get(operation, "updating" if instance.active else "allocating"),
        goal="delete" if operation == "delete" else "deploy",
        generation=instance.generation + 1,
        candidate=revision or instance.candidate,
        authorization=authorization,
        proposal=None,
        error=None,
        step=None,
        awaiting=None,
        progress=progress,
    )


def retried(instance: InstanceRecord, authorization: Authorization) -> InstanceRecord:
    instance = replace(instance, authorization=authorization, generation=instance.generation + 1)
    instance = replace(instance, awaiting=None)
    if instance.work_phase != "failed":
        return instance
    work_phases: dict[str, WorkPhase] = {"restore": "rolling_back", "delete": "deleting"}
    work_phase = work_phases.get(instance.goal, "updating" if instance.active else "allocating")
    progress = instance.progress.handed_over() if instance.goal == "deploy" else instance.progress
    return replace(instance, work_phase=work_phase, error=None, progress=progress)


def _interrupted(instance: InstanceRecord) -> dict[str, object] | None:
    if instance.work_phase not in WORKING:
        return None
    if instance.goal == "delete":
        return instance.progress.attempt.interrupted
    assert instance.authorization
    return {
        "work_phase": instance.work_phase,
        "goal": instance.goal,
        "authorization": instance.authorization.as_json(),
        "attempt": asdict(instance.progress.attempt),
    }


def _with_edit(
    instance: InstanceRecord,
    progress: Progress,
    revision: int,
    authorization: Authorization,
    edited: Sequence[str],
) -> Progress:
    """A child's edits are one parent's, and an edit of a failed candidate is meant to mend it."""
    if instance.parent or not instance.active or revision == instance.active:
        return replace(progress, edits=[])
    is_working = instance.work_phase in WORKING
    beneath = instance.candidate if is_working and instance.goal == "deploy" else None
    edit = Edit(beneath or instance.active, revision, authorization.as_json())
    waiting = progress.replays if is_working else []
    replays = [replace(each, overruled=[*each.overruled, *edited]) for each in waiting]
    return replace(progress, edits=[*(progress.edits if beneath else ()), edit], replays=replays)
