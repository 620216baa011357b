"""The plan: a pure function of the stack, the snapshots and the ledger's records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from types import MappingProxyType

from trueup.engine import hooks
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan import safeguards
from trueup.engine.plan.changes import changes
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.links import Usage
from trueup.engine.plan.order import order
from trueup.engine.plan.ownership import Ownership
from trueup.engine.plan.parts import unlisted_parts
from trueup.engine.plan.planner import ASKED, PlanInputs, Planner
from trueup.engine.plan.propagate import Propagation, propagate
from trueup.engine.plan.removals import removals
from trueup.engine.plan.rollout import gone, rollouts
from trueup.engine.plan.steps import Edge, Step
from trueup.engine.plan.trees import gather_trees
from trueup.model.address import is_pattern, matches
from trueup.model.change import Change
from trueup.model.entry import Entry
from trueup.model.errors import InputError, KeyPath, Problem, did_you_mean
from trueup.model.graph import Graph
from trueup.model.resource import Fields
from trueup.model.rollout import READY
from trueup.provider.diff import MARK
from trueup.provider.relations import Caution


@dataclass(frozen=True)
class Decided:
    """Each address with its object, and what is to happen to that."""

    expanded: ExpandedStack
    snapshots: Mapping[str, Snapshot]
    ownership: Ownership
    decisions: Mapping[str, Decision]
    """Those of the entries, by address."""
    removals: Sequence[Decision]
    """Those of objects that have no entry."""
    graphs: Mapping[str, Graph]
    """Each cloud as it will be."""
    notes: list[Problem]

    @property
    def every(self) -> list[Decision]:
        return [*self.decisions.values(), *self.removals]


@dataclass(frozen=True)
class Plan(Decided):
    changes: list[Change]
    steps: list[Step]
    refusals: list[Problem]
    """While there is one, the plan is not applied."""
    destroying: bool
    narrowed: bool
    """It has only some of the changes that the stack needs."""
    gone: Sequence[Decision]
    """See `Planner.gone`."""


def make_plan(
    expanded: ExpandedStack,
    snapshots: Mapping[str, Snapshot],
    destroying: bool = False,
    targets: Collection[str] | None = None,
    replacing: Collection[str] = (),
) -> Plan:
    """Raises InputError with every mistake. `targets` limits it to those and what they need."""
    planner, found, forced = _converged(expanded, snapshots, destroying, replacing)
    expanded = planner.inputs.expanded
    problems = [*expanded.problems, *planner.findings.problems, *_check(planner)]
    if problems:
        raise InputError(*(expanded.mask.problem(problem) for problem in problems))
    _spare_personal_objects(planner)
    for decision, rollout in rollouts(planner):
        decision.hooks, decision.owed = rollout.hooks, rollout.owed
        decision.reasons += rollout.reasons
    planner.gone += gone(planner)
    chosen = [*planner.decisions.values(), *planner.removals, *planner.gone]
    steps = order(planner, found, forced) if any(d.is_busy for d in chosen) else []
    refusals = planner.findings.refusals
    if targets is not None:
        subjects, steps = _narrow(planner, steps, targets)
        chosen = [decision for decision in chosen if decision.subject in subjects]
        refusals = [refusal for refusal in refusals if refusal[0] in subjects]
    gather_trees(planner, steps)
    return Plan(
        **vars(_decided(planner)),
        changes=changes(planner, (decision for decision in chosen if not decision.pending)),
        steps=steps,
        refusals=list(dict.fromkeys(expanded.mask.problem(problem) for _, problem in refusals)),
        destroying=destroying,
        narrowed=targets is not None,
        gone=tuple(planner.gone),
    )


def plan_offline(expanded: ExpandedStack) -> Plan:
    """The plan for clouds of which nothing is known, which finds the file's own mistakes."""
    blocks = {e.block: Fields() for e in expanded.entries.values()} | expanded.blocks
    snapshots = {
        block: Snapshot("0" * 32, "the cloud", Graph((), settings), offline=True)
        for block, settings in blocks.items()
    }
    return make_plan(expanded, snapshots)


def decide(expanded: ExpandedStack, snapshots: Mapping[str, Snapshot]) -> Decided:
    """For callers that want the objects, whether or not a plan could be made."""
    return _decided(_converged(expanded, snapshots, destroying=False)[0])


def _decided(planner: Planner) -> Decided:
    inputs = planner.inputs
    return Decided(
        inputs.expanded,
        inputs.snapshots,
        inputs.ownership,
        MappingProxyType(planner.decisions),
        tuple(planner.removals),
        MappingProxyType(planner.graphs),
        list(dict.fromkeys(inputs.expanded.mask.problem(note) for note in planner.findings.notes)),
    )


def _converged(
    expanded: ExpandedStack,
    snapshots: Mapping[str, Snapshot],
    destroying: bool,
    replacing: Collection[str] = (),
) -> tuple[Planner, Propagation, Mapping[str, set[str]]]:
    """Decide, and decide again until no replacement spreads any further."""
    _hide_secrets(expanded, snapshots)
    usage = {block: Usage(s, expanded.providers.of(block)) for block, s in snapshots.items()}
    ownership = Ownership(expanded, snapshots, usage)
    recorded = {address for snapshot in snapshots.values() for address in snapshot.records}
    expanded = expanded.renamed_among(ownership.by_address, recorded)
    inputs = PlanInputs(expanded, snapshots, usage, ownership)
    forced: defaultdict[str, set[str]] = defaultdict(set)
    forced |= {address: {ASKED} for address in _to_replace(expanded, replacing)}
    entries = [] if destroying else [e for e in expanded.entries.values() if e.block in snapshots]
    earlier, stable = None, False
    while True:
        planner = Planner(inputs, forced, earlier)
        _decide_all(planner, entries, destroying)
        found = propagate(planner)
        new = {
            address: names - forced.get(address, set()) for address, names in found.forced.items()
        }
        if not any(new.values()) and (stable or not planner.carries_over):
            return planner, found, forced
        earlier, stable = planner, not any(new.values())
        for address, names in new.items():
            forced[address] |= names


def _decide_all(planner: Planner, entries: Iterable[Entry], destroying: bool) -> None:
    for entry in entries:
        planner.decide(entry)
    for decision, verdict in chain(removals(planner, destroying), unlisted_parts(planner)):
        planner.add(decision, verdict)
    planner.findings.notes += safeguards.left_alone(planner)
    for decision, message in safeguards.unproven_writes(planner):
        planner.findings.refuse(decision, message)
    for decision, reason in safeguards.doubtful_deletes(planner, destroying):
        decision.data_loss = True
        decision.reasons.append(reason)


def _hide_secrets(expanded: ExpandedStack, snapshots: Mapping[str, Snapshot]) -> None:
    for block, snapshot in snapshots.items():
        expanded.mask.add(snapshot.secrets(expanded.providers.of(block).kinds.loaded()))


def _to_replace(expanded: ExpandedStack, patterns: Collection[str]) -> Iterator[str]:
    for pattern in patterns:
        found = [a for a in expanded.matching(pattern) if not expanded.entries[a].options.existing]
        if not found:
            hint = did_you_mean(pattern, expanded.entries.keys() - {pattern})
            raise InputError(f"--replace: this stack manages no {pattern}.{hint}")
        yield from found


def _spare_personal_objects(planner: Planner) -> None:
    """What a colleague has made for the stack, this user needs only for a write that uses it."""
    expanded, snapshots = planner.inputs.expanded, planner.inputs.snapshots
    theirs = {address for snapshot in snapshots.values() for address in snapshot.of_other_users}
    if not theirs:
        return
    for address, decision in planner.decisions.items():
        if decision.action or decision.unfinished or (decision.record and decision.record.owed):
            theirs -= {*expanded.follows.get(address, ())}
    theirs -= {*expanded.sources_of([output.value for output in expanded.outputs.values()])}
    for address in theirs & planner.decisions.keys():
        decision = planner.decisions[address]
        if decision.action == "create" and not decision.leftover:
            decision.action = decision.mark = None
            message = (
                f"each user has their own {decision.kind.noun}, and only a colleague has this one. "
                "Yours is made by your first change that uses it."
            )
            planner.findings.notes.append(decision.problem(message))


def _check(planner: Planner) -> Iterator[Problem]:
    for decision in planner.decisions.values():
        if decision.mark and decision.resolved:
            graph = planner.graphs[decision.block]
            found, complete = hooks.validate(decision.kind, decision.fields, graph)
            decision.unchecked = not complete
            cautions = [each for each in found if isinstance(each, Caution)]
            planner.findings.notes += (decision.problem(text, *path) for path, text in cautions)
            mistakes = _lasting([each for each in found if each not in cautions], decision, graph)
            if decision.bears_mark and _writes_mark(decision):
                kept = decision.live.fields if decision.live and not decision.makes else {}
                mistakes += hooks.check_mark(decision.kind, kept | decision.fields, decision.mark)
            yield from (decision.problem(message, *path) for path, message in mistakes)


def _writes_mark(decision: Decision) -> bool:
    """What others have added to a description is no mistake of the file's."""
    return decision.makes or bool(decision.changed.keys() & {MARK, "name", "description"})


def _lasting(
    mistakes: list[tuple[KeyPath, str]], decision: Decision, graph: Graph
) -> list[tuple[KeyPath, str]]:
    """An ignored field is no longer among the managed ones, and must not be missed there."""
    kind, entry, live = decision.kind, decision.entry, decision.live
    if not (mistakes and entry and entry.options.ignore and live) or decision.makes:
        return mistakes
    standing_in = {*entry.options.ignore, *(n for n, f in kind.fields.items() if f.references)}
    held = {name: value for name in standing_in if (value := live.fields.get(name))}
    lasting = hooks.mistakes(kind, held | decision.fields, graph)
    return [mistake for mistake in mistakes if mistake in lasting]


def _narrow(
    planner: Planner, steps: list[Step], targets: Collection[str]
) -> tuple[set[str], list[Step]]:
    decisions: list[Decision] = [*planner.decisions.values(), *planner.removals, *planner.gone]
    known = {*(d.subject for d in decisions), *planner.inputs.expanded.entries}
    subjects: set[str] = set()
    for target in targets:
        found = {target} & known or {a for a in known if is_pattern(target) and matches(target, a)}
        if not found:
            raise InputError(
                f"--target: {target} is not in this stack.{did_you_mean(target, known)}"
            )
        subjects |= found
    subjects |= {d.address for d in decisions if d.entry and d.entry.parent in subjects}
    members = {
        d.address: (d, d.entry.member.group)
        for d in decisions
        if d.entry and d.entry.member and d.entry.options.batch
    }
    batches = {group for address, (_, group) in members.items() if address in subjects}
    for address, (decision, group) in members.items():
        if group in batches and decision.record and READY in decision.record.owed:
            subjects.add(address)  # its batch goes no further without it
    by_subject = defaultdict(list)
    for step in steps:
        by_subject[step.decision.subject if step.decision else None].append(step)
    queue = list(subjects)
    while queue:
        for step in by_subject[queue.pop()]:
            for other, edge in step.after.items():
                needed = edge in (Edge.LINK, Edge.SOFT_LINK) and other.decision
                if needed and other.decision and other.decision.subject not in subjects:
                    subjects.add(other.decision.subject)
                    queue.append(other.decision.subject)
    kept = [s for s in steps if s.decision is None or s.decision.subject in subjects]
    staying = set(kept)
    for step in kept:
        step.after = {other: edge for other, edge in step.after.items() if other in staying}
    return subjects, kept
