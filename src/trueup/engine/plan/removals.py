"""Deciding about the objects that no entry wants."""

from collections.abc import Iterator

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.ownership import Owned
from trueup.engine.plan.planner import Planner
from trueup.engine.plan.verdicts import Verdict
from trueup.model.advice import Advice
from trueup.model.entry import Entry
from trueup.model.mark import is_instance_id
from trueup.provider.diff import MARK

Removal = tuple[Decision, Verdict]


def removals(planner: Planner, destroying: bool) -> Iterator[Removal]:
    """Add each to the planner before taking the next, since two blocks can see one object."""
    ownership, entries = planner.inputs.ownership, planner.inputs.expanded.entries
    former = {e.former_address: e for e in entries.values() if e.former_address}
    for address, owned in sorted(ownership.by_address.items()):
        if not planner.of(owned.block, owned.live):
            entry = entries.get(address) or former.get(address)
            yield _unwanted(planner, owned, entry if destroying else None)
    for owned in ownership.duplicates:
        yield _duplicate(planner, owned)
    for owned in ownership.retired:
        yield _retired(planner, owned, destroying)


def _unwanted(planner: Planner, owned: Owned, entry: Entry | None) -> Removal:
    """When a stack is destroyed, its file can add to a mark's caution but not take from it."""
    kind, live, mark = owned.kind, owned.live, owned.mark
    decision = Decision(mark.address, owned.block, kind, entry, live, owned.record)
    decision.copies = planner.inputs.ownership.copies_at(mark.address)
    if mark.keep or (entry and (entry.options.keep or entry.options.existing)):
        verdict = _forget(decision, owned)
    elif heir := _in_another_block(planner, owned):
        verdict = _forget(decision, owned).because(f"it is {heir.subject} now")
    elif not owned.proven:
        reason = f"{live.title} has lost its mark, so it is left in the cloud"
        verdict = _forget(decision, owned).because(reason)
    elif not kind.marked and (others := planner.matcher.co_owners(owned.block, kind, live)):
        decision.shared = True
        who = "other instances use" if is_instance_id(mark.stack) else f"'{others[0].stack}' owns"
        verdict = _forget(decision, owned).because(f"{who} it too")
    else:
        verdict = _delete(decision, owned)
        if mark.protect or (entry and entry.options.protect):
            message = f"{live.id} is protected, so it is not deleted. {Advice.PROTECTED}"
            verdict = verdict.refused(message)
    return decision, _unless_blocked(verdict, owned)


def _in_another_block(planner: Planner, owned: Owned) -> Decision | None:
    """Two blocks can be one home, and then see the same object."""
    snapshots = planner.inputs.snapshots
    same = (b for b, each in snapshots.items() if each.label == snapshots[owned.block].label)
    users = (planner.of(block, owned.live) for block in same)
    return next((user for user in users if user and user.entry and not user.removes), None)


def _duplicate(planner: Planner, owned: Owned) -> Removal:
    live, mark = owned.live, owned.mark
    decision = Decision(mark.address, owned.block, owned.kind, live=live, duplicate=True)
    original = planner.inputs.ownership.by_address[mark.address].live
    replaced = live.id in planner.inputs.ownership.deposed_at(mark.address)
    relation = "was replaced by" if replaced else "is a duplicate of"
    decision.reasons.append(f"{live.title} {relation} {original.title}")
    is_spared = (mark.keep or mark.protect) and owned.kind.has_data(live)
    verdict = _forget(decision, owned) if is_spared else _delete(decision, owned)
    return decision, _unless_blocked(verdict, owned)


def _retired(planner: Planner, owned: Owned, destroying: bool) -> Removal:
    """The apply that retired it had the consent."""
    live, address = owned.live, owned.mark.address
    decision = Decision(address, owned.block, owned.kind, live=live, duplicate=True)
    decision.pending = not destroying and owned.block in planner.inputs.expanded.blocks
    reason = f"{live.title} could not be deleted earlier"
    verdict = Verdict("delete").because(reason)
    if decision.pending:
        verdict = verdict.noted(f"{reason}, so each apply tries again")
    return decision, _unless_blocked(verdict, owned)


def _forget(decision: Decision, owned: Owned) -> Verdict:
    decision.markless = owned.live.mark is None
    return Verdict("forget", {MARK: (owned.mark, None)})


def _delete(decision: Decision, owned: Owned) -> Verdict:
    if owned.accounted:
        return Verdict("delete", data_loss=owned.kind.has_data(owned.live))
    which = "it" if decision.duplicate else owned.live.title
    reason = f"{which} bears the stack's mark but is not in its record, so it may be a copy"
    return Verdict("delete", data_loss=True).because(reason)


def _unless_blocked(verdict: Verdict, owned: Owned) -> Verdict:
    if owned.live.blocked:
        return verdict.refused(f"it cannot be changed now: {owned.live.blocked}")
    return verdict
