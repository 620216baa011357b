"""The steps that take an instance to its next resting phase."""

import threading
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trueup.allocation.claims import Claims
from trueup.allocation.sessions import AllocatorSessions, OpenError
from trueup.model.bugs import log_bug
from trueup.model.errors import RefusedError, TrueupError, in_words
from trueup.services.catalog import attributes
from trueup.services.catalog.catalog import Catalog
from trueup.services.catalog.definition import Service
from trueup.services.instances import history, queries
from trueup.services.instances.record import TEARDOWN, WORKING, InstanceRecord
from trueup.services.instances.revisions import Outputs, Revision, Revisions
from trueup.services.reconcile import failures, render
from trueup.services.reconcile.allocate import AttributeAllocator
from trueup.services.reconcile.deployer import Deployed, Deployer
from trueup.services.reconcile.loop import ReconcileLoop, Superseded


class InstanceReconciler(ReconcileLoop[InstanceRecord]):
    def __init__(
        self,
        instance: InstanceRecord,
        catalog: Catalog,
        revisions: Revisions,
        deployer: Deployer,
        sessions: AllocatorSessions,
        stop: threading.Event,
    ) -> None:
        super().__init__(instance.id, instance.label, deployer, stop)
        self._revisions, self._sessions = revisions, sessions
        self._service = catalog.service(instance.service)
        self._claims = Claims(
            self._database, catalog.sources, sessions, instance.id, instance.label
        )
        self._unopened: OpenError | None = None
        self._released_at: int | None = None
        """The version at which everything that is no longer needed was released."""

    def _read(self, connection: sa.Connection) -> InstanceRecord:
        return queries.by_id(connection, self._stack)

    def _has_work(self) -> bool:
        return self._seen.work_phase in WORKING

    def _step(self) -> None:
        seen, self._released_at = self._seen, None
        if seen.goal == "delete" and (seen.live or seen.candidate or seen.active):
            self._destroy()
        elif seen.goal == "restore" and (seen.candidate or not seen.untouched):
            self._restore()
        elif seen.goal == "deploy" and seen.candidate:
            revision = self._revisions.get(seen, seen.candidate)
            if revision.stack is None or seen.work_phase == "allocating":
                self._prepare(revision)
            else:
                self._deploy_candidate(revision)
        else:
            self._released_at = self._release_and_rest()

    def _finish(self) -> bool:
        if self._seen.version != self._released_at:
            self._released_at = self._release_and_rest()
            return False
        if self._unopened:
            raise self._unopened
        return True

    def _prepare(self, revision: Revision) -> None:
        """Allocate and render."""
        seen, service, changes = self._seen, self._service, []
        if revision.stack is None:
            allocator = AttributeAllocator(
                service, seen, revision, self._revisions, self._claims, self._sessions
            )
            self._secrets = allocator.secrets
            try:
                allocator.run(self._save)
                model = allocator.model()
                spec = render.render(model, allocator.secrets)
                done = render.with_stack(allocator.revision, model, spec)
            except Exception:
                self._save(allocator.revision)
                raise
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
        number = revision.number
        deployed = self._apply(revision, number, revision.adopting and number != self._seen.active)
        self._verify(revision, deployed)
        if revision.adopting:
            self._claims.end_reservations(number)

        def promoted(now: InstanceRecord) -> InstanceRecord:
            if now.goal == "restore":
                return now
            candidate = None if now.candidate == number else now.candidate
            work_phase = now.work_phase
            if candidate and work_phase in ("allocating", "deploying"):
                work_phase = "updating"
            previous = now.previous if number == now.active else now.active
            now = replace(
                now, work_phase=work_phase, candidate=candidate, active=number, previous=previous
            )
            return _holding(now, deployed)

        self._record(promoted, "deployed", revision=number)

    def _verify(self, revision: Revision, deployed: Deployed) -> None:
        if self._service.verify is Service.verify or not deployed.real:
            return
        around = self._revisions.render_context(self._seen, self._secrets)
        data = revision.current(self._service)
        model = attributes.load(
            self._service, data, replace(around, outputs=Outputs(deployed.outputs))
        )
        try:
            verdict = model.verify()
        except (Exception, SystemExit) as error:
            log_bug(error, f"verify() of {self._label}", self._mask)
            raise TrueupError(f"verify() failed: {in_words(error)}") from error
        if verdict is False:
            raise TrueupError("verify() failed")

    def _restore(self) -> None:
        seen = self._seen
        assert seen.active
        deployed = None
        if not seen.untouched:
            deployed = self._apply(self._revisions.get(seen, seen.active), seen.active)

        def restored(now: InstanceRecord) -> InstanceRecord:
            now = replace(now, candidate=None) if now.goal == "restore" else now
            return _holding(now, deployed) if deployed else now

        self._record(restored, "rolled_back", revision=seen.active)

    def _destroy(self) -> None:
        seen = self._seen
        if seen.live:
            self._apply(self._revisions.get(seen, max(seen.live)), TEARDOWN)

        def destroyed(now: InstanceRecord) -> InstanceRecord:
            # If a release then fails, an update can start again from `previous`.
            last = now.candidate or now.active
            now = replace(now, candidate=None, active=None, previous=last, live=[])
            return replace(now, outputs={}, resources={}, health="unknown")

        self._record(destroyed, "destroyed")

    def _apply(self, revision: Revision, live: int, adopting: bool = False) -> Deployed:
        seen = self._seen
        spec = render.stack_of(revision, adopting)

        def begin(kept: set[str]) -> None:
            with self._database.write() as connection:
                now = queries.by_id(connection, seen.id, locking=True)
                if now.generation != seen.generation:
                    raise Superseded
                queries.store(connection, replace(now, live=sorted({*now.live, live})))
            if kept:
                self._claims.reserve(kept, f"on an object that {seen.label} left in the cloud")

        assert seen.authorization
        consent = seen.authorization.consent
        return self._deploy(spec, live == TEARDOWN, consent, begin)

    def _release_and_rest(self) -> int | None:
        """Release what is no longer needed, and come to rest unless a newer order has come."""
        seen = self._seen
        problems = self._claims.release(seen.needs)
        unreleased = failures.storable(self._mask("\n".join(problems))) or None
        if seen.work_phase not in WORKING and unreleased == seen.unreleased:
            return seen.version

        def rested(now: InstanceRecord) -> InstanceRecord:
            now = replace(now, unreleased=unreleased)
            if now.generation != seen.generation or now.work_phase not in WORKING:
                return now
            if now.goal != "delete":
                return replace(now, work_phase="active", goal="deploy")
            if problems:
                return replace(now, work_phase="failed")
            return replace(now, work_phase="deleted", previous=None)

        after = self._record(rested, "release_failed" if problems else "finished", unreleased or "")
        return after.version if after.version == seen.version + 1 else None

    def _fail(self, error: Exception, message: str) -> None:
        seen = self._seen
        if isinstance(error, OpenError):
            self._unopened = error
        refused = isinstance(error, RefusedError)
        holds = self._service.__traits__.on_failure == "hold"

        if overtaken := self._overtaken_edits():
            message += f"\nThe earlier edits of {', '.join(overtaken)} were part of it."

        def failed(now: InstanceRecord) -> InstanceRecord:
            if now.generation != seen.generation:
                return now
            return _after_failure(now, message, refused, holds)

        self._record(failed, "refused" if refused else "failed", message, revision=seen.candidate)

    def _overtaken_edits(self) -> list[str]:
        """The paths that the candidate took over from orders which had no deploy of their own."""
        seen = self._seen
        if not (seen.goal == "deploy" and seen.active and seen.candidate):
            return []
        with self._database.read() as connection:
            return history.paths_edited_between(connection, seen, seen.active, seen.candidate)

    def _record(
        self,
        change: Callable[[InstanceRecord], InstanceRecord],
        action: str,
        reason: str = "",
        **about: Any,
    ) -> InstanceRecord:
        actor = self._seen.authorization.actor if self._seen.authorization else ""
        with self._database.write() as connection:
            now = change(queries.by_id(connection, self._seen.id, locking=True))
            return history.record(connection, now, actor, action, reason, **about)


def _holding(now: InstanceRecord, deployed: Deployed) -> InstanceRecord:
    """The clouds hold the active revision, and nothing else."""
    assert now.active
    found = replace(now, outputs=deployed.outputs, resources=deployed.resources)
    return replace(found, live=[now.active], health="ok")


def _after_failure(now: InstanceRecord, message: str, refused: bool, holds: bool) -> InstanceRecord:
    assert now.authorization
    health = now.health if now.untouched else "unknown"
    failed = replace(now, work_phase="failed", error=message, health=health)
    if now.goal == "restore":
        # A rollback that would lose data holds the candidate, as `on_failure="hold"` does.
        if refused and now.candidate:
            failed = replace(
                failed, goal="deploy", authorization=now.authorization.without_consent()
            )
        error = "\n".join(filter(None, (now.error, f"The rollback did not go through: {message}")))
        return replace(failed, error=error)
    if now.goal == "delete":
        if not refused or TEARDOWN in now.live:
            return failed
        # Nothing was deleted, so a later retry must not delete either, nor inherit this consent.
        failed = replace(failed, goal="deploy", authorization=now.authorization.without_consent())
        if now.candidate:
            return failed
        return (
            replace(failed, work_phase="active")
            if now.untouched
            else replace(failed, goal="restore")
        )
    if not now.active or (holds and not (refused and now.untouched)):
        return failed
    unattended = now.authorization.without_consent()
    return replace(failed, work_phase="rolling_back", goal="restore", authorization=unattended)
