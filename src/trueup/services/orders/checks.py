"""Which instance an order is for, and what keeps it from being taken at all."""

import sqlalchemy as sa

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.advice import Advice
from trueup.model.errors import InputError, RefusedError
from trueup.provider.connection import installed
from trueup.services.catalog.definition import Service
from trueup.services.errors import StaleError, StateConflictError
from trueup.services.instances import queries
from trueup.services.instances.record import WORKING, InstanceRecord
from trueup.services.instances.revisions import Revisions
from trueup.services.orders.order import DEFAULT_TEAM, Order
from trueup.services.reconcile import render
from trueup.stacks.run import Consent, check_consent
from trueup.store import locks

_OPEN_TO_CHILDREN = ("signal", "migrate")


def instance_for(connection: sa.Connection, service: type[Service], order: Order) -> InstanceRecord:
    """The instance that an order is for, locked. For a `create`, one that is not stored yet."""
    if order.operation == "create":
        team = order.team or DEFAULT_TEAM
        instance = InstanceRecord(order.service, order.name, team, parent=order.parent)
        _check_room(connection, service, instance)
    else:
        instance = queries.by_name(connection, order.service, order.name, order.team, locking=True)
    if instance.parent not in (None, order.parent) and order.operation not in _OPEN_TO_CHILDREN:
        root = queries.ancestors(connection, instance)[-1]
        raise StateConflictError(f"{instance.label} is part of {root.label}. Order that instead.")
    if order.expected_version not in (None, instance.version):
        raise StaleError(
            f"{instance.label} is at version {instance.version}, not {order.expected_version}. "
            "Look at it again."
        )
    if instance.work_phase == "deleted" and order.operation not in ("delete", "retry"):
        raise StateConflictError(f"{instance.label} is deleted")
    if order.adopt and order.operation != "create":
        raise InputError("only a create can adopt")
    return instance


def _check_room(connection: sa.Connection, service: type[Service], new: InstanceRecord) -> None:
    traits = service.__traits__
    if traits.shared or traits.per_team is not None:
        locks.until_commit(connection, f"new {new.service}")
    teams = queries.teams_with(connection, new.service, new.name)
    if new.team in teams:
        raise taken(new)
    if teams and traits.shared:
        raise StateConflictError(
            f"team {teams[0]} has {new.label}, and a shared service's names are for all teams. "
            f"{Advice.NAME_SHARED}"
        )
    limit = traits.per_team
    if limit is not None and queries.count(connection, new.service, new.team) >= limit:
        raise StateConflictError(
            f"team {new.team} may have at most {limit} of {new.service}. Delete one first."
        )


def taken(instance: InstanceRecord) -> StateConflictError:
    advice = "" if instance.parent else f" {Advice.NAME_TAKEN}"
    return StateConflictError(f"{instance.label} exists already.{advice}")


def check_not_half_adopted(
    connection: sa.Connection, revisions: Revisions, instance: InstanceRecord
) -> None:
    tried = () if instance.active else filter(None, instance.live)
    if any(revisions.read(connection, instance, number).adopting for number in tried):
        raise RefusedError(
            f"Nothing was changed: {instance.label} may have adopted objects that were there "
            f"before it, which would be deleted. {Advice.HALF_ADOPTED}"
        )


def check_consent_to_interrupt(
    connection: sa.Connection, revisions: Revisions, instance: InstanceRecord, consent: Consent
) -> None:
    """A delete that would be refused must not stop other work. This asks no cloud."""
    if instance.work_phase not in WORKING or instance.goal == "delete":
        return
    losses = []
    for member in (instance, *queries.descendants(connection, instance)):
        for number in filter(None, member.live):
            spec = render.stack_of(revisions.read(connection, member, number))
            expanded = ExpandedStack(spec, installed())
            for address, entry in expanded.entries.items():
                data, options = expanded.kind(entry).data, entry.options
                if data and data.when is None and not (options.keep or options.existing):
                    losses.append(address)
    check_consent(losses, consent)
