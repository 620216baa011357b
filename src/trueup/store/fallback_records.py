"""Stack records, for the clouds that can store none."""

import time
from collections.abc import Mapping

import sqlalchemy as sa

from trueup.provider.records import OvertakenError, StoredRecord, record_key
from trueup.store.database import Database, metadata

fallback_records = sa.Table(
    "fallback_records",
    metadata,
    sa.Column("target", sa.Text, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("content", sa.Text, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("renewed", sa.Float, nullable=False),
)


class SqlRecords:
    def __init__(self, database: Database, target: str) -> None:
        self._database, self._target = database, target

    def read(self) -> Mapping[str, StoredRecord]:
        query = sa.select(fallback_records).filter_by(target=self._target)
        with self._database.read() as connection:
            return {
                row.key: StoredRecord("the database", row.content, row.holder, row.renewed)
                for row in connection.execute(query)
            }

    def renewal(self, stored: StoredRecord) -> tuple[float, float]:
        return stored.raw, time.time()

    def lock(self, stack: str, seen: StoredRecord | None, content: str, holder: str) -> "_RowLock":
        key = {"target": self._target, "key": record_key(stack)}
        lock = _RowLock(self._database, key | {"holder": holder})
        if seen:
            unchanged = key | {"holder": seen.holder, "renewed": seen.raw}
            lock.update(unchanged, content=content, holder=holder)
            return lock
        row = key | {"content": content, "holder": holder, "renewed": time.time()}
        try:
            with self._database.write() as connection:
                connection.execute(fallback_records.insert(), row)
        except sa.exc.IntegrityError:
            raise OvertakenError from None
        return lock

    def discard(self, stack: str) -> None:
        _RowLock(self._database, {"target": self._target, "key": record_key(stack)}).delete()


class _RowLock:
    def __init__(self, database: Database, held: Mapping[str, object]) -> None:
        self._database, self._held = database, held

    def save(self, content: str | None) -> None:
        self.update(self._held, **({} if content is None else {"content": content}))

    def release(self, content: str) -> None:
        self.update(self._held, content=content, holder=None)

    def delete(self) -> None:
        with self._database.write() as connection:
            connection.execute(fallback_records.delete().filter_by(**self._held))

    def update(self, condition: Mapping[str, object], **values: object) -> None:
        change = fallback_records.update().filter_by(**condition)
        with self._database.write() as connection:
            if not connection.execute(change.values(renewed=time.time(), **values)).rowcount:
                raise OvertakenError
