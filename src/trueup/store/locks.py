"""Named locks that the system releases when their process dies."""

import fcntl
import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from trueup.model.errors import TrueupError


class BusyError(TrueupError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{name} is in use by another run of trueup. Try again when that ends.")


def _digest(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()


def until_commit(connection: sa.Connection, name: str) -> None:
    """For the rest of a write transaction. On SQLite, that is alone already."""
    if connection.dialect.name == "postgresql":
        key = int.from_bytes(_digest(name)[:8], signed=True)
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(sa.cast(key, sa.BigInteger))))


@contextmanager
def on_file(folder: Path, name: str, shared: bool, wait: bool) -> Iterator[None]:
    folder.mkdir(exist_ok=True)
    with (folder / _digest(name)[:16].hex()).open("a+") as file:
        mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
        try:
            fcntl.flock(file, mode if wait else mode | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BusyError(name) from None
        yield


@contextmanager
def advisory(engine: sa.Engine, name: str, shared: bool, wait: bool) -> Iterator[None]:
    """PostgreSQL's, which lasts as long as its connection."""
    key = int.from_bytes(_digest(name)[:8], signed=True)
    function = f"pg_{'' if wait else 'try_'}advisory_lock{'_shared' if shared else ''}"
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        if connection.exec_driver_sql(f"SELECT {function}(%s::bigint)", (key,)).scalar() is False:
            raise BusyError(name)
        try:
            yield
        finally:
            try:
                connection.exec_driver_sql("SELECT pg_advisory_unlock_all()")
            except sa.exc.DBAPIError:
                connection.invalidate()  # the lock went with the connection
