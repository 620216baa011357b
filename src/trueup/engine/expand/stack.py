"""A description written out and put in order, with every mistake that needs no cloud to find."""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from copy import copy
from dataclasses import replace
from itertools import islice
from typing import Any

from trueup.engine import cycles
from trueup.engine.expand.filling import Filler
from trueup.engine.expand.shorthand import link, same_cloud, without_shorthand
from trueup.model import facts
from trueup.model.address import Address, alias_of
from trueup.model.entry import Entry, check_word
from trueup.model.errors import MAX_PROBLEMS, TOO_MANY_PROBLEMS, KeyPath, Problem, did_you_mean
from trueup.model.expressions.deferred import sources
from trueup.model.ledger import Memory
from trueup.model.resource import Fields, dump
from trueup.model.rollout import Hook
from trueup.model.sensitive import mask_of
from trueup.model.spec import StackSpec
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.connection import ListScope, Providers
from trueup.provider.kind import AnyKind
from trueup.provider.view import KindView


class ExpandedStack:
    def __init__(
        self, spec: StackSpec, providers: Providers, outputs: Mapping[str, Fields] | None = None
    ) -> None:
        """`outputs` has those of the other stacks in its home, once that has been asked."""
        whole = without_shorthand(spec, providers)
        self.mask = mask_of(whole, lambda entry: providers.kind(entry.block, entry.kind).fields)
        self.filler = Filler(whole, providers, self.mask, outputs)
        self.filler.settle()
        link(whole, providers)
        self._spec = spec
        self.was = whole.was if whole.was != whole.name else None
        self.hooks = whole.hooks
        self.may_use = whole.may_use
        self.uses_other_stacks = False
        self.same_cloud = {
            block: same_cloud(block, whole.blocks, providers) for block in whole.blocks
        }
        """For each block, the others that share its global objects."""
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
        if mistake := check_word("a stack's name", self.name.replace(".", "-")):
            self.problems.append(Problem(mistake, whole.origin(())))
        mistakes = list(islice(self._mistakes(), MAX_PROBLEMS + 1))
        self.problems += mistakes
        if len(mistakes) > MAX_PROBLEMS:
            self.problems.append(Problem(TOO_MANY_PROBLEMS, whole.origin(())))
        self._sort()

    def beside(self, outputs: Mapping[str, Fields]) -> "ExpandedStack":
        """With the outputs of the other stacks in its home, by their names."""
        return ExpandedStack(self._spec, self.providers, outputs)

    def renamed_among(self, owned: Container[str], recorded: Container[str]) -> "ExpandedStack":
        """With a former address for each entry in a module that has an object at one.

        A broken-off move has its record at the new address, and its mark still at the old.
        """
        moved: dict[str, Entry] = {}
        problems = []
        for address, entry in self.entries.items():
            if not entry.module.prefix or address in owned or entry.options.existing:
                continue
            formers = [Address.of(entry.block, entry.kind, key) for key in entry.former_keys]
            formers = [each for each in formers if each not in self.entries]
            known = [each for each in formers if each in owned]
            known += (each for each in formers if each in recorded and address not in recorded)
            if former := next(iter(known), None):
                if other := moved.get(former):
                    problems.append(_both_were(entry, other.address, former))
                options = entry.options.changed(was=former)
                moved[former] = replace(entry, options=options)
        if not moved:
            return self
        renamed = copy(self)
        renamed.entries = self.entries | {entry.address: entry for entry in moved.values()}
        renamed.problems = [*self.problems, *problems]
        return renamed

    def kind(self, entry: Entry) -> AnyKind:
        return self.providers.kind(entry.block, entry.kind)

    def blocks_that_see(self, block: str, kind: AnyKind) -> list[str]:
        """Those that list an object of this kind which is in `block`."""
        others = self.same_cloud.get(block, []) if kind.listing.is_global else []
        return [block, *others]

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
                    elif (other := self._referred(reference)) and other.block != block:
                        names[target].update(filter(None, [other.fields.get("name")]))
        places = memory.places | {record.place for record in records if record.place}
        ids = {record.id: record.kind for record in records if record.id}
        return ListScope(
            self.name,
            frozenset({*kinds, *names}),
            dict(names),
            places,
            dict(described),
            ids,
            former_name=memory.former_name,
            unsettled=memory.kinds is None or any(record.id is None for record in records),
        )

    def named(self, value: Any) -> Any:
        """A reference to an `existing` entry that has only a name is as good as that name."""
        entry = self._referred(value)
        if entry and entry.options.existing is True and entry.fields.keys() == {"name"}:
            return entry.fields["name"]
        return value

    def matching(self, pattern: str) -> list[str]:
        return self.filler.index.matching(pattern)

    def sources_of(self, value: Any) -> list[str]:
        """The addresses whose facts it uses."""
        found: list[str] = []
        for _, name in facts.mentioned(value):
            for dotted, _ in sources(name):
                found += self.matching(
                    Address.of_fact(dotted, self.entries)[0] if "*" not in dotted else dotted
                )
        return list(dict.fromkeys(found))

    def _referred(self, value: Any) -> Entry | None:
        return self.entries.get((facts.whole(value) or "").removesuffix(".id"))

    def _own_fields(self, entry: Entry) -> dict[str, Any]:
        parts = self.kind(entry).parts
        return {name: value for name, value in entry.fields.items() if name not in parts}

    def _followed(self, entry: Entry) -> Iterator[str]:
        yield from self.sources_of(self._own_fields(entry))
        if probe := entry.options.ready_when:
            yield from (a for a in self.sources_of(dump(probe)) if a != entry.address)
        for pattern in entry.options.after:
            for address in self.matching(pattern):
                if address == pattern or address not in (entry.address, entry.parent):
                    yield from (address, *self.parts.get(address, ()))

    def _mistakes(self) -> Iterator[Problem]:
        renamed: dict[str, str] = {}
        for entry in self.entries.values():
            for path, mistake in self._wrong_facts(self._own_fields(entry)):
                yield entry.problem(mistake, *path)
            if not entry.inline:
                yield from self._check_options(entry)
            if former := entry.former_address:
                if former in self.entries:
                    yield entry.problem(f"was: {former} is still in the stack", "was")
                elif (other := renamed.setdefault(former, entry.address)) != entry.address:
                    yield _both_were(entry, other, former)
        for name, output in self.outputs.items():
            for path, mistake in self._wrong_facts(output.value):
                yield Problem(mistake, output.origin(path), f"outputs.{name}")
        for hook in self.hooks:
            for _, mistake in self._wrong_facts(dump(hook.run), has_self=True):
                yield Problem(mistake, hook.position, "hooks")
            yield from (
                Problem(each, hook.position, "hooks") for each in self._wrong_own_facts(hook)
            )
            if wrong := self._wrong_kind(hook.of):
                yield Problem(f"of: {wrong}", hook.position, "hooks")

    def _wrong_facts(
        self, value: Any, has_self: bool = False, entry: Entry | None = None
    ) -> Iterator[tuple[KeyPath, str]]:
        for path, name in facts.mentioned(value):
            for dotted, may_be_absent in sources(name):
                is_childs = dotted.startswith(facts.CHILDREN)
                self.uses_other_stacks |= dotted.startswith(facts.STACKS) and not is_childs
                address, words = Address.of_fact(dotted, self.entries)
                is_there = address in self.entries
                if dotted.startswith(f"{facts.SELF}.") and not has_self:
                    yield path, f"${{{dotted}}}: `self` is for `ready_when` and hooks"
                elif (may_be_absent and not is_there) or (
                    is_there and not words and dotted != name
                ):
                    continue
                elif mistake := self.filler.mistake_in(dotted, entry):
                    yield path, mistake

    def _wrong_own_facts(self, hook: Hook) -> Iterator[str]:
        used = (
            dotted
            for _, name in facts.mentioned(dump(hook.run))
            for dotted, optional in sources(name)
            if not optional
        )
        for dotted in (each for each in used if each.startswith(f"{facts.SELF}.")):
            for entry in (self.entries[address] for address in self.matching(hook.of)):
                is_early = (hook.when, hook.event) == ("before", "create")
                if mistake := self.filler.mistake_in(dotted, entry):
                    yield mistake
                elif is_early and dotted.split(".")[1] not in entry.fields:
                    yield f"${{{dotted}}} is not known before {entry.address} is made"
                else:
                    continue
                break

    def _wrong_kind(self, pattern: str) -> str | None:
        """A hook may match no entry, since it also runs for those that have left the file."""
        kind = Address(pattern).kind
        known = {name for block in self.blocks for name in self.providers.of(block).kinds}
        if not kind and "*" not in pattern:
            return f"'{pattern}' is no address. Write one such as servers.web-*."
        if (
            kind
            and "*" not in kind
            and kind not in {*known, "modules"}
            and did_you_mean(kind, known)
        ):
            return f"unknown kind '{kind}'.{did_you_mean(kind, known)}"
        return None

    def _check_options(self, entry: Entry) -> Iterator[Problem]:
        options, kind = entry.options, self.kind(entry)
        if entry.block not in self.blocks:
            advice = "Declare it with `stack.connect`."
            yield entry.problem(f"cloud '{alias_of(entry.block)}' is not connected. {advice}")
        if entry.parent:
            return
        if held := [name for name, value in vars(options).items() if facts.pending(value)]:
            yield from (entry.problem(f"{name}: cannot hold a fact", name) for name in held)
            return
        for index, pattern in enumerate(options.after):
            if not self.matching(pattern) and pattern not in self._left_out:
                yield entry.problem(f"after: {self.filler.absent(pattern)}", "after", index)
        if probe := options.ready_when:
            for path, mistake in self._wrong_facts(dump(probe), True, entry):
                yield entry.problem(mistake, "ready_when", *path)
            view = self.providers.of(entry.block).views[kind.name]
            if str(probe.tcp).isdecimal() and type(view).host is KindView.host:
                message = f"ready_when: a {kind.noun} has no address. Write HOST:PORT."
                yield entry.problem(message, "ready_when", "tcp")
            if probe.console and not has(kind, abilities.ReadsConsole):
                message = f"ready_when: trueup cannot read the console of a {kind.noun}"
                yield entry.problem(message, "ready_when", "console")
        for index, name in enumerate(options.ignore):
            if name not in kind.fields:
                message = f"ignore: unknown field '{name}'.{did_you_mean(name, kind.fields)}"
                yield entry.problem(message, "ignore", index)
        for name in ("adopt", "protect", "was", "ready_when", "replace"):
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


def _both_were(entry: Entry, other: str, former: str) -> Problem:
    message = f"was: {other} also was {former}. Only one of the two can take over its object."
    return entry.problem(message, "was")
