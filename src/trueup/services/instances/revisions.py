"""Revisions: attributes, and the stack that was rendered from them."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from typing import Any

import sqlalchemy as sa

from trueup.allocation import rows
from trueup.model.change import HIDDEN
from trueup.model.errors import RefusedError
from trueup.model.spec import MayUse
from trueup.services.catalog import attributes
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.definition import Instance, RenderContext, Service
from trueup.services.catalog.shape import Data
from trueup.services.instances import references, tenancy
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.references import Reading
from trueup.services.instances.vault import Vault
from trueup.store.database import Database
from trueup.store.tables.instances import revisions

FORMAT = 1
_ONE = (revisions.c.instance == sa.bindparam("whose"), revisions.c.number == sa.bindparam("which"))
_READ, _WRITE = sa.select(revisions).where(*_ONE), revisions.update().where(*_ONE)


@dataclass(frozen=True)
class Revision:
    """Allocation completes it. Once it has a stack, only `child_outputs` changes."""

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
    child_outputs: Data = field(default_factory=dict)
    """By key, those that its stack was last deployed with."""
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
    def __init__(self, database: Database, vault: Vault, catalog: Catalog) -> None:
        self._database, self.vault, self._catalog = database, vault, catalog

    def get(self, instance: InstanceRecord, number: int) -> Revision:
        with self._database.read() as connection:
            return self.read(connection, instance, number)

    def read(self, connection: sa.Connection, instance: InstanceRecord, number: int) -> Revision:
        row = connection.execute(_READ, {"whose": instance.id, "which": number}).one()
        if row.format != FORMAT:
            raise RefusedError(
                f"{instance.label} was last changed by a newer trueup. Upgrade trueup."
            )
        content = row.content or json.loads(self.vault.unseal(row.sealed))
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
            row |= {"content": None, "sealed": self.vault.seal(connection, json.dumps(content))}
        else:
            row |= {"content": content, "sealed": None}
        which = {"whose": instance.id, "which": revision.number}
        if not connection.execute(_WRITE, row | which).rowcount:
            connection.execute(revisions.insert(), key | row)

    def may_use(self, instance: InstanceRecord, revision: Revision) -> MayUse:
        return tenancy.Boundary(self._database, instance, revision.attributes, self._catalog).allows

    def render_context(
        self, instance: InstanceRecord, secrets: set[str], noting: int | None = None
    ) -> RenderContext:
        """Other instances are read on demand. Their secrets are then added to `secrets`.

        With `noting`, what is read is noted under that revision, which sees the same from then on.
        """

        def refer(service: type[Service], name: str, team: str = instance.team) -> Instance[Any]:
            @cache
            def reading() -> Reading:
                return self._reading(instance, noting, service, name, team)

            @cache
            def loaded() -> Service:
                other = reading().target
                data = self.get(other, reading().revision).current(service)
                secrets.update(attributes.secrets(service, data))
                onward = partial(refer, team=other.team)
                around = RenderContext(other.id, other.name, other.team, onward, reading().outputs)
                return attributes.load(service, data, around)

            return Instance(name, loaded, lambda: Outputs(reading().outputs))

        return RenderContext(instance.id, instance.name, instance.team, refer, instance.outputs)

    def scope_behind(
        self,
        instance: InstanceRecord,
        noting: int | None,
        service: type[Service],
        name: str,
        path: str,
    ) -> str:
        """The scope in which an instance that it refers to took the value at `path`."""
        reading = self._reading(instance, noting, service, name, instance.team)
        with self._database.read() as connection:
            held = rows.held_by(connection, reading.target.id, revision=reading.revision, path=path)
        return str(held[0].scope) if held else ""

    def team_behind(self, instance: InstanceRecord, service: type[Service], name: str) -> str:
        """The team of an instance that it refers to."""
        with self._database.read() as connection:
            return references.find(connection, instance.team, service, name).team

    def outdated(
        self, connection: sa.Connection, instance: InstanceRecord, number: int
    ) -> list[InstanceRecord]:
        """The instances that have changed since this revision read them."""
        readings = references.readings(connection, instance, number)
        return [each.target for each in readings if self._has_changed(connection, each)]

    def _has_changed(self, connection: sa.Connection, reading: Reading) -> bool:
        other = reading.target
        if reading.is_latest:
            return False
        if reading.is_released or not other.active or reading.outputs != other.outputs:
            return True
        then, now = (self.read(connection, other, n) for n in (reading.revision, other.active))
        return then.attributes != now.attributes

    def _reading(
        self,
        instance: InstanceRecord,
        noting: int | None,
        service: type[Service],
        name: str,
        team: str,
    ) -> Reading:
        with self._database.write() if noting else self._database.read() as connection:
            traits = service.__traits__
            for earlier in references.readings(connection, instance, noting) if noting else ():
                other = earlier.target
                is_meant = (other.service, other.name) == (traits.name, name)
                if is_meant and (traits.shared or other.team == team) and not earlier.is_released:
                    return earlier
            other = references.find(connection, team, service, name, locking=bool(noting))
            if other.active is None:
                raise RefusedError(f"{other.label} is not active")
            reading = Reading(other, other.active, other.outputs)
            if noting and other.id != instance.id:
                references.note(connection, instance, noting, reading)
            return reading


def shown(connection: sa.Connection, instance: InstanceRecord, number: int) -> Data:
    query = sa.select(revisions.c.shown).filter_by(instance=instance.id, number=number)
    data: Data = connection.execute(query).scalar_one()
    return data
