"""Which instance an order is for, and what keeps it from being taken at all."""

import sqlalchemy as sa

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.advice import Advice
from trueup.model.errors import InputError, RefusedError
from trueup.provider.connection import installed
from trueup.services.catalog.definition import Service
from trueup.services.errors import StaleError, StateConflictError
from trueup.services.instances import queries, references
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
        raise StateConflictError(
            f"{instance.label} is part of {root.label}. Send the order to that instance."
        )
    if order.expected_version not in (None, instance.version):
        raise StaleError(
            f"{instance.label} is at version {instance.version}, not {order.expected_version}. "
            "It has changed meanwhile, so check it and order again."
        )
    if instance.work_phase == "deleted" and order.operation not in ("delete", "retry"):
        raise StateConflictError(f"{instance.label} is deleted")
    if order.adopt and order.operation != "create":
        raise InputError("only a create can adopt existing objects. Leave `adopt` out.")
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


def check_state(
    connection: sa.Connection,
    revisions: Revisions,
    service: type[Service],
    instance: InstanceRecord,
    order: Order,
) -> None:
    """Refuses what the instance, or those around it, cannot take now. A preview asks this too."""
    operation, proposal = order.operation, instance.proposal
    if operation in ("create", "update"):
        _check_free(instance, ("create", "update"))
    elif operation == "migrate":
        _check_free(instance, ())
        if not (instance.work_phase == "active" and instance.untouched):
            raise StateConflictError(
                f"{instance.label} is {instance.phase}. Update or retry it first."
            )
    elif operation == "rollback":
        _check_free(instance, ())
        if (number := rollback_target(instance)) != instance.active:
            references.of_revision(connection, instance, number)
    elif operation == "delete" and instance.work_phase != "deleted":
        references.check_unused(connection, instance)
        if instance.goal != "delete" and not order.allow_data_loss:
            _check_not_half_adopted(connection, revisions, instance)
        if needs_approval(service, instance, order, "delete"):
            _check_free(instance, ("create", "delete"))  # a rejection would drop both
    elif operation == "forget" or (
        operation == "approve" and proposal and proposal.operation == "delete"
    ):
        references.check_unused(connection, instance)


def needs_approval(
    service: type[Service], instance: InstanceRecord, order: Order, operation: str
) -> bool:
    """A child's orders were approved with its parent's."""
    if operation == "delete" and (instance.goal == "delete" or instance.work_phase == "new"):
        return False
    return operation in service.__traits__.approve and not order.parent


def rollback_target(instance: InstanceRecord) -> int:
    """The active revision while a change is unfinished, and otherwise the one before it."""
    unfinished = instance.work_phase == "failed" or instance.work_phase in WORKING
    number = instance.active if unfinished else instance.previous
    if not (instance.active and number):
        raise StateConflictError(f"{instance.label} has no earlier revision to return to")
    return number


def _check_free(instance: InstanceRecord, replaceable: tuple[str, ...]) -> None:
    if instance.work_phase == "deleting":
        raise StateConflictError(f"{instance.label} is being deleted")
    if instance.proposal and instance.proposal.operation not in replaceable:
        waiting = instance.proposal.operation
        raise StateConflictError(f"{instance.label}: approve or reject its pending {waiting} first")


def _check_not_half_adopted(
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
