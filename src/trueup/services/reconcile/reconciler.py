"""The steps that take an instance to its next resting phase."""

import threading
from collections.abc import Collection
from dataclasses import asdict, replace
from typing import Any, Protocol

import sqlalchemy as sa

from trueup.allocation.claims import Claims
from trueup.allocation.sessions import AllocatorSessions, OpenError
from trueup.model.bugs import log_bug
from trueup.model.errors import RefusedError, TrueupError, in_words
from trueup.services.catalog import attributes
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data, has_references
from trueup.services.instances import history, queries, references, step_runs, wakeups
from trueup.services.instances.progress import DEPLOYED, FORGOTTEN, RESTORED, VERIFIED
from trueup.services.instances.record import TEARDOWN, WORKING, InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions, shown
from trueup.services.reconcile import child_orders, failures, render, transitions
from trueup.services.reconcile.allocate import AttributeAllocator
from trueup.services.reconcile.deployer import Deployed, Deployer, StoppedError
from trueup.services.reconcile.loop import ReconcileLoop, Superseded
from trueup.services.reconcile.steps import SignalError, StepRunner
from trueup.services.reconcile.work import Change, Waiting, Work
from trueup.store import ledger
from trueup.store.database import DatabaseError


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


class InstanceReconciler(ReconcileLoop[InstanceRecord]):
    def __init__(
        self,
        instance: InstanceRecord,
        catalog: Catalog,
        revisions: Revisions,
        deployer: Deployer,
        sessions: AllocatorSessions,
        orders: Orders,
        stop: threading.Event,
    ) -> None:
        super().__init__(instance.id, instance.label, deployer, stop)
        self._revisions, self._sessions, self._orders = revisions, sessions, orders
        self._service = catalog.service(instance.service)
        self._claims = Claims(
            self._database, catalog.sources, sessions, instance.id, instance.label, instance.team
        )
        self._work = Work(self._database, instance)
        self._steps = StepRunner(self._work, self._service, revisions, self._secrets, stop)
        self._unopened: OpenError | None = None
        self._is_waiting = False
        self._wakeups: list[int] | None = None
        """Those that were due before this run first read the record."""
        self._released_at: int | None = None
        """The version at which everything that is no longer needed was released."""

    def _read(self, connection: sa.Connection) -> InstanceRecord:
        if self._wakeups is None:
            self._wakeups = wakeups.due_for(connection, self._stack)
        seen = queries.by_id(connection, self._stack)
        self._work.seen = seen
        return seen

    def _has_work(self) -> bool:
        is_waiting = self._is_waiting and self._seen.awaiting is not None
        return self._seen.work_phase in WORKING and not is_waiting

    def _step(self) -> None:
        seen, self._released_at, self._is_waiting = self._seen, None, False
        try:
            if seen.progress.attempt.forgetting and FORGOTTEN not in seen.progress.attempt.passed:
                self._forget()
            elif seen.goal == "delete" and (seen.live or seen.candidate or seen.active):
                self._destroy()
            elif seen.goal == "restore" and RESTORED not in seen.progress.attempt.passed:
                self._restore()
            elif seen.goal == "deploy" and seen.candidate:
                revision = self._revisions.get(seen, seen.candidate)
                if revision.stack is None or seen.work_phase == "allocating":
                    self._prepare(revision)
                else:
                    self._deploy_candidate(revision)
            else:
                self._released_at = self._release_and_rest()
        except Waiting:
            self._is_waiting = True

    def _finish(self) -> bool:
        try:
            if self._seen.work_phase not in WORKING:
                if self._seen.version != self._released_at:
                    self._released_at = self._release_and_rest()
                    return False
                if self._orders.follow(self._work):
                    return False
        except Superseded:
            return False
        if self._wakeups:
            with self._database.write() as connection:
                wakeups.drop(connection, self._wakeups)
        if self._unopened:
            raise self._unopened
        return True

    def _prepare(self, revision: Revision) -> None:
        """Allocate and render."""
        seen, service, changes = self._seen, self._service, []
        if revision.stack is None:
            if has_references(service):
                with self._database.write() as connection:
                    references.forget_readings(connection, seen, revision.number)
            allocator = AttributeAllocator(
                service, seen, revision, self._revisions, self._claims, self._sessions
            )
            try:
                allocator.run(self._save)
                model = allocator.model()
                spec = render.render(model, allocator.secrets)
                done = render.with_stack(allocator.revision, model, spec)
            except Exception:
                self._save(allocator.revision)
                raise
            finally:
                self._secrets |= allocator.secrets
            self._save(done)
            changes = attributes.differences(service, revision.current(service), done.attributes)

        def prepared(now: InstanceRecord) -> InstanceRecord:
            is_next = now.work_phase == "allocating" and now.candidate == revision.number
            return replace(now, work_phase="deploying") if is_next else now

        if changes or seen.work_phase == "allocating":
            self._record(prepared, "allocated", revision=revision.number, changes=changes)

    def _save(self, revision: Revision) -> None:
        masked = attributes.masked(self._service, revision.attributes)
        with self._database.write() as connection:
            self._revisions.write(connection, self._seen, revision, masked)

    def _deploy_candidate(self, revision: Revision) -> None:
        seen, number, steps = self._seen, revision.number, self._steps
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
        with self._database.write() as connection:
            now = queries.by_id(connection, seen.id, locking=True)
            if now.goal != "restore":
                now = transitions.promoted(now, number, deployed)
                if now.progress.has_run_steps:
                    step_runs.keep(connection, now.id)
            self._store(connection, now, "deployed", revision=number)

    def _undo_what_is_left_behind(self) -> None:
        """The steps of a delete that did not go through, and of what a rollback leaves."""
        target, candidate = self._seen.progress.attempt.undo_after, self._seen.candidate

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
            with self._database.write() as connection:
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
            log_bug(error, f"verify() of {self._label}", self._mask)
            raise _NotVerified(f"verify() failed: {in_words(error)}") from error
        if verdict is False:
            raise _NotVerified("verify() failed")
        if self._steps.has_any(after=True):
            self._work.update(lambda now: now.past(VERIFIED))

    def _restore(self) -> None:
        seen, steps = self._seen, self._steps
        assert seen.active
        steps.undo(lambda run: run.after and not run.kept)
        deployed = None
        revision = self._revisions.get(seen, seen.active)
        if not seen.untouched or seen.progress.children or child_orders.has_any(revision):
            deployed = self._deploy_with_children(revision, is_in_place=seen.untouched)
            self._orders.delete_children(self._work, revision, before_deploy=False)
        steps.undo(lambda run: not run.kept)
        steps.redo(deployed.outputs if deployed else seen.outputs)

        def restored(now: InstanceRecord) -> InstanceRecord:
            if now.goal == "restore":
                now = replace(now, candidate=None).past(RESTORED)
            if deployed and seen.untouched:  # no cloud was asked, so its health is no news
                return replace(transitions.holding(now, deployed), health=now.health)
            return transitions.holding(now, deployed) if deployed else now

        self._record(restored, "rolled_back", revision=seen.active)

    def _destroy(self) -> None:
        seen, work, steps = self._seen, self._work, self._steps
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
        with self._database.write() as connection:
            self._record_emptied(
                connection, queries.by_id(connection, seen.id, locking=True), "destroyed"
            )

    def _check_destroy(self) -> None:
        """A refusal must come before the first undo, and before the first child goes."""
        seen = self._seen
        assert seen.authorization
        with self._database.read() as connection:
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

    def _forget(self) -> None:
        self._orders.delete_children(self._work, None, before_deploy=False)
        self._claims.reserve_all(f"of {self._label}, which was forgotten")
        with self._work.locked() as (connection, now):
            ledger.forget(connection, now.id)
            self._record_emptied(connection, now.past(FORGOTTEN), "forgotten")

    def _record_emptied(self, connection: sa.Connection, now: InstanceRecord, action: str) -> None:
        if now.progress.has_run_steps:
            step_runs.drop(connection, instance=now.id)
        self._store(connection, transitions.emptied(now), action)

    def _apply(self, revision: Revision, live: int, adopting: bool = False) -> Deployed:
        seen = self._seen
        spec = render.deployable(self._revisions, seen, revision, adopting)

        def begin(kept: set[str], made: Collection[str] = ()) -> None:
            def begun(now: InstanceRecord) -> InstanceRecord:
                now = now.progressed(made=sorted({*now.progress.made, *made}))
                return replace(now, live=sorted({*now.live, live}), step="deploy", awaiting=None)

            self._work.update(begun)
            if kept:
                self._claims.reserve(kept, f"on an object that {seen.label} left in the cloud")

        assert seen.authorization
        return self._deploy(spec, live == TEARDOWN, seen.authorization.consent, begin)

    def _release_and_rest(self) -> int | None:
        """Release what is no longer needed, and come to rest unless a newer order has come."""
        seen = self._seen
        problems = self._release()
        unreleased = failures.storable(self._mask("\n".join(problems))) or None
        if seen.work_phase not in WORKING and unreleased == seen.unreleased:
            return seen.version
        if seen.work_phase in WORKING and self._orders.replay(self._work):
            return None
        with self._database.write() as connection:
            now = replace(queries.by_id(connection, seen.id, locking=True), unreleased=unreleased)
            if now.generation == seen.generation and now.work_phase in WORKING:
                now = transitions.rested(now, all_released=not problems)
                references.wake_referrers(connection, now)
            action = "release_failed" if problems else "finished"
            after = self._store(connection, now, action, unreleased or "")
        return after.version if after.version == seen.version + 1 else None

    def _release(self) -> list[str]:
        """Returns what stood in the way."""
        seen, problems = self._seen, []
        if seen.progress.has_run_steps and seen.goal != "delete" and seen.work_phase != "failed":
            try:
                self._steps.retire()
            except (StoppedError, DatabaseError):
                raise
            except TrueupError as error:
                problems.append(str(error))
        if has_references(self._service):
            with self._database.write() as connection:
                references.release_readings(connection, queries.by_id(connection, seen.id))
        with self._database.read() as connection:
            in_use = references.revisions_in_use(connection, seen)
            if seen.progress.has_run_steps:
                in_use |= step_runs.revisions_to_undo(connection, seen.id)
        return problems + self._claims.release(lambda n: seen.needs(n) or n in in_use)

    def _fail(self, error: Exception, message: str) -> None:
        seen = self._seen
        if isinstance(error, OpenError):
            self._unopened = error
        is_veto = isinstance(error, SignalError) and seen.goal == "delete"
        refused = isinstance(error, RefusedError) or is_veto
        holds = self._service.__traits__.on_failure == "hold"

        def failed(now: InstanceRecord) -> InstanceRecord:
            if now.generation != seen.generation:
                return now
            if isinstance(error, _NotVerified):  # so that a retry deploys again
                passed = [name for name in now.progress.attempt.passed if name != DEPLOYED]
                now = now.attempted(deployed=None, passed=passed)
            return transitions.after_failure(now, message, refused, holds)

        self._record(failed, "refused" if refused else "failed", message, revision=seen.candidate)

    def _record(self, change: Change, action: str, reason: str = "", **about: Any) -> None:
        with self._database.write() as connection:
            now = change(queries.by_id(connection, self._stack, locking=True))
            self._store(connection, now, action, reason, **about)

    def _store(
        self,
        connection: sa.Connection,
        now: InstanceRecord,
        action: str,
        reason: str = "",
        **about: Any,
    ) -> InstanceRecord:
        if now.work_phase not in WORKING:
            wakeups.add(connection, [now.parent])
        now = replace(now, step=None, awaiting=None)
        return history.record(connection, now, self._work.actor, action, reason, **about)


class _NotVerified(TrueupError):
    pass
