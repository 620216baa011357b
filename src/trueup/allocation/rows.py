"""Claims and their uses, as rows. Each function works in its caller's transaction."""

import json
from collections.abc import Collection
from typing import Any, NamedTuple

import sqlalchemy as sa
from sqlalchemy.dialects import postgresql, sqlite

from trueup.allocation.occupancy import Occupancy, position
from trueup.allocation.spans import Span
from trueup.store.tables.claims import claims, pools, uses
from trueup.store.tables.instances import instances

_HELD = (
    sa.select(uses, claims)
    .select_from(uses.join(claims))
    .where(uses.c.instance == sa.bindparam("holder"))
    .order_by(uses.c.revision.desc(), uses.c.path)
)


class Use(NamedTuple):
    """One attribute of one revision."""

    instance: str
    revision: int
    path: str


def encode(value: Any) -> str:
    return json.dumps(value if isinstance(value, int | float | str) else str(value))


def decode(text: str | None) -> Any:
    return None if text is None else json.loads(text)


def lock_pool(connection: sa.Connection, name: str) -> None:
    """Until the transaction ends. Take one in a transaction, so that none waits in a circle."""
    query = sa.select(pools.c.name).where(pools.c.name == name).with_for_update()
    if connection.scalar(query) is None:
        dialect = sqlite if connection.dialect.name == "sqlite" else postgresql
        new = dialect.insert(pools).values(name=name, fingerprint="")
        connection.execute(new.on_conflict_do_nothing())
        connection.execute(query)


def find(connection: sa.Connection, **columns: object) -> sa.Row[Any] | None:
    return connection.execute(sa.select(claims).filter_by(**columns)).first()


def insert(
    connection: sa.Connection, pool: str, scope: str, span: Span | None, **columns: object
) -> int:
    if span:
        Occupancy(connection, pool, scope).take(span)
        columns |= {"first": position(span.first), "last": position(span.last)}
    row = {"pool": pool, "scope": scope, **columns}
    id: int = connection.execute(claims.insert().returning(claims.c.id), row).scalar_one()
    return id


def update(connection: sa.Connection, id: int, **columns: object) -> None:
    connection.execute(claims.update().where(claims.c.id == id).values(columns))


def delete(connection: sa.Connection, claim: sa.Row[Any]) -> None:
    connection.execute(claims.delete().where(claims.c.id == claim.id))
    if claim.first:
        span = Span(int(claim.first, 16), int(claim.last, 16))
        Occupancy(connection, claim.pool, claim.scope).free(span)


def users(connection: sa.Connection, claim: int) -> list[Use]:
    query = sa.select(uses.c.instance, uses.c.revision, uses.c.path).where(uses.c.claim == claim)
    return [Use(*row) for row in connection.execute(query)]


def held_by(connection: sa.Connection, instance: str, **columns: object) -> list[sa.Row[Any]]:
    """Each use joined to its claim, the newest revision first."""
    query = _HELD.where(*(uses.c[name] == value for name, value in columns.items()))
    return list(connection.execute(query, {"holder": instance}))


def of_team(connection: sa.Connection, pool: str, team: str) -> set[int]:
    """The claims that a team's instances use."""
    query = sa.select(uses.c.claim).join(claims).join(instances, instances.c.id == uses.c.instance)
    return set(connection.scalars(query.where(claims.c.pool == pool, instances.c.team == team)))


def attach(connection: sa.Connection, use: Use, claim: int, basis: str) -> None:
    connection.execute(uses.insert(), use._asdict() | {"claim": claim, "basis": basis})


def detach(connection: sa.Connection, leaving: Collection[Use]) -> None:
    for use in leaving:
        connection.execute(uses.delete().filter_by(**use._asdict()))


def copy_uses(
    connection: sa.Connection, instance: str, source: int, target: int, prefix: str = ""
) -> None:
    """Those whose path starts with `prefix`, and which the target does not have yet."""
    present = {row.path for row in held_by(connection, instance, revision=target)}
    for row in held_by(connection, instance, revision=source):
        if row.path.startswith(prefix) and row.path not in present:
            attach(connection, Use(instance, target, row.path), row.id, row.basis)
