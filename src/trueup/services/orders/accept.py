"""Accepting an order: one transaction, which reaches no cloud and no external allocator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trueup.allocation import rows
from trueup.model.errors import InputError, RefusedError
from trueup.services.catalog import attributes
from trueup.services.catalog.definition import Service
from trueup.services.errors import StaleError, StateConflictError
from trueup.services.instances import history, queries, references
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.record import WORKING, InstanceRecord, Proposal, WorkPhase
from trueup.services.instances.revisions import Revision, Revisions, shown
from trueup.services.orders.next_revision import next_revision
from trueup.services.orders.order import DEFAULT_TEAM, Order
from trueup.stacks.run import Consent


def instance_for(connection: sa.Connection, order: Order) -> InstanceRecord:
    """The instance that an order is for, locked. For a `create`, one that is not stored yet."""
    if order.operation == "create":
        instance = InstanceRecord(order.service, order.name, order.team or DEFAULT_TEAM)
        if queries.exists(connection, instance):
            raise _taken(instance)
    else:
        instance = queries.by_name(connection, order.service, order.name, order.team, locking=True)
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


def _taken(instance: InstanceRecord) -> StateConflictError:
    return StateConflictError(
        f"{instance.label} exists already. To change it, use `service update`."
    )


class OrderHandler:
    """Each operation checks all that it can before its first write."""

    def __init__(
        self,
        connection: sa.Connection,
        revisions: Revisions,
        service: type[Service],
        order: Order,
        changes_nothing: Callable[[InstanceRecord, Revision], bool],
    ) -> None:
        self._connection, self._revisions = connection, revisions
        self._service, self._order = service, order
        self._changes_nothing = changes_nothing

    def accept(self) -> InstanceRecord:
        operations = {
            "create": self._edit,
            "update": self._edit,
            "migrate": self._edit,
            "delete": self._delete,
            "approve": self._approve,
            "reject": self._reject,
            "retry": self._retry,
            "rollback": self._rollback,
            "commit": self._commit,
        }
        return operations[self._order.operation](instance_for(self._connection, self._order))

    def _edit(self, instance: InstanceRecord) -> InstanceRecord:
        migrating = self._order.operation == "migrate"
        self._check_free(instance, () if migrating else ("create", "update"))
        if migrating and not (instance.work_phase == "active" and instance.untouched):
            raise StateConflictError(
                f"{instance.label} is {instance.phase}. Update or retry it first."
            )
        made = next_revision(
            self._connection, self._revisions, self._service, instance, self._order
        )
        revision = made.revision
        unchanged = instance.phase == "active" and not made.changes
        if unchanged and self._changes_nothing(instance, revision):
            if instance.resources and not migrating:  # its objects may have drifted
                again = _start(instance, "update", instance.active, self._authorization())
                return self._record(again, revision=instance.active)
            return self._record(replace(instance, error=None)) if instance.error else instance
        if not instance.version:
            try:
                with self._connection.begin_nested():
                    queries.insert(self._connection, instance)
            except sa.exc.IntegrityError:
                raise _taken(instance) from None
            # So that a version which was seen on a deleted namesake never matches this one.
            instance = replace(instance, version=queries.last_version(self._connection, instance))
        masked = attributes.masked(self._service, revision.attributes)
        self._revisions.write(self._connection, instance, revision, masked)
        references.add(self._connection, instance, revision.number, made.targets)
        operation = "update" if instance.active else "create"
        instance = replace(instance, newest=revision.number)
        if not migrating and (instance.proposal or operation in self._service.__traits__.approve):
            instance = self._propose(instance, operation, revision.number)
        else:
            instance = _start(instance, operation, revision.number, self._authorization())
        return self._record(instance, revision=revision.number, changes=made.changes)

    def _delete(self, instance: InstanceRecord) -> InstanceRecord:
        if instance.work_phase == "deleted":
            return instance
        references.check_unused(self._connection, instance)
        if instance.goal != "delete" and not self._order.allow_data_loss:
            self._check_not_half_adopted(instance)
        approved = instance.goal == "delete" or instance.work_phase == "new"
        if "delete" in self._service.__traits__.approve and not approved:
            self._check_free(instance, ("create", "delete"))  # a rejection would drop both
            return self._record(self._propose(instance, "delete", None))
        earlier = instance.authorization if instance.goal == "delete" else None
        return self._record(_start(instance, "delete", None, self._authorization(earlier)))

    def _check_not_half_adopted(self, instance: InstanceRecord) -> None:
        tried = () if instance.active else filter(None, instance.live)
        if any(self._revisions.read(self._connection, instance, n).adopting for n in tried):
            raise RefusedError(
                f"Nothing was changed: {instance.label} may have adopted objects that were there "
                "before it, which would be deleted. See --preview, and pass --allow-data-loss."
            )

    def _approve(self, instance: InstanceRecord) -> InstanceRecord:
        proposal = self._proposal(instance)
        if self._order.independent and self._order.actor in proposal.editors:
            raise StateConflictError(
                f"{self._order.actor} had a hand in this, so another must approve"
            )
        if proposal.operation == "delete":
            references.check_unused(self._connection, instance)
        authorization = self._authorization(proposal.authorization)
        started = _start(instance, proposal.operation, proposal.revision, authorization)
        return self._record(started, revision=proposal.revision)

    def _reject(self, instance: InstanceRecord) -> InstanceRecord:
        revision = self._proposal(instance).revision
        return self._record(replace(instance, proposal=None), revision=revision)

    def _retry(self, instance: InstanceRecord) -> InstanceRecord:
        if instance.work_phase == "deleted":
            return instance
        if instance.work_phase == "new":
            advice = "It waits for approval." if instance.proposal else "Update or delete it."
            raise StateConflictError(f"{instance.label} has nothing to retry. {advice}")
        if instance.work_phase == "active":
            if instance.error and not instance.unreleased:
                raise StateConflictError(
                    f"{instance.label} has nothing to retry: it was rolled back. Order it anew."
                )
            # The reconciler then tries again whatever could not be released.
            return self._record(replace(instance, error=None)) if instance.error else instance
        instance = replace(
            instance,
            authorization=self._authorization(instance.authorization),
            generation=instance.generation + 1,
        )
        if instance.work_phase == "failed":
            work_phases: dict[str, WorkPhase] = {"restore": "rolling_back", "delete": "deleting"}
            work_phase = work_phases.get(
                instance.goal, "updating" if instance.active else "allocating"
            )
            instance = replace(instance, work_phase=work_phase, error=None)
        return self._record(instance, revision=instance.candidate)

    def _rollback(self, instance: InstanceRecord) -> InstanceRecord:
        self._check_free(instance, ())
        number = rollback_target(instance)
        if number == instance.active:
            restoring = _start(instance, "rollback", instance.candidate, self._authorization())
            return self._record(replace(restoring, goal="restore"), revision=number)
        targets = references.of_revision(self._connection, instance, number)
        old = self._revisions.read(self._connection, instance, number)
        revision = replace(old, number=instance.newest + 1, adopting=False, requests={})
        masked = shown(self._connection, instance, number)
        self._revisions.write(self._connection, instance, revision, masked)
        references.add(self._connection, instance, revision.number, targets)
        rows.copy_uses(self._connection, instance.id, number, revision.number)
        assert instance.active
        before = shown(self._connection, instance, instance.active)
        changes = attributes.differences(self._service, before, masked)
        instance = replace(instance, newest=revision.number)
        if "rollback" in self._service.__traits__.approve:
            instance = self._propose(instance, "rollback", revision.number)
        else:
            instance = _start(instance, "rollback", revision.number, self._authorization())
        return self._record(instance, revision=revision.number, changes=changes)

    def _commit(self, instance: InstanceRecord) -> InstanceRecord:
        if not instance.active:
            raise StateConflictError(f"{instance.label} has no active revision to commit")
        # Why an update was rolled back is no news about this order.
        error = None if instance.work_phase == "active" else instance.error
        committed = replace(instance, previous=None, error=error)
        return (
            instance if committed == instance else self._record(committed, revision=instance.active)
        )

    def _check_free(self, instance: InstanceRecord, replaceable: tuple[str, ...]) -> None:
        if instance.work_phase == "deleting":
            raise StateConflictError(f"{instance.label} is being deleted")
        if instance.proposal and instance.proposal.operation not in replaceable:
            waiting = instance.proposal.operation
            raise StateConflictError(
                f"{instance.label}: approve or reject its pending {waiting} first"
            )

    def _proposal(self, instance: InstanceRecord) -> Proposal:
        if instance.proposal is None:
            raise StateConflictError(
                f"{instance.label} is {instance.phase}, and waits for no approval"
            )
        return instance.proposal

    def _propose(
        self, instance: InstanceRecord, operation: str, revision: int | None
    ) -> InstanceRecord:
        building_on = instance.proposal.editors if instance.proposal and revision else []
        if instance.work_phase == "new":  # an edit then builds on what was rejected
            building_on = history.editors(self._connection, instance)
        editors = list(dict.fromkeys([*building_on, self._order.actor]))
        proposal = Proposal(
            operation=operation,
            revision=revision,
            editors=editors,
            authorization=self._authorization(),
        )
        return replace(instance, proposal=proposal)

    def _authorization(self, earlier: Authorization | None = None) -> Authorization:
        """`earlier` is the consent that was given for the same revision."""
        order = self._order
        before = earlier.consent if earlier else Consent()
        everything = order.allow_data_loss or before.everything
        consent = Consent(everything, (*order.allow_loss_of, *before.addresses))
        return Authorization(order.actor, consent)

    def _record(self, instance: InstanceRecord, **about: Any) -> InstanceRecord:
        order = self._order
        return history.record(
            self._connection, instance, order.actor, order.operation, order.reason, **about
        )


def rollback_target(instance: InstanceRecord) -> int:
    """The active revision while a change is unfinished, and otherwise the one before it."""
    unfinished = instance.work_phase == "failed" or instance.work_phase in WORKING
    number = instance.active if unfinished else instance.previous
    if not (instance.active and number):
        raise StateConflictError(f"{instance.label} has no earlier revision to return to")
    return number


def _start(
    instance: InstanceRecord, operation: str, revision: int | None, authorization: Authorization
) -> InstanceRecord:
    work_phases: dict[str, WorkPhase] = {"rollback": "rolling_back", "delete": "deleting"}
    return replace(
        instance,
        work_phase=work_phases.get(operation, "updating" if instance.active else "allocating"),
        goal="delete" if operation == "delete" else "deploy",
        generation=instance.generation + 1,
        candidate=revision or instance.candidate,
        authorization=authorization,
        proposal=None,
        error=None,
    )
