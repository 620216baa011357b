"""The step that takes a managed stack to rest. Unlike an instance, it is never rolled back."""

import threading
from collections.abc import Collection
from dataclasses import replace

import sqlalchemy as sa

from trueup.server.managed_stacks import queries
from trueup.server.managed_stacks.record import WORKING, ManagedStack
from trueup.services.instances.vault import Vault
from trueup.services.reconcile.deployer import Deployer
from trueup.services.reconcile.loop import ReconcileLoop, Superseded


class StackReconciler(ReconcileLoop[ManagedStack | None]):
    """A stack that has been deleted has no record."""

    def __init__(self, name: str, vault: Vault, deployer: Deployer, stop: threading.Event) -> None:
        super().__init__(name, f"stack '{name}'", deployer, stop)
        self._vault = vault

    def _read(self, connection: sa.Connection) -> ManagedStack | None:
        return queries.find(connection, self._stack)

    def _has_work(self) -> bool:
        return self._seen is not None and self._seen.phase in WORKING

    def _step(self) -> None:
        seen = self._seen
        assert seen
        spec, destroying = seen.spec(self._vault), seen.phase == "deleting"
        deployed = self._deploy(spec, destroying, seen.authorization.consent, self._begin)
        with self._database.write() as connection:
            if not (stack := self._unless_superseded(connection)):
                return
            if destroying:
                stack = replace(stack, phase="deleted")
                queries.forget(connection, stack.name)
            else:
                stack = replace(stack, outputs=deployed.outputs, resources=deployed.resources)
                stack = replace(stack, phase="active", health="ok")
                queries.store(connection, stack)
            queries.announce(connection, stack, stack.authorization.actor, "finished")

    def _begin(self, kept: set[str], made: Collection[str] = ()) -> None:
        with self._database.write() as connection:
            if not self._unless_superseded(connection):
                raise Superseded

    def _fail(self, error: Exception, message: str) -> None:
        with self._database.write() as connection:
            if stack := self._unless_superseded(connection):
                failed = replace(stack, phase="failed", health="unknown", error=message)
                queries.store(connection, failed)
                queries.announce(connection, failed, stack.authorization.actor, "failed", message)

    def _unless_superseded(self, connection: sa.Connection) -> ManagedStack | None:
        """The record, locked. Versions start again after a delete, so the time counts too."""
        stack, seen = queries.find(connection, self._stack, locking=True), self._seen
        assert seen
        if stack and (stack.version, stack.updated) == (seen.version, seen.updated):
            return stack
        return None
