"""The lifecycle of a catalog's instances: accept an order, then reconcile the instance."""

import copy
import threading
import uuid
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import replace
from typing import Self

import sqlalchemy as sa

from trueup.allocation import admin
from trueup.allocation.pools import Pool
from trueup.allocation.sessions import AllocatorSessions
from trueup.model.errors import InputError, Problem, ProblemsError, RefusedError, TrueupError
from trueup.model.spec import StackSpec
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.shape import Data
from trueup.services.errors import PoolMismatchError
from trueup.services.instances import pauses, queries, references, wakeups
from trueup.services.instances.concealment import conceal_new_secrets
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions, shown
from trueup.services.instances.vault import Vault
from trueup.services.orders.accept import OrderHandler
from trueup.services.orders.automatic import AutomaticOrders
from trueup.services.orders.checks import check_state, instance_for, rollback_target
from trueup.services.orders.next_revision import next_revision
from trueup.services.orders.order import Order
from trueup.services.orders.outline import Outline
from trueup.services.orders.preview import Previewer
from trueup.services.reconcile import render
from trueup.services.reconcile.deployer import Deployer, StoppedError
from trueup.services.reconcile.reconciler import InstanceReconciler

_EDITS = ("create", "update", "migrate")


class Lifecycle:
    """Threads and processes may work on one database at once. Leaving it closes its allocators."""

    def __init__(self, catalog: Catalog, deployer: Deployer, vault: Vault | None = None) -> None:
        self.catalog, self.deployer, self.database = catalog, deployer, deployer.database
        self.sessions = AllocatorSessions()
        self.vault = vault or Vault(self.database)
        self._revisions = Revisions(self.database, self.vault, catalog)
        conceal_new_secrets(self.database, self._revisions, catalog)
        own = (pool for pool in catalog.pools.values() if isinstance(pool, Pool))
        self._shrunk = [pool for pool in own if not admin.fits(self.database, pool)]
        with self.database.read() as connection:
            self._has_pool_mismatches = any(self._pool_mismatches(connection))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        problems = self.sessions.close()
        if problems and (error is None or isinstance(error, TrueupError)):
            earlier = str(error or "").splitlines()
            raise ProblemsError(*earlier, *problems) from error

    def with_deployer(self, deployer: Deployer) -> Self:
        """The same catalog and open allocators, with another way to the clouds and the database."""
        other = copy.copy(self)
        other.deployer, other.database = deployer, deployer.database
        other._revisions = Revisions(deployer.database, self.vault, self.catalog)
        return other

    def accept(self, order: Order, connection: sa.Connection | None = None) -> InstanceRecord:
        """Check an order and store it. `connection` is a `Database.write()` to take part in."""
        service = self.catalog.service(order.service)
        with nullcontext(connection) if connection else self.database.write() as joined:
            pauses.check_not_restored(joined)
            if order.operation in (*_EDITS, "follow", "replay"):
                self.check_pools(joined)
            return OrderHandler(joined, self._revisions, service, order, self._same).accept()

    def reconcile(
        self, id: str, stop: threading.Event | None = None, wait: bool = True
    ) -> InstanceRecord:
        """Work until the instance rests or waits, with every accepted order seen. Safe to repeat.

        A failure of the work is in the state that it returns. It raises BusyError (without
        `wait`), StoppedError, DatabaseError, and OpenError once the instance rests.
        """
        with self.database.read() as connection:
            instance = queries.by_id(connection, id)
        orders = AutomaticOrders(self.catalog, self._revisions, self.accept)
        tools = (self.catalog, self._revisions, self.deployer, self.sessions, orders)
        try:
            return InstanceReconciler(instance, *tools, stop or threading.Event()).run(wait)
        except StoppedError:
            raise StoppedError(f"Stopped. `service retry` finishes {instance.label}.") from None

    def reconcile_with_others(self, id: str, stop: threading.Event | None = None) -> InstanceRecord:
        """Where there is no worker: also reconcile every instance that this one's work wakes."""
        near, due = {id}, [id]
        while due:
            for each in due:
                instance = self.reconcile(each, stop)
                with self.database.read() as connection:
                    near |= queries.ever_ordered_by(connection, each) | {instance.parent or each}
                    near |= references.neighbours(connection, instance)
            due = [each for each in self.woken() if each in near]
        with self.database.read() as connection:
            return queries.by_id(connection, id)

    def woken(self) -> list[str]:
        """The ids of the instances that need their reconciler, though nobody has ordered that."""
        with self.database.read() as connection:
            due = wakeups.due(connection, self.catalog.services)
            return [] if due and pauses.is_paused(connection, pauses.RESTORED) else due

    def preview(self, order: Order) -> Data:
        """Its `refusals` include what would keep the order from being accepted."""
        return self._with_refusal(order, lambda instance: self._effects_on(instance, order))

    def _with_refusal(self, order: Order, preview: Callable[[InstanceRecord], Data]) -> Data:
        """If there is no plan to put the refusal in, it is raised."""
        service = self.catalog.service(order.service)
        with self.database.read() as connection:
            instance = instance_for(connection, service, order)
            try:
                pauses.check_not_restored(connection)
                check_state(connection, self._revisions, service, instance, order)
                refusal = None
            except RefusedError as error:
                refusal = error
        if refusal is None:
            return preview(instance)
        try:
            found = preview(instance)
        except TrueupError:
            raise refusal from None
        return found | {"refusals": [{"address": None, "reason": str(refusal)}, *found["refusals"]]}

    def effects(self, order: Order, lineage: tuple[str, ...] = ()) -> Data:
        """Those of an order, once accepted. For a child, `lineage` has its ancestors' services."""
        with self.database.read() as connection:
            instance = instance_for(connection, self.catalog.service(order.service), order)
        return self._effects_on(instance, order, lineage)

    def _effects_on(
        self, instance: InstanceRecord, order: Order, lineage: tuple[str, ...] = ()
    ) -> Data:
        service = self.catalog.service(order.service)
        if not instance.version:  # one stack name for all, so that previews leave no locks
            instance = replace(instance, id=str(uuid.UUID(int=0)))
        with self.database.read() as connection:
            if order.operation in _EDITS:
                self.check_pools(connection)
                revision = next_revision(
                    connection, self._revisions, service, instance, order
                ).revision
            elif order.operation == "rollback":
                number = rollback_target(instance)
                masked = shown(connection, instance, number)
            elif order.operation == "delete":
                number, masked = max(instance.live, default=0), None
            elif order.operation == "forget":
                number, masked = 0, None
            else:
                raise InputError(f"there is no preview of {order.operation}")
        undo_after = number if order.operation == "rollback" else None
        previewer = self._previewer(instance, lineage, undo_after)
        if order.operation in _EDITS:
            return previewer.of_unrendered(revision)
        stored = self._revisions.get(instance, number) if number else None
        if stored and undo_after and undo_after != instance.active:
            with self.database.read() as connection:
                is_outdated = self._revisions.outdated(connection, instance, number)
            if is_outdated:
                return previewer.of_unrendered(replace(stored, adopting=False, requests={}))
        return previewer.of_stored(stored, masked, destroying=order.operation == "delete")

    def is_current(self, order: Order) -> bool:
        """Whether an active instance is what the catalog would make of it now."""
        service = self.catalog.service(order.service)
        with self.database.read() as connection:
            instance = instance_for(connection, service, order)
            made = next_revision(connection, self._revisions, service, instance, order)
        return bool(instance.active) and not made.changes and self._same(instance, made.revision)

    def stack(self, instance: InstanceRecord) -> StackSpec | None:
        """The stack that was stored with the active revision."""
        if not instance.active:
            return None
        revision = self._revisions.get(instance, instance.active)
        return render.deployable(self._revisions, instance, revision)

    def pending_preview(self, instance: InstanceRecord) -> Data:
        """The preview of its proposal, else of its unfinished work, else of staying as it is."""
        if not (instance.proposal or instance.phase == "failed"):
            return self._pending_effects(instance)
        names = (instance.service, instance.name, instance.team)
        order = Order("approve" if instance.proposal else "retry", *names, parent=instance.parent)
        return self._with_refusal(order, self._pending_effects)

    def _pending_effects(self, instance: InstanceRecord) -> Data:
        proposal, previewer = instance.proposal, self._previewer(instance)
        if (proposal.operation if proposal else instance.goal) == "delete":
            last = max(instance.live, default=0)
            stored = self._revisions.get(instance, last) if last else None
            return previewer.of_stored(stored, None, destroying=True)
        candidate = instance.candidate if instance.goal == "deploy" else None
        if not (number := instance.proposed or candidate or instance.active):
            return previewer.of_stored(None, None, destroying=False)
        revision = self._revisions.get(instance, number)
        if revision.stack is None:
            return previewer.of_unrendered(revision)
        with self.database.read() as connection:
            masked = shown(connection, instance, number)
        return previewer.of_stored(revision, masked, destroying=False)

    def changed_secrets(self, instance: InstanceRecord) -> list[str]:
        """The paths of those that its candidate changes."""
        number = instance.proposed or instance.candidate
        if not (number and instance.active):
            return []
        return self._previewer(instance).changed_secrets(self._revisions.get(instance, number))

    def target_stack(self, instance: InstanceRecord) -> StackSpec | None:
        """The stack of the candidate, if that has been rendered, else of the active revision."""
        if instance.candidate and instance.goal == "deploy":
            revision = self._revisions.get(instance, instance.candidate)
            if revision.stack is not None:
                return render.deployable(self._revisions, instance, revision, revision.adopting)
        return self.stack(instance)

    def check_pools(self, connection: sa.Connection) -> None:
        """Refuses a catalog whose pools have lost values that are in use."""
        problems: list[Problem] = []
        for pool in self._shrunk:
            problems += admin.shrunk(connection, pool)
        if self._has_pool_mismatches:
            problems += self._pool_mismatches(connection)
        if problems:
            raise PoolMismatchError(*problems)

    def _pool_mismatches(self, connection: sa.Connection) -> Iterator[Problem]:
        catalog = self.catalog
        yield from admin.abandoned(connection, catalog.sources, catalog.services)
        for pool in catalog.pools.values():
            scoped = catalog.is_scoped(pool) if isinstance(pool, Pool) else None
            yield from admin.reshaped(connection, pool, scoped)

    def _same(self, instance: InstanceRecord, revision: Revision) -> bool:
        return self._previewer(instance).changes_nothing(revision)

    def _previewer(
        self, instance: InstanceRecord, lineage: tuple[str, ...] = (), undo_after: int | None = None
    ) -> Previewer:
        service, revisions = self.catalog.service(instance.service), self._revisions
        outline = Outline(
            service, instance, self.database, revisions, self.effects, lineage, undo_after
        )
        return Previewer(service, instance, revisions, self.deployer, self.sessions, outline)
