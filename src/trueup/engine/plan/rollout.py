"""Which probes and hooks a plan runs: for its own writes, and for those that a broken run left."""

from collections.abc import Iterator
from typing import NamedTuple

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.planner import Planner
from trueup.model.address import matches
from trueup.model.rollout import READY, Hook
from trueup.provider.diff import MARK


class Rollout(NamedTuple):
    hooks: list[Hook]
    owed: list[str]
    """See `Record.owed`."""
    reasons: list[str]


def rollouts(planner: Planner) -> Iterator[tuple[Decision, Rollout]]:
    hooks = planner.inputs.expanded.hooks
    every = [*planner.decisions.values(), *planner.removals]
    parts_change = {d.subject for d in every if d.inline and d.action} if hooks else set()
    for decision in every:
        if decision.inline or decision.pending:
            continue
        has_probe = decision.entry and decision.entry.options.ready_when
        is_blocked = decision.live and decision.live.blocked
        if (hooks or has_probe) and not is_blocked:
            yield decision, _rollout(decision, hooks, decision.address in parts_change)


def _rollout(decision: Decision, hooks: list[Hook], parts_change: bool) -> Rollout:
    events = {*(["delete"] if decision.removes else []), *(["create"] if decision.makes else [])}
    # A new mark alone disturbs nothing.
    is_edited = parts_change or decision.changed.keys() - {MARK}
    if is_edited and decision.manages and not events:
        events.add("update")
    stays = decision.manages and not decision.makes
    earlier = decision.record.owed if decision.record and stays else []
    matching = (hook for hook in hooks if matches(hook.of, decision.address))
    due = [h for h in matching if h.event in events or (h.when == "after" and h.event in earlier)]
    owed: set[str] = {hook.event for hook in due if hook.when == "after" and hook.event != "delete"}
    has_probe = decision.manages and decision.entry and decision.entry.options.ready_when
    if has_probe and (decision.makes or decision.restarts or READY in earlier):
        owed.add(READY)
    is_in_doubt = READY in earlier and READY in owed
    return Rollout(due, sorted(owed), ["is not known to be ready yet"] if is_in_doubt else [])


def gone(planner: Planner) -> Iterator[Decision]:
    """The objects that an earlier run has deleted, and whose hooks have yet to pass."""
    expanded = planner.inputs.expanded
    after_delete = [
        hook for hook in expanded.hooks if (hook.when, hook.event) == ("after", "delete")
    ]
    for block, snapshot in planner.inputs.snapshots.items():
        for record in snapshot.records.values():
            if not (record.inline and record.owed) or snapshot.get(record.kind, record.id):
                continue
            address = record.address.rpartition("[")[0]
            if hooks := [hook for hook in after_delete if matches(hook.of, address)]:
                kind = expanded.providers.kind(block, record.kind)
                found = Decision(address, block, kind, leftover=record, duplicate=True, hooks=hooks)
                found.reasons.append(f"{record.id} is gone, and its hooks have yet to pass")
                yield found
