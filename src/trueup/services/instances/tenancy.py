"""What an instance may use of the other objects in its project, which teams may share."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from trueup.model.graph import Live
from trueup.model.mark import is_instance_id
from trueup.services.catalog.shape import Data
from trueup.services.errors import UnknownNameError
from trueup.services.instances import queries
from trueup.services.instances.record import InstanceRecord
from trueup.store.database import Database
from trueup.store.tables.instances import instances, references, revisions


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
        return self._ordered.isdisjoint(_texts([live.id, live.name]))

    def _verdict(self, id: str) -> bool | None:
        """None if this database does not know the instance."""
        with suppress(UnknownNameError), self._database.read() as connection:
            owner = queries.by_id(connection, id)
            services = {each.service for each in (owner, *queries.ancestors(connection, owner))}
            return owner.team == self._instance.team or not services.isdisjoint(self._shared)
        return None

    @cached_property
    def _ordered(self) -> set[str]:
        """The texts that its team has chosen, also in the instances that it refers to.

        Of a child's attributes, those count that came from an order for its ancestor.
        """
        own, texts = self._instance, set(_texts(self._attributes))
        with self._database.read() as connection:
            family = [own, *queries.ancestors(connection, own)]
            if own.parent:
                texts &= _ever_ordered(connection, [family[-1].id])
            targets = sa.select(instances.c.id, instances.c.name).filter_by(team=own.team)
            targets = targets.join(references, references.c.target == instances.c.id)
            targets = targets.where(references.c.instance.in_([each.id for each in family]))
            referred = {row.id: row.name for row in connection.execute(targets)}
            names = [*(each.name for each in family), *referred.values()]
            return texts | _ever_ordered(connection, referred) | set(_texts(names))


def _ever_ordered(connection: sa.Connection, ids: Collection[str]) -> set[str]:
    query = sa.select(revisions.c.shown).where(revisions.c.instance.in_(list(ids)))
    return set(_texts(list(connection.scalars(query))))


def _texts(value: Any) -> Iterator[str]:
    """With the keys of maps, and without what a catalog may tidy away: case and outer spaces."""
    if isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value).strip().casefold()
