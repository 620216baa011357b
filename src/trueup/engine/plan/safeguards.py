"""What is noted, refused or labelled as a loss once every object has its decision."""

from collections.abc import Iterator

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.planner import Planner, unproven
from trueup.model.errors import Problem
from trueup.model.mark import is_instance_id


def left_alone(planner: Planner) -> Iterator[Problem]:
    """Notes on copies of the stack's marks, and on objects that this user cannot see."""
    for address, copies in sorted(planner.inputs.ownership.copies.items()):
        for copy in (copy for copy in copies if not planner.of(copy.block, copy.live)):
            message = (
                f"the {copy.kind.noun} {copy.live.title} bears a copy of this address's mark, "
                "and is left as it is. Its owner can take the mark out of it."
            )
            yield Problem(message, None, address)
    for snapshot in planner.inputs.snapshots.values():
        for record in snapshot.out_of_reach:
            if record.address not in planner.decisions:
                message = (
                    f"it is left for a user who can see {record.place}, if that is still there"
                )
                yield Problem(message, None, record.address)


def unproven_writes(planner: Planner) -> Iterator[tuple[Decision, str]]:
    """Refusals to write to an object that may not be the stack's, or to one of its parts."""
    owners = planner.inputs.ownership.by_address.values()
    doubted = (planner.of(owned.block, owned.live) for owned in owners if not owned.proven)
    by_address = {d.address: d for d in doubted if d and d.action != "forget" and not d.confirmed}
    if not by_address:
        return
    for decision in [*planner.decisions.values(), *planner.removals]:
        owner = by_address.get(decision.subject)
        if owner and owner.live and decision.action and not decision.duplicate:
            yield owner, f"it cannot be changed: it has lost its mark, and {unproven(owner.live)}"


def doubtful_deletes(planner: Planner, destroying: bool) -> list[tuple[Decision, str]]:
    """Those that need consent whether or not they lose data, each with its reason."""
    return [*_mass_delete(planner, destroying), *_deletes_in_rename(planner)]


def _mass_delete(planner: Planner, destroying: bool) -> list[tuple[Decision, str]]:
    """A file that deletes this much is more often the wrong file than the right one."""
    size = len(planner.inputs.ownership.by_address)
    removals = [d for d in planner.removals if not (d.inline or d.duplicate)]
    deleted = [d for d in removals if d.action == "delete"]
    most = len(deleted) > size / 2
    if destroying or is_instance_id(planner.inputs.expanded.name):
        reason = "this plan deletes over half of the stack" if most and size >= 10 else None
    elif len(removals) == size and not any(d.address in planner.decisions for d in removals):
        reason = "this plan deletes the whole stack"
    else:
        reason = "this plan deletes over half of the stack" if most and len(deleted) >= 4 else None
    return [(decision, reason) for decision in deleted if reason and not decision.data_loss]


def _deletes_in_rename(planner: Planner) -> Iterator[tuple[Decision, str]]:
    """`was` may name somebody else's stack."""
    for decision in planner.removals:
        mark = decision.live.mark if decision.live else None
        former = planner.inputs.snapshots[decision.block].former_name
        is_formers = former and (mark is None or mark.stack == former)
        if is_formers and decision.action == "delete" and not decision.inline:
            yield decision, f"it belongs to stack '{former}', which `was` takes over"
