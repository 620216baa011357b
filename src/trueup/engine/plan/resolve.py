"""An entry's fields with ids in place of names, and with the facts that are known."""

from collections.abc import Mapping
from typing import Any

from trueup.engine import hooks
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.plan import lookup
from trueup.engine.plan.decision import Decision, Findings
from trueup.engine.plan.ownership import Ownership
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.entry import Entry
from trueup.model.errors import KeyPath, did_you_mean
from trueup.model.fields import Copied, Field, Parts, Place
from trueup.model.graph import Live
from trueup.model.resource import Fields
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.kind import AnyKind


class Resolver:
    """Serves one pass over the entries. `decisions` grows as that goes on."""

    def __init__(
        self,
        expanded: ExpandedStack,
        snapshots: Mapping[str, Snapshot],
        ownership: Ownership,
        decisions: Mapping[str, Decision],
        findings: Findings,
    ) -> None:
        self._expanded = expanded
        self._snapshots = snapshots
        self._ownership = ownership
        self._decisions = decisions
        self._findings = findings
        self._renamed = {
            e.former_address: a for a, e in expanded.entries.items() if e.former_address
        }
        self.outside: list[tuple[Entry, KeyPath, Live]] = []
        """Each object that was found by its name or id, and where it was asked for."""

    def fact(self, dotted: str) -> Any:
        address, words = Address.of_fact(dotted, self._expanded.entries)
        decision = self._decisions.get(address)
        if decision and words and words[0] in decision.known_early:
            return facts.descend(decision.known_early, words)
        if not (decision and decision.live and words) or decision.makes:
            return facts.UNKNOWN
        if words[0] in decision.stale or words[0] not in decision.kind.fact_names:
            return facts.UNKNOWN
        return decision.fact(decision.live, words)

    def fields(self, entry: Entry, staying: Live | None) -> Fields | None:
        """None if a mistake was found. What was fixed when `staying` was made is left out."""
        kind, fields = self._expanded.kind(entry), Fields()
        mistakes = len(self._findings.problems)
        declared = [kind.fields[name] for name in entry.fields if name in kind.fields]
        for field in sorted(declared, key=lambda f: not (f.has(Place) or f is kind.owner)):
            value = entry.fields[field.name]
            if field.has(Parts) or (
                staying and self._was_set_at_creation(entry, kind, field, staying)
            ):
                continue
            value = field.map_references(
                value, lambda ref, target, path: self._id(entry, fields, ref, target, path)
            )
            try:
                value = self._expanded.filler.filled(field, value, self.fact)
            except ValueError as error:
                self._findings.problems.append(entry.problem(str(error), field.name))
            if value is not None:  # an expression that gives null leaves it out
                fields[field.name] = value
        return fields if len(self._findings.problems) == mistakes else None

    def place(self, entry: Entry, fields: Fields) -> str | None:
        """Where the entry lives: as it says, else where its owner does, else the default."""
        kind, snapshot = self._expanded.kind(entry), self._snapshots[entry.block]
        if kind.place:
            place: str | None = fields.get(kind.place.name)
            return place or snapshot.graph.defaults.get(kind.place.name)
        owner = self._decisions.get(entry.inline.owner) if entry.inline else None
        return self.place(owner.entry, owner.fields) if owner and owner.entry else None

    def _was_set_at_creation(self, entry: Entry, kind: AnyKind, field: Field, live: Live) -> bool:
        if field.name in entry.options.ignore:
            return True
        if not (field.has(Copied) and has(kind, abilities.CopiesSources)):
            return False
        value, graph = (
            self._expanded.named(entry.fields[field.name]),
            self._snapshots[entry.block].graph,
        )
        return not facts.pending(value) and kind.still_matches(field.name, value, live, graph)

    def _id(self, entry: Entry, fields: Fields, reference: Any, target: str, path: KeyPath) -> Any:
        if facts.pending(reference):
            return reference
        snapshot = self._snapshots[entry.block]
        kind = self._expanded.providers.kind(entry.block, target)
        if snapshot.offline:
            return self._unchecked(entry, kind, reference, path)
        try:
            for scope in entry.module.scopes:
                self._check_not_leaving(entry.block, kind, f"{scope}{reference}")
            keys = self._expanded.keys[entry.block, target]
            findable = lookup.Findable(snapshot, self._expanded, entry.block)
            live = lookup.referred(findable, kind, reference, self.place(entry, fields), keys)
        except LookupError as error:
            unlisted = isinstance(error, lookup.NoMatchError) and isinstance(reference, str)
            unlisted = unlisted and snapshot.get(target, reference) is None
            if not (unlisted and hooks.accepts_unlisted_id(kind, reference)):
                self._findings.problems.append(entry.problem(error.args[0], *path))
            return reference
        self.outside.append((entry, path, live))
        return live.id

    def _check_not_leaving(self, block: str, kind: AnyKind, reference: Any) -> None:
        """A key that has just left the file must not fall back on a stranger of that name."""
        address = Address.of(block, kind.name, str(reference))
        owned = self._ownership.by_address.get(address)
        if owned and address in self._renamed:
            raise LookupError(f"{address} is now called {self._renamed[address]}")
        if owned and not owned.mark.keep:
            raise LookupError(f"{address} has left the stack, so this plan deletes it")

    def _unchecked(self, entry: Entry, kind: AnyKind, reference: Any, path: KeyPath) -> str:
        keys = self._expanded.keys[entry.block, kind.name]
        if (
            isinstance(reference, str)
            and len(keys) < 500
            and (hint := did_you_mean(reference, keys))
        ):
            message = f"{kind.noun} '{reference}' is not in this stack, so the cloud must have it."
            self._findings.notes.append(entry.problem(message + hint, *path))
        return str(reference)
