"""Plans the steps that wait until all of an application's hosts are upgraded. No I/O."""

from collections.abc import Iterator

from trueup.upgrade.plan import Batch, Stage, UpgradeOptions, Work
from trueup.upgrade.steps import FINISHING


def plan_finishing(stage: Stage, options: UpgradeOptions, has_api: bool) -> list[Batch]:
    """The restarts go role by role, and the database's steps follow them all."""
    application, hosts = stage.application, stage.hosts.values()
    due = [step for step in FINISHING if any(step in _owed(work) for work in hosts)]
    left_out = application.members.keys() - stage.hosts.keys()
    if left_out or (options.only and any(work.finding.is_behind for work in hosts)):
        if due:
            stage.notes.append(
                f"left for a full run with all of {application.name}'s hosts: {', '.join(due)}"
            )
        return []
    batches: list[Batch] = []
    for role in application.profile.order:
        own = [w for w in hosts if w.finding.member.roles[0] == role and "restart" in _owed(w)]
        restarts = [_with(work, _restart_steps(stage, work, has_api), options) for work in own]
        batches += _batches(role, restarts, application.batch_size(role))
    for work in hosts:
        steps = [step for step in FINISHING if step != "restart" and step in _owed(work)]
        batches += _batches(work.finding.member.roles[0], [_with(work, steps, options)], 1)
    return batches


def _owed(work: Work) -> list[str]:
    return [*work.finding.owed, *work.owes]


def _restart_steps(stage: Stage, work: Work, has_api: bool) -> list[str]:
    # A compute host's hooks may count on its being drained, which it is not this time.
    hooks = [] if work.compute_host else stage.application.hooks(work.finding.member)
    needed = {
        "before_host": any(hook.before_host for hook in hooks),
        "disable": work.compute_host and has_api,
        "restart": True,
        "healthy": True,
        "enable": work.compute_host,
        "after_host": any(hook.after_host for hook in hooks),
    }
    return [step for step in needed if needed[step]]


def _with(work: Work, steps: list[str], options: UpgradeOptions) -> Work:
    if options.only:  # only its own name asks for a second turn, not `enable` or a hook's
        steps = [step for step in steps if step in options.only]
        steps = steps if set(steps).intersection(FINISHING) else []
    return Work(work.finding, records=work.records, steps=steps)


def _batches(role: str, hosts: list[Work], size: int) -> Iterator[Batch]:
    """A restart that was broken off goes first."""
    waiting = sorted((w for w in hosts if w.steps), key=lambda w: not w.finding.is_restarting)
    for zone in dict.fromkeys(work.finding.member.spec.zone for work in waiting):
        own = [work for work in waiting if work.finding.member.spec.zone == zone]
        for start in range(0, len(own), size):
            yield Batch(role, zone, False, own[start : start + size], finishing=True)
