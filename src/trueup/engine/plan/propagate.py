"""What a deletion or a replacement means for everything else."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from trueup.engine import hooks
from trueup.engine.plan import links
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.links import Holders, Link
from trueup.engine.plan.planner import GONE, RENEWED, Planner
from trueup.model.graph import Live
from trueup.provider.kind import AnyKind
from trueup.provider.relations import Exclusive


class MustRelease(NamedTuple):
    """`holder` must let go, by a change to `field` or by being deleted, before `waiter` can act."""

    holder: Decision
    field: str
    waiter: Decision
    soft: bool = False


@dataclass
class Propagation:
    forced: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """Fields that must change too. If there are new ones, the pass is run again."""
    downs: list[MustRelease] = field(default_factory=list)
    """Before a delete."""
    handovers: list[MustRelease] = field(default_factory=list)
    """Before a create or an update."""


def propagate(planner: Planner) -> Propagation:
    found = Propagation()
    for decision in [*planner.decisions.values(), *planner.removals]:
        if decision.live and decision.action:
            _check_users(planner, decision, decision.live, found)
    _check_holds(planner, found)
    for entry, path, live in planner.resolver.outside:
        other = planner.of(entry.block, live)
        if other and other.removes:
            message = (
                f"this refers to the object of {other.address}, which this plan {other.action}s. "
                "Refer to that entry by its key, or to another object."
            )
            planner.findings.problems.append(entry.problem(message, *path))
    return found


def name_of(planner: Planner, block: str, live: Live) -> str:
    """An object, for someone who has to go and look for it."""
    decision = planner.of(block, live)
    if decision and not decision.inline and (decision.manages or decision.action):
        return f"{decision.address}{', which is kept' if decision.action == 'forget' else ''}"
    kind: AnyKind = planner.inputs.expanded.providers.kind(block, live.kind)
    others = planner.inputs.snapshots[block].other_owners(live, planner.inputs.expanded.name)
    if others:
        return f"{others[0].address} of stack '{others[0].stack}'"
    if kind.owner:
        owner_kind, owner_id = kind.owner.references[0][1], live.fields.get(kind.owner.name)
        if owner := planner.inputs.snapshots[block].get(owner_kind, owner_id):
            return f"a {kind.noun} of {name_of(planner, block, owner)}"
    named = f" '{name}'" if (name := live.fields.get(kind.tracking.named_by)) else ""
    whose = f", of stack '{live.mark.stack}'" if live.mark else ""
    return f"the {kind.noun}{named} ({live.id}{whose})"


def _check_users(planner: Planner, decision: Decision, live: Live, found: Propagation) -> None:
    block = decision.block
    seen = (planner.inputs.usage[each] for each in planner.blocks_that_see(decision))
    for user, link in [pair for usage in seen for pair in usage.users(live)]:
        holder = planner.in_same_cloud(block, user)
        steps_aside = (
            link.follows and decision.restarts and holder and (holder.manages or holder.removes)
        )
        breaks = decision.removes or link.of in decision.withdraws or steps_aside
        if user.blocked and not link.soft:
            message = f"{name_of(planner, block, user)} uses it, and {user.blocked}"
            planner.findings.refuse(decision, message)
        elif holder is decision or not breaks:
            continue
        elif holder and holder.lets_go(link.field, live.id):
            found.downs.append(MustRelease(holder, link.field, decision, link.soft))
        elif holder and not link.soft and (steps_aside or _finds_another(planner, holder, link)):
            found.forced[holder.address].add(link.field)
        elif not link.soft:
            planner.findings.refuse(decision, _in_use(planner, decision, user, link))
    if not decision.removes:
        return
    for kind, id in hooks.deleted_with(decision.kind, live):
        if (taken := planner.inputs.snapshots[block].get(kind, id)) is None:
            continue
        other = planner.of(block, taken)
        if other and other.manages and not other.removes:
            found.forced[other.address].add(GONE)
        elif not (other and other.removes):
            name = name_of(planner, block, taken)
            message = f"with this {decision.kind.noun}, the cloud would delete {name}"
            planner.findings.refuse(decision, message)


def _finds_another(planner: Planner, holder: Decision, link: Link) -> bool:
    """Whether the stack as it will be has something else for the need that this link meets."""
    if not (link.needed and holder.manages):
        return False
    needs = hooks.dependencies(holder.kind, holder.fields, planner.graphs[holder.block])
    return any(need.field == link.field and need.node.kind == link.target[0] for need in needs)


def _in_use(planner: Planner, decision: Decision, user: Live, link: Link) -> str:
    done = {"replace": "replaced", "delete": "deleted"}.get(decision.action or "", "changed")
    what = f"its {decision.kind.noun}" if decision.inline else "it" if decision.removes else link.of
    holder = planner.of(decision.block, user)
    advice = f" Change its `{link.field}` too." if holder and holder.manages else ""
    return f"{what} cannot be {done}: {name_of(planner, decision.block, user)} uses it.{advice}"


def _check_holds(planner: Planner, found: Propagation) -> None:
    wanted: defaultdict[str, Holders[Decision]] = defaultdict(Holders)
    for decision in planner.decisions.values():
        if not decision.resolved:
            continue
        block = decision.block
        for hold in links.exclusives(decision.kind, decision.fields, planner.graphs[block]):
            rivals = [
                (h, other) for h, other in wanted[block].against(hold) if other is not decision
            ]
            wanted[block].add(hold, decision)
            if rivals:
                (theirs, other), *_ = rivals
                where = f" at {at}" if other.entry and (at := other.entry.origin(())) else ""
                clash = (
                    "is also taken by" if theirs.what == hold.what else f"overlaps {theirs.what} of"
                )
                message = f"{hold.what} {clash} {other.subject}{where}"
                planner.findings.problems.append(decision.problem(message, hold.field))
            elif decision.makes or hold.field in decision.changed:
                _hand_over(planner, decision, hold, found)


def _gives_up(planner: Planner, holder: Decision, hold: Exclusive) -> bool:
    graph = planner.graphs[holder.block]
    if holder.removes or hold.field not in holder.kind.additive:
        return holder.removes or hold.field in holder.changed
    staying = {hold.field: graph.field(holder.kind.name, holder.id, hold.field)}
    return all(each.scope != hold.scope for each in hooks.exclusives(holder.kind, staying, graph))


def _own_shorthand(planner: Planner, decision: Decision, name: str) -> Iterator[str]:
    """The objects in this field that exist only for it, such as the ports of its `networks`."""
    expanded = planner.inputs.expanded
    for address in expanded.sources_of(decision.entry.fields.get(name) if decision.entry else None):
        if (
            expanded.entries[address].parent == decision.address
            and not planner.decisions[address].makes
        ):
            yield address


def _hand_over(planner: Planner, decision: Decision, hold: Exclusive, found: Propagation) -> None:
    block = decision.block
    for theirs, live in planner.inputs.usage[block].holders.against(hold):
        holder = planner.of(block, live)
        if holder is decision and not decision.removes:
            continue
        if holder is decision and decision.must_create_first:
            for address in _own_shorthand(planner, decision, hold.field):
                found.forced[address].add(RENEWED)
        if holder and _gives_up(planner, holder, theirs):
            found.handovers.append(MustRelease(holder, theirs.field, decision))
        else:
            overlap = "is taken by" if theirs.what == hold.what else f"overlaps {theirs.what} of"
            message = f"{hold.what} {overlap} {name_of(planner, block, live)}"
            planner.findings.refuse(decision, message, hold.field)
