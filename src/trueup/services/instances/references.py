"""References between instances.

A reference keeps its target from being deleted. Once a revision's code has read the target, the
reference also notes what was read, and the target keeps those values while they are in use.
"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from trueup.model.errors import InputError
from trueup.services.catalog.definition import Service
from trueup.services.errors import StateConflictError
from trueup.services.instances import queries, step_runs, wakeups
from trueup.services.instances.record import InstanceRecord
from trueup.store.tables.instances import instances, references

_MOST_NAMED = 10
_RELEASED = 0
"""Stands for the revision that was read, once the target need no longer keep that."""
_REFERRERS = (
    sa.select(
        instances, references.c.revision, references.c.seen_revision, references.c.seen_outputs
    )
    .join(references, references.c.instance == instances.c.id)
    .where(references.c.target == sa.bindparam("target"), instances.c.tombstone == "")
    .order_by(instances.c.service, instances.c.name)
)


@dataclass(frozen=True)
class Reading:
    """A target as it is now, and what one revision's code saw of it."""

    target: InstanceRecord
    revision: int
    outputs: dict[str, Any]

    @property
    def is_latest(self) -> bool:
        return (self.revision, self.outputs) == (self.target.active, self.target.outputs)

    @property
    def is_released(self) -> bool:
        return self.revision == _RELEASED


def find(
    connection: sa.Connection, team: str, service: type[Service], name: str, locking: bool = False
) -> InstanceRecord:
    """The instance that a name in one of this team's attributes stands for."""
    traits = service.__traits__
    anyones = traits.shared and team not in queries.teams_with(connection, traits.name, name)
    return queries.by_name(connection, traits.name, name, None if anyones else team, locking)


def target(
    connection: sa.Connection, source: InstanceRecord, service: type[Service], name: str
) -> str:
    """The id of an instance that can be referred to. Raises ValueError, as a validator does."""
    try:
        # Locked, so that a delete either comes first or sees the reference.
        found = find(connection, source.team, service, name, locking=True)
    except InputError as error:
        raise ValueError(str(error)) from None
    if found.id == source.id:
        raise ValueError("an instance cannot refer to itself")
    if obstacle := _obstacle(found):
        raise ValueError(obstacle)
    return found.id


def add(
    connection: sa.Connection, source: InstanceRecord, revision: int, targets: Iterable[str]
) -> None:
    for id in targets:
        connection.execute(
            references.insert().values(instance=source.id, revision=revision, target=id)
        )


def note(connection: sa.Connection, source: InstanceRecord, revision: int, read: Reading) -> None:
    """Hold the lock of the target's row, so that it has released nothing meanwhile."""
    key = {"instance": source.id, "revision": revision, "target": read.target.id}
    seen = {"seen_revision": read.revision, "seen_outputs": read.outputs}
    if not connection.execute(references.update().filter_by(**key), seen).rowcount:
        connection.execute(references.insert(), key | seen)


def readings(connection: sa.Connection, source: InstanceRecord, revision: int) -> list[Reading]:
    return [reading for _, reading in _readings(connection, source, revision=revision)]


def forget_readings(connection: sa.Connection, source: InstanceRecord, revision: int) -> None:
    """Before a revision is rendered afresh."""
    if earlier := readings(connection, source, revision):
        own = references.update().filter_by(instance=source.id, revision=revision)
        connection.execute(own.values(seen_revision=None, seen_outputs=None))
        wakeups.add(connection, (each.target.id for each in earlier if not each.is_latest))


def release_readings(connection: sa.Connection, source: InstanceRecord) -> None:
    """Have its targets release the earlier values that it has stopped using."""
    for revision, reading in list(_readings(connection, source)):
        outdated = reading.revision not in (_RELEASED, reading.target.active)
        if outdated and not _is_in_use(connection, source, revision):
            note(connection, source, revision, Reading(reading.target, _RELEASED, {}))
            wakeups.add(connection, [reading.target.id])


def revisions_in_use(connection: sa.Connection, instance: InstanceRecord) -> set[int]:
    """Those of its revisions whose values other instances still use."""
    return {
        row.seen_revision
        for user, row in _referrers(connection, instance)
        if row.seen_revision and _is_in_use(connection, user, row.revision)
    }


def wake_referrers(connection: sa.Connection, instance: InstanceRecord) -> None:
    """Those that were deployed, or ran a step, with what it was before."""
    behind = (
        user.id
        for user, row in _referrers(connection, instance)
        if row.seen_revision is not None
        and not Reading(instance, row.seen_revision, row.seen_outputs).is_latest
        and _is_in_use(connection, user, row.revision)
    )
    wakeups.add(connection, behind)


def neighbours(connection: sa.Connection, instance: InstanceRecord) -> set[str]:
    """The ids of those that it refers to, and of those that refer to it."""
    ends = (references.c.instance, references.c.target)
    query = sa.select(*ends).where(sa.or_(*(end == instance.id for end in ends)))
    return set().union(*connection.execute(query))


def of_revision(connection: sa.Connection, source: InstanceRecord, revision: int) -> list[str]:
    """Raises ConflictError if one of them has gone since."""
    query = sa.select(references.c.target).filter_by(instance=source.id, revision=revision)
    targets = sorted(connection.scalars(query))
    for id in targets:
        if obstacle := _obstacle(queries.by_id(connection, id, locking=True)):
            raise StateConflictError(
                f"{source.label} cannot go back to that revision, which refers to an instance "
                f"that is no longer there: {obstacle}. Update it instead."
            )
    return targets


def check_unused(connection: sa.Connection, instance: InstanceRecord) -> None:
    """Its children go with it. A previous revision does not count: its rollback is refused."""
    family = [instance, *queries.descendants(connection, instance)]
    ids = {member.id for member in family}
    for member in family:
        users = {
            user.id: user
            for user, row in _referrers(connection, member)
            if user.uses(row.revision) and user.id not in ids
        }
        if users:
            which = "it" if member is instance else f"its child {member.label}"
            named = _named(list(users.values()), instance.team)
            raise StateConflictError(
                f"{instance.label} cannot be deleted: {which} is referred to by {named}"
            )


def _named(users: list[InstanceRecord], team: str) -> str:
    own = [user.label for user in users if user.team == team]
    named = ", ".join(own[:_MOST_NAMED])
    named += f" and {len(own) - _MOST_NAMED} more" if own[_MOST_NAMED:] else ""
    others = f"{len(users) - len(own)} of other teams' instances" if len(users) > len(own) else ""
    return " and ".join(filter(None, (named, others)))


def _referrers(
    connection: sa.Connection, instance: InstanceRecord
) -> list[tuple[InstanceRecord, sa.Row[Any]]]:
    found = connection.execute(_REFERRERS, {"target": instance.id})
    return [(queries.from_row(row), row) for row in found]


def _readings(
    connection: sa.Connection, source: InstanceRecord, **columns: object
) -> Iterator[tuple[int, Reading]]:
    query = sa.select(references).filter_by(instance=source.id, **columns)
    query = query.join(instances, instances.c.id == references.c.target).add_columns(instances)
    query = query.where(references.c.seen_revision.is_not(None)).order_by(references.c.target)
    for row in connection.execute(query).all():
        yield row.revision, Reading(queries.from_row(row), row.seen_revision, row.seen_outputs)


def _is_in_use(connection: sa.Connection, user: InstanceRecord, revision: int) -> bool:
    if user.uses(revision):
        return True
    has_run_steps = user.progress.has_run_steps
    return has_run_steps and revision in step_runs.revisions_to_undo(connection, user.id)


def _obstacle(found: InstanceRecord) -> str | None:
    if found.goal == "delete":
        return f"{found.label} is {'deleted' if found.work_phase == 'deleted' else 'being deleted'}"
    return None if found.active else f"{found.label} is not active yet"
