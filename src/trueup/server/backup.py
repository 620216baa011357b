"""Backups that any kind of database can restore: gzipped JSON, a row a line."""

import gzip
import json
import os
import pkgutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from importlib import import_module
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import trueup.store
from trueup.model.clock import now
from trueup.model.errors import InputError, RefusedError
from trueup.server import audit
from trueup.services.instances import pauses
from trueup.store.database import Database, metadata, revisions
from trueup.store.tables.access import sessions, tokens

FORMAT = 1
Row = tuple[str, dict[str, Any]]
"""With the name of its table."""
_PASSING = ("leases", "sweeps")
"""What means nothing once the processes that made it have gone."""
_BATCH = 500
_UNREADABLE = (
    OSError, EOFError, zlib.error, ValueError, LookupError, TypeError, sa.exc.SQLAlchemyError
)  # fmt: skip


def _tables() -> dict[str, sa.Table]:
    """Each after those that it refers to."""
    for module in pkgutil.iter_modules(trueup.store.__path__):
        import_module(f"trueup.store.{module.name}")
    return {table.name: table for table in metadata.sorted_tables if table.name not in _PASSING}


def _rows(database: Database, with_sessions: bool = False) -> Iterator[Row]:
    """As of one moment, while servers go on working."""
    tables = _tables()
    if not with_sessions:
        del tables[sessions.name]
    with database.read() as connection:
        if not database.is_sqlite:
            connection.execution_options(isolation_level="REPEATABLE READ")
        for name, table in tables.items():
            found = connection.execute(sa.select(table).execution_options(yield_per=_BATCH))
            yield from ((name, row._asdict()) for row in found)


def write(database: Database, file: Path) -> int:
    """The file appears whole or not at all, and never replaces another. Returns how many rows."""
    header = {"trueup_backup": FORMAT, "schema": revisions()[-1], "time": now()}
    count = 0
    try:
        with tempfile.NamedTemporaryFile(dir=file.parent, prefix=f".{file.name}.") as draft:
            with gzip.open(draft, "wt", compresslevel=5) as text:
                print(json.dumps(header), file=text)
                for row in _rows(database):
                    print(json.dumps(row), file=text)
                    count += 1
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    return count


def restore(database: Database, file: Path, actor: str) -> int:
    """Load a backup of this release or an earlier one. Returns how many rows.

    The rows go into a scratch database of their own schema, where the migrations convert them.
    """
    with tempfile.TemporaryDirectory() as folder:
        url = sa.URL.create("sqlite", database=f"{folder}/backup.db").render_as_string()
        _unpack(file, url)
        with Database(url) as scratch:
            with scratch.write() as connection:
                # The backup cannot know which of them were revoked since.
                in_use = tokens.update().where(tokens.c.revoked.is_(None))
                connection.execute(in_use.values(revoked=now()))
            return _load(database, _rows(scratch), actor, file.name)


def copy(old: Database, new: Database, actor: str) -> int:
    """Copy a database that is up to date, so tokens and sessions stay. Returns how many rows."""
    return _load(new, _rows(old, with_sessions=True), actor, "another database")


def _unpack(file: Path, url: str) -> None:
    """gzip's own checksum tells a file that is damaged or cut short."""
    try:
        with gzip.open(file, "rt") as text:
            header = json.loads(text.readline())
            if header["trueup_backup"] != FORMAT or header["schema"] not in revisions():
                raise RefusedError(
                    f"{file} has schema {header['schema']}, from a newer trueup. "
                    "Restore it with that release or a later one."
                )
            with Database(url, header["schema"]) as scratch, scratch.write() as connection:
                _insert(connection, _reflected(connection), map(json.loads, text))
    except _UNREADABLE as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not a backup of trueup's"
        raise InputError(f"cannot read {file}: {cause}") from None


def _reflected(connection: sa.Connection) -> Mapping[str, sa.Table]:
    """The tables as the database has them, which need not be as today's code declares them."""
    found = sa.MetaData()
    found.reflect(connection)
    for table in found.tables.values():
        for column in table.columns:
            if isinstance(column.type, sa.JSON):
                column.type = sa.JSON(none_as_null=bool(column.nullable))
    return found.tables


def _load(database: Database, source: Iterable[Row], actor: str, origin: str) -> int:
    """All or nothing, into an empty database, which is left paused."""
    tables = _tables()
    with database.write() as connection:
        for name, table in tables.items():
            if connection.execute(sa.select(table).limit(1)).first():
                raise RefusedError(f"The database is not empty: it has {name}. Use a new one.")
        count = _insert(connection, tables, source)
        if not database.is_sqlite:
            for table in tables.values():
                _advance_sequence(connection, table)
        pauses.pause(connection, pauses.RESTORED)
        audit.add(connection, actor, "db restore", origin)
    return count


def _insert(connection: sa.Connection, tables: Mapping[str, sa.Table], rows: Iterable[Row]) -> int:
    count = 0
    for name, group in groupby(rows, key=lambda row: row[0]):
        while batch := [row for _, row in islice(group, _BATCH)]:
            connection.execute(tables[name].insert(), batch)
            count += len(batch)
    return count


def _advance_sequence(connection: sa.Connection, table: sa.Table) -> None:
    if (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
