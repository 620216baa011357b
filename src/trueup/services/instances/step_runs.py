"""The steps that have begun, and have not been undone."""

import json
from dataclasses import dataclass, field
from typing import Any

import sqlalchemy as sa

from trueup.services.instances.vault import Vault
from trueup.store.tables.instances import step_runs


@dataclass(frozen=True)
class StepRun:
    name: str
    revision: int
    operation: str
    after: bool
    has_undo: bool
    kept: bool = False
    """Its change went through. Until then, a rollback of that change undoes it."""
    content: dict[str, Any] = field(default_factory=dict, repr=False)
    """The `outputs` that it saw, and its `result` once it has one.

    With `stands_in`, the active revision's own run was undone before this one.
    """
    id: int | None = None

    @property
    def children(self) -> dict[str, int]:
        """By id, the revisions of the descendants whose values may be in the outputs it saw."""
        return dict(self.content.get("children", {}))


def of(connection: sa.Connection, vault: Vault, instance: str) -> list[StepRun]:
    """In the order in which they began."""
    runs = []
    query = sa.select(step_runs).filter_by(instance=instance).order_by(step_runs.c.id)
    for row in connection.execute(query):
        columns = row._asdict()
        del columns["instance"]
        if sealed := columns.pop("sealed"):
            columns["content"] = json.loads(vault.unseal(sealed))
        runs.append(StepRun(**columns))
    return runs


def store(connection: sa.Connection, vault: Vault | None, instance: str, run: StepRun) -> None:
    """With a vault, its content is sealed. It takes the place of its last try."""
    row = vars(run) | {"instance": instance, "sealed": None}
    del row["id"]
    if vault:
        row |= {"content": None, "sealed": vault.seal(connection, json.dumps(run.content))}
    same = {name: row[name] for name in ("instance", "name", "revision", "operation")}
    if not connection.execute(step_runs.update().filter_by(**same), row).rowcount:
        connection.execute(step_runs.insert(), row)


def drop(connection: sa.Connection, **columns: object) -> None:
    connection.execute(step_runs.delete().filter_by(**columns))


def keep(connection: sa.Connection, instance: str) -> None:
    """Of a step that has no undo, only the latest result is of any use."""
    own = step_runs.c.instance == instance
    latest = sa.select(sa.func.max(step_runs.c.id)).where(own).group_by(step_runs.c.name)
    useless = step_runs.c.id.not_in(latest.correlate(None))
    connection.execute(step_runs.delete().where(own, ~step_runs.c.has_undo, useless))
    connection.execute(step_runs.update().where(own).values(kept=True))


def revisions_to_undo(connection: sa.Connection, instance: str) -> set[int]:
    query = sa.select(step_runs.c.revision).filter_by(instance=instance, has_undo=True)
    return set(connection.scalars(query))
