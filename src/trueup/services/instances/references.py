"""References between instances, which keep their targets from being deleted."""

from collections.abc import Iterable

import sqlalchemy as sa

from trueup.model.errors import InputError
from trueup.services.errors import StateConflictError
from trueup.services.instances import queries
from trueup.services.instances.record import InstanceRecord
from trueup.store.tables.instances import instances, references

_MOST_NAMED = 10


def target(connection: sa.Connection, source: InstanceRecord, service: str, name: str) -> str:
    """The id of an instance that can be referred to. Raises ValueError, as a validator does."""
    try:
        # Locked, so that a delete either comes first or sees the reference.
        found = queries.by_name(connection, service, name, source.team, locking=True)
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


def of_revision(connection: sa.Connection, source: InstanceRecord, revision: int) -> list[str]:
    """Raises ConflictError if one of them has gone since."""
    query = sa.select(references.c.target).filter_by(instance=source.id, revision=revision)
    targets = sorted(connection.scalars(query))
    for id in targets:
        if obstacle := _obstacle(queries.by_id(connection, id, locking=True)):
            raise StateConflictError(
                f"that revision of {source.label} refers to what has gone: {obstacle}"
            )
    return targets


def check_unused(connection: sa.Connection, instance: InstanceRecord) -> None:
    """A previous revision does not count: a rollback to it is refused instead."""
    query = (
        sa.select(instances, references.c.revision)
        .join(references, references.c.instance == instances.c.id)
        .where(references.c.target == instance.id, instances.c.tombstone == "")
        .order_by(instances.c.service, instances.c.name)
    )
    users: dict[str, None] = {}
    for row in connection.execute(query).all():
        user = queries.from_row(row)
        if user.needs(row.revision) and row.revision != user.previous:
            users[user.label] = None
    if users:
        more = f" and {len(users) - _MOST_NAMED} more" if len(users) > _MOST_NAMED else ""
        named = ", ".join(list(users)[:_MOST_NAMED])
        raise StateConflictError(
            f"{instance.label} cannot be deleted: it is referred to by {named}{more}"
        )


def _obstacle(found: InstanceRecord) -> str | None:
    if found.goal == "delete":
        return f"{found.label} is {'deleted' if found.work_phase == 'deleted' else 'being deleted'}"
    return None if found.active else f"{found.label} is not active yet"
