"""Undoing what was taken off an object whose replacement then failed to delete it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.engine.plan.steps import Edge, Step
from trueup.model.graph import Graph, Live


def put_back(plan: Plan, done: Sequence[Step], graphs: Mapping[str, Graph]) -> list[Step]:
    """Steps that restore, last first, what was detached or removed only for such a delete."""
    finished = set(done)
    in_vain = _prerequisites([s for s in plan.steps if _replaces(s) and s not in finished])
    rewritten = {step.decision for step in done if step.verb in ("create", "update")}
    steps: list[Step] = []
    for step in reversed(done):
        decision = step.decision
        if step in in_vain and decision and decision.live and decision not in rewritten:
            for undo in _undo(plan, step, decision, decision.live, graphs[decision.block]):
                undo.after = dict.fromkeys(steps[-1:], Edge.SEQUENCE)
                steps.append(undo)
    return steps


def _replaces(step: Step) -> bool:
    return step.verb == "delete" and step.decision is not None and step.decision.action == "replace"


def _prerequisites(steps: list[Step]) -> set[Step]:
    found: set[Step] = set()
    while steps:
        for other, edge in steps.pop().after.items():
            if edge is Edge.LINK and other not in found:
                found.add(other)
                steps.append(other)
    return found


def _undo(plan: Plan, step: Step, decision: Decision, live: Live, graph: Graph) -> Iterator[Step]:
    kind, before = decision.kind, plan.snapshots[decision.block].graph
    names = step.fields if step.verb == "detach" else kind.plain_fields
    fields = {name: live.fields[name] for name in names if live.fields.get(name) is not None}
    for name, value in fields.items():
        referred = kind.fields[name].referred(value)
        if any(before.get(target, id) and not graph.get(target, id) for id, target, _ in referred):
            return
    if step.verb == "detach":
        for name in fields.keys() & {*kind.additive}:  # the rest is other people's
            taken_off = step.lost | decision.dropped(name)
            fields[name] = [id for id in fields[name] if id in taken_off]
        yield Step("reattach", replace(decision, fields=fields), fields=frozenset(fields))
    elif step.verb == "delete" and kind.owner:
        again = replace(decision, action="create", entry=None, live=None, fields=fields)
        yield Step("create", replace(again, inherited={}, unfinished=False))
