"""The history of upgrade runs. A run resumes from the hosts' own journals, not from here."""

import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from trueup.model.errors import TrueupError
from trueup.store.database import Database, metadata
from trueup.store.locks import BusyError

runs = sa.Table(
    "upgrade_runs",
    metadata,
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("fleet", sa.Text, nullable=False),
    sa.Column("operator", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("started", sa.Text, nullable=False),
    sa.Column("ended", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("plan", sa.JSON, nullable=False),
)
events = sa.Table(
    "upgrade_events",
    metadata,
    sa.Column("run", sa.Text, sa.ForeignKey(runs.c.id), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("time", sa.Text, nullable=False),
    sa.Column("application", sa.Text, nullable=False),
    sa.Column("host", sa.Text, nullable=False),
    sa.Column("step", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("detail", sa.Text, nullable=False),
)


@dataclass
class Recording:
    _database: Database
    id: str
    state: str = "failed"
    _count: int = 0
    _lost: bool = False

    def add(self, application: str, host: str, step: str, state: str, detail: str) -> None:
        """A database that goes away must not strand a host, so then the history has a gap."""
        self._count += 1
        row = (self.id, self._count, _now(), application, host, step, state, _storable(detail))
        self.write(events.insert().values(row))

    def write(self, statement: sa.Executable) -> None:
        try:
            if not self._lost:
                with self._database.write() as connection:
                    connection.execute(statement)
        except TrueupError:
            self._lost = True


class History:
    """A run's `state` is running, interrupted, paused, failed or done. Times are RFC 3339."""

    def __init__(self, database: Database) -> None:
        self._database = database

    @contextmanager
    def record(self, fleet: str, operator: str, plan: dict[str, Any]) -> Iterator[Recording]:
        recording, error = Recording(self._database, str(uuid.uuid4())), None
        row = (recording.id, fleet, operator, "running", _now(), None, None, plan)
        with self._database.lock(_lock(recording.id)):
            with self._database.write() as connection:
                connection.execute(runs.insert().values(row))
            try:
                yield recording
            except TrueupError as failure:
                error = _storable(str(failure))
                raise
            finally:
                outcome = {"state": recording.state, "ended": _now(), "error": error}
                recording.write(runs.update().where(runs.c.id == recording.id).values(outcome))

    def latest(self, fleet: str | None = None, limit: int = 100) -> list[dict[str, Any]]:
        """Newest first, without their plans and events."""
        query = sa.select(*(column for column in runs.c if column is not runs.c.plan))
        query = query.where(runs.c.fleet == fleet) if fleet else query
        with self._database.read() as connection:
            rows = connection.execute(query.order_by(runs.c.started.desc()).limit(limit)).all()
        return [self._current(row._asdict()) for row in rows]

    def get(self, id: str) -> dict[str, Any] | None:
        """One run, with its plan and events."""
        own = sa.select(*events.c[2:]).where(events.c.run == id).order_by(events.c.number)
        with self._database.read() as connection:
            row = connection.execute(runs.select().where(runs.c.id == id)).first()
            happened = [event._asdict() for event in connection.execute(own)]
        return self._current(row._asdict()) | {"events": happened} if row else None

    def plan_of(self, id: str) -> dict[str, Any]:
        with self._database.read() as connection:
            return connection.scalar(sa.select(runs.c.plan).filter_by(id=id)) or {}

    def events_of(self, ids: Collection[str], steps: Collection[str]) -> list[sa.Row[Any]]:
        """Those of some steps in some runs, each run's in their order."""
        query = events.select().where(events.c.run.in_(ids), events.c.step.in_(steps))
        with self._database.read() as connection:
            return list(connection.execute(query.order_by(events.c.run, events.c.number)))

    def _current(self, run: dict[str, Any]) -> dict[str, Any]:
        """A killed run cannot say so itself, but its lock is free."""
        if run["state"] != "running":
            return run
        try:
            with self._database.lock(_lock(run["id"]), shared=True):
                return run | {"state": "interrupted"}
        except BusyError:
            return run


def _lock(id: str) -> str:
    return f"upgrade {id}"


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def _storable(text: str) -> str:
    """A command may print bytes that are not text."""
    return text.encode(errors="replace").decode().replace("\0", "?")
