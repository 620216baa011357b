"""What an instance may use of the other objects in its project, which teams may share."""

from collections.abc import Collection
from contextlib import suppress
from functools import cached_property

import sqlalchemy as sa

from trueup.model.graph import Live
from trueup.model.mark import is_instance_id
from trueup.services.catalog.attributes import scalars
from trueup.services.catalog.shape import Data
from trueup.services.errors import UnknownNameError
from trueup.services.instances import queries
from trueup.services.instances.record import InstanceRecord
from trueup.store.database import Database
from trueup.store.tables.instances import revisions


class Boundary:
    """`shared` names the services that any team may use."""

    def __init__(
        self,
        database: Database,
        instance: InstanceRecord,
        attributes: Data,
        shared: Collection[str],
    ) -> None:
        self._database, self._instance = database, instance
        self._attributes, self._shared = attributes, shared
        self._verdicts: dict[str, bool | None] = {}

    def allows(self, stack: str, live: Live) -> bool:
        """The catalog's own code may name an object of an operator's stack. An order may not."""
        if stack not in self._verdicts:
            self._verdicts[stack] = self._verdict(stack) if is_instance_id(stack) else None
        if (verdict := self._verdicts[stack]) is not None:
            return verdict
        return self._ordered.isdisjoint({live.id, live.name})

    def _verdict(self, id: str) -> bool | None:
        """None if this database does not know the instance."""
        with suppress(UnknownNameError), self._database.read() as connection:
            owner = queries.by_id(connection, id)
            services = {each.service for each in (owner, *queries.ancestors(connection, owner))}
            return owner.team == self._instance.team or not services.isdisjoint(self._shared)
        return None

    @cached_property
    def _ordered(self) -> set[str]:
        """Of a child's attributes, those count that came from an order for its ancestor."""
        texts = set(map(str, scalars(self._attributes)))
        if not self._instance.parent:
            return texts
        with self._database.read() as connection:
            root = queries.ancestors(connection, self._instance)[-1]
            shown = connection.scalars(sa.select(revisions.c.shown).filter_by(instance=root.id))
            return texts & set(map(str, scalars(list(shown))))
