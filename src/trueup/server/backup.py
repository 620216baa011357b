"""Backups that any kind of database can restore: gzipped JSON, a row a line."""

import gzip
import json
import os
import pkgutil
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from importlib import import_module
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import sqlalchemy as sa

import trueup.store
from trueup.model.errors import InputError, RefusedError
from trueup.server import audit
from trueup.services import pauses
from trueup.services.state import now
from trueup.store.database import Database, metadata, revisions

FORMAT = 1
Row = tuple[str, dict[str, Any]]
"""With the name of its table."""
_PASSING = ("leases", "sessions", "sweeps")
"""What means nothing once the processes that made it have gone."""
_BATCH = 500


def _tables() -> dict[str, sa.Table]:
    """Each after those that it refers to."""
    for module in pkgutil.iter_modules(trueup.store.__path__):
        import_module(f"trueup.store.{module.name}")
    return {table.name: table for table in metadata.sorted_tables if table.name not in _PASSING}


def rows(database: Database) -> Iterator[Row]:
    """As of one moment, while servers go on working."""
    with database.read() as connection:
        if not database.is_sqlite:
            connection.execution_options(isolation_level="REPEATABLE READ")
        for name, table in _tables().items():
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
                for row in rows(database):
                    print(json.dumps(row), file=text)
                    count += 1
            draft.flush()
            os.fsync(draft.fileno())
            os.link(draft.name, file)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror}") from None
    return count


def read(file: Path) -> Iterator[Row]:
    """gzip's own checksum tells a file that is damaged or cut short."""
    try:
        with gzip.open(file, "rt") as text:
            header = json.loads(text.readline())
            if (header["trueup_backup"], header["schema"]) != (FORMAT, revisions()[-1]):
                raise RefusedError(
                    f"{file} has schema {header['schema']}. Restore it with the trueup that made "
                    "it, and then run `trueup db upgrade`."
                )
            tables = _tables()
            for line in text:
                name, row = json.loads(line)
                yield tables[name].name, row
    except (OSError, EOFError, zlib.error, ValueError, LookupError, TypeError) as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not a backup of trueup's"
        raise InputError(f"cannot read {file}: {cause}") from None


def load(database: Database, source: Iterable[Row], actor: str, origin: str) -> int:
    """All or nothing, into an empty database, which is left paused. Returns how many rows."""
    tables, count = _tables(), 0
    with database.write() as connection:
        for name, table in tables.items():
            if connection.execute(sa.select(table).limit(1)).first():
                raise RefusedError(f"The database is not empty: it has {name}. Use a new one.")
        for name, group in groupby(source, key=lambda row: row[0]):
            while batch := [row for _, row in islice(group, _BATCH)]:
                connection.execute(tables[name].insert(), batch)
                count += len(batch)
        if not database.is_sqlite:
            for table in tables.values():
                _advance_sequence(connection, table)
        pauses.pause(connection, pauses.RESTORED)
        audit.add(connection, actor, "db restore", origin)
    return count


def _advance_sequence(connection: sa.Connection, table: sa.Table) -> None:
    if (column := table.autoincrement_column) is not None:
        sequence = sa.func.pg_get_serial_sequence(table.name, column.name)
        connection.execute(sa.select(sa.func.setval(sequence, sa.func.max(column))))
