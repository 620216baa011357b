"""Which of the steps that may start goes first, and which go with it."""

import heapq
import itertools
from collections import defaultdict
from collections.abc import Hashable, Sequence

from trueup.engine import cycles
from trueup.engine.plan.steps import Step
from trueup.provider import abilities
from trueup.provider.abilities import has

_Place = tuple[float, int, Step]


class Ready:
    """The step with the longest way to the plan's end goes first, so slow work starts early."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._ways = _longest_ways(steps)
        self._tickets = itertools.count()
        self._batch_of: dict[Step, Hashable] = {}
        self._all: list[_Place] = []
        self._batches: defaultdict[Hashable, list[_Place]] = defaultdict(list)

    def __bool__(self) -> bool:
        return bool(self._batch_of)

    def add(self, step: Step, batch: Hashable) -> None:
        """Steps with the same `batch` can go in one call."""
        place = (-self._ways[step], next(self._tickets), step)
        self._batch_of[step] = batch
        heapq.heappush(self._all, place)
        heapq.heappush(self._batches[batch], place)

    def take(self) -> list[Step]:
        while (first := heapq.heappop(self._all)[2]) not in self._batch_of:
            pass  # it has gone with an earlier batch
        assert first.decision
        waiting = self._batches[self._batch_of[first]]
        kind = first.decision.kind
        size = min(len(waiting), kind.batch_size) if has(kind, abilities.BulkCreates) else 1
        steps = [heapq.heappop(waiting)[2] for _ in range(size)]
        for step in steps:
            del self._batch_of[step]
        return steps


def _longest_ways(steps: Sequence[Step]) -> dict[Step, float]:
    """For each step, the seconds that it and its slowest chain of followers usually take."""
    ways = dict.fromkeys(steps, 0.0)
    ordered = [step for some in cycles.components({s: s.after for s in steps}) for step in some]
    for step in reversed(ordered):
        if step.writes and step.decision:
            ways[step] += step.decision.kind.schedule.usual_seconds
        for other in step.after:
            ways[other] = max(ways[other], ways[step])
    return ways
