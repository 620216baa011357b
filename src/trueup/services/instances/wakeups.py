"""Notes that an instance needs its reconciler, though nobody has ordered anything.

One is stored with its cause, and dropped only after the reconciler has run. So a kill loses none.
"""

from collections.abc import Collection, Iterable

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.store.tables.instances import instances, wakeups

_DUE = wakeups.c.due <= sa.bindparam("now")
_OF_ONE = sa.select(wakeups.c.id).where(_DUE, wakeups.c.instance == sa.bindparam("instance"))
_OF_ALL = (
    sa.select(instances.c.id, instances.c.service)
    .join(wakeups, wakeups.c.instance == instances.c.id)
    .where(_DUE)
    .order_by(wakeups.c.id)
)


def add(connection: sa.Connection, ids: Iterable[str | None], due: str | None = None) -> None:
    if rows := [{"instance": id, "due": due or now()} for id in dict.fromkeys(ids) if id]:
        connection.execute(wakeups.insert(), rows)


def due_for(connection: sa.Connection, id: str) -> list[int]:
    return list(connection.scalars(_OF_ONE, {"instance": id, "now": now()}))


def drop(connection: sa.Connection, numbers: Collection[int]) -> None:
    connection.execute(wakeups.delete().where(wakeups.c.id.in_(numbers)))


def due(connection: sa.Connection, services: Collection[str]) -> list[str]:
    """The ids of the instances of these services, in the order in which they were woken."""
    found = connection.execute(_OF_ALL, {"now": now()})
    return list(dict.fromkeys(row.id for row in found if row.service in services))
