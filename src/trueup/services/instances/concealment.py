"""Hiding the values that were stored in the open, before their attribute became a secret."""

import json
from contextlib import suppress
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trueup.model.change import HIDDEN
from trueup.model.errors import RefusedError
from trueup.model.masking import Mask
from trueup.services.catalog import attributes
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data, walk
from trueup.services.instances import queries, step_runs
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revisions
from trueup.store import locks
from trueup.store.database import Database
from trueup.store.installation import installation
from trueup.store.tables import instances as tables
from trueup.store.tables.access import receipts
from trueup.store.tables.server import drift


def conceal_new_secrets(database: Database, revisions: Revisions, catalog: Catalog) -> None:
    """Quick, unless a service has other secret attributes than when this last ran."""
    with database.read() as connection:
        noted = {row.name: row.value for row in connection.execute(sa.select(installation))}
    for name, service in catalog.services.items():
        key, secret = f"secrets of {name}", catalog.secret_attributes(service)
        if noted.get(key, "[]") == json.dumps(secret):
            continue
        with database.write() as connection:
            locks.until_commit(connection, "new secrets")
            query = sa.select(tables.instances).filter_by(service=name).with_for_update()
            for row in connection.execute(query).all() if secret else ():
                _conceal(connection, revisions, service, queries.from_row(row))
            connection.execute(installation.delete().filter_by(name=key))
            connection.execute(installation.insert().values(name=key, value=json.dumps(secret)))


def _conceal(
    connection: sa.Connection, revisions: Revisions, service: type[Service], owner: InstanceRecord
) -> None:
    exposed: set[str] = set()
    labels: set[str] = set()
    query = sa.select(tables.revisions.c.number, tables.revisions.c.shown)
    for number, shown in connection.execute(query.filter_by(instance=owner.id)).all():
        revision = revisions.read(connection, owner, number)
        values = attributes.secrets(service, revision.attributes)
        with suppress(RefusedError):  # a migration may give the attribute another name
            values |= attributes.secrets(service, revision.current(service))
        masked = attributes.masked(service, shown)
        if revision.service_version != service.__traits__.version:
            masked = _without(masked, values)
        if masked != shown:
            revisions.write(connection, owner, revision, masked)
            exposed |= values
            labels |= {slot.label for slot in walk(service, revision.attributes) if slot.secret}
    if exposed or labels:
        _conceal_history(connection, owner, exposed, labels)
        _conceal_copies(connection, revisions, owner, Mask(exposed))


def _without(value: Any, secrets: set[str]) -> Any:
    """Unlike a mask, it hides whole values, however short."""
    if isinstance(value, dict):
        return {key: _without(item, secrets) for key, item in value.items()}
    if isinstance(value, list):
        return [_without(item, secrets) for item in value]
    return HIDDEN if str(value) in secrets else value


def _conceal_history(
    connection: sa.Connection, owner: InstanceRecord, exposed: set[str], labels: set[str]
) -> None:
    mask, events = Mask(exposed), tables.events

    def concealed(change: Data) -> Data:
        sides = {side: change[side] for side in ("before", "after") if change[side] is not None}
        if change["path"] in labels:
            return change | dict.fromkeys(sides, HIDDEN)
        return change | dict(mask(_without(sides, exposed)))

    for event in connection.execute(sa.select(events).filter_by(instance=owner.id)).all():
        row = {"reason": mask(event.reason), "changes": list(map(concealed, event.changes))}
        connection.execute(events.update().filter_by(sequence=event.sequence), row)


def _conceal_copies(
    connection: sa.Connection, revisions: Revisions, owner: InstanceRecord, mask: Mask
) -> None:
    shown = {name: mask(getattr(owner, name)) for name in ("error", "outputs", "resources")}
    queries.store(connection, replace(owner, **shown))
    for run in step_runs.of(connection, revisions.vault, owner.id):
        step_runs.store(connection, revisions.vault, owner.id, run)
    connection.execute(drift.delete().filter_by(subject=owner.id))
    answers = sa.select(receipts).where(sa.cast(receipts.c.answer, sa.Text).contains(owner.id))
    for receipt in connection.execute(answers).all():
        same = receipts.update().filter_by(team=receipt.team, key=receipt.key)
        connection.execute(same, {"answer": mask(receipt.answer)})
