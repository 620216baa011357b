"""An instance's ledger is in the catalog's database, but its neighbours may be stacks."""

from collections.abc import Collection, Iterable
from contextlib import suppress

from trueup.engine.observe.target import ConnectedTarget
from trueup.model.errors import PermanentError, TemporaryError
from trueup.model.ledger import Claims, Target
from trueup.provider.retry import optional
from trueup.stacks.record.claims import claims_in, joined, readable
from trueup.stacks.record.content import StackRecord
from trueup.store.database import Database
from trueup.store.ledger import SqlLedger


class InstanceLedger(SqlLedger):
    def __init__(self, database: Database, id: str, connections: Iterable[ConnectedTarget]) -> None:
        super().__init__(database, id)
        self._clouds = {connected.target.id: connected.cloud for connected in connections}
        self._stacks: dict[str, list[StackRecord]] = {}

    def claims(self, target: Target, kinds: Collection[str]) -> Claims:
        if not kinds:
            return {}
        user = self._clouds[target.id].defaults.get("user")
        return joined(super().claims(target, kinds), claims_in(self._in(target), kinds, user))

    def stack_records(self) -> list[StackRecord]:
        stored = (each for cloud in self._clouds.values() for each in cloud.records.read().values())
        return readable(stored)

    def _in(self, target: Target) -> list[StackRecord]:
        """An order does not wait for these. Without them, taking a part away needs consent."""
        if target.id not in self._stacks:
            self._stacks[target.id] = []
            with suppress(PermanentError, TemporaryError), optional():
                self._stacks[target.id] = readable(self._clouds[target.id].records.read().values())
        return self._stacks[target.id]
