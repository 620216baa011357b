"""One pass over the entries, deciding what each needs."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

from trueup.engine import lookup
from trueup.engine.compare import compare, overlaid, replaces
from trueup.engine.decision import Decision, Findings
from trueup.engine.inheritance import inherit, remembered
from trueup.engine.links import Usage
from trueup.engine.outline import Outline
from trueup.engine.ownership import Owned, Ownership
from trueup.engine.resolve import Resolver
from trueup.engine.snapshot import Snapshot
from trueup.model.diff import MARK, Diff
from trueup.model.entry import Entry
from trueup.model.graph import Live, Node
from trueup.model.mark import Mark
from trueup.model.resource import Fields

GONE = "(gone)"
"""Stands among the forced fields of an object that the cloud deletes along with another."""


@dataclass(frozen=True)
class Facing:
    """All that a plan is made from."""

    outline: Outline
    snapshots: Mapping[str, Snapshot]
    usage: Mapping[str, Usage]
    ownership: Ownership


class Pass:
    """`forced` names the fields that an earlier pass found to change with what they lead to."""

    def __init__(self, facing: Facing, forced: Mapping[str, set[str]]) -> None:
        self.facing = facing
        self.findings = Findings()
        self.decisions: dict[str, Decision] = {}
        """Those of the entries, by address."""
        self.leaving: list[Decision] = []
        """Those of objects that have no entry."""
        self.by_object: dict[tuple[str, str, str], Decision] = {}
        """Those that write to or own a live object, by its block, kind and id."""
        self.graphs = {block: s.graph.copy() for block, s in facing.snapshots.items()}
        """Each cloud as it will be."""
        self.resolver = Resolver(
            facing.outline, facing.snapshots, facing.ownership, self.decisions, self.findings
        )
        self._forced = forced
        entries = facing.outline.entries
        self._spoken_for = {*entries, *(e.former_address for e in entries.values())}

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
        kind = self.facing.outline.kind(entry)
        decision = Decision(entry.address, entry.block, kind, entry, inline=entry.inline)
        if entry.options.existing:
            self._find_existing(decision, entry)
        else:
            self._manage(decision, entry)
        self.decisions[entry.address] = decision

    def _find_existing(self, decision: Decision, entry: Entry) -> None:
        snapshot, sought = self.facing.snapshots[entry.block], entry.options.existing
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
        owned = self._owned(entry)
        decision.live, decision.record = (owned.live, owned.record) if owned else (None, None)
        if decision.record and decision.record.unfinished:
            options = entry.options.model_copy(update={"ignore": ()})
            entry = decision.entry = replace(entry, options=options)
            decision.unfinished = True
        fields = self._fields(entry, decision.live)
        if fields is not None and not owned:
            decision.live = self._taken_over(decision, entry, fields)
            owned = self._orphan(entry.block, decision.live)
            decision.record = owned.record if owned else None
            if decision.live and not entry.inline:
                fields = self._fields(entry, decision.live)
        decision.mark = self._mark(entry, owned)
        if decision.live:
            self._check_not_another(decision, entry, decision.live)
        if fields is not None:
            decision.fields, decision.resolved = fields, True
            remarks = decision.kind.remarks(fields, self.graphs[entry.block])
            self.findings.notes += (entry.problem(text, *path) for path, text in remarks)
            if decision.live:
                self._compare(decision, entry, decision.live, owned)
            else:
                decision.action = "create"
                self._inherit(decision, entry, {})
            if decision.makes:
                decision.unfinished |= bool(entry.options.ignore or decision.inherited)
                certain = decision.kind.foresee(decision.fields, self.graphs[entry.block])
                unsure = decision.following(set(), self.decisions)
                decision.foreseen = {n: value for n, value in certain.items() if n not in unsure}
        self.claim(decision)
        if fields is not None:
            kept = decision.live if not decision.makes else None
            merged = overlaid(decision.kind, kept.fields if kept else {}, decision.fields)
            self.graphs[entry.block].put(
                Node(entry.kind, decision.id, merged, kept.raw if kept else {})
            )

    def _check_not_another(self, decision: Decision, entry: Entry, live: Live) -> None:
        """An id that is gone is no mistake: a replacement leaves one in the file."""
        adopt, snapshot = entry.options.adopt, self.facing.snapshots[entry.block]
        if isinstance(adopt, str) and adopt != live.id and snapshot.get(entry.kind, adopt):
            message = f"adopt: this address has {live.id} already. Give {adopt} a key of its own."
            self.findings.refuse(decision, message, "adopt")

    def _owned(self, entry: Entry) -> Owned | None:
        by_address = self.facing.ownership.by_address
        owned = by_address.get(entry.address) or by_address.get(entry.former_address or "")
        return (
            owned if owned and (owned.block, owned.live.kind) == (entry.block, entry.kind) else None
        )

    def _orphan(self, block: str, live: Live | None) -> Owned | None:
        ownership = self.facing.ownership
        address = ownership.address_of.get((block, live.kind, live.id)) if live else None
        return ownership.by_address[address] if address else None

    def _fields(self, entry: Entry, staying: Live | None) -> Fields | None:
        fields = self.resolver.fields(entry, staying)
        if fields is None or entry.broken:
            return None
        return self.facing.outline.kind(entry).complete(fields, self.graphs[entry.block])

    def _mark(self, entry: Entry, owned: Owned | None) -> Mark:
        """`protect` and `keep` stay as they are until the file says otherwise."""
        home, options = self.facing.snapshots[entry.block].home, entry.options
        mark = owned.mark if owned else Mark(self.facing.outline.name, home, entry.address)
        return replace(
            mark,
            address=entry.address,
            protect=mark.protect if options.protect is None else options.protect,
            keep=mark.keep if options.keep is None else options.keep,
        )

    def _stays(self, block: str, kind: str, id: str) -> bool:
        """Whether an object is somebody else's, or still in the stack."""
        address = self.facing.ownership.address_of.get((block, kind, id))
        return address is None or address in self._spoken_for

    def _is_free(self, block: str, live: Live) -> bool:
        address = self.facing.ownership.address_of.get((block, live.kind, live.id))
        return not self.of(block, live) and (address is None or address not in self._spoken_for)

    def _taken_over(self, decision: Decision, entry: Entry, fields: Fields) -> Live | None:
        """The object that an entry without one of its own should have, if it is not to be made."""
        kind, adopt = decision.kind, entry.options.adopt
        snapshot = self.facing.snapshots[entry.block]
        place = self.resolver.place(entry, fields)
        if isinstance(adopt, str):
            matches = [live] if (live := snapshot.get(kind.name, adopt)) else []
            if not (matches or snapshot.offline or entry.address in snapshot.records):
                message = f"adopt: {snapshot.label} has no {kind.noun} with the id {adopt}"
                self.findings.problems.append(entry.problem(message, "adopt"))
        elif not kind.marked:
            matches = snapshot.identified(kind, kind.identity(fields))
            matches = [live for live in matches if self._is_free(entry.block, live)]
            return matches[0] if matches else None
        elif adopt:
            matches = snapshot.find(kind.name, kind.named_by, fields.get(kind.named_by))
            matches = [live for live in matches if live.place in (None, place)]
            decision.reasons += [] if matches else ["there is none to adopt"]
        else:
            return None
        if mistake := self._obstacle(entry, matches):
            self.findings.refuse(decision, f"adopt: {mistake}", "adopt")
            return None
        return matches[0] if matches else None

    def _obstacle(self, entry: Entry, matches: list[Live]) -> str | None:
        if len(matches) > 1:
            return f"several have this name: {', '.join(m.id for m in matches)}. Give the id."
        for live in matches:
            if (live.kind, live.id) in self.facing.snapshots[entry.block].beyond:
                return f"{live.id} lies outside the places that this stack names"
            if not self._is_free(entry.block, live):
                return f"{live.id} already belongs to another address of this stack"
            if live.mark and not self._orphan(entry.block, live):
                return f"{live.id} belongs to stack '{live.mark.stack}', as {live.mark.address}"
        return None

    def _compare(self, decision: Decision, entry: Entry, live: Live, owned: Owned | None) -> None:
        kind, graph = decision.kind, self.graphs[entry.block]
        if live.blocked:
            self.findings.notes.append(entry.problem(f"left as it is: {live.blocked}"))
            decision.mark = owned.mark if owned else decision.mark
            return
        if decision.record and decision.unfinished:
            # What others have given it since must stay too.
            has = {n: live.fields[n] for n in decision.record.inherited if live.fields.get(n)}
            self._inherit(decision, entry, has)
        forced = self._forced.get(entry.address, set())
        forced = forced | set(decision.record.detached if decision.record else ())
        diff = compare(kind, decision.fields, live, decision.record, graph, forced - {GONE})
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
        if owned and not entry.inline and not remade:
            had = live.mark if kind.marked else owned.mark
            if had != decision.mark:
                decision.action, decision.changed[MARK] = "update", (had, decision.mark)
        if decision.data_loss and not remade and _is_protected(entry, owned):
            self.findings.refuse(decision, "it is protected, and this change loses its data")
        changed = decision.changed.keys() - {MARK}
        decision.stale = frozenset(changed | decision.following(changed, self.decisions))

    def _adopt(self, decision: Decision, entry: Entry, diff: Diff, remade: bool) -> None:
        kind, differing = decision.kind, ", ".join(diff.changed)
        decision.action, decision.data_loss = "adopt", decision.data_loss and not remade
        if remade:
            message = (
                f"the {kind.noun} {diff.live.id} differs in {differing}, so it cannot be adopted"
            )
            self.findings.refuse(
                decision, f"{message} without making it again", *list(diff.changed)[:1]
            )
        elif not (entry.options.adopt or kind.always_exists or self._may_be_ours(decision, diff)):
            message = f"this {kind.noun} exists already"
            message += f", and differs in {differing}" if differing else ""
            self.findings.refuse(decision, f"{message}. To take it over, set `adopt: true`.")
        decision.changed[MARK] = (None, decision.mark)

    def _may_be_ours(self, decision: Decision, diff: Diff) -> bool:
        """An equal object that can bear no mark is taken only if the ledger cannot know better."""
        records, owner = self.facing.snapshots[decision.block].records, decision.kind.owner
        whose = owner and (owner.references[0][1], diff.live.fields.get(owner.name))
        in_our_own = whose and (decision.block, *whose) in self.facing.ownership.address_of
        return not diff.changed and bool(not records or decision.address in records or in_our_own)

    def _inherit(self, decision: Decision, entry: Entry, held: Fields) -> None:
        snapshot = self.facing.snapshots[entry.block]
        record = decision.record or snapshot.records.get(entry.address)
        record = record or snapshot.records.get(entry.former_address or "")
        held = remembered(decision.kind, record, snapshot, held)
        inherit(decision, held, partial(self._stays, entry.block))

    def _replace(self, decision: Decision, entry: Entry, live: Live, owned: Owned | None) -> None:
        decision.action, decision.downtime = "replace", True
        decision.fields = self._fields(entry, None) or decision.fields
        self._inherit(decision, entry, decision.kind.inherit(live, decision.fields))
        if _is_protected(entry, owned):
            cause = ", ".join(decision.changed) or "this change"
            message = (
                f"it is protected, and {cause} would replace it. Apply `protect: false` first."
            )
            self.findings.refuse(decision, message, *list(decision.changed)[:1])


def _is_protected(entry: Entry, owned: Owned | None) -> bool:
    return bool(owned and (owned.mark.protect or entry.options.protect))
