"""Taking in a signal, which may come before the work has begun to wait for it."""

from dataclasses import replace

from trueup.model.clock import now
from trueup.model.errors import did_you_mean
from trueup.services.catalog.definition import Service
from trueup.services.catalog.steps import Signal, stages_of
from trueup.services.errors import StateConflictError, UnknownNameError
from trueup.services.instances.record import WORKING, InstanceRecord
from trueup.services.orders.order import Order


def signalled(service: type[Service], instance: InstanceRecord, order: Order) -> InstanceRecord:
    name, attempt = order.signal, instance.progress.attempt
    signals = {n: each for n, each in stages_of(service).items() if isinstance(each, Signal)}
    if name not in signals:
        hint = did_you_mean(name, signals) or f" It has: {', '.join(signals) or 'none'}."
        raise UnknownNameError(f"{instance.service} has no signal {name[:80]!r}.{hint}")
    is_working = instance.work_phase in WORKING and instance.goal != "restore"
    if not (is_working and instance.operation in signals[name].on) or name in attempt.signals:
        state = "has had" if is_working and name in attempt.signals else "does not wait for"
        raise StateConflictError(f"{instance.label} is {instance.phase}, and {state} '{name}'")
    failure = None
    if order.fail:
        failure = order.reason or f"{order.actor or 'its sender'} gave no reason"
    elif name in attempt.deadlines and attempt.deadlines[name] <= now():
        failure = f"it came after {attempt.deadlines[name][:19]} UTC, which is too late"
    return replace(instance, awaiting=None).attempted(signals=attempt.signals | {name: failure})
