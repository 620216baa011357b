"""After a restore: the clouds have moved on since the backup, and their marks say how."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain

import sqlalchemy as sa

from trueup.allocation import AllocationError, admin
from trueup.allocation.pools import Pool
from trueup.model.errors import RefusedError
from trueup.model.graph import Live
from trueup.server import audit
from trueup.server.drift.inspection import DriftFinding, Inspection
from trueup.server.drift.repair import summary
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.services.catalog.attributes import scalars
from trueup.services.instances import pauses, queries
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.history import ACTOR
from trueup.services.instances.record import WORKING
from trueup.services.lifecycle import Lifecycle
from trueup.store.tables.instances import instances
from trueup.store.tables.server import kept_stacks

_NOTE = "in use in the cloud after a restore"


@dataclass(frozen=True)
class RestoreCheck:
    unseen: list[str]
    strangers: dict[str, list[Live]]
    """The objects of instances that the database does not know."""
    changed: list[DriftFinding]
    unfinished: list[str]
    """Those whose work the backup caught half done. Later orders may have overtaken it."""
    unclaimed: list[Live]
    """Every object that may carry a value for which the database has no claim."""

    @property
    def is_clean(self) -> bool:
        return not (self.unseen or self.strangers or self.changed or self.unfinished)

    def lines(self) -> Iterator[str]:
        yield from self.unseen
        yield from (f"{label} was being worked on, and will be again" for label in self.unfinished)
        for id, lives in self.strangers.items():
            named = ", ".join(f"{live.kind} {live.name or live.id}" for live in lives)
            yield f"instance {id} is not in the database, but has {named}"
        for finding in self.changed:
            how = summary(finding.changes) or finding.note
            yield f"{finding.subject.label} is not as the database has it: {how}"


def compare(lifecycle: Lifecycle, inspection: Inspection) -> RestoreCheck:
    with lifecycle.database.read() as connection:
        known = set(connection.scalars(sa.select(instances.c.id)))
        working = connection.execute(sa.select(instances).where(instances.c.stage.in_(WORKING)))
        unfinished = [f"{row.service}/{row.name} of team {row.team}" for row in working]
    unfinished += (f"stack '{name}'" for name in ManagedStacks(lifecycle).unfinished())
    findings, marked = inspection.findings, inspection.marked
    unseen = {each.note or "" for each in findings if each.health == "unknown"}
    in_order = {each.subject.name for each in findings if each.health == "ok"}
    in_doubt = (lives for id, lives in marked.items() if id not in in_order)
    return RestoreCheck(
        sorted({*inspection.errors, *unseen}),
        {id: lives for id, lives in marked.items() if id not in known},
        [each for each in findings if each.health == "drifted"],
        unfinished,
        list(chain.from_iterable(in_doubt)),
    )


def lift_if_clean(lifecycle: Lifecycle, inspection: Inspection) -> bool:
    """Whether work can go on."""
    with lifecycle.database.read() as connection:
        if not pauses.is_paused(connection, pauses.RESTORED):
            return True
    comparison = compare(lifecycle, inspection)
    if clean := comparison.is_clean and inspection.has_read:
        lift(lifecycle, comparison, ACTOR)
    return clean


def lift(lifecycle: Lifecycle, comparison: RestoreCheck, actor: str) -> list[str]:
    """Reserve the values in doubt, and keep each changed subject paused. Returns those values."""
    if comparison.unseen:
        raise RefusedError(
            "The database stays paused, because these could not be compared with their clouds:",
            *comparison.unseen,
        )
    reserved = list(_reserve(lifecycle, comparison.unclaimed))
    with lifecycle.database.write() as connection:
        for finding in comparison.changed:
            pauses.pause(connection, finding.subject.name)
        # Consent was given to what the clouds held then. They may hold more now.
        unattended = Authorization(actor).as_json()
        at_risk = instances.c.stage.in_([*WORKING, "failed"])
        for row in connection.execute(sa.select(instances).where(at_risk).with_for_update()).all():
            instance = queries.from_row(row)
            progress = replace(instance.progress.handed_over(), edits=[], replays=[])
            instance = replace(instance, authorization=Authorization(actor), progress=progress)
            queries.store(connection, instance.attempted(interrupted=None))
        connection.execute(kept_stacks.update().values(mandate=unattended))
        pauses.resume(connection, pauses.RESTORED)
        audit.add(connection, actor, "db check", "the pause after the restore is lifted")
    return reserved


def _reserve(lifecycle: Lifecycle, lives: list[Live]) -> Iterator[str]:
    """No object says which pool a value is from, so any pool that has it free sets it aside."""
    found = scalars([live.fields for live in lives])
    values = sorted({str(value) for value in found if not isinstance(value, bool)})
    for pool in lifecycle.catalog.pools.values():
        if not isinstance(pool, Pool):
            continue
        with lifecycle.database.read() as connection:
            scopes = [each["scope"] for each in admin.summary(connection, pool)["scopes"]]
            held = {
                (h["scope"] or "", str(h["value"])) for h in admin.holders(connection, pool.name)
            }
        for scope in scopes or [""]:
            for value in (value for value in values if (scope, value) not in held):
                with suppress(AllocationError):
                    pool.locate(value, scope)
                    admin.reserve(lifecycle.database, pool, [value], scope, _NOTE)
                    yield f"{pool.name}: {value}"
