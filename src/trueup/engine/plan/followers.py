"""The order of the objects that follow another, as a pool's member follows its server."""

from collections import defaultdict
from collections.abc import Container, Mapping

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.hook_steps import Add
from trueup.engine.plan.planner import Planner
from trueup.engine.plan.steps import Edge, Step


class Followers:
    """Links already take a follower away before its leader, and bring it back afterwards."""

    def __init__(
        self, planner: Planner, up: Mapping[Decision, Step], down: Mapping[Decision, Step], add: Add
    ) -> None:
        self._up, self._down, self._add = up, down, add
        self._leaving: defaultdict[Decision, list[Decision]] = defaultdict(list)
        self._wanted: defaultdict[Decision, list[Decision]] = defaultdict(list)
        self._waits: dict[Decision, Step] = {}
        followers = [d for d in (*planner.decisions.values(), *planner.removals) if d.kind.leader]
        leaders = _by_id(planner) if followers else {}
        for each in followers:
            assert each.kind.leader
            name, kind = each.kind.leader.name, each.kind.leader.references[0][1]
            had = each.live.fields.get(name) if each.live and each.removes else None
            if leader := leaders.get((each.block, kind, had)):
                self._leaving[leader].append(each)
            if each.manages and (leader := leaders.get((each.block, kind, each.fields.get(name)))):
                self._wanted[leader].append(each)

    def deletes(self, leader: Decision) -> list[Step]:
        return [self._down[each] for each in self._leaving[leader]]

    def at_work(self, leader: Decision) -> list[Step]:
        """The steps after which its followers are healthy."""
        for each in self._wanted[leader]:
            if each not in self._waits:
                self._waits[each] = self._add(Step("await", each, {self._up[each]: Edge.LINK}))
        return [self._waits[each] for each in self._wanted[leader]]

    def order(self, made_first: Container[Decision]) -> None:
        """A follower stays for as long as it can."""
        for leader in list(self._leaving):
            first = self._down.get(leader) or self._up[leader]
            if leader in made_first or leader.deposed:
                earlier = dict.fromkeys(self.at_work(leader), Edge.SOFT_LINK)
            else:
                earlier = {s: e for s, e in first.after.items() if e is Edge.DELAY_DELETE}
            for delete in self.deletes(leader):
                for step, edge in earlier.items():
                    delete.follow(step, edge)


def _by_id(planner: Planner) -> dict[tuple[str, str, str | None], Decision]:
    """Each address's decision, by the ids of its objects: present, replaced and to come."""
    found: dict[tuple[str, str, str | None], Decision] = {}
    leaving = (each for each in planner.removals if each.action == "delete" and not each.duplicate)
    for each in (*leaving, *planner.decisions.values()):
        for id in (each.id, *each.deposed, *([each.live.id] if each.live else [])):
            found[each.block, each.kind.name, id] = each
    return found
