"""The steps that run hooks and probes, around those that write."""

from collections.abc import Callable, Iterable

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.steps import Edge, Step
from trueup.model.rollout import READY

Add = Callable[[Step], Step]


def after(decision: Decision, events: Iterable[str], writes: list[Step], add: Add) -> Step | None:
    """The last of the steps that follow these writes one by one, if there are any."""
    wanted = [h for h in decision.hooks if h.when == "after" and h.event in events]
    probes = [Step("await", decision)] if "create" in events and READY in decision.owed else []
    steps = _chain([*probes, *(Step("hook", decision, hook=hook) for hook in wanted)], add)
    for write in writes:
        for first in steps[:1]:
            first.follow(write, Edge.LINK)
    return steps[-1] if steps else None


def before(
    decision: Decision, events: Iterable[str], write: Step, parts: list[Step], add: Add
) -> Step | None:
    """They wait for all that the write waits for, so none runs for a write that cannot follow."""
    wanted = [h for h in decision.hooks if h.when == "before" and h.event in events]
    if not (steps := _chain([Step("hook", decision, hook=hook) for hook in wanted], add)):
        return None
    steps[0].after = {other: edge for other, edge in write.after.items() if other not in parts}
    write.follow(steps[-1], Edge.LINK)
    for part in parts:
        part.follow(steps[-1], Edge.SOFT_LINK)
    return steps[-1]


def _chain(steps: list[Step], add: Add) -> list[Step]:
    for earlier, step in zip([None, *steps], steps, strict=False):
        add(step).follow(earlier, Edge.LINK)
    return steps
