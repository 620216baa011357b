"""The ledger of an instance, or of a stack that has no record yet, and where each stack lives."""

import dataclasses
import threading
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import islice
from typing import Any

import sqlalchemy as sa

from trueup.model.ledger import Claim, Claims, Memory, Record, Target
from trueup.store.database import Database, metadata

targets = sa.Table(
    "stack_targets",
    metadata,
    sa.Column("stack", sa.Text, primary_key=True),
    sa.Column("block", sa.Text, primary_key=True),
    sa.Column("target", sa.Text, primary_key=True),
    sa.Column("label", sa.Text, nullable=False),
    sa.Column("settings", sa.JSON, nullable=False),
    # The stack's ledger is in its record there, and this row only remembers the place.
    sa.Column("has_record", sa.Boolean),
)
records = sa.Table(
    "stack_records",
    metadata,
    sa.Column("stack", sa.Text, primary_key=True),
    sa.Column("block", sa.Text, primary_key=True),
    sa.Column("target", sa.Text, primary_key=True),
    sa.Column("address", sa.Text, primary_key=True),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("id", sa.Text),
    sa.Column("details", sa.JSON, nullable=False),
    sa.Index(None, "target", "kind"),
)

_DETAILS = [f.name for f in dataclasses.fields(Record) if f.name not in records.c]
_HAS_ROWS = sa.exists().where(*(records.c[n] == targets.c[n] for n in ("stack", "block", "target")))
_TARGETS_IN_USE = (
    sa.select(targets)
    .where(targets.c.stack == sa.bindparam("whose"), sa.or_(targets.c.has_record, _HAS_ROWS))
    .order_by(targets.c.block, targets.c.target)
)


class SqlLedger:
    def __init__(self, database: Database, stack: str) -> None:
        self._database = database
        self._stack = stack
        # SQLite makes rival writers sleep and try again. Queueing here is far quicker.
        self._turn = threading.Lock()
        self._noted: set[tuple[str, str]] = set()

    def targets(self) -> list[Target]:
        """Those where the stack has something."""
        with self._database.read() as connection:
            rows = connection.execute(_TARGETS_IN_USE, {"whose": self._stack})
            return [Target(row.block, row.target, row.label, row.settings) for row in rows]

    def records(self, target: Target) -> list[Record]:
        with self._database.read() as connection:
            rows = connection.execute(sa.select(records).filter_by(**self._key(target)))
            return [
                _record(row.details, address=row.address, kind=row.kind, id=row.id) for row in rows
            ]

    def recall(self, target: Target) -> Memory:
        return Memory(self.records(target))

    def claims(self, target: Target, kinds: Collection[str]) -> Claims:
        found = defaultdict(list)
        query = sa.select(records).where(records.c.target == target.id, records.c.kind.in_(kinds))
        if kinds:
            with self._database.read() as connection:
                for row in connection.execute(query):
                    if not (row.details.get("inline") or row.details.get("intent") == "delete"):
                        key = row.id or row.details.get("identity")
                        claim = Claim(row.stack, row.address, row.details.get("keys", {}))
                        found[row.kind, key].append(claim)
        return found

    def announce(self, target: Target, records: Iterable[Record]) -> None:
        """Each write is cheap enough to be made by itself."""

    def hand_over(self, visited: Sequence[Target], with_record: Collection[str]) -> None:
        """The stack's records now hold what was here. `with_record` names the blocks in use."""
        with self._database.write() as connection:
            for target in visited:
                key = self._key(target)
                connection.execute(records.delete().filter_by(**key))
                connection.execute(targets.delete().filter_by(**key))
                if target.block in with_record:
                    about = {"label": target.label, "settings": target.settings, "has_record": True}
                    connection.execute(targets.insert().values(key | about))

    def write(self, target: Target, put: Iterable[Record] = (), drop: Iterable[str] = ()) -> None:
        key = self._key(target)
        rows = {record.address: key | _row(record) for record in put}
        addresses = iter({*drop, *rows})
        with self._turn:
            with self._database.write() as connection:
                while some := list(islice(addresses, 500)):
                    stale = records.delete().filter_by(**key).where(records.c.address.in_(some))
                    connection.execute(stale)
                if rows:
                    connection.execute(records.insert(), list(rows.values()))
                if (target.block, target.id) not in self._noted:
                    connection.execute(targets.delete().filter_by(**key))
                    about = {"label": target.label, "settings": target.settings}
                    connection.execute(targets.insert().values(key | about))
            self._noted.add((target.block, target.id))

    def _key(self, target: Target) -> dict[str, object]:
        return {"stack": self._stack, "block": target.block, "target": target.id}


def forget(connection: sa.Connection, stack: str) -> None:
    """Drop all that is known of a stack, and of where it lives."""
    for table in (records, targets):
        connection.execute(table.delete().filter_by(stack=stack))


def _record(details: dict[str, Any], **columns: Any) -> Record:
    if successor := details.get("successor"):
        details = details | {"successor": Record(**successor)}
    return Record(**columns, **details)


def _row(record: Record) -> dict[str, object]:
    details = {name: value for name in _DETAILS if (value := getattr(record, name))}
    details |= {"successor": dataclasses.asdict(record.successor)} if record.successor else {}
    return {"address": record.address, "kind": record.kind, "id": record.id, "details": details}
