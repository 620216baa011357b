"""A description written out and put in order, with every mistake that needs no cloud to find."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import islice
from typing import Any

from trueup.engine import cycles
from trueup.engine.expand.shorthand import expand
from trueup.model import facts
from trueup.model.address import Address, alias_of
from trueup.model.entry import Entry, check_word
from trueup.model.errors import MAX_PROBLEMS, TOO_MANY_PROBLEMS, Problem, did_you_mean
from trueup.model.fields import SensitiveKeys
from trueup.model.ledger import Memory
from trueup.model.masking import Mask
from trueup.model.sensitive import secrets_in
from trueup.model.spec import StackSpec
from trueup.provider.connection import ListScope, Providers
from trueup.provider.kind import AnyKind


class ExpandedStack:
    def __init__(self, spec: StackSpec, providers: Providers) -> None:
        whole = expand(spec, providers)
        self.providers = providers
        self.name = whole.name
        self.blocks = whole.blocks
        self.outputs = whole.outputs
        self.problems = whole.problems
        self.entries = whole.entries
        """Each after those that it follows."""
        self.parts: defaultdict[str, list[str]] = defaultdict(list)
        """The inline parts of each owner."""
        self.keys: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
        """The keys of each block and kind."""
        self._left_out = whole.left_out
        for entry in self.entries.values():
            if entry.inline:
                self.parts[entry.inline.owner].append(entry.address)
            else:
                self.keys[entry.block, entry.kind].append(entry.key)
        self.follows = {a: list(self._followed(entry)) for a, entry in self.entries.items()}
        """By address: what it refers to, takes facts from, or names in `after`."""
        self.mask = self._mask(whole.secrets)
        if mistake := check_word("a stack's name", self.name.replace(".", "-")):
            self.problems.append(Problem(mistake, whole.origin(())))
        mistakes = list(islice(self._mistakes(), MAX_PROBLEMS + 1))
        self.problems += mistakes
        if len(mistakes) > MAX_PROBLEMS:
            self.problems.append(Problem(TOO_MANY_PROBLEMS, whole.origin(())))
        self._sort()

    def kind(self, entry: Entry) -> AnyKind:
        return self.providers.kind(entry.block, entry.kind)

    def scope(self, block: str, memory: Memory) -> ListScope:
        records = [*memory.records, *(r.successor for r in memory.records if r.successor)]
        kinds = {record.kind for record in records}
        names: defaultdict[str, set[str]] = defaultdict(set)
        described: defaultdict[str, list[dict[str, Any]]] = defaultdict(list)
        for entry in self.entries.values():
            if entry.block != block:
                continue
            kind, sought = self.kind(entry), entry.options.existing or entry.options.adopt
            kinds |= {kind.name, *(p.kind for n, p in kind.parts.items() if n in entry.fields)}
            described[entry.kind].append(entry.fields)
            if sought:
                names[entry.kind].add(entry.fields.get("name", "") if sought is True else sought)
            for name in entry.fields.keys() & kind.fields.keys():
                for reference, target, _ in kind.fields[name].referred(entry.fields[name]):
                    if not facts.pending(reference):
                        names[target].update([reference] if isinstance(reference, str) else [])
        places = memory.places | {record.place for record in records if record.place}
        ids = {record.id: record.kind for record in records if record.id}
        return ListScope(
            self.name, frozenset({*kinds, *names}), dict(names), places, dict(described), ids
        )

    def named(self, value: Any) -> Any:
        """A reference to an `existing` entry that has only a name is as good as that name."""
        entry = self.entries.get((facts.whole(value) or "").removesuffix(".id"))
        if entry and entry.options.existing is True and entry.fields.keys() == {"name"}:
            return entry.fields["name"]
        return value

    def matching(self, pattern: str) -> list[str]:
        """The address itself, or those that a pattern such as `servers.web-*` stands for."""
        if pattern in self.entries or "*" not in pattern:
            return [pattern] if pattern in self.entries else []
        return [a for a, e in self.entries.items() if not e.inline and fnmatchcase(a, pattern)]

    def _own_fields(self, entry: Entry) -> dict[str, Any]:
        parts = self.kind(entry).parts
        return {name: value for name, value in entry.fields.items() if name not in parts}

    def _followed(self, entry: Entry) -> Iterator[str]:
        named = (
            Address.of_fact(d, self.entries)[0] for _, d in facts.mentioned(self._own_fields(entry))
        )
        yield from dict.fromkeys(address for address in named if address in self.entries)
        for pattern in entry.options.after:
            for address in self.matching(pattern):
                if address == pattern or address not in (entry.address, entry.parent):
                    yield from (address, *self.parts.get(address, ()))

    def _mask(self, declared: set[str]) -> Mask:
        secrets, keys = set(declared), set[str]()
        for entry in self.entries.values():
            fields = self.kind(entry).fields
            for name in entry.fields.keys() & fields.keys():
                secrets.update(secrets_in(fields[name], entry.fields[name]))
                if marker := fields[name].marker(SensitiveKeys):
                    keys.update(marker.keys)
        return Mask(secrets, keys)

    def _mistakes(self) -> Iterator[Problem]:
        renamed: dict[str, str] = {}
        for entry in self.entries.values():
            for path, dotted in facts.mentioned(self._own_fields(entry)):
                if mistake := self._check_fact(dotted):
                    yield entry.problem(mistake, *path)
            if not entry.inline:
                yield from self._check_options(entry)
            if former := entry.former_address:
                if former in self.entries:
                    yield entry.problem(f"was: {former} is still in the stack", "was")
                elif (other := renamed.setdefault(former, entry.address)) != entry.address:
                    yield entry.problem(f"was: {other} also was {former}", "was")
        for name, output in self.outputs.items():
            for path, dotted in facts.mentioned(output.value):
                if mistake := self._check_fact(dotted):
                    yield Problem(mistake, output.origin(path), f"outputs.{name}")

    def _check_fact(self, dotted: str) -> str | None:
        address, words = Address.of_fact(dotted, self.entries)
        if address not in self.entries:
            return f"${{{dotted}}}: {self._absent(address)}"
        known = self.kind(self.entries[address]).fact_names
        if words and words[0] in known:
            return None
        hint = did_you_mean("".join(words[:1]), known) or f" {address} has: {', '.join(known)}."
        return f"${{{dotted}}} is not a fact.{hint}"

    def _absent(self, address: str) -> str:
        if address in self._left_out:
            return f"{address} is left out by its `when`"
        others = (a for a, entry in self.entries.items() if not entry.inline)
        return f"{address} is not in this stack.{did_you_mean(address, others)}"

    def _check_options(self, entry: Entry) -> Iterator[Problem]:
        options, kind = entry.options, self.kind(entry)
        if entry.block not in self.blocks:
            yield entry.problem(f"cloud '{alias_of(entry.block)}' is not connected")
        if entry.parent:
            return
        if held := [name for name, value in vars(options).items() if facts.pending(value)]:
            yield from (entry.problem(f"{name}: cannot hold a fact", name) for name in held)
            return
        for index, pattern in enumerate(options.after):
            if not self.matching(pattern) and pattern not in self._left_out:
                yield entry.problem(f"after: {self._absent(pattern)}", "after", index)
        for index, name in enumerate(options.ignore):
            if name not in kind.fields:
                message = f"ignore: unknown field '{name}'.{did_you_mean(name, kind.fields)}"
                yield entry.problem(message, "ignore", index)
        for name in ("adopt", "protect", "was"):
            if options.existing and getattr(options, name):
                yield entry.problem(f"{name}: an existing object is never written to", name)

    def _sort(self) -> None:
        ordered = {}
        early = (a for a, e in self.entries.items() if self.kind(e).listing.planned_first)
        for component in cycles.components({a: self.follows[a] for a in early} | self.follows):
            on_cycle = cycles.is_cycle(component, self.follows)
            if on_cycle:
                way = cycles.loop(component, self.follows)
                shown = " -> ".join(dict.fromkeys(self.entries[a].subject for a in way))
                first = self.entries[way[0]]
                self.problems.append(first.problem(f"cycle: {shown} -> {first.subject}"))
            for address in component:
                entry = self.entries[address]
                ordered[address] = replace(entry, broken=True) if on_cycle else entry
        self.entries = ordered
