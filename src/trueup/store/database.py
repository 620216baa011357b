"""Opening the database, and bringing its schema up to date."""

import math
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, Self

import sqlalchemy as sa
from sqlalchemy.pool import ConnectionPoolEntry

from trueup.model.errors import InputError, TrueupError
from trueup.store import locks

MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 60
_IDLE_SECONDS = 0.5
_KEPT_CONNECTIONS = 20
"""Each order at work holds up to three. With fewer kept, a busy worker would keep logging in."""

metadata = sa.MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    }
)
"""Every module of this package declares its tables here."""


class DatabaseError(TrueupError):
    """The database cannot be opened, read or written."""


class Database:
    """An open database with the current schema. Threads may share it."""

    def __init__(self, url: str, schema: str | None = None) -> None:
        """With `schema`, the migrations stop at that earlier one, so that its backups fit."""
        self.url = _parse(url)
        with self.reporting_errors():
            self.engine = _sqlite(self.url) if self.is_sqlite else _postgresql(self.url)
            self._migrate(schema or revisions()[-1])

    @property
    def is_sqlite(self) -> bool:
        return self.url.get_backend_name() == "sqlite"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.engine.dispose()

    @contextmanager
    def reporting_errors(self) -> Iterator[None]:
        """A broken constraint is left to the caller, who may be counting on it."""
        try:
            yield
        except sa.exc.IntegrityError:
            raise
        except (sa.exc.DBAPIError, sqlite3.Error, OSError) as error:
            cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
            name = self.url.database if self.is_sqlite else self.url.set(query={})
            raise DatabaseError(f"cannot use the database {name}: {cause}") from error

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """On PostgreSQL with no transaction, where each query sees its own moment anyway."""
        with self.reporting_errors(), self.engine.connect() as connection:
            if not self.is_sqlite:
                connection.execution_options(isolation_level="AUTOCOMMIT")
            yield connection

    @contextmanager
    def write(self) -> Iterator[sa.Connection]:
        """A transaction. On SQLite it takes the write lock first, so that it can read and write."""
        with (
            self.reporting_errors(),
            self.engine.connect() as connection,
            connection.execution_options(writes=True).begin(),
        ):
            yield connection

    def write_once(self) -> AbstractContextManager[sa.Connection]:
        """For one statement, which PostgreSQL commits by itself, in one round trip."""
        return self.write() if self.is_sqlite else self.read()

    @contextmanager
    def lock(self, name: str, shared: bool = False, wait: bool = False) -> Iterator[None]:
        """A lock that dies with its process. Without `wait`, raises `locks.BusyError`."""
        if self.is_sqlite:
            held = locks.on_file(Path(f"{self.url.database}.locks"), name, shared, wait)
        else:
            held = locks.advisory(self.engine, name, shared, wait)
        with self.reporting_errors():
            held.__enter__()
        try:
            yield
        finally:
            held.__exit__(None, None, None)

    def _migrate(self, schema: str) -> None:
        current = self._revision()
        if current == schema:
            return
        if current and current not in revisions():
            raise DatabaseError(
                f"the database has schema {current}, from a newer trueup. Upgrade trueup to use it."
            )
        # Late: Alembic takes longer to import than a small plan takes to make.
        from alembic import command
        from alembic.config import Config

        config = Config()
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        with self.lock("migration", wait=True), self.write() as connection:
            config.attributes["connection"] = connection
            command.upgrade(config, schema)

    def _revision(self) -> str | None:
        with self.read() as connection:
            if not sa.inspect(connection).has_table("trueup_version"):
                return None
            revision: str | None = connection.scalar(sa.text("SELECT * FROM trueup_version"))
            return revision


def revisions() -> list[str]:
    """Oldest first. A migration's file name starts with its revision, which is a number."""
    return sorted(file.name.partition("_")[0] for file in MIGRATIONS.glob("versions/[0-9]*.py"))


def _parse(text: str) -> sa.URL:
    hint = "write sqlite:///PATH or postgresql://USER@HOST/NAME"
    try:
        url = sa.make_url(text.replace("postgres://", "postgresql://", 1))
    except (sa.exc.ArgumentError, ValueError):
        raise InputError(f"--db is not a database URL: {hint}") from None
    if url.get_backend_name() == "postgresql":
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise InputError(f"--db must be a SQLite file or a PostgreSQL server: {hint}")
    return url.set(database=str(Path(url.database or "").resolve()))


def _sqlite(url: sa.URL) -> sa.Engine:
    file = Path(url.database or "")
    if not file.parent.exists():
        file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        if file.parent.name == ".trueup":
            (file.parent / ".gitignore").write_text("*\n")
    engine = sa.create_engine(url, connect_args={"timeout": BUSY_SECONDS}, max_overflow=-1)

    @sa.event.listens_for(engine, "connect")
    def configure(connection: sqlite3.Connection, _: Any) -> None:
        connection.isolation_level = None  # `begin` below decides how a transaction starts
        connection.execute("PRAGMA foreign_keys = ON")

    @sa.event.listens_for(engine, "begin")
    def begin(connection: sa.Connection) -> None:
        writes = connection.get_execution_options().get("writes")
        connection.exec_driver_sql("BEGIN IMMEDIATE" if writes else "BEGIN")

    # Turning WAL on does not wait for other connections, so only the file's maker does it.
    with locks.on_file(Path(f"{file}.locks"), "creation", shared=False, wait=True):
        if not file.exists():
            os.close(os.open(file, os.O_CREAT, 0o600))
            first = engine.raw_connection()
            first.cursor().execute("PRAGMA journal_mode = WAL")
            first.close()
    return engine


def _postgresql(url: sa.URL) -> sa.Engine:
    try:
        engine = sa.create_engine(
            url, pool_size=_KEPT_CONNECTIONS, max_overflow=-1, connect_args={"connect_timeout": 10}
        )
    except ImportError:
        raise DatabaseError(
            "PostgreSQL needs trueup's extra `postgresql`: pip install 'trueup[postgresql]'"
        ) from None

    @sa.event.listens_for(engine, "checkin")
    def note_time(connection: Any, record: ConnectionPoolEntry) -> None:
        record.info["used"] = time.monotonic()

    @sa.event.listens_for(engine, "checkout")
    def ping_if_idle(connection: Any, record: ConnectionPoolEntry, _: Any) -> None:
        """The server may have restarted. A ping before every use would cost as much as the use."""
        if time.monotonic() - record.info.get("used", math.inf) > _IDLE_SECONDS:
            try:
                engine.dialect.do_ping(connection)
            except engine.dialect.loaded_dbapi.Error as error:
                raise sa.exc.InvalidatePoolError from error

    return engine
