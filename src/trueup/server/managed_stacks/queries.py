"""Managed stacks, as rows. Each function works in its caller's transaction."""

from typing import Any

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.server.managed_stacks.record import ManagedStack
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses
from trueup.services.instances.authorization import Authorization
from trueup.store.tables.server import drift, kept_stacks, stack_events


def find(connection: sa.Connection, name: str, locking: bool = False) -> ManagedStack | None:
    query = sa.select(kept_stacks).filter_by(name=name)
    row = connection.execute(query.with_for_update() if locking else query).first()
    return _from_row(row) if row else None


def every(connection: sa.Connection) -> list[ManagedStack]:
    rows = connection.execute(sa.select(kept_stacks).order_by(kept_stacks.c.name))
    return [_from_row(row) for row in rows]


def insert(connection: sa.Connection, stack: ManagedStack) -> None:
    """Raises IntegrityError if the name is taken."""
    connection.execute(kept_stacks.insert(), _row(stack))


def store(connection: sa.Connection, stack: ManagedStack) -> None:
    row = _row(stack) | {"updated": now()}
    connection.execute(kept_stacks.update().filter_by(name=stack.name), row)


def announce(
    connection: sa.Connection, stack: ManagedStack, actor: str, action: str, reason: str = ""
) -> None:
    """Add to its history."""
    about = {"stack": stack.name, "version": stack.version, "phase": stack.phase, "time": now()}
    event = about | {"actor": actor, "action": action, "reason": reason}
    connection.execute(stack_events.insert(), event)


def history(connection: sa.Connection, name: str) -> list[Data]:
    """Oldest first. It goes on through a delete and a new upload."""
    query = sa.select(stack_events).filter_by(stack=name).order_by(stack_events.c.sequence)
    return [row._asdict() for row in connection.execute(query)]


def forget(connection: sa.Connection, name: str) -> None:
    connection.execute(kept_stacks.delete().filter_by(name=name))
    connection.execute(drift.delete().filter_by(subject=name))
    pauses.resume(connection, name)


def _from_row(row: sa.Row[Any]) -> ManagedStack:
    columns = row._asdict()
    authorization = Authorization.from_json(columns.pop("mandate"))
    return ManagedStack(authorization=authorization, **columns)


def _row(stack: ManagedStack) -> Data:
    row = vars(stack) | {"mandate": stack.authorization.as_json()}
    del row["authorization"]
    return row
