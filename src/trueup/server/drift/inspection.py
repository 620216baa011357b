"""Comparing every subject with its clouds."""

import threading
from contextlib import ExitStack
from dataclasses import dataclass, field

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.change import Change
from trueup.model.errors import InputError
from trueup.model.graph import Live
from trueup.model.mark import is_instance_id
from trueup.provider.connection import installed
from trueup.server.drift import subjects
from trueup.server.drift.repair import Triage
from trueup.server.drift.subjects import Subject
from trueup.server.drift.survey import CloudSurvey
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses
from trueup.services.lifecycle import Lifecycle
from trueup.services.reconcile import failures
from trueup.services.reconcile.deployer import StoppedError, shown_changes
from trueup.store.database import DatabaseError


@dataclass(frozen=True)
class DriftFinding:
    subject: Subject
    health: str
    changes: list[Change] = field(default_factory=list)
    note: str | None = None
    repairable: bool = False
    shown: list[Data] = field(default_factory=list)
    """The changes, as they are stored."""


@dataclass(frozen=True)
class Inspection:
    findings: list[DriftFinding]
    marked: dict[str, list[Live]]
    """The objects of each instance, whether or not the database knows it."""
    errors: list[str]
    """Why some clouds could not be read."""
    has_read: bool
    """Whether any was."""
    unrecorded: set[str]
    """The managed stacks whose clouds do not say yet that this server manages them."""


def inspect(lifecycle: Lifecycle, stop: threading.Event) -> Inspection:
    """Writes nothing."""
    findings, included = [], []
    with lifecycle.database.read() as connection:
        restored = pauses.is_paused(connection, pauses.RESTORED)
    with ExitStack() as closing:
        survey = CloudSurvey(lifecycle.deployer, closing)
        for subject in subjects.every(lifecycle):
            try:
                expanded = ExpandedStack(subject.spec(), installed())
                included.append((subject, survey.include(expanded)))
            except DatabaseError:
                raise
            except Exception as error:
                note = failures.reported(error, f"reading the stack of {subject.label}")
                findings.append(DriftFinding(subject, "unknown", note=note))
        survey.include_former_homes()
        if restored:
            survey.include_default_cloud()
        survey.read()
    for subject, expanded in included:
        if stop.is_set():
            raise StoppedError
        findings.append(_judge(subject, expanded, survey))
    marked = {stack: lives for stack, lives in survey.marked().items() if is_instance_id(stack)}
    return Inspection(findings, marked, survey.errors, survey.has_read, survey.unrecorded)


def _judge(subject: Subject, expanded: ExpandedStack, survey: CloudSurvey) -> DriftFinding:
    try:
        plan = survey.plan(expanded)
    except InputError as error:  # such as a network that it refers to, and that has gone
        return DriftFinding(subject, "drifted", note=str(error))
    except Exception as error:
        note = failures.reported(error, f"planning {subject.label}", expanded.mask)
        return DriftFinding(subject, "unknown", note=note)
    if not (plan.changes or plan.refusals):
        return DriftFinding(subject, "ok")
    triage = Triage.of(plan)
    shown = shown_changes(plan, expanded.entries)
    return DriftFinding(subject, "drifted", plan.changes, triage.note, bool(triage.safe), shown)
