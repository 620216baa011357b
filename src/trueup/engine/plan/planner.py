"""One pass over the entries, deciding what each needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan import lookup
from trueup.engine.plan.carry_over import Forecast, carry_over
from trueup.engine.plan.compare import compare, overlaid, replaces
from trueup.engine.plan.decision import Decision, Findings
from trueup.engine.plan.links import Usage
from trueup.engine.plan.match import Matcher
from trueup.engine.plan.ownership import Owned, Ownership
from trueup.engine.plan.resolve import Resolver
from trueup.model.entry import Entry
from trueup.model.graph import Live, Node
from trueup.model.ledger import Record
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.provider.diff import MARK, Diff

GONE = "(gone)"
"""Stands among the forced fields of an object that the cloud deletes along with another."""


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
        return Forecast(block, snapshot, inputs.ownership, kinds, graph, self._decided_ahead)

    def of(self, block: str, live: Live) -> Decision | None:
        return self.by_object.get((block, live.kind, live.id))

    def claim(self, decision: Decision) -> None:
        if decision.live:
            self.by_object[decision.block, decision.live.kind, decision.live.id] = decision
            if decision.removes:
                self.graphs[decision.block].remove(decision.live.kind, decision.live.id)

    def decide(self, entry: Entry) -> None:
        if entry.inline and entry.inline.field not in self.decisions[entry.inline.owner].lists:
            return
        kind = self.inputs.expanded.kind(entry)
        decision = Decision(entry.address, entry.block, kind, entry, inline=entry.inline)
        if entry.options.existing:
            self._find_existing(decision, entry)
        else:
            self._manage(decision, entry)
        self.decisions[entry.address] = decision

    def _find_existing(self, decision: Decision, entry: Entry) -> None:
        snapshot, sought = self.inputs.snapshots[entry.block], entry.options.existing
        fields = self.resolver.fields(entry, None)
        if fields is None or entry.broken or snapshot.offline:
            return
        try:
            if isinstance(sought, str):
                live = lookup.referred(snapshot, decision.kind, sought, None, ())
            else:
                place = self.resolver.place(entry, fields)
                live = lookup.described(snapshot, decision.kind, fields, place)
        except LookupError as error:
            self.findings.problems.append(entry.problem(error.args[0]))
        else:
            decision.live = live
            self.resolver.outside.append((entry, (), live))

    def _manage(self, decision: Decision, entry: Entry) -> None:
        owned = self.matcher.owned(entry)
        if owned and owned.record and owned.record.unfinished:
            options = entry.options.model_copy(update={"ignore": ()})
            entry = decision.entry = replace(entry, options=options)
            decision.unfinished = True
        owned, fields = self._match(decision, entry, owned)
        decision.record = self._with_keys(owned) if owned else None
        decision.leftover = None if owned else self.matcher.leftover(entry)
        decision.mark = self._mark(entry, owned, decision.leftover)
        decision.copies = self.copies_at(entry.address, entry.former_address)
        if decision.live:
            self.matcher.check_not_another(decision, entry, decision.live)
        if fields is None:
            self.claim(decision)
            return
        graph = self.graphs[entry.block]
        decision.fields, decision.resolved = fields, True
        warnings = decision.kind.warnings(fields, graph)
        self.findings.notes += (entry.problem(text, *path) for path, text in warnings)
        if decision.live:
            self._compare(decision, entry, decision.live, owned)
        else:
            self._create(decision, entry)
        if decision.makes:
            decision.unfinished |= bool(entry.options.ignore or decision.inherited)
            certain = decision.kind.known_before_create(decision.fields, graph)
            unsure = decision.following(set(), self.decisions)
            decision.known_early = {n: value for n, value in certain.items() if n not in unsure}
        self.claim(decision)
        graph.put(_as_it_will_be(decision))

    def _match(
        self, decision: Decision, entry: Entry, owned: Owned | None
    ) -> tuple[Owned | None, Fields | None]:
        """Give the decision its object. Returns how the stack owns that, and the wanted fields."""
        kind = decision.kind
        decision.live = owned.live if owned else None
        fields = self._fields(entry, decision.live)
        if fields is None:
            return owned, None
        # An entry whose natural key has changed may now stand for an object that exists.
        if owned and (kind.marked or kind.identity(fields) == kind.identity(owned.live.fields)):
            return owned, fields
        if owned and not self.matcher.equal(entry, fields):
            return owned, fields
        place = self.resolver.place(entry, fields)
        decision.live = self.matcher.taken_over(decision, entry, fields, place)
        if decision.live and not entry.inline:
            fields = self._fields(entry, decision.live)
        return self.matcher.orphan(entry.block, decision.live), fields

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

    def copies_at(self, *addresses: str | None) -> list[str]:
        copies = self.inputs.ownership.copies
        return sorted(copy.live.id for a in addresses for copy in copies.get(a or "", ()))

    def _fields(self, entry: Entry, staying: Live | None) -> Fields | None:
        fields = self.resolver.fields(entry, staying)
        if fields is None or entry.broken:
            return None
        return self.inputs.expanded.kind(entry).normalize(fields, self.graphs[entry.block])

    def _mark(self, entry: Entry, owned: Owned | None, leftover: Record | None) -> Mark:
        """`protect` and `keep` stay as they are until the file says otherwise."""
        had, options = owned.mark if owned else leftover, entry.options
        return Mark(
            self.inputs.expanded.name,
            self.inputs.snapshots[entry.block].home,
            entry.address,
            protect=bool(had and had.protect) if options.protect is None else options.protect,
            keep=bool(had and had.keep) if options.keep is None else options.keep,
        )

    def _create(self, decision: Decision, entry: Entry) -> None:
        kind, record = decision.kind, decision.leftover
        decision.action = "create"
        if record is None:
            return
        if (taken := self.inputs.ownership.taken.get(record.address)) and taken.mark:
            self.findings.refuse(
                decision,
                f"its {kind.noun} {taken.id} now bears the mark of stack '{taken.mark.stack}'. "
                "If that was pasted in by mistake, remove it. Else give this entry a new key.",
            )
        elif record.id and record.intent != "delete":
            empty = ", and the new one will be empty" if kind.may_hold_data else ""
            decision.reasons.append(f"{record.id} is gone{empty}")
        if record.inherited:
            carry_over(decision, {}, self.forecast(entry.block))

    def _compare(self, decision: Decision, entry: Entry, live: Live, owned: Owned | None) -> None:
        kind, graph, record = decision.kind, self.graphs[entry.block], decision.record
        if live.blocked:
            self.findings.notes.append(entry.problem(f"left as it is: {live.blocked}"))
            decision.mark = owned.mark if owned else decision.mark
            return
        if record and decision.unfinished:
            # What others have given it since must stay too.
            has = {n: live.fields[n] for n in record.inherited if live.fields.get(n)}
            carry_over(decision, has, self.forecast(entry.block))
        forced = self._forced.get(entry.address, set()) | set(record.detached if record else ())
        diff = compare(kind, decision.fields, live, record, graph, forced - {GONE})
        decision.changed, decision.reasons = diff.changed, decision.reasons + diff.reasons
        decision.downtime, decision.withdraws = diff.downtime, diff.withdraws
        self.findings.notes += (entry.problem(note) for note in diff.notes)
        for name, reason in diff.refusals:
            self.findings.refuse(decision, reason, name)
        if GONE in forced:
            decision.reasons.append("the cloud deletes it along with what uses it")
        remade = replaces(kind, diff) or GONE in forced
        usual = remade and kind.has_data(live)
        decision.data_loss = usual if diff.data_loss is None else diff.data_loss
        if not (owned or entry.inline):
            self._adopt(decision, entry, diff, remade)
        elif remade:
            self._replace(decision, entry, live, owned)
        elif diff.changed:
            decision.action = "update"
        if owned and not entry.inline:
            self._check_sharers(decision, live)
            if not remade:
                self._mend_mark(decision, entry, owned)
        if decision.data_loss and not remade and _is_protected(entry, owned):
            self.findings.refuse(decision, "it is protected, and this change loses its data")
        changed = decision.changed.keys() - {MARK}
        decision.stale = frozenset(changed | decision.following(changed, self.decisions))

    def _mend_mark(self, decision: Decision, entry: Entry, owned: Owned) -> None:
        kind, live = decision.kind, owned.live
        assert decision.mark
        if kind.marked and live.mark is None:
            crowded = any(True for _ in kind.check_mark(live.fields | decision.fields, owned.mark))
            place = self.resolver.place(entry, decision.fields)
            decision.confirmed = owned.proven or self.matcher.describes(decision, live, place)
            crowded &= "description" not in entry.fields
            decision.markless = crowded or not decision.confirmed
            if decision.markless:
                why = (
                    "its description has no room for one" if decision.confirmed else unproven(live)
                )
                self.findings.notes.append(entry.problem(f"it has lost its mark, and {why}"))
        had = live.mark if decision.bears_mark else owned.mark
        if had != decision.mark:
            decision.action, decision.changed[MARK] = "update", (had, decision.mark)

    def _check_sharers(self, decision: Decision, live: Live) -> None:
        kind = decision.kind
        if kind.marked or not (sharers := self.matcher.sharers(decision.block, live)):
            return
        decision.shared = True
        stays = kind.identity(decision.fields) == kind.identity(live.fields)
        if decision.action and not (kind.always_exists or (decision.removes and not stays)):
            message = f"this {kind.noun} cannot change: instance {sharers[0].stack} uses it too"
            self.findings.refuse(decision, message, *list(decision.changed)[:1])

    def _adopt(self, decision: Decision, entry: Entry, diff: Diff, remade: bool) -> None:
        kind, live, differing = decision.kind, diff.live, ", ".join(diff.changed)
        sharers = self.matcher.sharers(entry.block, live)
        if not (entry.options.adopt or diff.changed or remade or sharers):
            decision.mark = None
            self.findings.notes.append(
                entry.problem(
                    f"an equal {kind.noun} exists, which this stack is not known to have made. "
                    "It is used, and never changed or deleted. To take it over, set `adopt: true`."
                )
            )
            return
        decision.action, decision.data_loss = "adopt", decision.data_loss and not remade
        if remade:
            message = f"the {kind.noun} {live.id} differs in {differing}, so it cannot be adopted"
            self.findings.refuse(
                decision, f"{message} without making it again", *list(diff.changed)[:1]
            )
        elif diff.changed and not (entry.options.adopt or kind.always_exists):
            message = f"this {kind.noun} exists already, and differs in {differing}"
            self.findings.refuse(decision, f"{message}. To take it over, set `adopt: true`.")
        elif sharers:
            decision.reasons.append("shared with other instances")
        decision.changed[MARK] = (None, decision.mark)

    def _replace(self, decision: Decision, entry: Entry, live: Live, owned: Owned | None) -> None:
        decision.action, decision.downtime = "replace", True
        decision.fields = self._fields(entry, None) or decision.fields
        forecast = self.forecast(entry.block)
        carry_over(
            decision, decision.kind.carry_over(live, decision.fields, forecast.graph), forecast
        )
        if _is_protected(entry, owned):
            cause = ", ".join(decision.changed) or "this change"
            message = (
                f"it is protected, and {cause} would replace it. Apply `protect: false` first."
            )
            self.findings.refuse(decision, message, *list(decision.changed)[:1])


def unproven(live: Live) -> str:
    return (
        "outside the stack's home a record alone is no proof of ownership. "
        f"If it is this stack's, set `adopt: {live.id}`."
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
    return Node(kind.name, decision.id, fields, kept.raw)


def _is_protected(entry: Entry, owned: Owned | None) -> bool:
    return bool(owned and (owned.mark.protect or entry.options.protect))
