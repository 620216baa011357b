"""Which creates go into the request that makes their root, as listeners into a load balancer's."""

from collections import defaultdict
from collections.abc import Mapping

from trueup.engine.plan.planner import Planner
from trueup.engine.plan.steps import Step
from trueup.model.graph import Node
from trueup.provider.abilities import InTree, has


def gather_trees(planner: Planner, steps: list[Step]) -> None:
    """Give each root its `branches`, and have it wait for all that they wait for."""
    if not (trees := _trees(planner, steps)):
        return
    followers = defaultdict(list)
    for step in steps:
        for other in step.after:
            followers[other].append(step)
    for root, branches in trees.items():
        later = _descendants(root, followers)
        while stuck := _stuck(planner, root, branches, later):
            branches = [step for step in branches if step not in stuck]
        root.branches = branches
        for branch in branches:
            for other in branch.after.keys() - later:
                root.follow(other, branch.after[other])
                followers[other].append(root)


def _trees(planner: Planner, steps: list[Step]) -> dict[Step, list[Step]]:
    creates = {step: step.decision for step in steps if step.verb == "create" and step.decision}
    by_id = {(d.block, d.kind.name, d.id): step for step, d in creates.items()}
    trees = defaultdict(list)
    for step, decision in creates.items():
        kind, node = decision.kind, Node(decision.kind.name, decision.id, decision.fields)
        # After a kill, only its mark or its owner's list could tell whose a branch is.
        if (kind.marked or decision.inline) and has(kind, InTree):
            root = kind.root_of(node, planner.graphs[decision.block])
            if root and (decision.block, *root) in by_id:
                trees[by_id[decision.block, *root]].append(step)
    return trees


def _descendants(root: Step, followers: Mapping[Step, list[Step]]) -> set[Step]:
    """With the root itself."""
    found, left = {root}, [root]
    while left:
        new = {*followers[left.pop()]} - found
        found |= new
        left += new
    return found


def _stuck(planner: Planner, root: Step, branches: list[Step], later: set[Step]) -> set[Step]:
    """Those that need more of the tree than its ids, or something that comes only after it."""
    tree = {root, *branches}
    addresses = {step.decision.address for step in tree if step.decision}
    stuck = set()
    for step in branches:
        assert step.decision
        declared = step.decision.kind.fields
        values = [v for n, v in step.decision.fields.items() if not declared[n].references]
        needs_facts = not addresses.isdisjoint(planner.inputs.expanded.sources_of(values))
        if needs_facts or any(other in later and other not in tree for other in step.after):
            stuck.add(step)
    return stuck
