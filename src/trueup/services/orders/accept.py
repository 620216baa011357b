"""Accepting an order: one transaction, which reaches no cloud and no external allocator."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trueup.allocation import rows
from trueup.services.catalog import attributes
from trueup.services.catalog.definition import Service
from trueup.services.errors import StateConflictError
from trueup.services.instances import history, queries, references, wakeups
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.progress import Attempt
from trueup.services.instances.record import InstanceRecord, Proposal
from trueup.services.instances.revisions import Revision, Revisions, shown
from trueup.services.orders import checks
from trueup.services.orders.next_revision import NextRevision, next_revision
from trueup.services.orders.order import Order
from trueup.services.orders.signal import signalled
from trueup.services.orders.start import retried, started
from trueup.stacks.run import Consent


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
            "withdraw": self._withdraw,
            "retry": self._retry,
            "signal": self._signal,
            "forget": self._forget,
            "follow": self._unordered_edit,
            "replay": self._unordered_edit,
            "rollback": self._rollback,
            "commit": self._commit,
        }
        instance = checks.instance_for(self._connection, self._service, self._order)
        checks.check_state(self._connection, self._revisions, self._service, instance, self._order)
        return operations[self._order.operation](instance)

    def _edit(self, instance: InstanceRecord) -> InstanceRecord:
        migrating = self._order.operation == "migrate"
        made = next_revision(
            self._connection, self._revisions, self._service, instance, self._order
        )
        revision = made.revision
        unchanged = instance.phase == "active" and not made.changes
        if unchanged and self._changes_nothing(instance, revision):
            if (instance.resources or instance.progress.children) and not migrating:  # drift
                again = started(instance, "update", instance.active, self._authorization())
                return self._record(again, revision=instance.active)
            return self._record(replace(instance, error=None)) if instance.error else instance
        if not instance.version:
            try:
                with self._connection.begin_nested():
                    queries.insert(self._connection, instance)
            except sa.exc.IntegrityError:
                raise checks.taken(instance) from None
            # So that a version which was seen on a deleted namesake never matches this one.
            instance = replace(instance, version=queries.last_version(self._connection, instance))
        instance = self._with_revision(instance, made)
        operation = "update" if instance.active else "create"
        if not migrating and (instance.proposal or self._needs_approval(instance, operation)):
            instance = self._propose(instance, operation, revision.number)
        else:
            edited = [change["path"] for change in made.changes]
            instance = started(instance, operation, revision.number, self._authorization(), edited)
        return self._record(instance, revision=revision.number, changes=made.changes)

    def _unordered_edit(self, instance: InstanceRecord) -> InstanceRecord:
        """It builds on the active revision, beneath any proposal, and needs no approval."""
        beneath = replace(instance, proposal=None)
        made = next_revision(self._connection, self._revisions, self._service, beneath, self._order)
        number = made.revision.number
        going = started(self._with_revision(beneath, made), "update", number, self._authorization())
        if self._order.operation == "follow":
            going = going.progressed(following=number, edits=[])
        going = replace(going, proposal=instance.proposal)
        return self._record(going, revision=number, changes=made.changes)

    def _with_revision(self, instance: InstanceRecord, made: NextRevision) -> InstanceRecord:
        masked = attributes.masked(self._service, made.revision.attributes)
        self._revisions.write(self._connection, instance, made.revision, masked)
        references.add(self._connection, instance, made.revision.number, made.targets)
        return replace(instance, newest=made.revision.number)

    def _needs_approval(self, instance: InstanceRecord, operation: str) -> bool:
        return checks.needs_approval(self._service, instance, self._order, operation)

    def _delete(self, instance: InstanceRecord) -> InstanceRecord:
        if instance.work_phase == "deleted":
            return instance
        if self._needs_approval(instance, "delete"):
            return self._record(self._propose(instance, "delete", None))
        earlier = instance.authorization if instance.goal == "delete" else None
        return self._record(self._started_delete(instance, self._authorization(earlier)))

    def _forget(self, instance: InstanceRecord) -> InstanceRecord:
        going = started(instance, "delete", None, self._authorization())
        return self._record(going.progressed(attempt=Attempt(forgetting=True)))

    def _started_delete(
        self, instance: InstanceRecord, authorization: Authorization
    ) -> InstanceRecord:
        connection, consent = self._connection, authorization.consent
        checks.check_consent_to_interrupt(connection, self._revisions, instance, consent)
        if instance.goal == "delete":  # its steps and signals go on from where they are
            return replace(retried(instance, authorization), proposal=None)
        return started(instance, "delete", None, authorization)

    def _approve(self, instance: InstanceRecord) -> InstanceRecord:
        proposal = self._proposal(instance)
        if self._order.independent and self._order.actor in proposal.editors:
            raise StateConflictError(
                f"{self._order.actor} placed or edited this order, so somebody else must approve it"
            )
        authorization = self._authorization(proposal.authorization)
        if proposal.operation == "delete":
            return self._record(self._started_delete(instance, authorization))
        going = started(instance, proposal.operation, proposal.revision, authorization)
        if proposal.operation == "rollback":
            going = going.attempted(undo_after=instance.previous)
        return self._record(going, revision=proposal.revision)

    def _reject(self, instance: InstanceRecord) -> InstanceRecord:
        revision = self._proposal(instance).revision
        return self._record(replace(instance, proposal=None), revision=revision)

    def _withdraw(self, instance: InstanceRecord) -> InstanceRecord:
        """A create that is withdrawn gives up its name."""
        proposal = self._proposal(instance)
        if self._order.independent and self._order.actor not in proposal.editors:
            asked = " or ".join(proposal.editors)
            raise StateConflictError(f"only {asked} can withdraw this. An approver can reject it.")
        instance = replace(instance, proposal=None)
        if instance.work_phase == "new":
            instance = started(instance, "delete", None, self._authorization())
        return self._record(instance, revision=proposal.revision)

    def _retry(self, instance: InstanceRecord) -> InstanceRecord:
        if instance.work_phase == "deleted":
            return instance
        if instance.work_phase == "new":
            advice = "It waits for approval." if instance.proposal else "Update or delete it."
            raise StateConflictError(f"{instance.label} has nothing to retry. {advice}")
        if instance.work_phase == "active":
            if instance.error and not instance.unreleased:
                raise StateConflictError(
                    f"{instance.label} has nothing to retry: its failed update was rolled back. "
                    "Order the update again."
                )
            # The reconciler then tries again whatever could not be released.
            return self._record(replace(instance, error=None)) if instance.error else instance
        going = retried(instance, self._authorization(instance.authorization))
        return self._record(going, revision=instance.candidate)

    def _signal(self, instance: InstanceRecord) -> InstanceRecord:
        order, told = self._order, signalled(self._service, instance, self._order)
        wakeups.add(self._connection, [instance.id, instance.parent])
        what = f"{order.signal} failed" if order.fail else order.signal
        reason = ": ".join(filter(None, (what, order.reason)))
        return history.record(self._connection, told, order.actor, "signal", reason)

    def _rollback(self, instance: InstanceRecord) -> InstanceRecord:
        number = checks.rollback_target(instance)
        if number == instance.active:
            restoring = started(instance, "rollback", instance.candidate, self._authorization())
            return self._record(replace(restoring, goal="restore"), revision=number)
        targets = references.of_revision(self._connection, instance, number)
        old = self._revisions.read(self._connection, instance, number)
        revision = replace(old, number=instance.newest + 1, adopting=False, requests={})
        references.add(self._connection, instance, revision.number, targets)
        if self._revisions.outdated(self._connection, instance, number):
            revision = replace(revision, stack=None)  # what it read then may be another's by now
        else:
            for reading in references.readings(self._connection, instance, number):
                references.note(self._connection, instance, revision.number, reading)
        masked = shown(self._connection, instance, number)
        self._revisions.write(self._connection, instance, revision, masked)
        rows.copy_uses(self._connection, instance.id, number, revision.number)
        assert instance.active
        before = shown(self._connection, instance, instance.active)
        changes = attributes.differences(self._service, before, masked)
        instance = replace(instance, newest=revision.number)
        if self._needs_approval(instance, "rollback"):
            instance = self._propose(instance, "rollback", revision.number)
        else:
            instance = started(instance, "rollback", revision.number, self._authorization())
            instance = instance.attempted(undo_after=number)
        return self._record(instance, revision=revision.number, changes=changes)

    def _commit(self, instance: InstanceRecord) -> InstanceRecord:
        if not instance.active:
            raise StateConflictError(f"{instance.label} has no active revision to commit")
        # Why an update was rolled back is no news about this order.
        error = None if instance.work_phase == "active" else instance.error
        committed = replace(instance, previous=None, error=error)
        children = queries.descendants(self._connection, instance)
        for id in (child.id for child in children if child.previous):
            child = queries.by_id(self._connection, id, locking=True)
            queries.store(self._connection, replace(child, previous=None))
            wakeups.add(self._connection, [id])
        references.wake_referrers(self._connection, instance)
        if instance.progress.has_run_steps:  # an undo may be due before the release
            wakeups.add(self._connection, [instance.id])
        return (
            instance if committed == instance else self._record(committed, revision=instance.active)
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
        consent = Consent(order.allow_data_loss, tuple(order.allow_loss_of))
        return Authorization(order.actor, consent).with_consent_of(earlier)

    def _record(self, instance: InstanceRecord, **about: Any) -> InstanceRecord:
        order = self._order
        return history.record(
            self._connection, instance, order.actor, order.operation, order.reason, **about
        )
