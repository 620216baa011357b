"""What an instance may use of the other objects in its project, which teams may share."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from trueup.allocation import Allocator
from trueup.model.graph import Live
from trueup.model.mark import is_instance_id
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.literals import choices, literals
from trueup.services.catalog.shape import Data, allocated_slots
from trueup.services.errors import UnknownNameError
from trueup.services.instances import queries
from trueup.services.instances.record import InstanceRecord
from trueup.store.database import Database
from trueup.store.tables.instances import references, revisions

_LETTERS = r"[^\W\d_]"


@dataclass
class _Origins:
    """Where the texts in an instance's stack can come from."""

    held: set[str] = field(default_factory=set)
    """The values that its order holds."""
    ordered: set[str] = field(default_factory=set)
    """Those, and every other value of the team's that its `render` could build a name from."""
    offered: set[str] = field(default_factory=set)
    """The values that the team is not free to choose, such as a default or one from a pool."""
    written: set[str] = field(default_factory=set)
    """The literals of the catalog's code."""

    def is_named_by_the_order(self, live: Live) -> bool:
        id, name = live.id.casefold(), (live.name or "").strip().casefold()
        if id in self.held or (name and name in self.held):
            return True
        free, own = self.ordered - self.offered - {""}, (self.offered | self.written) - {""}
        if id in own or name in own:
            return False
        if all(any(part in text for text in free) for part in id.split("-")):
            return True
        spelled = [place for text in own for place in _places(text, name)]
        return _has_a_whole_value(name, free, spelled) or _needs_pieces(name, free, spelled)


def _has_a_whole_value(name: str, values: set[str], spelled: list[set[int]]) -> bool:
    """As words of its own, and not by chance within a longer text of the catalog's."""
    words = list(re.finditer(rf"{_LETTERS}+|\d+|.", name))
    starts, ends = {word.start() for word in words}, {word.end() - 1 for word in words}
    for value in values:
        for place in _places(value, name):
            is_whole = min(place) in starts and max(place) in ends
            if is_whole and not any(place < other for other in spelled):
                return True
    return False


def _needs_pieces(name: str, values: set[str], spelled: list[set[int]]) -> bool:
    """Whether the catalog's texts leave letters over, and the values have all of them."""
    covered = set[int]().union(*spelled)
    rest = "".join(" " if index in covered else each for index, each in enumerate(name))
    pieces = re.findall(f"{_LETTERS}+", rest)
    return bool(pieces) and all(any(piece in value for value in values) for piece in pieces)


def _places(text: str, name: str) -> list[set[int]]:
    """The indexes of each occurrence."""
    starts = (start for start in range(len(name)) if name.startswith(text, start))
    return [set(range(start, start + len(text))) for start in starts] if text in name else []


class Boundary:
    def __init__(
        self, database: Database, instance: InstanceRecord, attributes: Data, catalog: Catalog
    ) -> None:
        self._database, self._instance = database, instance
        self._attributes, self._catalog = attributes, catalog
        self._verdicts: dict[str, bool | None] = {}

    def allows(self, stack: str, live: Live) -> bool:
        """The catalog's own code may name an object of an operator's stack. An order may not."""
        if stack not in self._verdicts:
            self._verdicts[stack] = self._verdict(stack) if is_instance_id(stack) else None
        if (verdict := self._verdicts[stack]) is not None:
            return verdict
        return not self._origins.is_named_by_the_order(live)

    def _verdict(self, id: str) -> bool | None:
        """None if this database does not know the instance."""
        with suppress(UnknownNameError), self._database.read() as connection:
            owner = queries.by_id(connection, id)
            services = {each.service for each in (owner, *queries.ancestors(connection, owner))}
            return owner.team == self._instance.team or bool(services & self._catalog.shared)
        return None

    @cached_property
    def _origins(self) -> _Origins:
        """Of a child's attributes, those count as ordered that came from its ancestor's order."""
        own, texts = self._instance, set(_texts(self._attributes))
        origins = _Origins(offered=set(_texts(own.team)))
        with self._database.read() as connection:
            family = [own, *queries.ancestors(connection, own)]
            self._note_the_catalogs(origins, own, [self._attributes])
            origins.ordered = set(texts)
            for ancestor in family[1:]:
                orders = _ever_ordered(connection, ancestor)
                self._note_the_catalogs(origins, ancestor, orders)
                origins.ordered = set(_texts(orders))  # the last is the one that people order
            origins.held = texts & origins.ordered | set(_texts([each.name for each in family]))
            for other in _referred(connection, family):
                orders = _ever_ordered(connection, other)
                self._note_the_catalogs(origins, other, orders)
                if other.team == own.team:
                    origins.held.update(_texts([other.name, orders]))
                else:
                    origins.offered.update(_texts([other.name, orders, other.outputs]))
        origins.ordered |= origins.held
        return origins

    def _note_the_catalogs(
        self, origins: _Origins, instance: InstanceRecord, orders: list[Data]
    ) -> None:
        if (service := self._catalog.services.get(instance.service)) is None:
            return
        origins.written.update(_texts(list(literals(service))))
        origins.offered.update(_texts(choices(service)))
        for data in orders:
            for slot in allocated_slots(service, data):
                assert slot.attribute.allocation
                if not isinstance(slot.attribute.allocation.source, Allocator):  # reads the order
                    origins.offered.update(_texts(slot.value))


def _referred(connection: sa.Connection, users: list[InstanceRecord]) -> list[InstanceRecord]:
    query = sa.select(references.c.target).distinct()
    query = query.where(references.c.instance.in_([each.id for each in users]))
    return [queries.by_id(connection, id) for id in connection.scalars(query).all()]


def _ever_ordered(connection: sa.Connection, instance: InstanceRecord) -> list[Data]:
    return list(connection.scalars(sa.select(revisions.c.shown).filter_by(instance=instance.id)))


def _texts(value: Any) -> Iterator[str]:
    """With the keys of maps, and without what a catalog may tidy away: case and outer spaces."""
    if isinstance(value, dict):
        yield from _texts([*value, *value.values()])
    elif isinstance(value, list):
        for item in value:
            yield from _texts(item)
    elif value is not None:
        yield str(value).strip().casefold()
