"""Stacks that were handed to the server, to be kept true."""

import json
import threading
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import sqlalchemy as sa

from trueup.engine.outline import Outline
from trueup.engine.plan import plan_offline
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.clock import now
from trueup.model.description import Description
from trueup.model.errors import InputError, Problem, RefusedError, in_words
from trueup.model.fields import Download, LocalFile
from trueup.model.mark import is_instance_id
from trueup.model.provider import installed
from trueup.services.catalog.shape import Data
from trueup.services.errors import StaleError, StateConflictError, UnknownNameError
from trueup.services.instances import pauses
from trueup.services.instances.authorization import Authorization
from trueup.services.lifecycle import Lifecycle
from trueup.services.names import check_name
from trueup.services.reconcile.deployer import Deployed, StoppedError
from trueup.stacks import stored
from trueup.stacks.run import check_allowed
from trueup.store.database import DatabaseError
from trueup.store.tables.server import drift, kept_stacks

FORMAT = 1
OnDrift = Literal["repair", "report"]
_WORKING = ("deploying", "deleting")
_SHOWN = ("name", "version", "phase", "health", "error", "on_drift", "outputs", "updated")


@dataclass(frozen=True)
class ManagedStack:
    name: str
    authorization: Authorization
    version: int = 0
    """Rises with each upload and delete."""
    phase: Literal["deploying", "active", "failed", "deleting"] = "deploying"
    health: str = "unknown"
    error: str | None = None
    on_drift: OnDrift = "repair"
    format: int = FORMAT
    content: Data | None = field(default=None, repr=False)
    sealed: str | None = field(default=None, repr=False)
    """In place of `content`, if the stack has a secret."""
    outputs: Data = field(default_factory=dict)
    resources: Data = field(default_factory=dict)
    updated: str = ""

    def as_json(self) -> Data:
        return {name: getattr(self, name) for name in _SHOWN}


def read_upload(name: str, text: str, variables: Mapping[str, Any]) -> Description:
    """Raises InputError with every mistake that needs no cloud to find."""
    check_name("a stack's name", name)
    if is_instance_id(name):
        raise InputError("a stack cannot be called by a UUID: those name the stacks of instances")
    description = parse_untrusted(text, name, variables, installed())
    if problems := [*description.problems, *_reaching_out(description)]:
        raise InputError(*problems)
    if description.name != name:
        message = f"the stack is called '{description.name}', and its URL says '{name}'"
        raise InputError(Problem(message, description.origin(())))
    if not description.entries:
        raise InputError("the stack has no resources. To remove them all, delete it.")
    plan_offline(Outline(description, installed()))
    return description


def _reaching_out(description: Description) -> Iterator[Problem]:
    for entry in description.entries.values():
        for name, declared in installed().kind(entry.block, entry.kind).fields.items():
            if name in entry.fields and (declared.has(LocalFile) or declared.has(Download)):
                message = "the server reads no file and fetches no URL for an uploaded stack"
                yield entry.problem(f"{name}: {message}. Use `trueup apply`.", name)


def _from_row(row: sa.Row[Any]) -> ManagedStack:
    columns = row._asdict()
    authorization = Authorization.from_json(columns.pop("mandate"))
    return ManagedStack(authorization=authorization, **columns)


def _row(stack: ManagedStack) -> Data:
    row = vars(stack) | {"mandate": stack.authorization.as_json()}
    del row["authorization"]
    return row


def find(connection: sa.Connection, name: str, locking: bool = False) -> ManagedStack | None:
    query = sa.select(kept_stacks).filter_by(name=name)
    row = connection.execute(query.with_for_update() if locking else query).first()
    return _from_row(row) if row else None


def store(connection: sa.Connection, stack: ManagedStack) -> None:
    row = _row(stack) | {"updated": now()}
    connection.execute(kept_stacks.update().filter_by(name=stack.name), row)


class ManagedStacks:
    def __init__(self, lifecycle: Lifecycle) -> None:
        self._database, self._deployer = lifecycle.database, lifecycle.deployer
        self._vault = lifecycle.vault

    def all(self) -> list[ManagedStack]:
        with self._database.read() as connection:
            rows = connection.execute(sa.select(kept_stacks).order_by(kept_stacks.c.name))
            return [_from_row(row) for row in rows]

    def unfinished(self) -> list[str]:
        return [stack.name for stack in self.all() if stack.phase in _WORKING]

    def get(self, name: str) -> ManagedStack:
        with self._database.read() as connection:
            return _present(find(connection, name), name)

    def description(self, stack: ManagedStack) -> Description:
        if stack.format != FORMAT:
            raise RefusedError(f"stack '{stack.name}' was last changed by a newer trueup")
        content = stack.content or json.loads(self._vault.unseal(stack.sealed or ""))
        return stored.restore(content, lambda where, text: text)

    def check_ahead(
        self, description: Description, authorization: Authorization, destroying: bool
    ) -> None:
        """Refuse now what a worker would, so that an active stack goes on being kept true."""
        with self._database.read() as connection:
            stack = find(connection, description.name)
        if stack and stack.phase == "active":
            consent = authorization.consent
            check_allowed(self._deployer.plan(description, destroying), consent)

    def put(
        self,
        connection: sa.Connection,
        description: Description,
        on_drift: OnDrift,
        authorization: Authorization,
        expected_version: int | None,
    ) -> ManagedStack:
        secrets = []

        def note(where: str, text: str) -> str:
            secrets.append(where)
            return text

        content = stored.store(description, installed(), lambda text: False, note)
        sealed = self._vault.seal(connection, json.dumps(content)) if secrets else None
        stack = find(connection, description.name, locking=True)
        if stack is None:
            stack = ManagedStack(description.name, authorization)
            try:
                connection.execute(kept_stacks.insert(), _row(stack))
            except sa.exc.IntegrityError:
                raise StateConflictError(f"stack '{stack.name}' was uploaded just now") from None
        stack = replace(stack, content=None if sealed else content, sealed=sealed, format=FORMAT)
        stack = replace(stack, phase="deploying", on_drift=on_drift)
        return _start(connection, stack, authorization, expected_version)

    def delete(
        self,
        connection: sa.Connection,
        name: str,
        keep: bool,
        authorization: Authorization,
        expected_version: int | None,
    ) -> ManagedStack:
        """With `keep`, the server only lets go of it. Its objects stay, and so do their marks."""
        stack = replace(_present(find(connection, name, locking=True), name), phase="deleting")
        stack = _start(connection, stack, authorization, expected_version)
        if keep:
            _forget(connection, name)
        return stack

    def reconcile(self, name: str, stop: threading.Event) -> None:
        """Work until the stack rests, with every upload seen. Safe to repeat."""
        with self._database.lock(f"kept stack {name}"):
            while True:
                with self._database.read() as connection:
                    pauses.check_not_restored(connection)
                    stack = find(connection, name)
                if stack is None or stack.phase not in _WORKING:
                    return
                self._conclude(stack, self._deploy(stack, stop))

    def _deploy(self, stack: ManagedStack, stop: threading.Event) -> Deployed | str:
        """Or else why it failed."""
        consent = stack.authorization.consent
        try:
            description, destroying = self.description(stack), stack.phase == "deleting"
            return self._deployer.deploy(description, destroying, consent, lambda kept: None, stop)
        except (StoppedError, DatabaseError):
            raise
        except Exception as error:
            return in_words(error).replace("\0", "")

    def _conclude(self, seen: ManagedStack, outcome: Deployed | str) -> None:
        with self._database.write() as connection:
            stack = find(connection, seen.name, locking=True)
            if stack is None or (stack.version, stack.updated) != (seen.version, seen.updated):
                return
            if isinstance(outcome, str):
                store(connection, replace(stack, phase="failed", health="unknown", error=outcome))
            elif stack.phase == "deleting":
                _forget(connection, stack.name)
            else:
                stack = replace(stack, outputs=outcome.outputs, resources=outcome.resources)
                store(connection, replace(stack, phase="active", health="ok"))


def _present(stack: ManagedStack | None, name: str) -> ManagedStack:
    if stack is None:
        raise UnknownNameError(f"the server keeps no stack called {name[:80]!r}")
    return stack


def _start(
    connection: sa.Connection,
    stack: ManagedStack,
    authorization: Authorization,
    expected_version: int | None,
) -> ManagedStack:
    pauses.check_not_restored(connection)
    if expected_version not in (None, stack.version):
        raise StaleError(f"stack '{stack.name}' is at version {stack.version}. Look at it again.")
    stack = replace(
        stack, version=stack.version + 1, authorization=authorization, error=None, updated=now()
    )
    store(connection, stack)
    return stack


def _forget(connection: sa.Connection, name: str) -> None:
    connection.execute(kept_stacks.delete().filter_by(name=name))
    connection.execute(drift.delete().filter_by(subject=name))
    pauses.resume(connection, name)
