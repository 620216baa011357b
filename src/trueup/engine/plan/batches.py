"""Who shares a `batch`: the entries that have one, and the members that have left the file."""

from dataclasses import dataclass, field

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.planner import Planner

Members = dict[str, list[Decision]]
"""By a member's key, its resource and those that its shorthand stands for."""


@dataclass
class Batch:
    size: str
    staying: Members = field(default_factory=dict)
    leaving: Members = field(default_factory=dict)


def batches(planner: Planner) -> list[Batch]:
    """A destroy has none, since nothing is to stay up."""
    if not planner.decisions:
        return []
    by_group: dict[str, Batch] = {}
    # A group's name follows its key in the file, or in Python its first resource.
    by_former_group: dict[str, Batch] = {}
    for decision in planner.decisions.values():
        if decision.batch:
            member, size = decision.batch
            batch = by_group.setdefault(member.group, Batch(size))
            batch.staying.setdefault(member.key, []).append(decision)
            if decision.record and decision.record.batch_group:
                by_former_group[decision.record.batch_group] = batch
    for decision in planner.removals:
        record = decision.record
        if decision.action != "delete" or decision.inline or not record:
            continue
        if record.batch_group and record.batch_member and record.batch_size:
            batch = by_former_group.get(record.batch_group) or by_group.setdefault(
                record.batch_group, Batch(record.batch_size)
            )
            batch.leaving.setdefault(record.batch_member, []).append(decision)
    return list(by_group.values())
