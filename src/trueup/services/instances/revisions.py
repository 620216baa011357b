"""Revisions: attributes, and the stack that was rendered from them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import sqlalchemy as sa

from trueup.model.change import HIDDEN
from trueup.model.errors import RefusedError
from trueup.services.catalog import attributes
from trueup.services.catalog.definition import Instance, RenderContext, Service
from trueup.services.catalog.shape import Data
from trueup.services.instances import queries
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.vault import Vault
from trueup.store.database import Database
from trueup.store.tables.instances import revisions

FORMAT = 1


@dataclass(frozen=True)
class Revision:
    """Allocation completes it. Once it has a stack, it never changes."""

    number: int
    service_version: int
    attributes: Data = field(repr=False)
    requests: Data = field(default_factory=dict, repr=False)
    """By path, the values that were asked for."""
    adopting: bool = False
    filled_by: list[str] = field(default_factory=list)
    """The custom allocators that have had their turn."""
    stack: dict[str, Any] | None = field(default=None, repr=False)
    has_secrets: bool = False
    """Whether its stack has any."""
    secrets: frozenset[str] = field(default=frozenset(), repr=False, compare=False)
    """Those of its attributes when it was stored, which the class may no longer know of."""

    def current(self, service: type[Service]) -> Data:
        """Its attributes, for the class as it is now."""
        return attributes.migrated(service, self.attributes, self.service_version, self.secrets)


class Outputs(Mapping[str, Any]):
    """For a catalog's code, which would otherwise go on to deploy a mask."""

    def __init__(self, shown: Data) -> None:
        self._shown = shown

    def __getitem__(self, name: str) -> Any:
        if any(HIDDEN in str(each) for each in attributes.scalars(self._shown[name])):
            raise RefusedError(f"output '{name}' holds a secret. Read the attribute that has it.")
        return self._shown[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._shown)

    def __len__(self) -> int:
        return len(self._shown)


class Revisions:
    def __init__(self, database: Database, vault: Vault) -> None:
        self._database, self._vault = database, vault

    def get(self, instance: InstanceRecord, number: int) -> Revision:
        with self._database.read() as connection:
            return self.read(connection, instance, number)

    def read(self, connection: sa.Connection, instance: InstanceRecord, number: int) -> Revision:
        query = sa.select(revisions).filter_by(instance=instance.id, number=number)
        row = connection.execute(query).one()
        if row.format != FORMAT:
            raise RefusedError(f"{instance.label} was last changed by a newer trueup")
        content = row.content or json.loads(self._vault.unseal(row.sealed))
        given, visible = (set(attributes.scalars(d)) for d in (content["attributes"], row.shown))
        secrets = frozenset(map(str, given - visible))
        return Revision(number, row.service_version, **content, secrets=secrets)

    def write(
        self, connection: sa.Connection, instance: InstanceRecord, revision: Revision, shown: Data
    ) -> None:
        """`shown` are its attributes with the secrets masked."""
        content = {name: value for name, value in vars(revision).items() if name != "secrets"}
        key = {"instance": instance.id, "number": content.pop("number")}
        row = {"format": FORMAT, "service_version": content.pop("service_version"), "shown": shown}
        if revision.has_secrets or shown != revision.attributes:
            row |= {"content": None, "sealed": self._vault.seal(connection, json.dumps(content))}
        else:
            row |= {"content": content, "sealed": None}
        if not connection.execute(revisions.update().filter_by(**key), row).rowcount:
            connection.execute(revisions.insert(), key | row)

    def render_context(self, instance: InstanceRecord, secrets: set[str]) -> RenderContext:
        """Other instances are read on demand. Their secrets are then added to `secrets`."""

        def refer(service: type[Service], name: str) -> Instance[Any]:
            @cache
            def other() -> InstanceRecord:
                with self._database.read() as connection:
                    return queries.by_name(connection, service.__traits__.name, name, instance.team)

            @cache
            def loaded() -> Service:
                if (number := other().active) is None:
                    raise RefusedError(f"{other().label} is not active")
                data = self.get(other(), number).current(service)
                secrets.update(attributes.secrets(service, data))
                return attributes.load(service, data, self.render_context(other(), secrets))

            return Instance(name, loaded, lambda: Outputs(other().outputs))

        return RenderContext(instance.id, instance.name, instance.team, refer, instance.outputs)


def shown(connection: sa.Connection, instance: InstanceRecord, number: int) -> Data:
    query = sa.select(revisions.c.shown).filter_by(instance=instance.id, number=number)
    data: Data = connection.execute(query).scalar_one()
    return data
