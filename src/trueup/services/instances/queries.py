"""Instances' records, as rows. Each function works in its caller's transaction."""

from dataclasses import fields
from typing import Any

import sqlalchemy as sa

from trueup.model.advice import Advice
from trueup.model.errors import InputError, did_you_mean
from trueup.services.errors import UnknownNameError
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.progress import Progress
from trueup.services.instances.record import InstanceRecord, Proposal
from trueup.services.names import check_name
from trueup.store.tables.instances import instances

_STORED_NEW = "rejected"
"""How the column `stage` spells the work phase `new`."""
# Every step uses these, and to build a statement costs as much as to run it.
_BY_ID = sa.select(instances).where(instances.c.id == sa.bindparam("which"))
_BY_ID_LOCKING = _BY_ID.with_for_update()
_STORE = instances.update().where(instances.c.id == sa.bindparam("which"))
_INSERT = instances.insert()
_NAMED = [instances.c[column] == sa.bindparam(column) for column in ("service", "name")]
_TEAMS_WITH = sa.select(instances.c.team).where(*_NAMED, instances.c.tombstone == "")
_LAST_VERSION = sa.select(sa.func.max(instances.c.version)).where(
    *_NAMED, instances.c.team == sa.bindparam("team")
)
_FIXED = ("id", "service", "name", "team", "created", "parent")


def from_row(row: sa.Row[Any]) -> InstanceRecord:
    columns = row._asdict()
    proposal, authorization = columns["proposal"], columns["mandate"]
    columns["work_phase"] = "new" if row.stage == _STORED_NEW else row.stage
    columns["authorization"] = authorization and Authorization.from_json(authorization)
    columns["proposal"] = proposal and _read_proposal(proposal)
    columns["progress"] = Progress.from_json(row.progress)
    return InstanceRecord(**{each.name: columns[each.name] for each in fields(InstanceRecord)})


def by_id(connection: sa.Connection, id: str, locking: bool = False) -> InstanceRecord:
    row = connection.execute(_BY_ID_LOCKING if locking else _BY_ID, {"which": id}).first()
    if row is None:
        raise UnknownNameError(f"no instance has the id {id}")
    return from_row(row)


def by_name(
    connection: sa.Connection, service: str, name: str, team: str | None, locking: bool = False
) -> InstanceRecord:
    """The one that has the name, else the last that had it."""
    check_name("a name", name)
    teams = {} if team is None else {"team": team}
    named = sa.select(instances).filter_by(service=service, name=name, **teams)
    alive = named.filter_by(tombstone="").order_by(instances.c.team)
    rows = connection.execute(alive.with_for_update() if locking else alive).all()
    if len(rows) > 1:
        several = ", ".join(row.team for row in rows)
        raise InputError(f"several teams have {service}/{name}: {several}. {Advice.TEAM_NEEDED}")
    rows = rows or connection.execute(named.order_by(instances.c.tombstone.desc()).limit(1)).all()
    if not rows:
        others = sa.select(instances.c.name).filter_by(service=service, tombstone="", **teams)
        hint = did_you_mean(name, connection.scalars(others.limit(1000)).all())
        owner = f"team {team} has" if team else "there is"
        raise UnknownNameError(f"{owner} no {service} called '{name}'.{hint}")
    return from_row(rows[0])


def teams_with(connection: sa.Connection, service: str, name: str) -> list[str]:
    """Those that have an instance of this name."""
    return list(connection.scalars(_TEAMS_WITH, {"service": service, "name": name}))


def count(connection: sa.Connection, service: str, team: str) -> int:
    query = sa.select(sa.func.count(instances.c.id))
    return connection.scalar(query.filter_by(service=service, team=team, tombstone="")) or 0


def ancestors(connection: sa.Connection, instance: InstanceRecord) -> list[InstanceRecord]:
    """Its parent first."""
    found = []
    while instance.parent:
        instance = by_id(connection, instance.parent)
        found.append(instance)
    return found


def descendants(connection: sa.Connection, instance: InstanceRecord) -> list[InstanceRecord]:
    """Each before its own children."""
    found = []
    for state in instance.progress.children.values():
        child = by_id(connection, state.id)
        found += [child, *descendants(connection, child)]
    return found


def ever_ordered_by(connection: sa.Connection, id: str) -> set[str]:
    """The ids of its descendants, with those that have been deleted."""
    found: set[str] = set()
    parents = [id]
    while parents:
        query = sa.select(instances.c.id).where(instances.c.parent.in_(parents))
        parents = list(connection.scalars(query))
        found.update(parents)
    return found


def last_version(connection: sa.Connection, instance: InstanceRecord) -> int:
    """Of any that has had its name."""
    names = {"service": instance.service, "name": instance.name, "team": instance.team}
    return connection.scalar(_LAST_VERSION, names) or 0


def insert(connection: sa.Connection, state: InstanceRecord) -> None:
    """Raises IntegrityError if the name is taken."""
    connection.execute(_INSERT, _row(state))


def store(connection: sa.Connection, state: InstanceRecord) -> None:
    """For a change that makes no new version."""
    row = {name: value for name, value in _row(state).items() if name not in _FIXED}
    connection.execute(_STORE, row | {"which": state.id})


def _row(state: InstanceRecord) -> dict[str, Any]:
    tombstone = f"{state.updated} {state.id}" if state.work_phase == "deleted" else ""
    row = vars(state) | {"phase": state.phase, "tombstone": tombstone}
    del row["work_phase"], row["authorization"]
    return row | {
        "stage": _STORED_NEW if state.work_phase == "new" else state.work_phase,
        "mandate": state.authorization and state.authorization.as_json(),
        "progress": state.progress.as_json(),
        "proposal": state.proposal and _stored_proposal(state.proposal),
    }


def _read_proposal(stored: dict[str, Any]) -> Proposal:
    authorization = Authorization.from_json(stored["mandate"])
    return Proposal(stored["operation"], stored["revision"], stored["editors"], authorization)


def _stored_proposal(proposal: Proposal) -> dict[str, Any]:
    return {
        "operation": proposal.operation,
        "revision": proposal.revision,
        "editors": proposal.editors,
        "mandate": proposal.authorization.as_json(),
    }
