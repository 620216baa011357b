"""The way to each goal: the catalog's steps, the children and the stack, in their order.

Each can be entered again from the top, and passes over what the attempt has behind it.
"""

from collections.abc import Callable, Collection
from dataclasses import asdict, dataclass, replace
from typing import Protocol

import sqlalchemy as sa

from trueup.allocation.claims import Claims
from trueup.model.bugs import log_bug
from trueup.model.errors import RefusedError, TrueupError, in_words
from trueup.model.masking import Mask
from trueup.model.spec import StackSpec
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data
from trueup.services.instances import queries, step_runs, wakeups
from trueup.services.instances.progress import DEPLOYED, FORGOTTEN, RESTORED, VERIFIED
from trueup.services.instances.record import TEARDOWN, InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions, shown
from trueup.services.reconcile import child_orders, render, transitions
from trueup.services.reconcile.deployer import Begin, Deployed, Deployer
from trueup.services.reconcile.steps import StepRunner
from trueup.services.reconcile.work import Work
from trueup.stacks.run import Consent
from trueup.store import ledger


class NotVerifiedError(TrueupError):
    """The service's `verify()` said no."""


class Orders(Protocol):
    """The orders that trueup places by itself. Those for children raise Waiting until they rest."""

    def deploy_children(self, work: Work, revision: Revision, deployed: Deployed | None) -> Data:
        """Their outputs by key. Without `deployed`, only those that come before the deploy."""

    def delete_children(self, work: Work, staying: Revision | None, before_deploy: bool) -> None:
        """Those that the revision does not have."""

    def replay(self, work: Work) -> bool:
        """Order the next of the edits that failed together, if there is one."""

    def follow(self, work: Work) -> bool:
        """Order an update, if an instance that this one has read has changed."""


@dataclass
class Goals:
    _work: Work
    _service: type[Service]
    _revisions: Revisions
    _claims: Claims
    _steps: StepRunner
    _orders: Orders
    _deployer: Deployer
    _deploy_stack: Callable[[StackSpec, bool, Consent, Begin], Deployed]
    _secrets: set[str]

    def deploy(self, revision: Revision) -> None:
        seen, number, steps = self._work.seen, revision.number, self._steps
        if DEPLOYED not in seen.progress.attempt.passed:
            if not seen.progress.attempt.passed:
                self._undo_what_is_left_behind()
            steps.go_through(False, number, seen.outputs)
        adopting = revision.adopting and number != seen.active
        deployed = self._deploy_with_children(revision, adopting)
        self._verify(revision, deployed)
        steps.go_through(True, number, deployed.outputs)
        self._orders.delete_children(self._work, revision, before_deploy=False)
        if revision.adopting:
            self._claims.end_reservations(number)
        with self._work.locked_anyway() as (connection, now):
            if now.goal != "restore":
                now = transitions.promoted(now, number, deployed)
                if now.progress.has_run_steps:
                    step_runs.keep(connection, now.id)
            self._work.record_in(connection, now, "deployed", revision=number)

    def _undo_what_is_left_behind(self) -> None:
        """The steps of a delete that did not go through, and of what a rollback leaves."""
        target, candidate = self._work.seen.progress.attempt.undo_after, self._work.seen.candidate

        def is_left(run: step_runs.StepRun) -> bool:
            is_later = target is not None and run.revision > target and run.revision != candidate
            return run.operation == "delete" or is_later

        self._steps.undo(is_left)

    def _deploy_with_children(
        self, revision: Revision, adopting: bool = False, is_in_place: bool = False
    ) -> Deployed:
        """`is_in_place` says that the clouds hold this revision's own objects already."""
        work, orders = self._work, self._orders
        has_children = child_orders.has_any(revision)
        if stored := work.seen.progress.attempt.deployed:
            deployed = Deployed(**stored)
        else:
            orders.delete_children(work, revision, before_deploy=True)
            early = orders.deploy_children(work, revision, None) if has_children else {}
            if is_in_place and all(revision.child_outputs.get(k) == v for k, v in early.items()):
                deployed = Deployed(work.seen.outputs, work.seen.resources, self._deployer.is_real)
            else:
                deployed = self._apply(
                    replace(revision, child_outputs=early), revision.number, adopting
                )
            if has_children or work.seen.progress.children or self._steps.has_any(after=True):
                work.update(lambda now: now.attempted(deployed=asdict(deployed)).past(DEPLOYED))
        if not has_children:
            return deployed
        outputs = orders.deploy_children(work, revision, deployed)
        if outputs != revision.child_outputs:
            with self._work.database.write() as connection:
                revision = replace(revision, child_outputs=outputs)
                masked = shown(connection, work.seen, revision.number)
                self._revisions.write(connection, work.seen, revision, masked)
        return child_orders.with_late_outputs(render.stack_of(revision), deployed)

    def _verify(self, revision: Revision, deployed: Deployed) -> None:
        is_done = VERIFIED in self._work.seen.progress.attempt.passed
        if self._service.verify is Service.verify or not deployed.real or is_done:
            return
        model = self._steps.model(revision.number, deployed.outputs)
        try:
            verdict = model.verify()
        except (Exception, SystemExit) as error:
            log_bug(error, f"verify() of {self._work.seen.label}", Mask(self._secrets))
            raise NotVerifiedError(f"verify() failed: {in_words(error)}") from error
        if verdict is False:
            raise NotVerifiedError("verify() failed")
        if self._steps.has_any(after=True):
            self._work.update(lambda now: now.past(VERIFIED))

    def restore(self) -> None:
        seen, steps = self._work.seen, self._steps
        assert seen.active
        steps.undo(lambda run: run.after and not run.kept)
        deployed = None
        revision = self._revisions.get(seen, seen.active)
        if not seen.untouched or seen.progress.children or child_orders.has_any(revision):
            deployed = self._deploy_with_children(revision, is_in_place=seen.untouched)
            self._orders.delete_children(self._work, revision, before_deploy=False)
        steps.undo(lambda run: not run.kept)
        if deployed:
            steps.undo_for_new_children(deployed.outputs)
        steps.redo(deployed.outputs if deployed else seen.outputs)

        def restored(now: InstanceRecord) -> InstanceRecord:
            if now.goal == "restore":
                now = replace(now, candidate=None).past(RESTORED)
            if deployed and seen.untouched:  # no cloud was asked, so its health is no news
                return replace(transitions.holding(now, deployed), health=now.health)
            return transitions.holding(now, deployed) if deployed else now

        self._work.record(restored, "rolled_back", revision=seen.active)

    def destroy(self) -> None:
        seen, work, steps = self._work.seen, self._work, self._steps
        last = max(seen.live, default=TEARDOWN)
        # A delete's own steps are for what was deployed, at least in part.
        number = seen.active or last
        has_more = seen.progress.children or seen.progress.has_run_steps
        has_more = has_more or steps.has_any(after=False) or steps.has_any(after=True)
        if DEPLOYED not in seen.progress.attempt.passed:
            if has_more and TEARDOWN not in seen.live:
                self._check_destroy()
            if number:
                steps.go_through(False, number, seen.outputs)
            if has_more:
                work.update(lambda now: replace(now, live=sorted({*now.live, TEARDOWN})))
            steps.undo(lambda run: run.after and run.operation != "delete")
            self._orders.delete_children(work, None, before_deploy=True)
            if last:
                self._apply(self._revisions.get(seen, last), TEARDOWN)
            if has_more:
                work.update(lambda now: now.past(DEPLOYED))
        self._orders.delete_children(work, None, before_deploy=False)
        steps.undo(lambda run: run.operation != "delete")
        if number:
            steps.go_through(True, number, seen.outputs)
        with work.locked_anyway() as (connection, now):
            self._record_emptied(connection, now, "destroyed")

    def _check_destroy(self) -> None:
        """A refusal must come before the first undo, and before the first child goes."""
        seen = self._work.seen
        assert seen.authorization
        with self._work.database.read() as connection:
            family = [seen, *queries.descendants(connection, seen)]
        for member in family:
            if last := max(member.live, default=TEARDOWN):
                spec = render.deployable(self._revisions, member, self._revisions.get(member, last))
                self._secrets |= spec.secrets
                try:
                    self._deployer.check_destroy(spec, seen.authorization.consent, len(family) > 1)
                except RefusedError as error:
                    if member is seen:
                        raise
                    raise RefusedError(f"child {member.label}: {error}") from None

    def forget(self) -> None:
        self._orders.delete_children(self._work, None, before_deploy=False)
        children = self._steps.held_children()
        self._claims.reserve_all(f"of {self._work.seen.label}, which was forgotten", children)
        with self._work.locked() as (connection, now):
            wakeups.add(connection, children)
            ledger.forget(connection, now.id)
            self._record_emptied(connection, now.past(FORGOTTEN), "forgotten")

    def _record_emptied(self, connection: sa.Connection, now: InstanceRecord, action: str) -> None:
        if now.progress.has_run_steps:
            step_runs.drop(connection, instance=now.id)
        self._work.record_in(connection, transitions.emptied(now), action)

    def _apply(self, revision: Revision, live: int, adopting: bool = False) -> Deployed:
        seen = self._work.seen
        spec = render.deployable(self._revisions, seen, revision, adopting)

        def begin(kept: set[str], made: Collection[str] = ()) -> None:
            def begun(now: InstanceRecord) -> InstanceRecord:
                now = now.progressed(made=sorted({*now.progress.made, *made}))
                return replace(now, live=sorted({*now.live, live}), step="deploy", awaiting=None)

            self._work.update(begun)
            if kept:
                self._claims.reserve(kept, f"on an object that {seen.label} left in the cloud")

        assert seen.authorization
        return self._deploy_stack(spec, live == TEARDOWN, seen.authorization.consent, begin)
