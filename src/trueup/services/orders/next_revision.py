"""From an order's edits to the next revision, before anything is allocated."""

from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from trueup.allocation import Allocator, rows
from trueup.model.errors import InputError, Problem
from trueup.services.catalog import attributes, paths
from trueup.services.catalog.definition import Instance, Service
from trueup.services.catalog.shape import Data, allocated_slots
from trueup.services.instances import references
from trueup.services.instances.record import WORKING, InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.services.orders import edit
from trueup.services.orders.order import Order


@dataclass(frozen=True)
class NextRevision:
    revision: Revision
    changes: list[Data]
    targets: set[str]
    """The ids of the instances that it refers to."""


def next_revision(
    connection: sa.Connection,
    revisions: Revisions,
    service: type[Service],
    instance: InstanceRecord,
    order: Order,
) -> NextRevision:
    """Writes nothing. Raises InputError with every mistake."""
    base = _base(connection, revisions, service, instance)
    render_context = revisions.render_context(instance, set())
    targets = set()

    def refer(other: type[Service], name: str) -> Instance[Any]:
        targets.add(references.target(connection, instance, other, name))
        return render_context.refer(other, name)

    data = edit.edited(service, base.attributes, order, replace(render_context, refer=refer))
    adopting = order.adopt or (base.adopting and not instance.active)
    requests, problems = _requests(service, base, data, order, adopting)
    if deployed := instance.active or max(instance.live, default=None):
        fixed = revisions.read(connection, instance, deployed).current(service)
        problems += edit.fixed_changes(service, fixed, data)
    if problems:
        raise InputError(*problems)
    revision = Revision(instance.newest + 1, service.__traits__.version, data, requests, adopting)
    return NextRevision(revision, attributes.differences(service, base.attributes, data), targets)


def _base(
    connection: sa.Connection,
    revisions: Revisions,
    service: type[Service],
    instance: InstanceRecord,
) -> Revision:
    """What an edit starts from: the newest attributes that are still wanted, migrated."""
    abandoning = instance.goal == "restore" and instance.work_phase in WORKING
    held = instance.proposed or (None if abandoning else instance.candidate) or instance.active
    number = held or instance.previous or instance.newest
    if not number:
        return Revision(0, 0, {})
    base = revisions.read(connection, instance, number)
    data = base.current(service)
    if base.stack is None:
        return replace(base, attributes=data)
    # A value without a claim comes from a migration, or from before its attribute was allocated.
    claimed = {use.path for use in rows.held_by(connection, instance.id, revision=number)}
    requests = {}
    for slot in allocated_slots(service, data):
        assert slot.attribute.allocation
        custom = isinstance(slot.attribute.allocation.source, Allocator)
        if not held:
            slot.put(None)
        elif not (custom or slot.value is None or slot.label in claimed):
            requests[slot.label] = slot.value
    adopted = base.requests if base.adopting and not instance.active else {}
    return replace(base, attributes=data, requests=adopted | requests)


def _requests(
    service: type[Service], base: Revision, data: Data, order: Order, adopting: bool
) -> tuple[Data, list[Problem]]:
    """An allocated attribute that is sent back as it was is no request."""
    requests, problems = {}, []
    # To name it beside another change is one, though: that change may move it to a new scope.
    insisted = {paths.parse(path) for path in order.set if data != base.attributes}
    for slot in allocated_slots(service, data):
        assert slot.attribute.allocation
        if slot.value is None:
            continue
        if slot.value == paths.get(base.attributes, slot.path):
            repeated = slot.path in insisted and slot.attribute.allocation.requestable
            if repeated or slot.label in base.requests:
                requests[slot.label] = slot.value
        elif adopting or slot.attribute.allocation.requestable:
            requests[slot.label] = slot.value
        else:
            source = slot.attribute.allocation.source.name
            message = f"it is allocated from '{source}', and cannot be requested. Leave it out."
            problems.append(Problem(message, None, slot.label))
    return requests, problems
