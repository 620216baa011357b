"""What a preview shows beside the plan: the steps and signals, and the children. It runs none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from trueup.allocation.sessions import OpenError
from trueup.model import facts
from trueup.model.errors import TrueupError
from trueup.services.catalog.definition import Service
from trueup.services.catalog.shape import Data
from trueup.services.catalog.steps import Signal, stages_of
from trueup.services.instances import queries, step_runs
from trueup.services.instances.record import InstanceRecord
from trueup.services.instances.revisions import Revision, Revisions, shown
from trueup.services.orders.order import Operation, Order
from trueup.services.reconcile import child_orders, render
from trueup.store.database import Database, DatabaseError

PreviewChild = Callable[[Order, tuple[str, ...]], Data]
"""Takes the order, and the services of the child's ancestors."""


@dataclass(frozen=True)
class Outline:
    service: type[Service]
    instance: InstanceRecord
    database: Database
    revisions: Revisions
    preview_child: PreviewChild
    lineage: tuple[str, ...] = ()
    undo_after: int | None = None
    """For a rollback to this revision."""

    def child_outputs(self, revision: Revision) -> Data:
        """Those of the children that it keeps, as they are now."""
        if not (self.instance.progress.children and child_orders.has_any(revision)):
            return {}
        wanted = child_orders.orders_in(render.stack_of(revision))
        return {
            key: child_orders.outputs_of(child)
            for key, child in self._children().items()
            if child.active and key in wanted and wanted[key].service == child.service
        }

    def drops_children(self, revision: Revision | None) -> bool:
        keys = self.instance.progress.children.keys()
        return bool(keys and (revision is None or keys - self.child_outputs(revision).keys()))

    def added_to(self, result: Data, revision: Revision | None) -> Data:
        """Without a revision, the preview is that of a delete."""
        children = list(self._child_previews(revision))
        refusals = [each for child in children for each in child.pop("refusals")]
        more = {"steps": list(self._steps(revision is None)), "children": children}
        return result | more | {"refusals": [*result["refusals"], *refusals]}

    def _steps(self, deleting: bool) -> Iterator[Data]:
        operation = "delete" if deleting else "update" if self.instance.active else "create"
        due = [each for each in stages_of(self.service).values() if operation in each.on]
        undos = self._runs_to_undo(deleting)
        for after, when in ((False, "before"), (True, "after")):
            own = [
                {
                    "name": s.name,
                    "kind": "signal" if isinstance(s, Signal) else "step",
                    "when": when,
                }
                for s in due
                if s.after == after
            ]
            # In a delete, what came after the deploy is undone before the objects go.
            here = (run for run in undos if after == (deleting and not run.after))
            undone = [{"name": run.name, "kind": "undo", "when": when} for run in here]
            yield from [*own, *undone] if deleting and not after else [*undone, *own]

    def _runs_to_undo(self, deleting: bool) -> list[step_runs.StepRun]:
        after = 0 if deleting else self.undo_after
        if after is None or not self.instance.progress.has_run_steps:
            return []
        with self.database.read() as connection:
            runs = step_runs.of(connection, self.revisions.vault, self.instance.id)
        return [run for run in reversed(runs) if run.has_undo and run.revision > after]

    def _children(self) -> dict[str, InstanceRecord]:
        states = self.instance.progress.children
        with self.database.read() as connection:
            found = {key: queries.by_id(connection, state.id) for key, state in states.items()}
        return {key: child for key, child in found.items() if child.work_phase != "deleted"}

    def _child_previews(self, revision: Revision | None) -> Iterator[Data]:
        spec = render.stack_of(revision) if revision and child_orders.has_any(revision) else None
        wanted = child_orders.orders_in(spec) if spec else {}
        staying = {}
        for key, child in self._children().items():
            if key in wanted and wanted[key].service == child.service:
                staying[key] = child
            else:
                yield self._child("delete", child.service, key, None)
        for key, order in wanted.items():
            assert spec
            given = child_orders.filled(spec, order.attributes, None, f"child '{key}'")
            operation: Operation = "update" if key in staying else "create"
            yield self._child(operation, order.service, key, given, staying.get(key))

    def _child(
        self,
        operation: Operation,
        service: str,
        key: str,
        given: Data | None,
        child: InstanceRecord | None = None,
    ) -> Data:
        """Its `changes` are null while its attributes wait for a fact."""
        parent, name = self.instance, f"{self.instance.name}-{key}"
        found: Data = {"service": service, "name": name, "action": operation, "changes": None}
        found |= {"steps": [], "children": [], "refusals": []}
        lineage = (*self.lineage, parent.service)
        try:
            child_orders.check_lineage(lineage, service)
            if facts.pending(given):
                return found
            order = Order(operation, service, name, parent.team, attributes=given, parent=parent.id)
            preview = self.preview_child(order, lineage)
        except (OpenError, DatabaseError):
            raise
        except TrueupError as error:
            return found | {"refusals": [{"address": f"{service}/{name}", "reason": str(error)}]}
        if child and child.active and not preview["changes"]:
            with self.database.read() as connection:
                if preview["attributes"] == shown(connection, child, child.active):
                    return found | {"action": "keep", "changes": []}
        # Siblings are previewed apart, so each would show the same new values.
        changes = [c | {"fields": []} if c["action"] == "create" else c for c in preview["changes"]]
        inner = {part: preview[part] for part in ("steps", "children", "refusals")}
        return found | inner | {"changes": changes}
