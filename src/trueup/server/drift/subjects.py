"""What is kept true: active instances and managed stacks, behind one interface."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Protocol

import sqlalchemy as sa

from trueup.model.mark import is_instance_id
from trueup.model.spec import StackSpec
from trueup.server.managed_stacks import queries as stack_queries
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.server.managed_stacks.record import ManagedStack
from trueup.services.instances import history, queries, references, wakeups
from trueup.services.instances.history import ACTOR
from trueup.services.instances.record import InstanceRecord
from trueup.services.lifecycle import Lifecycle
from trueup.services.reconcile.deployer import Deployed
from trueup.store.tables.instances import instances


@dataclass(frozen=True)
class HealthUpdate:
    health: str
    action: str
    """What the history calls it."""
    reason: str = ""
    deployed: Deployed | None = None
    is_news: bool = False
    """It belongs in the history, even if the health stays as it was."""


class Subject(Protocol):
    """As it was when it was read."""

    @property
    def name(self) -> str:
        """That of its stack."""

    @property
    def label(self) -> str: ...

    @property
    def health(self) -> str: ...

    @property
    def wants_repair(self) -> bool: ...

    def spec(self) -> StackSpec: ...

    def update_health(self, connection: sa.Connection, update: HealthUpdate) -> bool:
        """False, and nothing is stored, if it has changed since: then the update is stale."""


@dataclass(frozen=True)
class _Instance:
    lifecycle: Lifecycle
    seen: InstanceRecord

    @property
    def name(self) -> str:
        return self.seen.id

    @property
    def label(self) -> str:
        return f"{self.seen.label} of team {self.seen.team}"

    @property
    def health(self) -> str:
        return self.seen.health

    @property
    def wants_repair(self) -> bool:
        service = self.lifecycle.catalog.services.get(self.seen.service)
        return service is not None and service.__traits__.on_drift == "repair"

    def spec(self) -> StackSpec:
        spec = self.lifecycle.stack(self.seen)
        assert spec
        return spec

    def update_health(self, connection: sa.Connection, update: HealthUpdate) -> bool:
        now = queries.by_id(connection, self.seen.id, locking=True)
        if (now.generation, now.resources) != (self.seen.generation, self.seen.resources):
            return False
        if update.deployed:
            now = replace(now, outputs=update.deployed.outputs, resources=update.deployed.resources)
            references.wake_referrers(connection, now)
            wakeups.add(connection, [now.parent, now.id if now.progress.children else None])
        if update.deployed or update.is_news or now.health != update.health:
            queries.store(connection, replace(now, health=update.health))
            history.announce(connection, now, ACTOR, update.action, update.reason, now.active)
        return True


@dataclass(frozen=True)
class _Stack:
    lifecycle: Lifecycle
    seen: ManagedStack

    @property
    def name(self) -> str:
        return self.seen.name

    @property
    def label(self) -> str:
        return f"stack '{self.name}'"

    @property
    def health(self) -> str:
        return self.seen.health

    @property
    def wants_repair(self) -> bool:
        return self.seen.on_drift == "repair"

    def spec(self) -> StackSpec:
        return self.seen.spec(self.lifecycle.vault)

    def update_health(self, connection: sa.Connection, update: HealthUpdate) -> bool:
        now = stack_queries.find(connection, self.name, locking=True)
        if now is None or (now.version, now.resources) != (self.seen.version, self.seen.resources):
            return False
        if update.deployed:
            now = replace(now, outputs=update.deployed.outputs, resources=update.deployed.resources)
        if update.deployed or update.is_news or now.health != update.health:
            stack_queries.store(connection, replace(now, health=update.health))
            stack_queries.announce(connection, now, ACTOR, update.action, update.reason)
        return True


def named(lifecycle: Lifecycle, name: str) -> Subject | None:
    """None unless it is active."""
    with lifecycle.database.read() as connection:
        if is_instance_id(name):
            instance = queries.by_id(connection, name)
            return _Instance(lifecycle, instance) if instance.work_phase == "active" else None
        stack = stack_queries.find(connection, name)
    return _Stack(lifecycle, stack) if stack and stack.phase == "active" else None


def every(lifecycle: Lifecycle) -> Iterator[Subject]:
    """The active ones that have anything in a cloud."""
    has_objects = sa.cast(instances.c.resources, sa.Text) != "{}"
    with lifecycle.database.read() as connection:
        query = sa.select(instances).filter_by(stage="active").where(has_objects)
        rows = connection.execute(query).all()
    yield from (_Instance(lifecycle, queries.from_row(row)) for row in rows)
    yield from (_Stack(lifecycle, s) for s in ManagedStacks(lifecycle).all() if s.phase == "active")
