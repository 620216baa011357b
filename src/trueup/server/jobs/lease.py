"""A process's lease, and the fence that stops its work once another may have taken that over.

Locks in the database keep two workers off one instance. But a frozen process keeps its locks, and
a restart of the database drops them without a word. The lease covers both: those who live end the
connections of whoever's lease has run out, and no work goes on across a gap in its own.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Self

import sqlalchemy as sa

from trueup.server.logs import log
from trueup.store.database import Database, DatabaseError
from trueup.store.tables.server import leases

_BEATS = 8
"""Renewals in the time of one lease."""
_TRUSTED = 0.8
"""The share of a lease that its holder counts on."""


class LeaseLostError(DatabaseError):
    def __init__(self) -> None:
        super().__init__("this worker lost touch with the database, so its work starts again")


def connection_name(id: str) -> str:
    """What a process calls its connections to PostgreSQL, so that another can end them."""
    return f"trueup {id}"


def _clock(database: Database) -> sa.ColumnElement[float]:
    sqlite = "(julianday('now') - 2440587.5) * 86400"
    text = sqlite if database.is_sqlite else "extract(epoch FROM clock_timestamp())"
    return sa.literal_column(text, sa.Float)


def holders(database: Database) -> dict[str, bool]:
    """The processes that have a lease, and whether each takes jobs."""
    query = sa.select(leases.c.id, leases.c.works).where(leases.c.expires > _clock(database))
    with database.read() as connection:
        return {row.id: row.works for row in connection.execute(query)}


class Lease:
    def __init__(self, database: Database, id: str, works: bool, seconds: float) -> None:
        self._database, self.id, self._works, self._seconds = database, id, works, seconds
        self.beat = seconds / _BEATS
        self.processes = 1
        """How many hold a lease."""
        self._term, self._trusted_until = 0, 0.0
        self._connection: sa.Connection | None = None
        self._ending = threading.Event()
        self._renewer = threading.Thread(target=self._keep, name="lease", daemon=True)

    def __enter__(self) -> Self:
        if self._database.is_sqlite:  # it has one process, so any other lease is a dead one's
            with self._database.write() as connection:
                connection.execute(leases.delete())
        self._renew()
        self._renewer.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._ending.set()
        self._renewer.join(self._seconds)
        self._drop()
        with suppress(DatabaseError), self._database.write() as connection:
            connection.execute(leases.delete().filter_by(id=self.id))

    @property
    def term(self) -> int | None:
        """The same number for as long as the lease has no gap. None during one."""
        alone = self._database.is_sqlite
        return self._term if alone or time.monotonic() < self._trusted_until else None

    def evict_expired(self) -> None:
        """End the connections, and with them the locks, of each process whose lease has run out."""
        if self._database.is_sqlite:
            return
        overdue = sa.select(leases.c.id).where(leases.c.expires < _clock(self._database))
        ending = sa.text(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = :name"
        )
        with self._database.write() as connection:
            for id in connection.scalars(overdue.where(leases.c.id != self.id)).all():
                log.warning("a lease ran out", extra={"worker": id})
                connection.execute(ending, {"name": connection_name(id)})
                connection.execute(leases.delete().filter_by(id=id))

    def _keep(self) -> None:
        while not self._ending.wait(self.beat):
            try:
                self._renew()
            except (DatabaseError, sa.exc.SQLAlchemyError) as error:
                log.warning("cannot renew the lease", extra={"error": str(error)})
                self._drop()

    def _renew(self) -> None:
        """Always on one connection: if that has lasted, so have those that hold the locks."""
        started, database = time.monotonic(), self._database
        expiry = {"expires": _clock(database) + self._seconds}
        about = {"id": self.id, "host": socket.gethostname(), "pid": os.getpid()}
        with database.reporting_errors():
            if self._connection is None:
                # On PostgreSQL with no transaction, in which a frozen process could stay.
                level = {} if database.is_sqlite else {"isolation_level": "AUTOCOMMIT"}
                self._connection = database.engine.connect().execution_options(writes=True, **level)
            with self._connection.begin():
                execute = self._connection.execute
                kept = execute(leases.update().filter_by(id=self.id).values(expiry)).rowcount
                if not kept:
                    execute(leases.insert().values(works=self._works, **about, **expiry))
                self.processes = execute(sa.select(sa.func.count(leases.c.id))).scalar_one()
        if not kept or self.term is None:
            self._term += 1
        self._trusted_until = started + self._seconds * _TRUSTED

    def _drop(self) -> None:
        self._trusted_until = 0.0
        if connection := self._connection:
            self._connection = None
            connection.invalidate()
            connection.close()


class Fence(threading.Event):
    """The `stop` of one try at a job. It is set when the worker stops, or the fence has closed."""

    def __init__(self, lease: Lease, stopping: threading.Event) -> None:
        super().__init__()
        self._lease, self._term, self._stopping = lease, lease.term, stopping

    @property
    def is_closed(self) -> bool:
        return super().is_set() or self._term is None or self._term != self._lease.term

    def is_set(self) -> bool:
        return self._stopping.is_set() or self.is_closed

    def wait(self, timeout: float | None = None) -> bool:
        return self._stopping.wait(timeout) or self.is_closed

    def check(self) -> None:
        if self.is_closed:
            raise LeaseLostError


class FencedDatabase(Database):
    """Commits nothing once its fence has closed.

    Any failure of the database closes it. Otherwise that could be stored as a failure of the work.
    """

    def __init__(self, database: Database, fence: Fence) -> None:
        self.url, self.engine, self._fence = database.url, database.engine, fence

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            with super().reporting_errors():
                yield
        except DatabaseError:
            self._fence.set()
            raise

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        with super().write() as connection:
            yield connection
            self._fence.check()
