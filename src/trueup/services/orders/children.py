"""A parent's orders for its children. Each is stored together with the parent's note of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import sqlalchemy as sa

from trueup.model.errors import InputError, RefusedError, TrueupError
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.shape import Data
from trueup.services.instances import queries, wakeups
from trueup.services.instances.progress import ChildState
from trueup.services.instances.record import WORKING, InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.services.orders.next_revision import next_revision
from trueup.services.orders.order import Operation, Order
from trueup.services.reconcile import child_orders, render
from trueup.services.reconcile.child_orders import ChildOrder
from trueup.services.reconcile.deployer import Deployed
from trueup.services.reconcile.work import Waiting, Work
from trueup.stacks.run import Consent

Accept = Callable[[Order, sa.Connection], InstanceRecord]
_ORDERED = "(ordered) "


@dataclass(frozen=True)
class Children:
    """Each call goes as far as it can, and raises Waiting while any child is at work."""

    catalog: Catalog
    revisions: Revisions
    accept: Accept

    def deploy(self, work: Work, revision: Revision, deployed: Deployed | None) -> Data:
        """Their outputs by key. Without `deployed`, only those that come before the deploy."""
        spec, outputs, unsettled = render.stack_of(revision), Data(), {}
        spec.child_outputs = outputs
        for key, order in child_orders.orders_in(spec).items():
            if (order.late and not deployed) or not outputs.keys() >= set(order.needs):
                continue
            given = child_orders.filled(spec, order.attributes, deployed, f"child '{key}'")
            child = self._deploy_one(work, key, replace(order, attributes=given))
            if child.work_phase in WORKING or work.seen.progress.children[key].ordered:
                unsettled[key] = child
            else:
                outputs[key] = child_orders.outputs_of(child)
        _settle(work, unsettled)
        return outputs

    def delete(self, work: Work, staying: Revision | None, before_deploy: bool) -> None:
        """Before the deploy, only those that stand on its objects or in another child's place."""
        if not work.seen.progress.children:
            return
        wanted = child_orders.orders_in(render.stack_of(staying)) if staying else {}
        states = work.seen.progress.children
        kept = {k for k, s in states.items() if k in wanted and wanted[k].service == s.service}
        unsettled = {}
        for key, state in reversed(states.items()):
            is_due = not before_deploy or state.late or key in wanted
            if key in kept or not is_due or _is_needed(work, key, kept, before_deploy):
                continue
            if child := self._delete_one(work, key):
                unsettled[key] = child
        _settle(work, unsettled)

    def are_current(self, connection: sa.Connection, parent: InstanceRecord) -> bool:
        """Whether the active revision has their outputs, and they have its facts."""
        assert parent.active
        revision = self.revisions.read(connection, parent, parent.active)
        spec, deployed = (
            render.stack_of(revision),
            Deployed(parent.outputs, parent.resources, False),
        )
        for key, order in child_orders.orders_in(spec).items():
            child = queries.by_id(connection, parent.progress.children[key].id)
            if child_orders.outputs_of(child) != revision.child_outputs.get(key):
                return False
            if order.late:
                given = child_orders.filled(spec, order.attributes, deployed, f"child '{key}'")
                if self._would_change(connection, child, given):
                    return False
        return True

    def _deploy_one(self, work: Work, key: str, order: ChildOrder) -> InstanceRecord:
        with work.locked() as (connection, now):
            state = now.progress.children.get(key)
            child = queries.by_id(connection, state.id, locking=True) if state else None
            try:
                operation = self._operation(connection, now, key, child, order)
                if operation:
                    child = self._place(connection, now, key, operation, order, child)
            except (InputError, RefusedError) as error:
                raise TrueupError(f"child {order.service}/{now.name}-{key}: {error}") from None
            assert child
            if state is None or operation == "create":
                state = ChildState(child.id, order.service, fresh="created")
            state = replace(state, needs=order.needs, late=order.late)
            if operation:
                state = replace(state, ordered="deploy", fresh=state.fresh or "updated")
                now = now.past(_ORDERED + key) if now.candidate == now.active else now
            if child.work_phase == "active" and not child.error:
                state = replace(state, ordered=None)
            _note(work, connection, now, key, state)
        return child

    def _operation(
        self,
        connection: sa.Connection,
        parent: InstanceRecord,
        key: str,
        child: InstanceRecord | None,
        order: ChildOrder,
    ) -> Operation | None:
        """What is to be ordered for a child, if anything."""
        if child is None or child.work_phase == "deleted":
            lineage = [each.service for each in (parent, *queries.ancestors(connection, parent))]
            child_orders.check_lineage(lineage[::-1], order.service)
            return "create"
        is_working = child.work_phase in WORKING
        if child.service != order.service:
            raise RefusedError(
                f"its key belongs to a {child.service}, which another child still uses. "
                "Give the new child another key in stack.order()."
            )
        if is_working and child.goal != "deploy":
            return None
        if not is_working and child.error and parent.progress.children[key].ordered == "deploy":
            return None  # its failure has yet to be reported
        if child.goal != "deploy" or self._would_change(connection, child, order.attributes):
            return "update"
        if child.work_phase == "failed":
            return "retry"
        # An update with no edit mends drift, in the children too.
        is_again = parent.goal == "deploy" and parent.candidate == parent.active
        return (
            "update" if is_again and _ORDERED + key not in parent.progress.attempt.passed else None
        )

    def _would_change(self, connection: sa.Connection, child: InstanceRecord, given: Data) -> bool:
        order = Order("update", child.service, child.name, attributes=given)
        service = self.catalog.service(child.service)
        return bool(next_revision(connection, self.revisions, service, child, order).changes)

    def _place(
        self,
        connection: sa.Connection,
        parent: InstanceRecord,
        key: str,
        operation: Operation,
        wanted: ChildOrder | ChildState,
        child: InstanceRecord | None,
    ) -> InstanceRecord:
        assert parent.authorization
        consent = parent.authorization.consent
        if child and parent.goal == "restore":  # nobody was given what the failed change made
            fresh = parent.progress.children[key].fresh
            made = child.progress.made if fresh else ()
            consent = Consent(consent.everything or fresh == "created", (*consent.addresses, *made))
        terms: dict[str, Any] = replace(parent.authorization, consent=consent).as_json()
        if isinstance(wanted, ChildOrder):
            terms["attributes"] = wanted.attributes
        name, reason = f"{parent.name}-{key}", f"for {parent.label}"
        order = Order(
            operation, wanted.service, name, parent.team, reason=reason, parent=parent.id, **terms
        )
        child = self.accept(order, connection)
        wakeups.add(connection, [child.id])
        return child

    def _delete_one(self, work: Work, key: str) -> InstanceRecord | None:
        """None once it has gone."""
        with work.locked() as (connection, now):
            state = now.progress.children[key]
            child = queries.by_id(connection, state.id, locking=True)
            if child.work_phase == "deleted":
                _note(work, connection, now, key, None)
                return None
            forgetting = now.progress.attempt.forgetting
            is_forgetting = child.progress.attempt.forgetting
            if state.ordered != "delete" or (forgetting and not is_forgetting):
                operation: Operation = "forget" if forgetting else "delete"
                try:
                    child = self._place(connection, now, key, operation, state, child)
                except (InputError, RefusedError) as error:
                    raise TrueupError(f"child {child.label}: {error}") from None
                _note(work, connection, now, key, replace(state, ordered="delete"))
        return child


def _is_needed(work: Work, key: str, kept: set[str], before_deploy: bool) -> bool:
    """By a sibling that must go first, or that has yet to be told to do without it."""
    states = work.seen.progress.children
    users = {other for other, state in states.items() if key in state.needs}
    return bool(users if before_deploy else users - kept)


def _note(
    work: Work, connection: sa.Connection, now: InstanceRecord, key: str, state: ChildState | None
) -> None:
    children = dict(now.progress.children)
    if state:
        children[key] = state
    else:
        del children[key]
    work.store(connection, now.progressed(children=children))


def _settle(work: Work, unsettled: dict[str, InstanceRecord]) -> None:
    """Wait for those at work, or report those that have failed."""
    if not unsettled:
        return
    failed = {key: child for key, child in unsettled.items() if child.work_phase not in WORKING}
    working = [child for child in unsettled.values() if child.work_phase in WORKING]
    is_busy = any(not child.awaiting for child in working)
    with work.locked() as (connection, now):
        if is_busy or not failed:
            signals = [] if is_busy else [s for child in working for s in child.awaiting or ()]
            if signals:  # people may begin to use what is there
                now = replace(now, progress=now.progress.handed_over())
            work.wait(connection, now, "children", signals)
        else:
            for key in failed:
                state = replace(now.progress.children[key], ordered=None)
                _note(work, connection, now, key, state)
                now = work.seen
    if is_busy or not failed:
        raise Waiting
    causes = (f"child {c.label}: {c.error or c.unreleased}" for c in failed.values())
    raise TrueupError("\n".join(causes))
