"""What a worker does for each kind of job."""

from trueup.server.dispatch import queue_woken
from trueup.server.drift import repair
from trueup.server.drift.sweep import sweep
from trueup.server.jobs.lease import Fence
from trueup.server.jobs.queue import Task
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.server.runtime import Runtime


def perform(runtime: Runtime, task: Task, subject: str, fence: Fence) -> None:
    lifecycle = runtime.fenced(fence)
    match task:
        case "drive":
            instance = lifecycle.reconcile(subject, fence, wait=False)
            if instance.parent or instance.progress.children:  # sooner than the next poll
                queue_woken(runtime, subject)
        case "apply":
            ManagedStacks(lifecycle).reconcile(subject, fence)
        case "repair":
            repair.repair(lifecycle, subject, runtime.settings.sweep_seconds, fence)
        case "collect":
            repair.collect(lifecycle, subject, runtime.settings.sweep_seconds, fence)
        case "sweep":
            sweep(lifecycle, runtime.jobs, fence)
