"""The audit log. An entry is written before its write, so that no write can lack one."""

from typing import Any

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.store.tables.access import audit

_ADD = audit.insert().returning(audit.c.sequence)
_CONCLUDE = audit.update().where(audit.c.sequence == sa.bindparam("which"))


def add(connection: sa.Connection, actor: str, action: str, target: str, **others: Any) -> int:
    row = {"time": now(), "actor": actor, "action": action, "target": target, **others}
    sequence: int = connection.execute(_ADD, row).scalar_one()
    return sequence


def conclude(connection: sa.Connection, sequence: int, **outcome: Any) -> None:
    connection.execute(_CONCLUDE, outcome | {"which": sequence})


def entries(connection: sa.Connection, before: int | None, limit: int) -> list[dict[str, Any]]:
    """Newest first."""
    query = sa.select(audit).order_by(audit.c.sequence.desc()).limit(limit)
    query = query if before is None else query.where(audit.c.sequence < before)
    return [row._asdict() for row in connection.execute(query)]
