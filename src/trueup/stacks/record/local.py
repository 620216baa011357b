"""What the database has of a stack, beside its record."""

from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING

from trueup.model.ledger import Claims, Record, Target
from trueup.provider.records import StoredRecord
from trueup.store.default import DefaultDatabase

if TYPE_CHECKING:
    from trueup.store.database import Database
    from trueup.store.fallback_records import SqlRecords
    from trueup.store.ledger import SqlLedger


class LocalState:
    """The default database is opened only for a question that it may have an answer to."""

    def __init__(self, database: "Database | DefaultDatabase") -> None:
        self._database = database

    def targets(self, stack: str) -> list[Target]:
        return self._ledger(stack).targets() if self._exists else []

    def records(self, stack: str, target: Target) -> list[Record]:
        return self._ledger(stack).records(target) if self._has_ledgers else []

    def claims(self, stack: str, target: Target, kinds: Collection[str]) -> Claims:
        return self._ledger(stack).claims(target, kinds) if self._has_ledgers else {}

    def hand_over(self, stack: str, visited: Sequence[Target], staying: Collection[str]) -> None:
        self._ledger(stack).hand_over(visited, staying)

    def fallback_records(self, target: Target) -> Mapping[str, StoredRecord]:
        return self.fallback(target).read() if self._exists else {}

    def fallback(self, target: Target) -> "SqlRecords":
        from trueup.store.fallback_records import SqlRecords

        return SqlRecords(opened(self._database), target.id)

    def _ledger(self, stack: str) -> "SqlLedger":
        from trueup.store.ledger import SqlLedger

        return SqlLedger(opened(self._database), stack)

    @property
    def _exists(self) -> bool:
        return not isinstance(self._database, DefaultDatabase) or self._database.file.exists()

    @property
    def _has_ledgers(self) -> bool:
        return not isinstance(self._database, DefaultDatabase) or self._database.has_ledgers


def opened(database: "Database | DefaultDatabase") -> "Database":
    return database.opened if isinstance(database, DefaultDatabase) else database
