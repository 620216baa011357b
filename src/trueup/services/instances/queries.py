"""Instances' records, as rows. Each function works in its caller's transaction."""

from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from trueup.model.errors import InputError, did_you_mean
from trueup.services.errors import NotFoundError
from trueup.services.instances.record import State
from trueup.services.names import check_name
from trueup.store.tables.instances import instances


def of(row: sa.Row[Any]) -> State:
    return State(**{each.name: getattr(row, each.name) for each in fields(State)})


def by_id(connection: sa.Connection, id: str, locking: bool = False) -> State:
    query = sa.select(instances).filter_by(id=id)
    row = connection.execute(query.with_for_update() if locking else query).first()
    if row is None:
        raise NotFoundError(f"no instance has the id {id}")
    return of(row)


def by_name(
    connection: sa.Connection, service: str, name: str, team: str | None, locking: bool = False
) -> State:
    """The one that has the name, else the last that had it."""
    check_name("a name", name)
    teams = {} if team is None else {"team": team}
    named = sa.select(instances).filter_by(service=service, name=name, **teams)
    alive = named.filter_by(tombstone="").order_by(instances.c.team)
    rows = connection.execute(alive.with_for_update() if locking else alive).all()
    if len(rows) > 1:
        several = ", ".join(row.team for row in rows)
        raise InputError(f"several teams have {service}/{name}: {several}. Pass --team.")
    rows = rows or connection.execute(named.order_by(instances.c.tombstone.desc()).limit(1)).all()
    if not rows:
        others = sa.select(instances.c.name).filter_by(service=service, tombstone="", **teams)
        hint = did_you_mean(name, connection.scalars(others.limit(1000)).all())
        owner = f"team {team} has" if team else "there is"
        raise NotFoundError(f"{owner} no {service} called '{name}'.{hint}")
    return of(rows[0])


def exists(connection: sa.Connection, instance: State) -> bool:
    """Whether its name is taken."""
    names = {"service": instance.service, "name": instance.name, "team": instance.team}
    return bool(connection.scalar(sa.select(instances.c.id).filter_by(tombstone="", **names)))


def last_version(connection: sa.Connection, instance: State) -> int:
    """Of any that has had its name."""
    names = {"service": instance.service, "name": instance.name, "team": instance.team}
    return connection.scalar(sa.select(sa.func.max(instances.c.version)).filter_by(**names)) or 0


def insert(connection: sa.Connection, state: State) -> None:
    """Raises IntegrityError if the name is taken."""
    connection.execute(instances.insert(), _row(state))


def store(connection: sa.Connection, state: State) -> None:
    """For a change that makes no new version."""
    connection.execute(instances.update().filter_by(id=state.id), _row(state))


def _row(state: State) -> dict[str, Any]:
    tombstone = f"{state.updated} {state.id}" if state.stage == "deleted" else ""
    return vars(state) | {"phase": state.phase, "tombstone": tombstone}
