"""Reading instances and their history, as JSON that is fit to show. It needs no key."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from trueup.model.errors import InputError
from trueup.services import state
from trueup.services.shape import Data
from trueup.services.state import WORKING, State
from trueup.store.database import Database
from trueup.store.instances import events, instances, revisions

PAGE, LONGEST_PAGE = 100, 1000
_ORDER = [instances.c[name] for name in ("service", "name", "team", "tombstone")]


@dataclass(frozen=True)
class Query:
    service: str | None = None
    team: str | None = None
    phase: str | None = None
    """Deleted instances are listed only when this asks for them."""
    health: str | None = None
    search: str = ""
    """A piece of the name."""


@dataclass(frozen=True)
class Inventory:
    database: Database

    def find(self, service: str, name: str, team: str | None = None) -> State:
        with self.database.read() as connection:
            return state.by_name(connection, service, name, team)

    def describe(self, instance: State) -> Data:
        with self.database.read() as connection:
            return describe(connection, [instance])[0]

    def page(self, query: Query, cursor: str | None = None, limit: int = PAGE) -> Data:
        """`{"items", "next"}`, by service and name. A page costs the same wherever it starts."""
        limit = max(1, min(limit, LONGEST_PAGE))
        equal = {name: value for name, value in vars(query).items() if value and name != "search"}
        select = sa.select(instances).filter_by(**equal).order_by(*_ORDER).limit(limit + 1)
        if query.phase != "deleted":
            select = select.filter_by(tombstone="")
        if query.search:
            select = select.where(instances.c.name.icontains(query.search, autoescape=True))
        if cursor:
            select = select.where(sa.tuple_(*_ORDER) > sa.tuple_(*_after(cursor)))
        with self.database.read() as connection:
            rows = connection.execute(select).all()
            items = describe(connection, [state.of(row) for row in rows[:limit]])
        return {"items": items, "next": _cursor(rows[limit - 1]) if rows[limit:] else None}

    def events(
        self,
        after: int = 0,
        *,
        instance: str | None = None,
        team: str | None = None,
        limit: int | None = None,
    ) -> list[Data]:
        """Oldest first. No event ever appears with a lower `sequence` than one that was seen."""
        select = (
            sa.select(events, instances.c.service, instances.c.name, instances.c.team)
            .join(instances)
            .where(events.c.sequence > after)
            .where(sa.true() if instance is None else events.c.instance == instance)
            .where(sa.true() if team is None else instances.c.team == team)
        )
        with self.database.read() as connection:
            found = connection.execute(select.order_by(events.c.sequence).limit(limit))
            return [row._asdict() for row in found]

    def unfinished(self) -> list[str]:
        """The ids of the instances that a drive has work for."""
        due = sa.or_(instances.c.stage.in_(WORKING), instances.c.unreleased.is_not(None))
        with self.database.read() as connection:
            return list(connection.scalars(sa.select(instances.c.id).where(due)))


def describe(connection: sa.Connection, states: Sequence[State]) -> list[Data]:
    numbers = {each.id: _numbers(each) for each in states}
    wanted = {number for each in numbers.values() for number in each.values() if number}
    select = sa.select(revisions.c.instance, revisions.c.number, revisions.c.shown).where(
        revisions.c.instance.in_(numbers), revisions.c.number.in_(wanted)
    )
    shown = {(row.instance, row.number): row.shown for row in connection.execute(select)}
    return [
        {
            "service": each.service,
            "name": each.name,
            "team": each.team,
            "id": each.id,
            "version": each.version,
            "phase": each.phase,
            "health": each.health,
            "error": "\n".join(filter(None, (each.error, each.unreleased))) or None,
            **{role: shown.get((each.id, number)) for role, number in numbers[each.id].items()},
            "outputs": each.outputs,
            "pending": each.proposal and {n: each.proposal[n] for n in ("operation", "editors")},
            "created": each.created,
            "updated": each.updated,
        }
        for each in states
    ]


def _numbers(instance: State) -> dict[str, int | None]:
    return {
        "candidate": instance.proposed or instance.candidate,
        "active": instance.active,
        "previous": instance.previous if instance.active else None,
    }


def _cursor(row: sa.Row[Any]) -> str:
    text = json.dumps([getattr(row, column.name) for column in _ORDER])
    return base64.urlsafe_b64encode(text.encode()).decode()


def _after(cursor: str) -> list[str]:
    try:
        words = json.loads(base64.urlsafe_b64decode(cursor[:1000]))
    except (ValueError, RecursionError):
        words = None
    sound = isinstance(words, list) and len(words) == len(_ORDER)
    if not (sound and all(isinstance(word, str) and word.isprintable() for word in words)):
        raise InputError("the cursor is not one that a page gave")
    return list(words)
