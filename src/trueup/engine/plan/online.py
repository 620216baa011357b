"""Planning against clouds that can be asked for more."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping

from trueup.engine import hooks
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.clouds import snapshots_of
from trueup.engine.observe.reading import Reading
from trueup.engine.observe.snapshot import Key
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan, make_plan
from trueup.model.fields import Copied, Local, Parts, Weak
from trueup.provider.kinds import Kinds


def plan_from(
    expanded: ExpandedStack,
    readings: Mapping[str, Reading],
    destroying: bool = False,
    targets: Collection[str] | None = None,
    replacing: Collection[str] = (),
) -> Plan:
    """Before something is taken away, all that could use it or go with it is read too."""
    while True:
        plan = make_plan(expanded, snapshots_of(readings), destroying, targets, replacing)
        going: defaultdict[str, set[str]] = defaultdict(set)
        objects: defaultdict[str, set[Key]] = defaultdict(set)
        for decision in plan.every:
            if decision.removes or decision.withdraws:
                for block in expanded.blocks_that_see(decision.block, decision.kind):
                    going[block].add(decision.kind.name)
                objects[decision.block].update(_affected(decision))
        widened = [
            readings[block].widen(_users(names, expanded.providers.of(block).kinds), objects[block])
            for block, names in going.items()
        ]
        if not any(widened):
            return plan


def _users(going: set[str], kinds: Kinds) -> set[str]:
    """These kinds, and those whose objects can stand in the way of their deletion."""
    users = set(going)
    for kind in kinds.loaded():
        used = {*kind.listing.may_use}
        for field in kind.fields.values():
            if not any(map(field.has, (Copied, Local, Parts, Weak))):
                used.update(target for _, target in field.references)
        if used & going:
            users.add(kind.name)
    return users


def _affected(decision: Decision) -> Iterator[Key]:
    """What the cloud deletes along with the object, and what its replacement may take over."""
    kind, live = decision.kind, decision.live
    if live and decision.removes:
        yield from hooks.deleted_with(kind, live)
    yield from decision.unseen
