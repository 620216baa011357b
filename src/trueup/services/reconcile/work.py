"""One step's hold on its instance's record."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from trueup.services.instances import history, queries, wakeups
from trueup.services.instances.record import WORKING, InstanceRecord
from trueup.services.reconcile.loop import Superseded
from trueup.store.database import Database

Change = Callable[[InstanceRecord], InstanceRecord]


class Waiting(Exception):
    """The work cannot go on yet. The record says why, and a wake-up or an order will follow."""


@dataclass
class Work:
    database: Database
    seen: InstanceRecord
    """As the step began with it, and with what the step has stored since."""

    @contextmanager
    def locked_anyway(self) -> Iterator[tuple[sa.Connection, InstanceRecord]]:
        """A transaction, and the record as it is now, whether or not a newer order has come."""
        with self.database.write() as connection:
            yield connection, queries.by_id(connection, self.seen.id, locking=True)

    @contextmanager
    def locked(self) -> Iterator[tuple[sa.Connection, InstanceRecord]]:
        """The same, but raises Superseded after a newer order."""
        with self.locked_anyway() as (connection, now):
            if now.generation != self.seen.generation:
                raise Superseded
            yield connection, now

    def store(self, connection: sa.Connection, now: InstanceRecord) -> None:
        queries.store(connection, now)
        self.seen = now

    def store_anyway(self, connection: sa.Connection, now: InstanceRecord) -> None:
        """For what is true whether or not a newer order has come."""
        queries.store(connection, now)
        if now.generation == self.seen.generation:
            self.seen = now

    def wait(
        self, connection: sa.Connection, now: InstanceRecord, step: str, signals: list[Any]
    ) -> None:
        """Store what it waits for. Raise Waiting once that is committed."""
        is_new = (now.step, now.awaiting) != (step, signals)
        self.store(connection, replace(now, step=step, awaiting=signals))
        if is_new:
            wakeups.add(connection, [now.parent])
        if is_new and signals:
            named = (f"signal '{s['signal']}' of {s['service']}/{s['name']}" for s in signals)
            self.announce(connection, "waiting", ", ".join(named))

    def update(self, change: Change) -> None:
        """For what makes no new version."""
        with self.locked() as (connection, now):
            self.store(connection, change(now))

    def record(self, change: Change, action: str, reason: str = "", **about: Any) -> None:
        """Make a new version, whether or not a newer order has come."""
        with self.locked_anyway() as (connection, now):
            self.record_in(connection, change(now), action, reason, **about)

    def record_in(
        self,
        connection: sa.Connection,
        now: InstanceRecord,
        action: str,
        reason: str = "",
        **about: Any,
    ) -> InstanceRecord:
        if now.work_phase not in WORKING:
            wakeups.add(connection, [now.parent])
        now = replace(now, step=None, awaiting=None)
        return history.record(connection, now, self.actor, action, reason, **about)

    def announce(self, connection: sa.Connection, action: str, reason: str, **about: Any) -> None:
        history.announce(connection, self.seen, self.actor, action, reason, **about)

    @property
    def actor(self) -> str:
        return self.seen.authorization.actor if self.seen.authorization else ""
