"""Reads that come after planning, for changes only. They may refuse, and never alter the plan."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from functools import partial

from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.model.errors import Problem
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.parallel import in_parallel
from trueup.provider.writes import PlannedChange


def preflight(plan: Plan, connections: Mapping[str, ConnectedTarget]) -> list[Problem]:
    subjects = {change.address for change in plan.changes}
    every = [*plan.removals, *plan.decisions.values()]
    acting = [d for d in every if d.action and d.subject in subjects]
    decisions = {d.address: d for d in acting}
    planned: defaultdict[str, defaultdict[str, list[PlannedChange]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for decision in acting:
        planned[decision.block][decision.kind.name].append(_planned_change(decision))
    checks: list[Callable[[], Iterable[tuple[str, str]]]] = []
    for block, by_kind in planned.items():
        provider, cloud = connections[block].provider, connections[block].cloud
        graphs = (plan.snapshots[block].graph, plan.graphs[block])
        checks.append(partial(provider.preflight, cloud, provider.kinds, by_kind, *graphs))
        for name, changes in by_kind.items():
            kind = provider.kinds[name]
            if has(kind, abilities.Preflights):
                checks.append(partial(kind.preflight, cloud, changes, *graphs))
    return [
        decisions[address].problem(plan.expanded.mask(reason))
        for refusals in in_parallel(lambda check: list(check()), checks)
        for address, reason in refusals
    ]


def _planned_change(decision: Decision) -> PlannedChange:
    fields = decision.fields if decision.manages else None
    changed = frozenset(decision.changed)
    return PlannedChange(
        decision.address, decision.live, fields, changed, decision.removes, decision.makes
    )
