"""From decisions to steps, and what each step must wait for."""

from collections import defaultdict
from collections.abc import Collection, Iterator

from trueup.engine import cycles
from trueup.engine.plan import hook_steps, links
from trueup.engine.plan.batches import Batch, batches
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.followers import Followers
from trueup.engine.plan.planner import Planner
from trueup.engine.plan.propagate import MustRelease, Propagation
from trueup.engine.plan.steps import Edge, Step
from trueup.model.resource import dump
from trueup.model.rollout import READY
from trueup.model.values import batch_size


def order(planner: Planner, propagation: Propagation, forced: Collection[str]) -> list[Step]:
    """An update on a cycle is split in two: first it lets go, and later it takes hold again.

    A replacement that should be made first, and cannot be, is made after the delete.
    """
    releases = {
        r for r in (*propagation.downs, *propagation.handovers) if not (r.soft or r.holder.removes)
    }
    split = {r.holder for r in releases if r.holder.address in forced}
    early = {d for d in planner.decisions.values() if _may_create_first(d)}
    while True:
        graph = _Steps(planner, propagation, split, early)
        on_cycle = {s: i for i, cycle in enumerate(_cycles(graph.steps, Edge.LINK)) for s in cycle}
        if impossible := {d for d in early if graph.down[d] in on_cycle}:
            early -= impossible
            continue
        more = {
            release.holder
            for release, step in graph.released
            if release in releases and _can_detach(release) and step in on_cycle
            if on_cycle[step] == on_cycle.get(graph.up[release.holder])
        }
        if more <= split:
            break
        split |= more
    for decision in planner.decisions.values():
        if decision.action == "replace" and decision.must_create_first and decision not in early:
            planner.findings.refuse(decision, _why_not_first(decision, propagation), "replace")
    for decision in split:
        decision.downtime = True
        decision.reasons.append("detached during the change")
    for decision in early:
        decision.creates_first = True
        if decision.live:
            decision.deposed = [*decision.deposed, decision.live.id]
        decision.reasons.append("the new one is made first")
    _break_cycles(planner, graph.steps)
    return graph.steps


def _may_create_first(decision: Decision) -> bool:
    """Only by their marks can two objects be told to be of one address."""
    marked = bool(decision.live and decision.live.mark)
    wish = decision.entry.options.replace if decision.entry else None
    wanted = wish == "create_first" if wish else decision.kind.schedule.create_first
    return decision.action == "replace" and wanted and marked


def _why_not_first(decision: Decision, propagation: Propagation) -> str:
    held = dict.fromkeys(r.field for r in propagation.handovers if r.holder is r.waiter is decision)
    if not (decision.live and decision.live.mark):
        cause = "without an ownership mark, the old and the new object cannot be told apart"
    elif held:
        cause = f"both would need its {' and its '.join(held)}"
    else:
        cause = "the new one needs something that the old one holds or uses"
    return f"`create_first` is not possible: {cause}"


def _can_detach(release: MustRelease) -> bool:
    declared = release.holder.kind.fields[release.field]
    return declared.is_list or bool(declared.references)


def _follows(steps: list[Step], weakest: Edge) -> dict[Step, list[Step]]:
    return {s: [other for other, e in s.after.items() if e.value <= weakest.value] for s in steps}


def _cycles(steps: list[Step], weakest: Edge) -> Iterator[list[Step]]:
    return (cycle for cycle in cycles.components(_follows(steps, weakest)) if len(cycle) > 1)


def _break_cycles(planner: Planner, steps: list[Step]) -> None:
    follows = _follows(steps, Edge.BATCH)
    for cycle in _cycles(steps, Edge.BATCH):
        way = cycles.loop(cycle, follows)
        shown = " -> ".join(
            f"{s.verb} {s.decision.subject}" for s in way if s.writes and s.decision
        )
        batched = any(s.after.get(other) is Edge.BATCH for s in cycle for other in cycle)
        cause = (
            "`batch` makes these steps wait for each other"
            if batched
            else "these steps wait for each other"
        )
        decision = next(step.decision for step in way if step.writes and step.decision)
        planner.findings.refuse(decision, f"{cause}: {shown}. Make the change in two applies.")
    for edge in (Edge.SOFT_LINK, Edge.DELAY_DELETE, Edge.SEQUENCE):
        for members in [set(cycle) for cycle in _cycles(steps, edge)]:
            for step in members:
                step.after = {
                    s: e for s, e in step.after.items() if e is not edge or s not in members
                }


class _Steps:
    def __init__(
        self, planner: Planner, propagation: Propagation, split: set[Decision], early: set[Decision]
    ) -> None:
        self._planner, self._early = planner, early
        self.steps: list[Step] = []
        self.up: dict[Decision, Step] = {}
        """The step after which an object is as it should be."""
        self.down: dict[Decision, Step] = {}
        """Its delete or detach."""
        self._done: dict[Decision, Step] = {}
        """The step after which it is ready too, and its hooks have passed."""
        self._gone: dict[Decision, Step] = {}
        """Likewise for its delete."""
        self._left_over: defaultdict[str, list[Step]] = defaultdict(list)
        """By address, the last steps for the objects that an earlier run has replaced."""
        self.released: list[tuple[MustRelease, Step]] = []
        decisions = [*planner.decisions.values(), *planner.removals]
        carried = self._carried(propagation)
        for decision in decisions:
            if decision not in carried:
                self._add_steps(decision, decision in split)
        self.down.update({part: self.down[owner] for part, owner in carried.items()})
        self._parts = self._by_owner()
        self._add_what_follows()
        self._order_up()
        self._order_down(propagation, split)
        self._order_shared_addresses()
        self._order_unknown_parts()
        self._followers = Followers(planner, self.up, self.down, self._step)
        self._followers.order(early)
        self._order_batches()
        self._order_for_quota()
        self._order_moves(propagation)
        self._add_what_precedes(propagation)
        self._add_conclusions()

    def _step(self, step: Step) -> Step:
        self.steps.append(step)
        return step

    def _join(self, steps: Collection[Step], edge: Edge) -> Step:
        return self._step(Step("join", None, dict.fromkeys(steps, edge)))

    def _carried(self, propagation: Propagation) -> dict[Decision, Decision]:
        """The parts that go with their owner's delete, since nothing else waits for them."""
        waiters: defaultdict[Decision, set[Decision]] = defaultdict(set)
        for release in (*propagation.downs, *propagation.handovers):
            waiters[release.holder].add(release.waiter)
        return {
            part: owner
            for part, name, owner, _ in propagation.downs
            if part.kind.cascades and part.kind.owner and part.kind.owner.name == name
            if part.action == "delete" and part.inline and waiters[part] == {owner}
        }

    def _add_steps(self, decision: Decision, split: bool) -> None:
        if decision.removes or split:
            self.down[decision] = self._step(
                Step("delete" if decision.removes else "detach", decision)
            )
        if decision.makes:
            self.up[decision] = self._step(Step("create", decision))
        elif decision.action in ("update", "adopt", "forget"):
            self.up[decision] = self._step(Step("update", decision))
        elif decision.action is None:
            self.up[decision] = self._step(Step("refresh" if decision.stale else "join", decision))

    def _by_owner(self) -> defaultdict[str, list[Step]]:
        parts = defaultdict(list)
        for step in self.steps:
            if step.decision and step.decision.inline and step.writes:
                parts[step.decision.subject].append(step)
        return parts

    def _parts_of(self, decision: Decision, deleted: bool) -> list[Step]:
        """The steps of its parts that belong to its delete, or else to its create or update."""
        steps = [] if decision.duplicate else self._parts.get(decision.address, [])
        if not decision.removes:
            return [] if deleted else steps
        return [step for step in steps if (step.verb == "delete") == deleted]

    def _add_what_follows(self) -> None:
        self._done, self._gone = dict(self.up), dict(self.down)
        for decision in (d for d in self.down if d.hooks and d.removes):
            last = hook_steps.after(decision, ["delete"], [self.down[decision]], self._step)
            self._gone[decision] = last or self.down[decision]
        for decision in (d for d in self.up if d.owed):
            writes = [self.up[decision], *self._parts_of(decision, deleted=False)]
            last = hook_steps.after(decision, ["create", "update"], writes, self._step)
            self._done[decision] = last or self.up[decision]
        for decision in (d for d in self._gone if d.duplicate and not d.pending):
            self._left_over[decision.address].append(self._gone[decision])
        for decision in self._planner.gone:
            last = hook_steps.after(decision, ["delete"], [], self._step)
            self._left_over[decision.address] += filter(None, [last])
            if new := self._planner.decisions.get(decision.address):
                self.up[new].follow(last, Edge.LINK)
        for decision in self.down.keys() & self.up.keys():
            if decision in self._early:
                self.down[decision].follow(self._done[decision], Edge.LINK)
            else:
                self.up[decision].follow(self._gone[decision], Edge.LINK)

    def _add_what_precedes(self, propagation: Propagation) -> None:
        for decision in [d for d in self.up if d.hooks]:
            parts = self._parts_of(decision, deleted=False)
            detach = None if decision.removes else self.down.get(decision)
            first = detach or self.up[decision]
            hook_steps.before(decision, ["create", "update"], first, parts, self._step)
        held, holders = defaultdict(list), defaultdict(list)
        for release in propagation.downs:
            held[release.holder].append(release.waiter)
            holders[release.waiter].append(release.holder)
        for decision in [d for d in self.down if d.hooks and d.removes]:
            parts = self._parts_of(decision, deleted=True)
            last = hook_steps.before(decision, ["delete"], self.down[decision], parts, self._step)
            # A server that is being drained must keep the floating IP on its port.
            beside = (other for waiter in held[decision] for other in holders[waiter])
            for other in beside:
                if other.action == "delete" and other.kind is not decision.kind:
                    self.down[other].follow(last, Edge.SOFT_LINK)
        for step in [step for step in self.steps if step.hook]:
            self._order_for_facts(step)

    def _order_for_facts(self, step: Step) -> None:
        """A hook runs while the objects whose facts it uses are there."""
        assert step.hook
        used = self._planner.inputs.expanded.sources_of(dump(step.hook.run))
        for decision, up in self.up.items():
            if decision.address in used and decision is not step.decision:
                step.follow(up, Edge.SOFT_LINK)
        for decision, down in self.down.items():
            if decision.address in used and decision.action == "delete":
                down.follow(step, Edge.SOFT_LINK)

    def _order_moves(self, propagation: Propagation) -> None:
        """Users move to a replacement once that is ready, and the old object goes after that."""
        decisions, follows = self._planner.decisions, self._planner.inputs.expanded.follows
        rolling = {d.address: d for d in decisions.values() if d in self._early or d.deposed}
        if not rolling:
            return
        olds = defaultdict(list)
        for decision, step in self.down.items():
            if decision.address in rolling and (decision in self._early or decision.duplicate):
                olds[decision.address].append(step)
        for user in (d for d in decisions.values() if d.action == "update"):
            for used in (rolling[a] for a in follows.get(user.address, ()) if a in rolling):
                parent = decisions.get((used.entry and used.entry.parent) or "", used)
                if parent is not user:
                    self.up[user].follow(self._done[parent], Edge.SOFT_LINK)
                    for old in olds[parent.address]:
                        old.follow(self._done[user], Edge.SOFT_LINK)

    def _awaited(self, decision: Decision, other: Decision) -> Step:
        """A part does not wait for hooks, since those of its owner wait for it."""
        return self.up[other] if decision.inline else self._done[other]

    def _order_up(self) -> None:
        planner = self._planner
        managed = (d for d in planner.decisions.values() if d.manages)
        by_id = {(b, d.kind.name, d.id): d for d in managed for b in planner.blocks_that_see(d)}
        for address, decision in planner.decisions.items():
            step = self.up[decision]
            for other in planner.inputs.expanded.follows.get(address, ()):
                if other in planner.decisions:
                    step.follow(self._awaited(decision, planner.decisions[other]), Edge.LINK)
            if not step.writes:
                continue
            for link in links.links(decision.kind, decision.fields, planner.graphs[decision.block]):
                if target := by_id.get((decision.block, *link.target)):
                    step.follow(self.up[target], Edge.SOFT_LINK if link.soft else Edge.LINK)
            if decision in self.down:
                for prerequisite in step.after:
                    self.down[decision].follow(prerequisite, Edge.DELAY_DELETE)

    def _order_down(self, propagation: Propagation, split: set[Decision]) -> None:
        first = self.up | self.down
        for releases, steps in ((propagation.downs, first), (propagation.handovers, self.up)):
            for release in releases:
                letting_go = first[release.holder]
                steps[release.waiter].follow(
                    letting_go, Edge.SOFT_LINK if release.soft else Edge.LINK
                )
                self.released.append((release, steps[release.waiter]))
                if release.holder in split and not release.soft:
                    letting_go.fields |= {release.field}
                    if steps is first and release.waiter.live:
                        letting_go.lost |= {release.waiter.live.id}

    def _order_shared_addresses(self) -> None:
        """An address has one record, so its old object goes before it takes over another.

        But a deposed object serves until the one that replaces it is whole.
        """
        for old in self._planner.removals:
            new = self._planner.decisions.get(old.address)
            if new and not (old.duplicate or old.inline):
                self.up[new].follow(self._gone.get(old) or self.up[old], Edge.LINK)
            elif new and old.live and old.live.id in new.deposed and old in self.down:
                self.down[old].follow(self._done[new], Edge.SOFT_LINK)

    def _order_unknown_parts(self) -> None:
        """A part whose key is not known yet may turn out to be one that is being deleted."""
        going = defaultdict(list)
        for decision, step in self.down.items():
            going[decision.kind.name, decision.subject].append(step)
        for decision, step in self.up.items():
            new_part = decision.inline and decision.makes
            if new_part and not links.is_known(decision.kind, decision.fields):
                for other in going[decision.kind.name, decision.subject]:
                    step.follow(other, Edge.LINK)

    def _order_batches(self) -> None:
        for batch in batches(self._planner):
            size = batch_size(batch.size, len(batch.staying))
            rolled = self._order_batch(list(batch.staying.values()), size)
            self._order_leaving(batch, rolled)

    def _order_leaving(self, batch: Batch, rolled: list[Step]) -> None:
        """Members that have left the file go last, unless one that stays needs what they hold."""
        members = list(batch.leaving.values())
        size = batch_size(batch.size, len(batch.staying) + len(members))
        before, edge = rolled, Edge.DELAY_DELETE
        for start in range(0, len(members), size):
            gate = self._join(before, edge)
            before, edge = [gate], Edge.SOFT_LINK
            for decision in (d for ds in members[start : start + size] for d in ds):
                for step in [self.down[decision], *self._followers.deletes(decision)]:
                    step.follow(gate, Edge.SOFT_LINK)
                before.append(self._gone[decision])

    def _order_batch(self, members: list[list[Decision]], size: int) -> list[Step]:
        """Returns the steps after which every member is at work."""
        # Members that are missing or not ready are down already, perhaps since a run was killed.
        missing = [ds for ds in members if not any(d.downtime for d in ds)]
        before = [self._done[d] for ds in missing for d in ds if d.action or d.owed]
        before += (step for ds in missing for d in ds for step in self._left_over[d.address])
        hit = [ds for ds in members if any(d.downtime for d in ds)]
        if hit:
            before += (step for ds in missing for d in ds for step in self._followers.at_work(d))
        unready = [ds for ds in hit if any(d.record and READY in d.record.owed for d in ds)]
        first = {ds[0] for ds in unready}
        for some in (unready, [ds for ds in hit if ds[0] not in first]):
            for start in range(0, len(some), size):
                gate, wave = self._join(before, Edge.BATCH), some[start : start + size]
                before = [gate]
                for decision in (d for ds in wave for d in ds if d.downtime):
                    own = filter(None, [self.down.get(decision), self.up[decision]])
                    for step in [*own, *self._followers.deletes(decision)]:
                        step.follow(gate, Edge.BATCH)
                    before += self._followers.at_work(decision)
                    before += filter(None, [self._done[decision], self._gone.get(decision)])
                    before += self._left_over[decision.address]
        return before

    def _order_for_quota(self) -> None:
        deletes = defaultdict(list)
        for decision, step in self.down.items():
            if decision.action == "delete" and not decision.kind.owner:
                deletes[decision.block, decision.kind.name].append(step)
        gates = {key: self._join(steps, Edge.SEQUENCE) for key, steps in deletes.items()}
        for decision, step in self.up.items():
            if decision.action == "create":
                step.follow(gates.get((decision.block, decision.kind.name)), Edge.SEQUENCE)

    def _add_conclusions(self) -> None:
        unfinished = (
            d for d in self._planner.decisions.values() if (d.unfinished or d.owed) and d.resolved
        )
        ends = {
            d.address: Step("conclude", d) for d in unfinished if not (d.live and d.live.blocked)
        }
        for decision, step in (*self._done.items(), *self.down.items()):
            if decision.subject in ends:
                ends[decision.subject].follow(step, Edge.LINK)
        self.steps += ends.values()
