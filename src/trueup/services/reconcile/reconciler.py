"""The steps that take an instance to its next resting phase."""

import threading
from dataclasses import replace
from functools import cache

import sqlalchemy as sa

from trueup.allocation.claims import Claims
from trueup.allocation.sessions import AllocatorSessions, OpenError
from trueup.model.errors import RefusedError, TrueupError
from trueup.services.catalog import attributes
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.shape import has_references
from trueup.services.instances import queries, references, step_runs, wakeups
from trueup.services.instances.progress import DEPLOYED, FORGOTTEN, RESTORED
from trueup.services.instances.record import WORKING, InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions
from trueup.services.reconcile import failures, render, transitions
from trueup.services.reconcile.allocate import AttributeAllocator
from trueup.services.reconcile.deployer import Deployer, StoppedError
from trueup.services.reconcile.goals import Goals, NotVerifiedError, Orders
from trueup.services.reconcile.loop import ReconcileLoop, Superseded
from trueup.services.reconcile.steps import SignalError, StepRunner
from trueup.services.reconcile.work import Waiting, Work
from trueup.store.database import DatabaseError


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
        parts = (self._work, self._service, revisions, self._claims, self._steps, orders, deployer)
        self._goals = Goals(*parts, self._deploy, self._secrets)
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
                self._goals.forget()
            elif seen.goal == "delete" and (seen.live or seen.candidate or seen.active):
                self._goals.destroy()
            elif seen.goal == "restore" and RESTORED not in seen.progress.attempt.passed:
                self._goals.restore()
            elif seen.goal == "deploy" and seen.candidate:
                revision = self._revisions.get(seen, seen.candidate)
                if revision.stack is None or seen.work_phase == "allocating":
                    self._prepare(revision)
                else:
                    self._goals.deploy(revision)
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
        seen, service, changes, done = self._seen, self._service, [], None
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
            changes = attributes.differences(service, revision.current(service), done.attributes)
        with self._work.locked_anyway() as (connection, now):
            if done:
                self._write(connection, done)
            if now.work_phase == "allocating" and now.candidate == revision.number:
                now = replace(now, work_phase="deploying")
            if changes or seen.work_phase == "allocating":
                self._work.record_in(
                    connection, now, "allocated", revision=revision.number, changes=changes
                )

    def _save(self, revision: Revision) -> None:
        with self._database.write() as connection:
            self._write(connection, revision)

    def _write(self, connection: sa.Connection, revision: Revision) -> None:
        masked = attributes.masked(self._service, revision.attributes)
        self._revisions.write(connection, self._seen, revision, masked)

    def _release_and_rest(self) -> int | None:
        """Release what is no longer needed, and come to rest unless a newer order has come."""
        seen = self._seen
        problems = self._release()
        unreleased = failures.storable(self._mask("\n".join(problems))) or None
        if seen.work_phase not in WORKING and unreleased == seen.unreleased:
            return seen.version
        if seen.work_phase in WORKING and self._orders.replay(self._work):
            return None
        with self._work.locked_anyway() as (connection, now):
            now = replace(now, unreleased=unreleased)
            if now.generation == seen.generation and now.work_phase in WORKING:
                now = transitions.rested(now, all_released=not problems)
                if now.generation > 1:  # so it may have been read as something else
                    references.wake_referrers(connection, now)
            action = "release_failed" if problems else "finished"
            after = self._work.record_in(connection, now, action, unreleased or "")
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

        @cache
        def in_use() -> set[int]:
            """By other instances, or by steps that are yet to be undone."""
            with self._database.read() as connection:
                own = step_runs.revisions_to_undo(connection, seen.id)
                used = own | references.revisions_in_use(connection, seen)
            return used | self._steps.held_for_ancestors() if seen.parent else used

        return problems + self._claims.release(lambda n: seen.needs(n) or n in in_use())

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
            if isinstance(error, NotVerifiedError):  # so that a retry deploys again
                passed = [name for name in now.progress.attempt.passed if name != DEPLOYED]
                now = now.attempted(deployed=None, passed=passed)
            return transitions.after_failure(now, message, refused, holds)

        self._work.record(
            failed, "refused" if refused else "failed", message, revision=seen.candidate
        )
