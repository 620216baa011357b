"""Running a service's steps, undoing them, and waiting for its signals."""

import json
import threading
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any

import sqlalchemy as sa

from trueup.allocation import rows
from trueup.model.bugs import log_bug
from trueup.model.clock import now as time_now
from trueup.model.errors import TrueupError, in_words
from trueup.model.masking import Mask
from trueup.provider.retry import with_retries
from trueup.services.catalog import attributes
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data
from trueup.services.catalog.steps import Method, Signal, Step, stages_of
from trueup.services.instances import queries, step_runs, wakeups
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Outputs, Revisions
from trueup.services.instances.step_runs import StepRun
from trueup.services.instances.vault import Vault
from trueup.services.reconcile import child_orders
from trueup.services.reconcile.deployer import StoppedError
from trueup.services.reconcile.work import Waiting, Work
from trueup.store.database import DatabaseError

_PAUSES = (0.2, 1.0, 2.0, 5.0, 10.0, 30.0)
"""Between the tries of a step that raises TemporaryError."""


class SignalError(TrueupError):
    """A signal said no, or did not come in time."""


class StepRunner:
    """A run is stored before its step begins, and dropped only after its undo has ended."""

    def __init__(
        self,
        work: Work,
        service: type[Service],
        revisions: Revisions,
        secrets: set[str],
        stop: threading.Event,
    ) -> None:
        self._work, self._service, self._revisions = work, service, revisions
        self._secrets, self._stop = secrets, stop
        self._stages = stages_of(service)

    def has_any(self, after: bool) -> bool:
        """Whether the present work has a step or a signal on that side of the deploy."""
        return any(
            each.after == after and self._is_due(each.name) for each in self._stages.values()
        )

    def go_through(self, after: bool, revision: int, outputs: Data) -> None:
        """The steps and signals on one side of the deploy. Raises Waiting."""
        for name, stage in self._stages.items():
            if stage.after != after or not self._is_due(name):
                continue
            if isinstance(stage, Signal):
                self._await(stage)
            elif isinstance(stage, Step):
                self._run(stage, revision, outputs, self._work.seen.operation)

    def undo(self, which: Callable[[StepRun], bool]) -> None:
        """The last first."""
        for run in reversed(self._runs()):
            if which(run):
                self._undo(run)

    def redo(self, outputs: Data) -> None:
        """Run again, for the active revision, the steps that an undo may have taken from it."""
        seen = self._work.seen
        for name, stage in sorted(self._stages.items(), key=lambda pair: pair[1].after):
            if seen.active and name in seen.progress.redo and isinstance(stage, Step):
                earlier = [r for r in self._runs() if (r.name, r.revision) == (name, seen.active)]
                operation = earlier[-1].operation if earlier else "update"
                self._run(stage, seen.active, outputs, operation, kept=True)

    def undo_for_new_children(self, outputs: Data) -> None:
        """A rollback has ordered a dropped child anew, and that has other values than before."""
        before = self._work.seen.outputs
        self.undo(lambda run: bool(run.children) and run.content["outputs"] == before != outputs)

    def held_children(self) -> set[str]:
        """The ids of those that keep values for its runs."""
        return {id for run in self._runs() for id in run.children}

    def held_for_ancestors(self) -> set[int]:
        """The revisions whose values the steps of its ancestors may have seen."""
        seen, runs = self._work.seen, []
        with self._work.database.read() as connection:
            for ancestor in queries.ancestors(connection, seen):
                if ancestor.progress.has_run_steps:
                    runs += step_runs.of(connection, self._revisions.vault, ancestor.id)
        return {run.children[seen.id] for run in runs if seen.id in run.children}

    def retire(self) -> None:
        """Undo the runs that a later one has replaced, if they hold values that are due to go."""
        seen, runs = self._work.seen, self._runs()
        latest = {run.name: run for run in runs}
        replaced = (run for run in runs if run.has_undo and run is not latest[run.name])
        leaving = {run.id for run in replaced if self._holds_old_values(run)}
        if seen.untouched and not seen.candidate:
            self.undo(lambda run: run.id in leaving)
            self.redo(seen.outputs)

    def model(self, revision: int, outputs: Data, runs: Iterable[StepRun] | None = None) -> Service:
        """The service as a revision has it, with the results of `runs`. By default, of all."""
        seen, service = self._work.seen, self._service
        stored = self._revisions.get(seen, revision)
        data = stored.current(service)
        self._secrets |= attributes.secrets(service, data)
        done = (run for run in (self._runs() if runs is None else runs) if "result" in run.content)
        results = {run.name: run.content["result"] for run in done}
        around = self._revisions.render_context(seen, self._secrets, noting=revision)
        around = replace(around, outputs=Outputs(outputs), results=results)
        return attributes.load(service, data, around)

    def _is_due(self, name: str) -> bool:
        seen = self._work.seen
        again = name in seen.progress.redo and seen.goal != "delete"
        is_wanted = again or seen.operation in self._stages[name].on
        return is_wanted and name not in seen.progress.attempt.passed

    def _runs(self) -> list[StepRun]:
        if not self._work.seen.progress.has_run_steps:
            return []
        with self._work.database.read() as connection:
            return step_runs.of(connection, self._revisions.vault, self._work.seen.id)

    def _holds_old_values(self, run: StepRun) -> bool:
        seen = self._work.seen
        with self._work.database.read() as connection:
            for id, revision in run.children.items():
                if _has_values_to_release(connection, queries.by_id(connection, id), revision):
                    return True
            if run.revision == seen.active:
                return False
            if self._revisions.outdated(connection, seen, run.revision):
                return True
            return _has_values_to_release(connection, seen, run.revision)

    def _saw_what_children_lose(self, run: StepRun, outputs: Data) -> bool:
        saw = run.content["outputs"]
        if not run.has_undo or all(outputs.get(name) == value for name, value in saw.items()):
            return False
        return child_orders.has_any(self._revisions.get(self._work.seen, run.revision))

    def _children_behind(self, revision: int, outputs: Data) -> dict[str, int]:
        """They keep the values of their active revisions until the run is undone."""
        seen = self._work.seen
        if not (outputs and seen.progress.children):
            return {}
        staying = self._revisions.get(seen, revision).child_outputs
        children = {key: each for key, each in seen.progress.children.items() if key in staying}
        with self._work.database.read() as connection:
            family = queries.descendants(connection, seen.progressed(children=children))
        return {child.id: child.active for child in family if child.active}

    def _run(
        self, step: Step, revision: int, outputs: Data, operation: str, kept: bool = False
    ) -> None:
        work, name = self._work, step.name
        # The candidate for which it last began has been replaced, and will never be rolled back.
        self.undo(lambda run: run.name == name and run.revision != revision and not run.kept)
        if step.after and not kept:
            self.undo(lambda run: run.name == name and self._saw_what_children_lose(run, outputs))
        model = self.model(revision, outputs)
        run = StepRun(name, revision, operation, step.after, bool(step.undo_method), kept)
        run = replace(run, content={"outputs": outputs})
        if step.after and run.has_undo and (children := self._children_behind(revision, outputs)):
            run = replace(run, content=run.content | {"children": children})
        if name in work.seen.progress.redo:
            run = replace(run, content=run.content | {"stands_in": True})
        for earlier in self._runs():
            if (earlier.name, earlier.revision, earlier.operation) == (name, revision, operation):
                run = replace(run, kept=kept or earlier.kept, content=earlier.content | run.content)
        with work.locked() as (connection, now):
            step_runs.store(connection, self._vault_for(run), now.id, run)
            work.store(
                connection, replace(now.progressed(has_run_steps=True), step=name, awaiting=None)
            )
        result = _as_json(name, self._call(f"step '{name}'", step.method, model))
        run = replace(run, content=run.content | {"result": result})
        # Not `locked`: whatever has been ordered meanwhile, an undo may need this result.
        with work.locked_anyway() as (connection, now):
            step_runs.store(connection, self._vault_for(run), now.id, run)
            now = now.progressed(redo=[each for each in now.progress.redo if each != name])
            is_current = now.generation == work.seen.generation and not kept
            work.store_anyway(connection, now.past(name) if is_current else replace(now, step=None))
            work.announce(connection, "step_done", name, revision=revision)

    def _undo(self, run: StepRun) -> None:
        work, runs = self._work, self._runs()
        if run.has_undo:
            step = self._stages.get(run.name)
            if not (isinstance(step, Step) and step.undo_method):
                raise TrueupError(
                    f"step '{run.name}' must be undone, but {self._service.__name__} no longer "
                    "has it with an undo. Put it back, with an empty undo if need be."
                )
            # Before the undo, which may take away what another run of the step also made.
            is_needed = any(other.name == run.name and other.kept for other in runs)
            is_needed = is_needed or "stands_in" in run.content
            with work.locked() as (connection, now):
                redo = {*now.progress.redo, run.name} if is_needed else set(now.progress.redo)
                now = replace(now.progressed(redo=sorted(redo)), awaiting=None)
                work.store(connection, replace(now, step=f"undo {run.name}"))
            model = self.model(run.revision, run.content["outputs"], runs[: runs.index(run) + 1])
            self._call(f"the undo of step '{run.name}'", step.undo_method, model)
        with work.locked_anyway() as (connection, now):
            step_runs.drop(connection, id=run.id)
            wakeups.add(connection, run.children)
            work.store_anyway(connection, replace(now, step=None))
            if run.has_undo:
                work.announce(connection, "step_undone", run.name, revision=run.revision)

    def _call(self, what: str, method: Method, model: Service) -> Any:
        def attempt() -> Any:
            if self._stop.is_set():
                raise StoppedError
            return method(model)

        try:
            return with_retries(attempt, pauses=_PAUSES)
        except (StoppedError, DatabaseError):
            raise
        except (Exception, SystemExit) as error:
            log_bug(error, f"{what} of {self._work.seen.label}", Mask(self._secrets))
            raise TrueupError(f"{what} failed: {in_words(error)}") from error

    def _vault_for(self, run: StepRun) -> Vault | None:
        """A result can be worked out from a secret in any way."""
        return self._revisions.vault if self._secrets and "result" in run.content else None

    def _await(self, signal: Signal) -> None:
        work, name = self._work, signal.name
        with work.locked() as (connection, now):
            attempt = now.progress.attempt
            deadline = attempt.deadlines.get(name)
            if name in attempt.signals:
                if (failure := attempt.signals[name]) is None:
                    work.store(connection, now.past(name))
                    return
                raise SignalError(f"signal '{name}' failed: {failure}")
            if deadline and deadline <= time_now():
                raise SignalError(f"signal '{name}' did not come by {deadline[:19]} UTC")
            if signal.timeout and not deadline:
                deadline = time_now(signal.timeout)
                now = now.attempted(deadlines=attempt.deadlines | {name: deadline})
                wakeups.add(connection, [now.id], deadline)
            if signal.after:  # whoever is to send it may try out what was made
                now = replace(now, progress=now.progress.handed_over())
            about = {"service": now.service, "name": now.name, "team": now.team}
            work.wait(connection, now, name, [about | {"signal": name, "deadline": deadline}])
        raise Waiting


def _has_values_to_release(
    connection: sa.Connection, holder: InstanceRecord, revision: int
) -> bool:
    held = rows.held_by(connection, holder.id)
    staying = {row.id for row in held if holder.needs(row.revision)}
    return any(row.id not in staying for row in held if row.revision == revision)


def _as_json(step: str, result: Any) -> Any:
    """If the database refused it instead, a worker would run the step again without end."""
    try:
        return json.loads(json.dumps(attributes.dump(result), allow_nan=False))
    except (ValueError, RecursionError) as error:
        raise TrueupError(
            f"step '{step}' returned a value that cannot be stored as JSON: {error}"
        ) from None
