"""Reading instances and their history, as JSON that is fit to show. It needs no key."""

import base64
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from trueup.model.errors import InputError
from trueup.services.catalog.shape import Data
from trueup.services.errors import UnknownNameError
from trueup.services.instances import queries
from trueup.services.instances.record import WORKING, InstanceRecord, Proposal
from trueup.services.names import check_name
from trueup.store.database import Database
from trueup.store.tables.claims import claims, uses
from trueup.store.tables.instances import events, instances, revisions

PAGE, LONGEST_PAGE = 100, 1000
_BY_SERVICE = ("service", "name", "team", "tombstone")
SORTS = {
    "service": _BY_SERVICE,
    **{name: (name, "id") for name in ("name", "created", "updated")},
    **{name: (name, "service", "name", "id") for name in ("team", "phase", "health")},
}
"""The columns that give each order, which together are unique."""
Columns = Sequence[sa.ColumnElement[Any]]
_SHOWN = sa.select(revisions.c.instance, revisions.c.number, revisions.c.shown).where(
    revisions.c.instance.in_(sa.bindparam("ids", expanding=True)),
    revisions.c.number.in_(sa.bindparam("numbers", expanding=True)),
)


@dataclass(frozen=True)
class Query:
    service: str | None = None
    team: str | None = None
    phase: str | None = None
    """Deleted instances are listed only when this asks for them."""
    health: str | None = None
    search: str = ""
    """A piece of the name, or of a value that it holds from a pool."""
    sort: str = "service"
    """One of `SORTS`. A `-` before it reverses the order."""
    names_only: bool = False
    """Do not search the values."""


@dataclass(frozen=True)
class InstanceReader:
    database: Database

    def find(
        self, service: str, name: str, team: str | None = None, id: str | None = None
    ) -> InstanceRecord:
        """`id` picks one of those that have had the name."""
        with self.database.read() as connection:
            if not id:
                return queries.by_name(connection, service, name, team)
            check_name("an id", id)
            query = sa.select(instances).filter_by(id=id, service=service, name=name)
            row = connection.execute(query).first()
        if row is None or team not in (None, row.team):
            raise UnknownNameError(f"no {service} called {name[:80]!r} has had the id {id}")
        return queries.from_row(row)

    def describe(self, instance: InstanceRecord) -> Data:
        with self.database.read() as connection:
            return describe(connection, [instance])[0]

    def page(self, query: Query, cursor: str | None = None, limit: int = PAGE) -> Data:
        """`{"items", "next"}`. A page costs the same wherever it starts."""
        limit = max(1, min(limit, LONGEST_PAGE))
        order, backwards = _order(query)
        select = _sorted(_matching(query), order, backwards).limit(limit + 1)
        if cursor:
            select = select.where(_is_after(cursor, order, backwards))
        with self.database.read() as connection:
            rows = connection.execute(select).all()
            items = describe(connection, [queries.from_row(row) for row in rows[:limit]])
        return {"items": items, "next": _cursor(rows[limit - 1], order) if rows[limit:] else None}

    def place(self, query: Query, cursor: str | None, limit: int) -> Data:
        """Where a page stands among all that match: `{"total", "skipped", "previous"}`."""
        order, backwards = _order(query)
        matching = _matching(query)
        with self.database.read() as connection:
            total = _count(connection, matching)
            if not cursor:
                return {"total": total, "skipped": 0, "previous": None}
            before = matching.where(~_is_after(cursor, order, backwards))
            earlier = connection.execute(
                _sorted(before, order, not backwards).offset(limit).limit(1)
            )
            previous = _cursor(row, order) if (row := earlier.first()) else ""
            return {"total": total, "skipped": _count(connection, before), "previous": previous}

    def counts(self, team: str | None = None) -> dict[tuple[str, str], int]:
        """How many instances there are of each phase and health."""
        teams = {} if team is None else {"team": team}
        both = (instances.c.phase, instances.c.health)
        select = sa.select(*both, sa.func.count()).filter_by(tombstone="", **teams).group_by(*both)
        with self.database.read() as connection:
            return {(phase, health): n for phase, health, n in connection.execute(select)}

    def last_sequence(self) -> int:
        with self.database.read() as connection:
            return connection.scalar(sa.select(sa.func.max(events.c.sequence))) or 0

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
        """The ids of the instances that the reconciler has work for."""
        working = instances.c.stage.in_(WORKING) & instances.c.awaiting.is_(None)
        due = sa.or_(working, instances.c.unreleased.is_not(None))
        with self.database.read() as connection:
            return list(connection.scalars(sa.select(instances.c.id).where(due)))


def _matching(query: Query) -> sa.Select[Any]:
    filters = ("service", "team", "phase", "health")
    equal = {name: value for name in filters if (value := getattr(query, name))}
    select = sa.select(instances).filter_by(**equal)
    if query.phase != "deleted":
        select = select.filter_by(tombstone="")
    if query.search:
        holders = sa.select(uses.c.instance).join(claims)
        holders = holders.where(claims.c.value.icontains(query.search, autoescape=True))
        named = instances.c.name.icontains(query.search, autoescape=True)
        select = select.where(named if query.names_only else named | instances.c.id.in_(holders))
    return select


def _count(connection: sa.Connection, select: sa.Select[Any]) -> int:
    counting = select.with_only_columns(sa.func.count(), maintain_column_froms=True)
    return connection.scalar(counting) or 0


def _order(query: Query) -> tuple[Columns, bool]:
    """The columns, and whether it runs backwards."""
    names = SORTS[query.sort.removeprefix("-")]
    return [instances.c[name] for name in names], query.sort.startswith("-")


def _sorted(select: sa.Select[Any], order: Columns, backwards: bool) -> sa.Select[Any]:
    return select.order_by(*(column.desc() if backwards else column for column in order))


def _is_after(cursor: str, order: Columns, backwards: bool) -> sa.ColumnElement[bool]:
    place, last = sa.tuple_(*order), sa.tuple_(*_after(cursor, len(order)))
    return place < last if backwards else place > last


def describe(connection: sa.Connection, states: Sequence[InstanceRecord]) -> list[Data]:
    wanted: set[int] = set()
    for each in states:
        wanted.update(filter(None, _numbers(each).values()))
    which = {"ids": [each.id for each in states], "numbers": list(wanted)}
    shown = {(row.instance, row.number): row.shown for row in connection.execute(_SHOWN, which)}
    relatives = {each.parent for each in states if each.parent}
    for each in states:
        relatives.update(child.id for child in each.progress.children.values())
    names = {}
    if relatives:
        named = sa.select(
            *(instances.c[name] for name in ("id", "service", "name", "team", "phase", "health"))
        )
        found = connection.execute(named.where(instances.c.id.in_(relatives)))
        names = {row.id: row._asdict() for row in found}
    return [_described(each, shown) | _family(each, names) for each in states]


def for_other_teams(described: Data) -> Data:
    """What any team sees of a shared service's instance: its name, its state and its outputs."""
    private = ("error", "candidate", "active", "previous", "pending", "step", "parent")
    return described | dict.fromkeys(private) | {"awaiting": [], "children": []}


def _family(instance: InstanceRecord, names: dict[str, Data]) -> Data:
    children = [names[child.id] for child in instance.progress.children.values()]
    return {"parent": names.get(instance.parent or ""), "children": children}


def _described(instance: InstanceRecord, shown: dict[tuple[str, int | None], Data]) -> Data:
    return {
        "service": instance.service,
        "name": instance.name,
        "team": instance.team,
        "id": instance.id,
        "version": instance.version,
        "phase": instance.phase,
        "step": instance.step,
        "awaiting": instance.awaiting or [],
        "health": instance.health,
        "error": "\n".join(filter(None, (instance.error, instance.unreleased))) or None,
        **{role: shown.get((instance.id, number)) for role, number in _numbers(instance).items()},
        "outputs": instance.outputs,
        "pending": instance.proposal and _pending(instance.proposal),
        "created": instance.created,
        "updated": instance.updated,
    }


def _pending(proposal: Proposal) -> Data:
    return {"operation": proposal.operation, "editors": proposal.editors}


def _numbers(instance: InstanceRecord) -> dict[str, int | None]:
    return {
        "candidate": instance.proposed or instance.candidate,
        "active": instance.active,
        "previous": instance.previous if instance.active else None,
    }


def _cursor(row: sa.Row[Any], order: Columns) -> str:
    text = json.dumps([getattr(row, column.name) for column in order])
    return base64.urlsafe_b64encode(text.encode()).decode()


def _after(cursor: str, length: int) -> list[str]:
    try:
        words = json.loads(base64.urlsafe_b64decode(cursor[:1000]))
    except (ValueError, RecursionError):
        words = None
    sound = isinstance(words, list) and len(words) == length
    if not (sound and all(isinstance(word, str) and word.isprintable() for word in words)):
        raise InputError("the cursor is not valid. Send a page's `next` or `previous` unchanged.")
    return list(words)
