"""Which probes and hooks a plan runs: for its own writes, and for those that a broken run left."""

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.planner import Planner
from trueup.model.address import matches
from trueup.model.ledger import Record
from trueup.model.rollout import READY, Hook
from trueup.provider.diff import MARK


def decide_rollout(planner: Planner) -> None:
    hooks = planner.inputs.expanded.hooks
    every = [*planner.decisions.values(), *planner.removals]
    parts_change = {d.subject for d in every if d.inline and d.action} if hooks else set()
    for decision in every:
        if decision.inline or decision.pending:
            continue
        has_probe = decision.entry and decision.entry.options.ready_when
        is_blocked = decision.live and decision.live.blocked
        if (hooks or has_probe) and not is_blocked:
            _decide(decision, hooks, decision.address in parts_change)
    for block, snapshot in planner.inputs.snapshots.items():
        for record in snapshot.records.values():
            if record.inline and record.owed and not snapshot.get(record.kind, record.id):
                _add_gone(planner, block, record)


def _decide(decision: Decision, hooks: list[Hook], parts_change: bool) -> None:
    events = {*(["delete"] if decision.removes else []), *(["create"] if decision.makes else [])}
    is_edited = parts_change or decision.changed.keys() - {
        MARK
    }  # a new mark alone disturbs nothing
    if is_edited and decision.manages and not events:
        events.add("update")
    stays = decision.manages and not decision.makes
    earlier = decision.record.owed if decision.record and stays else []
    for hook in (hook for hook in hooks if matches(hook.of, decision.address)):
        if hook.event in events or (hook.when == "after" and hook.event in earlier):
            decision.hooks.append(hook)
    owed: set[str] = {h.event for h in decision.hooks if h.when == "after" and h.event != "delete"}
    has_probe = decision.manages and decision.entry and decision.entry.options.ready_when
    if has_probe and (decision.makes or decision.restarts or READY in earlier):
        owed.add(READY)
    decision.owed = sorted(owed)
    if READY in earlier and READY in owed:
        decision.reasons.append("is not known to be ready yet")


def _add_gone(planner: Planner, block: str, record: Record) -> None:
    address = record.address.rpartition("[")[0]
    hooks = [
        hook
        for hook in planner.inputs.expanded.hooks
        if (hook.when, hook.event) == ("after", "delete") and matches(hook.of, address)
    ]
    if hooks:
        kind = planner.inputs.expanded.providers.kind(block, record.kind)
        gone = Decision(address, block, kind, leftover=record, duplicate=True, hooks=hooks)
        gone.reasons.append(f"{record.id} is gone, and its hooks have yet to pass")
        planner.gone.append(gone)
