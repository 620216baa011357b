"""Accepting the upload or the delete of a stack, and then reconciling it."""

import json
import threading
from dataclasses import replace

import sqlalchemy as sa

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.clock import now
from trueup.model.errors import TrueupError
from trueup.model.spec import StackSpec
from trueup.provider.connection import installed
from trueup.server.logs import log
from trueup.server.managed_stacks import queries
from trueup.server.managed_stacks.reconciler import StackReconciler
from trueup.server.managed_stacks.record import FORMAT, WORKING, ManagedStack, OnDrift
from trueup.services.catalog.shape import Data
from trueup.services.errors import StaleError, StateConflictError, UnknownNameError
from trueup.services.instances import pauses
from trueup.services.instances.authorization import Authorization
from trueup.services.lifecycle import Lifecycle
from trueup.services.reconcile.loop import lock_name
from trueup.stacks import stored
from trueup.stacks.run import Consent, check_allowed


class ManagedStacks:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self._database, self._deployer = lifecycle.database, lifecycle.deployer
        self._vault = lifecycle.vault

    def all(self) -> list[ManagedStack]:
        with self._database.read() as connection:
            return queries.every(connection)

    def unfinished(self) -> list[str]:
        return [stack.name for stack in self.all() if stack.phase in WORKING]

    def get(self, name: str) -> ManagedStack:
        with self._database.read() as connection:
            return _present(queries.find(connection, name), name)

    def spec(self, stack: ManagedStack) -> StackSpec:
        return stack.spec(self._vault)

    def deployed(self, name: str) -> set[str]:
        """The addresses that have had an object. None, if the server keeps no such stack."""
        with self._database.read() as connection:
            stack = queries.find(connection, name)
        if stack is None:
            return set()
        return set(self.spec(stack).entries if stack.phase == "active" else stack.resources)

    def check_ahead(self, spec: StackSpec, authorization: Authorization, destroying: bool) -> None:
        """Refuse now what a worker would, so that an active stack goes on being kept true."""
        with self._database.read() as connection:
            stack = queries.find(connection, spec.name)
        if stack and stack.phase == "active":
            consent = authorization.consent
            check_allowed(self._deployer.plan(spec, destroying), consent)

    def put(
        self,
        connection: sa.Connection,
        spec: StackSpec,
        on_drift: OnDrift,
        authorization: Authorization,
        expected_version: int | None,
        reason: str = "",
    ) -> ManagedStack:
        secrets = []

        def note(where: str, text: str) -> str:
            secrets.append(where)
            return text

        content = stored.store(spec, installed(), lambda text: False, note)
        sealed = self._vault.seal(connection, json.dumps(content)) if secrets else None
        stack = queries.find(connection, spec.name, locking=True)
        if stack is None:
            stack = ManagedStack(spec.name, authorization)
            try:
                queries.insert(connection, stack)
            except sa.exc.IntegrityError:
                raise StateConflictError(
                    f"another request has just uploaded stack '{stack.name}'. Try again."
                ) from None
        stack = replace(stack, content=None if sealed else content, sealed=sealed, format=FORMAT)
        stack = replace(stack, phase="deploying", on_drift=on_drift)
        return _start(connection, stack, authorization, expected_version, "upload", reason)

    def delete(
        self,
        connection: sa.Connection,
        name: str,
        keep: bool,
        authorization: Authorization,
        expected_version: int | None,
        reason: str,
    ) -> ManagedStack:
        """With `keep`, the server only lets go of it. Its objects stay, and so do their marks."""
        stack = replace(
            _present(queries.find(connection, name, locking=True), name), phase="deleting"
        )
        action = "let_go" if keep else "delete"
        stack = _start(connection, stack, authorization, expected_version, action, reason)
        if keep:
            queries.forget(connection, name)
        return stack

    def history(self, name: str) -> list[Data]:
        with self._database.read() as connection:
            events = queries.history(connection, name)
            if not events:
                _present(queries.find(connection, name), name)
        return events

    def is_being_deleted(self, name: str) -> bool:
        """Whether its last order was a delete, which may have failed."""
        with self._database.read() as connection:
            return _last_order(connection, name) == "delete"

    def retry(
        self,
        connection: sa.Connection,
        name: str,
        authorization: Authorization,
        expected_version: int | None,
        reason: str,
    ) -> ManagedStack:
        """Go on with the upload or the delete that failed, with its consent and any more."""
        stack = _present(queries.find(connection, name, locking=True), name)
        if stack.phase != "failed":
            raise StateConflictError(f"stack '{name}' is {stack.phase}, and has nothing to retry")
        if (order := _last_order(connection, name)) is None:
            raise StateConflictError(
                f"stack '{name}' failed before it had a history. "
                "Upload it again, or delete it again."
            )
        stack = replace(stack, phase="deleting" if order == "delete" else "deploying")
        authorization = authorization.with_consent_of(stack.authorization)
        return _start(connection, stack, authorization, expected_version, "retry", reason)

    def reconcile(self, name: str, stop: threading.Event) -> None:
        """Work until the stack rests, with every upload seen. Safe to repeat."""
        StackReconciler(name, self._vault, self._deployer, stop).run()
        self.let_go(name)

    def let_go(self, name: str) -> None:
        """Tell the clouds of a stack that was deleted with `keep` that nobody manages it now.

        If they cannot be told, whoever applies the stack next learns how to take it. Raises
        BusyError while a worker has the stack, so that this cannot undo a new upload.
        """
        with self._database.lock(lock_name(name)):
            with self._database.read() as connection:
                if queries.find(connection, name):
                    return
            try:
                self._deployer.let_go(name)
            except TrueupError as error:
                log.warning("cannot let go", extra={"subject": name, "error": str(error)})

    def write_record(self, name: str, stop: threading.Event) -> None:
        """For a stack that has none, so that others are refused. The next sweep tries again."""
        try:
            with self._database.lock(lock_name(name)):
                expanded = ExpandedStack(self.spec(self.get(name)), installed())
                with self._deployer.writing(expanded, stop) as run:
                    run.apply(run.plan(targets=()), Consent())
        except TrueupError as error:
            log.warning("cannot write a record", extra={"subject": name, "error": str(error)})


def _present(stack: ManagedStack | None, name: str) -> ManagedStack:
    if stack is None:
        raise UnknownNameError(f"the server manages no stack called {name[:80]!r}")
    return stack


def _last_order(connection: sa.Connection, name: str) -> str | None:
    actions = [event["action"] for event in queries.history(connection, name)]
    return next((action for action in reversed(actions) if action in ("upload", "delete")), None)


def _start(
    connection: sa.Connection,
    stack: ManagedStack,
    authorization: Authorization,
    expected_version: int | None,
    action: str,
    reason: str,
) -> ManagedStack:
    pauses.check_not_restored(connection)
    if expected_version not in (None, stack.version):
        raise StaleError(
            f"stack '{stack.name}' is at version {stack.version}, not {expected_version}. "
            "It has changed meanwhile, so check it and send the request again."
        )
    stack = replace(
        stack, version=stack.version + 1, authorization=authorization, error=None, updated=now()
    )
    queries.store(connection, stack)
    queries.announce(connection, stack, authorization.actor, action, reason)
    return stack
