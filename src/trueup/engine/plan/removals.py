"""Deciding about the objects that no entry wants."""

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.ownership import Owned
from trueup.engine.plan.parts import decide_parts
from trueup.engine.plan.planner import Planner, unproven
from trueup.model.entry import Entry
from trueup.model.errors import Problem
from trueup.model.graph import Live
from trueup.model.mark import is_instance_id
from trueup.provider.diff import MARK


def decide_removals(planner: Planner, destroying: bool) -> None:
    ownership, entries = planner.inputs.ownership, planner.inputs.expanded.entries
    former = {e.former_address: e for e in entries.values() if e.former_address}
    for address, owned in sorted(ownership.by_address.items()):
        if not planner.of(owned.block, owned.live):
            entry = entries.get(address) or former.get(address)
            _let_go(planner, owned, entry if destroying else None)
    for owned in ownership.duplicates:
        _let_go_of_duplicate(planner, owned)
    for owned in ownership.retired:
        _delete_retired(planner, owned, destroying)
    decide_parts(planner)
    _note_copies(planner)
    _note_unreachable(planner)
    _refuse_unproven(planner)
    _label_mass_delete(planner, destroying)
    _label_deletes_in_rename(planner)


def _let_go(planner: Planner, owned: Owned, entry: Entry | None) -> None:
    """When a stack is destroyed, its file can add to a mark's caution but not take from it."""
    kind, live, mark = owned.kind, owned.live, owned.mark
    decision = Decision(mark.address, owned.block, kind, entry, live, owned.record)
    decision.copies = planner.inputs.ownership.copies_at(mark.address)
    if mark.keep or (entry and (entry.options.keep or entry.options.existing)):
        _forget(decision, owned)
    elif heir := _in_another_block(planner, owned):
        _forget(decision, owned)
        decision.reasons.append(f"it is {heir.subject} now")
    elif not owned.proven:
        _forget(decision, owned)
        decision.reasons.append(f"{_called(live)} has lost its mark, so it is left in the cloud")
    elif not kind.marked and (others := planner.matcher.co_owners(owned.block, kind, live)):
        _forget(decision, owned)
        decision.shared = True
        who = "other instances use" if is_instance_id(mark.stack) else f"'{others[0].stack}' owns"
        decision.reasons.append(f"{who} it too")
    else:
        _delete(decision, owned)
        if mark.protect or (entry and entry.options.protect):
            message = f"{live.id} is protected, so it is not deleted. Apply `protect: false` first."
            planner.findings.refuse(decision, message)
    _add(planner, decision, live)


def _in_another_block(planner: Planner, owned: Owned) -> Decision | None:
    """Two blocks can be one home, and then see the same object."""
    snapshots = planner.inputs.snapshots
    same = (b for b, each in snapshots.items() if each.label == snapshots[owned.block].label)
    users = (planner.of(block, owned.live) for block in same)
    return next((user for user in users if user and user.entry and not user.removes), None)


def _let_go_of_duplicate(planner: Planner, owned: Owned) -> None:
    live, mark = owned.live, owned.mark
    decision = Decision(mark.address, owned.block, owned.kind, live=live, duplicate=True)
    original = planner.inputs.ownership.by_address[mark.address].live
    replaced = live.id in planner.inputs.ownership.deposed_at(mark.address)
    relation = "was replaced by" if replaced else "is a duplicate of"
    decision.reasons.append(f"{_called(live)} {relation} {_called(original)}")
    if (mark.keep or mark.protect) and owned.kind.has_data(live):
        _forget(decision, owned)
    else:
        _delete(decision, owned)
    _add(planner, decision, live)


def _delete_retired(planner: Planner, owned: Owned, destroying: bool) -> None:
    """The apply that retired it had the consent."""
    live, address = owned.live, owned.mark.address
    decision = Decision(address, owned.block, owned.kind, live=live, duplicate=True)
    decision.action = "delete"
    decision.pending = not destroying and owned.block in planner.inputs.expanded.blocks
    decision.reasons.append(f"{_called(live)} could not be deleted earlier")
    if decision.pending:
        message = f"{decision.reasons[0]}, so each apply tries again"
        planner.findings.notes.append(Problem(message, None, address))
    _add(planner, decision, live)


def _forget(decision: Decision, owned: Owned) -> None:
    decision.action, decision.changed = "forget", {MARK: (owned.mark, None)}
    decision.markless = owned.live.mark is None


def _delete(decision: Decision, owned: Owned) -> None:
    decision.action = "delete"
    decision.data_loss = owned.kind.has_data(owned.live) or not owned.accounted
    if not owned.accounted:
        which = "it" if decision.duplicate else _called(owned.live)
        decision.reasons.append(f"no request of this stack is known to have made {which}")


def _add(planner: Planner, decision: Decision, live: Live) -> None:
    if live.blocked:
        planner.findings.refuse(decision, f"it cannot be changed now: {live.blocked}")
    planner.removals.append(decision)
    planner.claim(decision)


def _called(live: Live) -> str:
    return f"'{live.name}' ({live.id})" if live.name else live.id


def _note_copies(planner: Planner) -> None:
    for address, copies in sorted(planner.inputs.ownership.copies.items()):
        for copy in (copy for copy in copies if not planner.of(copy.block, copy.live)):
            message = (
                f"the {copy.kind.noun} {_called(copy.live)} bears a copy of this address's mark, "
                "and is left as it is. Its owner can take the mark out of it."
            )
            planner.findings.notes.append(Problem(message, None, address))


def _note_unreachable(planner: Planner) -> None:
    for snapshot in planner.inputs.snapshots.values():
        for record in snapshot.out_of_reach:
            if record.address not in planner.decisions:
                message = (
                    f"it is left for a user who can see {record.place}, if that is still there"
                )
                planner.findings.notes.append(Problem(message, None, record.address))


def _refuse_unproven(planner: Planner) -> None:
    """Nor may one of its parts be written."""
    owners = planner.inputs.ownership.by_address.values()
    doubted = (planner.of(owned.block, owned.live) for owned in owners if not owned.proven)
    by_address = {d.address: d for d in doubted if d and d.action != "forget" and not d.confirmed}
    if not by_address:
        return
    for decision in [*planner.decisions.values(), *planner.removals]:
        owner = by_address.get(decision.subject)
        if owner and owner.live and decision.action and not decision.duplicate:
            message = f"it cannot be changed: it has lost its mark, and {unproven(owner.live)}"
            planner.findings.refuse(owner, message)


def _label_mass_delete(planner: Planner, destroying: bool) -> None:
    """A file that deletes this much is more often the wrong file than the right one."""
    size = len(planner.inputs.ownership.by_address)
    removals = [d for d in planner.removals if not (d.inline or d.duplicate)]
    deleted = [d for d in removals if d.action == "delete"]
    most = len(deleted) > size / 2
    if destroying or is_instance_id(planner.inputs.expanded.name):
        reason = "with over half of the stack" if most and size >= 10 else None
    elif len(removals) == size and not any(d.address in planner.decisions for d in removals):
        reason = "with all of the stack"
    else:
        reason = "with over half of the stack" if most and len(deleted) >= 4 else None
    for decision in deleted:
        if reason and not decision.data_loss:
            decision.data_loss = True
            decision.reasons.append(reason)


def _label_deletes_in_rename(planner: Planner) -> None:
    """A `was` that was left in the file may by now name somebody else's stack."""
    for decision in planner.removals:
        mark = decision.live.mark if decision.live else None
        former = planner.inputs.snapshots[decision.block].former_name
        is_formers = former and (mark is None or mark.stack == former)
        if is_formers and decision.action == "delete" and not decision.inline:
            decision.data_loss = True
            decision.reasons.append(f"it is of stack '{former}'")
