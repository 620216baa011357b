"""The sweep: compare every subject with its clouds, and queue what there is to do."""

import threading
import time
from collections.abc import Collection

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.server import idempotency
from trueup.server.drift import reports
from trueup.server.drift.inspection import DriftFinding, inspect
from trueup.server.drift.repair import summary
from trueup.server.drift.restored import lift_if_clean
from trueup.server.drift.subjects import HealthUpdate
from trueup.server.jobs.queue import JobQueue
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses
from trueup.services.instances.reader import InstanceReader
from trueup.services.lifecycle import Lifecycle
from trueup.store.database import Database
from trueup.store.ledger import targets
from trueup.store.tables.instances import instances
from trueup.store.tables.server import sweeps

_ACTIONS = {"ok": "in_order", "drifted": "drifted", "unknown": "unseen"}


def sweep(lifecycle: Lifecycle, jobs: JobQueue, stop: threading.Event) -> None:
    database, started, clock = lifecycle.database, now(), time.monotonic()
    inspection = inspect(lifecycle, stop)
    with database.read() as connection:
        reported = reports.subjects(connection)
    for finding in inspection.findings:
        still_ok = finding.health == finding.subject.health == "ok"
        if not still_ok or finding.subject.name in reported:
            _record(database, jobs, finding)
    if lift_if_clean(lifecycle, inspection):
        _resume_unfinished(lifecycle, jobs)
        for id in deleted_among(database, inspection.marked):
            jobs.suggest("collect", id)
        for name in inspection.unrecorded:
            ManagedStacks(lifecycle).write_record(name, stop)
    jobs.forget_finished()
    with database.write() as connection:
        idempotency.forget_expired(connection)
        row = {"seconds": time.monotonic() - clock, "subjects": len(inspection.findings)}
        connection.execute(sweeps.insert().values(started=started, **row))
        connection.execute(sweeps.delete().where(sweeps.c.started < started))


def status(connection: sa.Connection) -> Data:
    last = connection.execute(sa.select(sweeps).order_by(sweeps.c.number.desc()).limit(1)).first()
    return {
        "paused": pauses.is_paused(connection, pauses.EVERY_REPAIR),
        "restored": pauses.is_paused(connection, pauses.RESTORED),
        "last_sweep": last._asdict() if last else None,
    }


def deleted_among(database: Database, ids: Collection[str]) -> list[str]:
    """Not those that were forgotten, whose objects are to stay."""
    deleted = sa.select(instances.c.id).filter_by(phase="deleted")
    deleted = deleted.where(instances.c.id.in_(sa.select(targets.c.stack)))
    with database.read() as connection:
        return [id for id in connection.scalars(deleted) if id in ids] if ids else []


def _record(database: Database, jobs: JobQueue, finding: DriftFinding) -> None:
    subject, health = finding.subject, finding.health
    reason = "\n".join(filter(None, (summary(finding.changes), finding.note)))
    with database.write() as connection:
        earlier = reports.of(connection, subject.name)
        # A cloud that cannot be read does not bring back what was lost in it.
        is_still_lost = health == "unknown" and subject.health != "ok"
        changes = earlier.losses if is_still_lost else finding.shown
        is_news = health == "drifted" and earlier.lacks(changes, finding.note)
        update = HealthUpdate(health, _ACTIONS[health], reason, is_news=is_news)
        if not subject.update_health(connection, update):
            return
        report = reports.Report()
        if health != "ok":  # read again, now that the subject is locked
            report = reports.of(connection, subject.name).seen_again(changes, finding.note)
        reports.store(connection, subject.name, report)
        due = reports.is_due(connection, subject.name)
    if due and finding.repairable and subject.wants_repair:
        jobs.suggest("repair", subject.name)


def _resume_unfinished(lifecycle: Lifecycle, jobs: JobQueue) -> None:
    """What a killed command began, or a backup caught half done, has no job of its own."""
    queued = jobs.subjects_ordered()
    for id in set(InstanceReader(lifecycle.database).unfinished()) - queued:
        jobs.suggest("drive", id)
    for name in set(ManagedStacks(lifecycle).unfinished()) - queued:
        jobs.suggest("apply", name)
