"""Repairing drift. Nobody is there to consent, so it does only what can lose and hide nothing."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import sqlalchemy as sa

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan
from trueup.model.change import Change
from trueup.model.errors import RefusedError
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.server.drift import reports, subjects
from trueup.server.drift.reports import Report
from trueup.server.drift.subjects import HealthUpdate
from trueup.services.instances import history, queries
from trueup.services.instances.history import ACTOR
from trueup.services.lifecycle import Lifecycle
from trueup.services.reconcile import failures
from trueup.services.reconcile.deployer import Deployer, StoppedError
from trueup.services.reconcile.loop import lock_name
from trueup.stacks.run import Consent
from trueup.store.database import DatabaseError
from trueup.store.ledger import targets

_MOST_NAMED = 10


@dataclass(frozen=True)
class Triage:
    safe: list[str]
    withheld: dict[str, str]
    """Addresses that are left to a person, each with the reason."""

    @classmethod
    def of(cls, plan: Plan) -> Self:
        withheld = {each.address or "": each.message for each in plan.refusals}
        for decision in plan.decisions.values():
            if decision.makes and decision.kind.data:
                withheld[decision.subject] = "it is gone, and an empty one would hide that loss"
        for change in plan.changes:
            if change.data_loss:
                withheld[change.address] = "to change or delete it would lose data"
        withheld |= dict.fromkeys(_following(plan, set(withheld)), "it waits for the others")
        return cls([c.address for c in plan.changes if c.address not in withheld], withheld)

    @property
    def note(self) -> str | None:
        return "\n".join(f"{address}: {why}" for address, why in self.withheld.items()) or None


def _following(plan: Plan, addresses: set[str]) -> list[str]:
    """The other addresses whose steps come after a step of these, however indirectly."""
    reached = {s for s in plan.steps if s.decision and s.decision.subject in addresses}
    while more := {s for s in plan.steps if s not in reached and not reached.isdisjoint(s.after)}:
        reached |= more
    return sorted({step.decision.subject for step in reached if step.decision} - addresses)


def summary(changes: Sequence[Change]) -> str:
    named = ", ".join(f"{change.action} {change.address}" for change in changes[:_MOST_NAMED])
    return named + (f" and {len(changes) - _MOST_NAMED} more" if changes[_MOST_NAMED:] else "")


def repair(lifecycle: Lifecycle, name: str, sweep_seconds: float, stop: threading.Event) -> None:
    """Plans afresh, under the subject's lock: what the sweep saw may be out of date."""
    database = lifecycle.database
    with database.lock(lock_name(name)):
        subject = subjects.named(lifecycle, name)
        with database.read() as connection:
            due, report = reports.is_due(connection, name), reports.of(connection, name)
        if not (subject and due):
            return
        report = report.after_a_try(sweep_seconds)
        mask = Mask()
        try:
            expanded = ExpandedStack(subject.spec(), installed())
            mask = expanded.mask
            update, note = _repair_safely(lifecycle.deployer, expanded, stop)
        except (StoppedError, DatabaseError):
            raise
        except Exception as error:
            note = reports.FAILED + failures.reported(error, f"the repair of {subject.label}", mask)
            update = HealthUpdate("drifted", "drifted", note)
        with database.write() as connection:
            if subject.update_health(connection, update):
                reports.store(connection, name, replace(report, note=note))


def _repair_safely(
    deployer: Deployer, expanded: ExpandedStack, stop: threading.Event
) -> tuple[HealthUpdate, str | None]:
    with deployer.writing(expanded, stop) as run:
        plan = run.plan()
        triage = Triage.of(plan)
        if not triage.safe:
            health, action = ("drifted", "drifted") if triage.withheld else ("ok", "in_order")
            return HealthUpdate(health, action, triage.note or ""), triage.note
        if triage.withheld:
            plan = run.plan(targets=triage.safe)
            # Every decision is still in a narrowed plan. Only its changes are carried out.
            if Triage.of(plan).withheld.keys() & {change.address for change in plan.changes}:
                raise RefusedError(triage.note or "")
        deployed = deployer.carry_out(run, plan, Consent(), stop)
    health = "drifted" if triage.withheld else "ok"
    return HealthUpdate(health, "repaired", summary(plan.changes), deployed), triage.note


def collect(lifecycle: Lifecycle, id: str, sweep_seconds: float, stop: threading.Event) -> None:
    """Delete what still bears a deleted instance's mark.

    Never what holds data, whatever consent the delete had: a restored volume has its old mark.
    """
    database = lifecycle.database
    with database.lock(lock_name(id)):
        with database.write() as connection:
            instance = queries.by_id(connection, id, locking=True)
            if instance.work_phase != "deleted":
                return
            if reports.of(connection, id).changes:  # of its drift, while it lived
                reports.store(connection, id, Report())
            if not reports.is_due(connection, id):
                return
            report = reports.of(connection, id)
            homes = connection.execute(sa.select(targets).filter_by(stack=id)).all()
        nothing = StackSpec(id, blocks={home.block: home.settings for home in homes})
        try:
            deleted, note = _delete_leftovers(lifecycle.deployer, nothing, stop)
        except (StoppedError, DatabaseError):
            raise
        except Exception as error:
            deleted, note = "", failures.reported(error, f"cleaning up after {instance.label}")
        with database.write() as connection:
            queries.by_id(connection, id, locking=True)
            after = replace(report.after_a_try(sweep_seconds), note=note) if note else Report()
            reports.store(connection, id, after)
            if deleted:
                history.announce(connection, instance, ACTOR, "collected", deleted)
            if note and note != report.note:
                history.announce(connection, instance, ACTOR, "not_collected", note)


def _delete_leftovers(
    deployer: Deployer, nothing: StackSpec, stop: threading.Event
) -> tuple[str, str | None]:
    """What was deleted, and why the rest was not."""
    with deployer.writing(ExpandedStack(nothing, installed()), stop) as run:
        plan = run.plan(destroying=True)
        triage = Triage.of(plan)
        if not triage.safe:
            return "", triage.note
        if triage.withheld:
            plan = run.plan(destroying=True, targets=triage.safe)
        deployer.carry_out(run, plan, Consent(), stop)
    return summary(plan.changes), triage.note
