"""Where an instance stands, and the history that every change to that leaves."""

import uuid
from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, TypedDict

import sqlalchemy as sa

from trueup.model.errors import InputError, did_you_mean
from trueup.services.orders import NotFoundError, check_name
from trueup.store.instances import events, instances

Stage = Literal[
    "allocating",
    "deploying",
    "updating",
    "rolling_back",
    "deleting",
    "active",
    "failed",
    "rejected",
    "deleted",
]
WORKING = ("allocating", "deploying", "updating", "rolling_back", "deleting")
PHASES = ("pending", *WORKING, "active", "failed", "rejected", "deleted")
TEARDOWN = 0
"""Stands among the live revisions once a delete has begun to remove objects."""
_HISTORY_LOCK = 0x7472_7565_7570


class Mandate(TypedDict):
    """Who asked for the present work, and the loss of data that they consented to."""

    actor: str
    allow_data_loss: bool
    allow_loss_of: list[str]


class Proposal(TypedDict):
    """An operation that waits for approval. Earlier work goes on beneath it."""

    operation: str
    revision: int | None
    editors: list[str]
    mandate: Mandate


def now(plus_seconds: float = 0) -> str:
    """As text, which sorts as time does."""
    moment = datetime.now(UTC) + timedelta(seconds=plus_seconds)
    return moment.isoformat(timespec="milliseconds")


@dataclass(frozen=True)
class State:
    service: str
    name: str
    team: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    version: int = 0
    stage: Stage = "rejected"
    """The phase, apart from any proposal. Until a create is approved, it is `rejected`."""
    goal: Literal["deploy", "restore", "delete"] = "deploy"
    """What the work, or a retry, aims at: the candidate, the active revision, or nothing."""
    generation: int = 0
    """Rises with each order that changes the work, so that its driver can tell."""
    health: str = "unknown"
    error: str | None = None
    unreleased: str | None = None
    """Why some values that it no longer needs are still claimed."""
    newest: int = 0
    candidate: int | None = None
    active: int | None = None
    previous: int | None = None
    live: list[int] = field(default_factory=list)
    """The revisions that may have objects in a cloud."""
    mandate: Mandate | None = None
    proposal: Proposal | None = None
    outputs: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, Any] = field(default_factory=dict)
    created: str = field(default_factory=now)
    updated: str = ""

    @property
    def phase(self) -> str:
        return "pending" if self.proposal else self.stage

    @property
    def label(self) -> str:
        return f"{self.service}/{self.name}"

    @property
    def proposed(self) -> int | None:
        return self.proposal["revision"] if self.proposal else None

    @property
    def untouched(self) -> bool:
        """Whether the clouds hold the active revision and nothing else."""
        return self.live == ([self.active] if self.active else [])

    def needs(self, revision: int) -> bool:
        """The rule for claims. A revision newer than this state is about to be needed."""
        previous = self.previous if self.active else None
        held = (self.proposed, self.candidate, self.active, previous, *self.live)
        return revision in held or revision > self.newest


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


def editors(connection: sa.Connection, instance: State) -> list[str]:
    """Everyone who has ever edited it."""
    query = sa.select(events.c.actor).filter_by(instance=instance.id).order_by(events.c.sequence)
    return list(connection.scalars(query.where(events.c.action.in_(("create", "update")))))


def insert(connection: sa.Connection, state: State) -> None:
    """Raises IntegrityError if the name is taken."""
    connection.execute(instances.insert(), _row(state))


def record(
    connection: sa.Connection,
    state: State,
    actor: str,
    action: str,
    reason: str = "",
    revision: int | None = None,
    changes: Sequence[object] = (),
) -> State:
    """Store the state as the next version. Hold its row's lock, and call this last."""
    state = replace(state, version=state.version + 1, updated=now())
    store(connection, state)
    announce(connection, state, actor, action, reason, revision, changes, state.updated)
    return state


def announce(
    connection: sa.Connection,
    state: State,
    actor: str,
    action: str,
    reason: str = "",
    revision: int | None = None,
    changes: Sequence[object] = (),
    time: str | None = None,
) -> None:
    """Add to the history. Alone, it is for what makes no new version, such as drift."""
    if connection.dialect.name == "postgresql":
        # Events then commit in the order of their sequence, so a reader that resumes misses none.
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(_HISTORY_LOCK)))
    event = {
        "instance": state.id,
        "version": state.version,
        "time": time or now(),
        "actor": actor,
        "action": action,
        "phase": state.phase,
        "revision": revision,
        "changes": list(changes),
        "reason": reason,
    }
    connection.execute(events.insert(), event)


def store(connection: sa.Connection, state: State) -> None:
    """For a change that makes no new version."""
    connection.execute(instances.update().filter_by(id=state.id), _row(state))


def _row(state: State) -> dict[str, Any]:
    tombstone = f"{state.updated} {state.id}" if state.stage == "deleted" else ""
    return vars(state) | {"phase": state.phase, "tombstone": tombstone}
