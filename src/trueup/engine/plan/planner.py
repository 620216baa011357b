"""One pass over the entries: each is matched with an object, compared, and given a verdict."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from trueup.engine import hooks
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan import lookup, shared_keys, verdicts
from trueup.engine.plan.carry_over import Forecast, carry_over
from trueup.engine.plan.compare import compare, overlaid
from trueup.engine.plan.decision import Decision, Findings
from trueup.engine.plan.links import Usage
from trueup.engine.plan.match import Matcher
from trueup.engine.plan.ownership import Owned, Ownership
from trueup.engine.plan.resolve import Resolver
from trueup.engine.plan.verdicts import Verdict
from trueup.model.advice import Advice
from trueup.model.entry import Entry
from trueup.model.graph import Graph, Live, Node
from trueup.model.ledger import Record
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.provider.abilities import LOST
from trueup.provider.diff import MARK

GONE = "the cloud deletes it together with the object that uses it"
ASKED = "asked for with --replace"
RENEWED = "the object that uses it is replaced with `create_first`, and needs a new one"
_CAUSES = (GONE, ASKED, RENEWED)
"""Among an object's forced fields, each is a reason to replace it."""


@dataclass(frozen=True)
class PlanInputs:
    """All that a plan is made from."""

    expanded: ExpandedStack
    snapshots: Mapping[str, Snapshot]
    usage: Mapping[str, Usage]
    ownership: Ownership


class Planner:
    """`forced` names the fields that an `earlier` pass found to change with what they lead to."""

    def __init__(
        self, inputs: PlanInputs, forced: Mapping[str, set[str]], earlier: "Planner | None" = None
    ) -> None:
        self.inputs = inputs
        self.findings = Findings()
        self.decisions: dict[str, Decision] = {}
        """Those of the entries, by address."""
        self.removals: list[Decision] = []
        """Those of objects that have no entry."""
        self.gone: list[Decision] = []
        """Those of objects that an earlier run has deleted, and whose hooks have yet to pass."""
        self.by_object: dict[tuple[str, str, str], Decision] = {}
        """Those that write to, own or borrow a live object, by its block, kind and id."""
        self.graphs = {block: s.graph.copy() for block, s in inputs.snapshots.items()}
        """Each cloud as it will be."""
        known = (inputs.expanded, inputs.snapshots, inputs.ownership)
        self.resolver = Resolver(*known, self.decisions, self.findings)
        self.matcher = Matcher(*known, self.findings, self.of)
        self.carries_over = False
        """Something was taken over, which is right only with an earlier pass to go by."""
        self._forced = forced
        self._graphs_ahead = earlier.graphs if earlier else self.graphs
        self._decided_ahead = earlier._by_any_address() if earlier else {}

    def _by_any_address(self) -> dict[str, Decision]:
        found = {
            d.address: d for d in self.removals if not (d.duplicate or d.inline)
        } | self.decisions
        for address, owned in self.inputs.ownership.by_address.items():
            if decision := self.of(owned.block, owned.live):
                found[address] = decision
        return found

    def forecast(self, block: str) -> Forecast:
        self.carries_over, inputs = True, self.inputs
        kinds, graph = inputs.expanded.providers.of(block).kinds, self._graphs_ahead[block]
        snapshot = inputs.snapshots[block]
        return Forecast(
            block,
            snapshot,
            inputs.ownership,
            inputs.usage[block],
            kinds,
            graph,
            self._decided_ahead,
        )

    def of(self, block: str, live: Live) -> Decision | None:
        return self.by_object.get((block, live.kind, live.id))

    def blocks_that_see(self, decision: Decision) -> list[str]:
        return self.inputs.expanded.blocks_that_see(decision.block, decision.kind)

    def in_same_cloud(self, block: str, live: Live) -> Decision | None:
        """As `of`, but another block that sees the object may be the one that has it."""
        blocks = [block, *self.inputs.expanded.same_cloud.get(block, ())]
        return next(filter(None, (self.of(each, live) for each in blocks)), None)

    def add(self, decision: Decision, verdict: Verdict) -> None:
        """For an object that has no entry: a removal, or a part that a replacement makes again."""
        decision = self._under(decision, verdict)
        if decision.makes:
            self.decisions[decision.address] = decision
            part = Node(decision.kind.name, decision.id, decision.fields)
            self.graphs[decision.block].put(part)
        else:
            self.removals.append(decision)
            self._claim(decision)

    def _claim(self, decision: Decision) -> None:
        if decision.live:
            self.by_object[decision.block, decision.live.kind, decision.live.id] = decision
            if decision.removes:
                self.graphs[decision.block].remove(decision.live.kind, decision.live.id)

    def decide(self, entry: Entry) -> None:
        if entry.inline and entry.inline.field not in self.decisions[entry.inline.owner].lists:
            return
        if entry.options.existing:
            kind = self.inputs.expanded.kind(entry)
            decision = Decision(entry.address, entry.block, kind, entry, self._existing(entry))
        else:
            decision = self._manage(entry)
            self._claim(decision)
            if decision.resolved:
                node = _as_it_will_be(decision)
                for block in self.blocks_that_see(decision):
                    self.graphs[block].put(node)
        self.decisions[entry.address] = decision

    def _existing(self, entry: Entry) -> Live | None:
        snapshot, sought = self.inputs.snapshots[entry.block], entry.options.existing
        kind, fields = self.inputs.expanded.kind(entry), self.resolver.fields(entry, None)
        if fields is None or entry.broken or snapshot.offline:
            return None
        findable = lookup.Findable(snapshot, self.inputs.expanded, entry.block)
        try:
            if isinstance(sought, str):
                live = lookup.referred(findable, kind, sought, None, ())
            else:
                live = lookup.described(findable, kind, fields, self.resolver.place(entry, fields))
        except LookupError as error:
            self.findings.problems.append(entry.problem(error.args[0]))
            return None
        self.resolver.outside.append((entry, (), live))
        return live

    def _manage(self, entry: Entry) -> Decision:
        match = self.matcher.match(entry, self._fields, self.resolver.place)
        entry, owned, live = match.entry, match.owned, match.live
        leftover = None if owned else self.matcher.leftover(entry)
        record = self._with_keys(owned) if owned else None
        decision = Decision(
            entry.address,
            entry.block,
            self.inputs.expanded.kind(entry),
            entry,
            live,
            record,
            leftover,
            fields=match.fields or {},
            resolved=match.fields is not None,
            mark=self._mark(entry, owned, leftover),
            inline=entry.inline,
            copies=self.inputs.ownership.copies_at(entry.address, entry.former_address),
            deposed=self.inputs.ownership.deposed_at(entry.address, entry.former_address),
            unfinished=match.unfinished,
            reasons=list(match.reasons),
        )
        self._report(decision, Verdict(refusals=match.refusals))
        if not decision.resolved:
            return decision
        if live is None:
            return self._made(self._missing(decision, entry), entry)
        if live.blocked:
            self._report(decision, Verdict().noted(f"left as it is: {live.blocked}"))
            return replace(decision, mark=owned.mark if owned else decision.mark)
        decision = self._compared(decision, entry, live, owned)
        return self._made(decision, entry) if decision.makes else decision

    def _missing(self, decision: Decision, entry: Entry) -> Decision:
        record = decision.leftover
        taken = self.inputs.ownership.taken.get(record.address) if record else None
        verdict = verdicts.for_missing(decision.kind, record, taken)
        if record and record.id and record.place in self.inputs.snapshots[entry.block].unreachable:
            verdict = verdicts.for_unreachable(record, self.resolver.place(entry, decision.fields))
        decision = self._under(decision, verdict)
        if record and record.inherited:
            stashed = self.inputs.snapshots[entry.block].stashed.get(record.address, {})
            return carry_over(decision, stashed, self.forecast(decision.block))
        return decision

    def _compared(
        self, decision: Decision, entry: Entry, live: Live, owned: Owned | None
    ) -> Decision:
        kind, record = decision.kind, decision.record
        if record and decision.unfinished:
            # What others have given it since must stay too.
            has = {n: live.fields[n] for n in record.inherited if live.fields.get(n)}
            decision = carry_over(decision, has, self.forecast(entry.block))
        if kind.tracking.always_exists:
            decision = self._key_by_key(decision, live)
        forced = self._forced.get(entry.address, set()) | set(record.detached if record else ())
        graph = self.graphs[entry.block]
        diff = compare(kind, decision.fields, live, record, graph, forced - {*_CAUSES})
        verdict = verdicts.for_differences(kind, diff, [each for each in _CAUSES if each in forced])
        if entry.inline:
            decision = self._under(decision, verdict)
        elif owned:
            decision = self._own(decision, entry, owned, verdict)
        else:
            assert decision.mark
            shared = bool(self.matcher.sharers(entry.block, live))
            allowed = bool(entry.options.adopt) or self.matcher.has_changed_block(entry.block, live)
            verdict = verdicts.for_stranger(verdict, kind, live, decision.mark, allowed, shared)
            decision = self._under(decision, verdict)
        if decision.action == "replace":
            decision = self._replacement(decision, entry, live)
        changed = decision.changed.keys() - {MARK}
        if stale := changed | decision.following(changed, self.decisions):
            decision.stale = frozenset(stale)
        return decision

    def _key_by_key(self, decision: Decision, live: Live) -> Decision:
        decision = replace(decision, fields=shared_keys.with_emptied_maps(decision))
        if self.matcher.sharers(decision.block, live):
            return decision
        others = self.inputs.snapshots[decision.block].other_owners(live, self.inputs.expanded.name)
        foreign = list(shared_keys.foreign_keys(decision, live, others))
        for name, key, owner, differs in foreign:
            if owner and differs:
                message = f"{name}.{key} belongs to stack '{owner.stack}', as {owner.address}"
                self.findings.refuse(decision, message, name, key)
        return replace(decision, borrowed_keys={(each.field, each.key) for each in foreign})

    def _own(self, decision: Decision, entry: Entry, owned: Owned, verdict: Verdict) -> Decision:
        kind, live = decision.kind, owned.live
        wanted = decision.mark
        assert wanted
        if owned.mark.protect or entry.options.protect:
            verdict = verdicts.for_protected(verdict)
        if not kind.marked and (sharers := self.matcher.co_owners(entry.block, kind, live)):
            same_key = kind.identity(decision.fields) == kind.identity(live.fields)
            verdict = verdicts.for_shared(verdict, kind, sharers[0], same_key)
            decision = replace(decision, shared=True)
        if "name" in verdict.changed and not (owned.accounted or entry.options.adopt):
            verdict = verdicts.for_unaccounted(verdict, live)
        if verdict.action == "replace":
            return self._under(decision, verdict)
        if kind.marked and live.mark is None:
            decision = self._unmarked(decision, entry, owned)
        had = live.mark if decision.bears_mark else owned.mark
        if had != wanted:
            verdict = verdict.with_mark("update", had, wanted)
        return self._under(decision, verdict)

    def _unmarked(self, decision: Decision, entry: Entry, owned: Owned) -> Decision:
        """The stack's object has lost its mark. It gets it back if that is safe and fits."""
        live, place = owned.live, self.resolver.place(entry, decision.fields)
        confirmed = owned.proven or self.matcher.describes(decision, live, place)
        crowded = "description" not in entry.fields and hooks.check_mark(
            decision.kind, live.fields | decision.fields, owned.mark
        )
        if markless := bool(crowded) or not confirmed:
            why = "its description has no room for one" if confirmed else unproven(live)
            self.findings.notes.append(entry.problem(f"it has lost its mark, and {why}"))
        return replace(decision, confirmed=confirmed, markless=markless)

    def _replacement(self, decision: Decision, entry: Entry, live: Live) -> Decision:
        decision = replace(decision, fields=self._fields(entry, None) or decision.fields)
        forecast = self.forecast(entry.block)
        held = hooks.carried_values(decision.kind, live, decision.fields, forecast.graph)
        provider = self.inputs.expanded.providers.of(entry.block)
        if fieldless := dict.fromkeys(provider.unmanaged(decision.kind, live), LOST):
            held |= fieldless
            decision = replace(decision, data_loss=True)  # no edit of the file could keep these
        if decision.must_create_first:  # the old object goes on holding these
            held |= dict.fromkeys(_unshareable(decision, held, forecast.graph), LOST)
        return carry_over(decision, held, forecast)

    def _made(self, decision: Decision, entry: Entry) -> Decision:
        graph = self.graphs[entry.block]
        certain = hooks.known_before_create(decision.kind, decision.fields, graph)
        unsure = decision.following(set(), self.decisions)
        decision.known_early = {n: value for n, value in certain.items() if n not in unsure}
        decision.unfinished |= bool(entry.options.ignore or decision.inherited)
        return decision

    def _under(self, decision: Decision, verdict: Verdict) -> Decision:
        self._report(decision, verdict)
        if verdict.action is None and not (verdict.borrowed or verdict.reasons):
            return decision
        return replace(
            decision,
            action=verdict.action,
            changed=verdict.changed,
            withdraws=verdict.withdraws,
            data_loss=verdict.data_loss,
            downtime=verdict.downtime,
            restarts=verdict.restarts,
            reasons=[*decision.reasons, *verdict.reasons],
            mark=None if verdict.borrowed else decision.mark,
        )

    def _report(self, decision: Decision, verdict: Verdict) -> None:
        self.findings.notes += map(decision.problem, verdict.notes)
        for message, fields in verdict.refusals:
            self.findings.refuse(decision, message, *fields[:1])

    def _with_keys(self, owned: Owned) -> Record | None:
        """Where the ledger cannot say what the stack put in a list, its own objects count."""
        record, live = owned.record, owned.live
        if not owned.kind.additive:
            return record
        record = record or Record(owned.mark.address, live.kind, live.id, place=live.place)
        keys, own = dict(record.keys), self.inputs.ownership.address_of
        for name in owned.kind.additive:
            if name not in keys or record.intent:
                held = owned.kind.fields[name].referred(live.fields.get(name))
                ours = (id for id, kind, _ in held if (owned.block, kind, id) in own)
                keys[name] = sorted({*keys.get(name, ()), *ours})
        return replace(record, keys=keys)

    def _fields(self, entry: Entry, staying: Live | None) -> Fields | None:
        fields = self.resolver.fields(entry, staying)
        if fields is None or entry.broken:
            return None
        return hooks.normalize(self.inputs.expanded.kind(entry), fields, self.graphs[entry.block])

    def _mark(self, entry: Entry, owned: Owned | None, leftover: Record | None) -> Mark:
        """`protect` and `keep` stay as they are until the file says otherwise."""
        had, options = owned.mark if owned else leftover, entry.options
        mark = Mark(
            self.inputs.expanded.name,
            self.inputs.snapshots[entry.block].home,
            entry.address,
            protect=bool(had and had.protect) if options.protect is None else options.protect,
            keep=bool(had and had.keep) if options.keep is None else options.keep,
        )
        return owned.mark if owned and owned.mark == mark else mark  # one object less


def _unshareable(decision: Decision, held: Fields, graph: Graph) -> set[str]:
    """What is not given up this way, such as a server's own port, is a reason to refuse."""
    kind, known = decision.kind, {n: v for n, v in held.items() if v is not LOST}
    names = {each.field for each in hooks.exclusives(kind, known | decision.fields, graph)}
    only_held = {name for name in known if name in names and name not in decision.fields}
    return {n for n in only_held if n in kind.additive or not kind.fields[n].references}


def unproven(live: Live) -> str:
    return (
        "the record alone cannot prove that the stack owns an object outside its own project "
        "or namespace. "
        f"{Advice.UNPROVEN.format(live.id)}"
    )


def _as_it_will_be(decision: Decision) -> Node:
    kind, kept = decision.kind, None if decision.makes else decision.live
    if kept is None:
        return Node(kind.name, decision.id, decision.fields)
    fields = overlaid(kind, kept.fields, decision.fields)
    for name in kind.additive:
        if isinstance(fields.get(name), list):
            staying = (id for id in kept.fields.get(name, ()) if id not in decision.dropped(name))
            fields[name] = list(dict.fromkeys([*fields[name], *staying]))
    return Node(kind.name, decision.id, kept.fields if fields == kept.fields else fields, kept.raw)
