"""Makes SQLite bear concurrent requests: the `?plugin=sandbox` in the database URLs.

The services open a transaction, read, and then write. SQLite refuses that write
at once ("database is locked", whatever the busy timeout) if anyone else wrote
in between. So here a transaction reads from its snapshot until its first write
or SELECT FOR UPDATE; it then queues for the database's one write lock and goes
on with the current data. That is close to MySQL's REPEATABLE READ.
"""

import sqlite3
import threading
from typing import Any

from sqlalchemy import URL, Engine, QueuePool, dialects, event, orm
from sqlalchemy.engine import CreateEnginePlugin

TIMEOUT_S = 60
READ_ONLY = ("SELECT", "WITH", "BEGIN", "PRAGMA")

_engines: list[Engine] = []
_write_locks: dict[str, threading.Lock] = {}


class Connection(sqlite3.Connection):
    def __init__(self, path: str, *args: Any, **kwargs: Any) -> None:
        super().__init__(path, *args, **kwargs)
        self._write_lock = _write_locks.setdefault(path, threading.Lock())
        self._writing = False
        self.execute("PRAGMA journal_mode = WAL")
        self.execute("PRAGMA synchronous = OFF")

    def start_writing(self) -> None:
        if self._writing or not self.in_transaction:
            return
        if not self._write_lock.acquire(timeout=TIMEOUT_S):
            raise sqlite3.OperationalError("database is locked")
        self._writing = True
        self.execute("COMMIT")
        self.execute("BEGIN IMMEDIATE")

    def commit(self) -> None:
        super().commit()
        self._stop_writing()

    def rollback(self) -> None:
        super().rollback()
        self._stop_writing()

    def close(self) -> None:
        super().close()
        self._stop_writing()

    def _stop_writing(self) -> None:
        if self._writing:
            self._writing = False
            self._write_lock.release()


def _before_execute(cursor: Any, statement: str, context: Any, **_: Any) -> None:
    query = getattr(context.compiled, "statement", None)
    for_update = getattr(query, "_for_update_arg", None) is not None
    if for_update or not statement.lstrip(" \n(")[:6].upper().startswith(READ_ONLY):
        cursor.connection.start_writing()


class Plugin(CreateEnginePlugin):
    def __init__(self, url: URL, kwargs: dict[str, Any]) -> None:
        # oslo.db would open the file and parse its schema anew for each transaction.
        kwargs.update(poolclass=QueuePool, pool_size=32, max_overflow=-1, pool_use_lifo=True)
        kwargs.update(pool_pre_ping=False, query_cache_size=2000)
        kwargs["connect_args"] = {
            "factory": Connection,
            "timeout": TIMEOUT_S,
            "check_same_thread": False,
        }

    def update_url(self, url: URL) -> URL:
        return url

    def engine_created(self, engine: Engine) -> None:
        _engines.append(engine)
        event.listen(engine, "before_cursor_execute", _before_execute, named=True)


def register() -> None:
    dialects.plugins.register("sandbox", __name__, Plugin.__name__)


def prepare_for_fork() -> None:
    """Spare each worker the set-up of the models, and let it inherit no open database."""
    orm.configure_mappers()
    for engine in _engines:
        engine.dispose()
