"""Stack files in YAML or JSON."""

import glob
from collections.abc import Iterator, Mapping
from contextlib import suppress
from difflib import get_close_matches
from os.path import isfile  # unlike Path.is_file, it never raises
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from trueup.files import document, variables
from trueup.files.blanks import blanks
from trueup.files.checking import check
from trueup.files.document import Map, locate, origin_of
from trueup.files.interpolation import FAILED, Scope, failed, names_a_file
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.entry import BatchMember, Entry, EntryOptions, check_word
from trueup.model.errors import InputError, Position, Problem
from trueup.model.fields import Document
from trueup.model.resource import Fields, Model, dump
from trueup.model.scalars import Plain, typed
from trueup.model.spec import (
    MAX_PARTS,
    MAX_RESOURCES,
    TOO_MANY_PARTS,
    TOO_MANY_RESOURCES,
    Output,
    StackSpec,
)
from trueup.model.validation import sketch, unknown_key
from trueup.provider.connection import Providers
from trueup.provider.kind import AnyKind

TOP_LEVEL = ("stack", "vars", "outputs", "include")
COMMON_KEYS = ("for_each", "when", *EntryOptions.model_fields)


class _Condition(Model):
    when: bool = True


def load(file: Path, given: Mapping[str, Any], providers: Providers) -> StackSpec:
    problems: list[Problem] = []
    content = document.load(file, problems)
    return _Reader(given, providers, problems, trusted=True).read(content, str(file))


def parse_untrusted(
    text: str, name: str, given: Mapping[str, Any], providers: Providers
) -> StackSpec:
    """A stack that may not read this machine's files or environment."""
    problems: list[Problem] = []
    content = document.parse(text, name, problems)
    return _Reader(given, providers, problems, trusted=False).read(content, name)


class _Reader:
    def __init__(
        self, given: Mapping[str, Any], providers: Providers, problems: list[Problem], trusted: bool
    ) -> None:
        self._given = given
        self._providers = providers
        self._trusted = trusted
        self._scope = Scope(given, problems, self._is_fact, trusted)
        self._problems = problems
        self._stack = StackSpec("?", problems=problems)
        self._documents: dict[Path, Map] = {}
        self._kinds: set[str] = set()
        self._aliases: set[str] = set()
        self._keys: set[tuple[str, str]] = set()
        self._count = self._parts = 0
        self._no_options = EntryOptions()

    def read(self, content: Any, file: str) -> StackSpec:
        if not isinstance(content, Map):
            message = f"expected a map that starts with `stack: NAME`, found {sketch(content)}"
            raise InputError(Problem(message, Position(file)))
        self._gather(content)
        blocks = [(top, key) for top in self._documents.values() for key in self._blocks(top)]
        for name, value in self._scope.check_vars().items():
            self._stack.note_var(name, typed(value))
        self._problems += variables.undeclared(self._given, self._scope.declared, file)
        self._read_name(content)
        for top, block in blocks:
            self._read_block(block, self._map(top, block), top.key_position(block))
        for top in self._documents.values():
            self._read_outputs(self._map(top, "outputs"))
        return self._stack

    def _report(self, message: str, position: Position, address: str | None = None) -> None:
        self._problems.append(Problem(message, position, address))

    def _map(self, parent: Map, key: str) -> Map:
        """The map under a key; an empty one if there is none, or something else."""
        value = parent.get(key)
        if isinstance(value, Map):
            return value
        if value is not None:
            self._report(f"{key}: expected a map, found {sketch(value)}", _value_at(parent, key))
        empty = Map()
        empty.at, empty.file = {}, parent.file
        return empty

    def _gather(self, top: Map) -> None:
        """Note a file and its vars, and then those that it includes. Each is read once."""
        self._documents[Path(top.file).resolve()] = top
        self._scope.declare(self._map(top, "vars"))
        for file in self._included(top):
            if file.resolve() in self._documents:
                continue
            try:
                content = document.load(file, self._problems)
            except InputError as error:
                self._problems += error.problems
                continue
            if isinstance(content, Map) and len(self._documents) < 500:
                self._gather(content)
            elif isinstance(content, Map):
                raise InputError(Problem("more than 500 files are included", Position(str(file))))
            elif content is not None:
                self._report(f"expected a map, found {sketch(content)}", Position(str(file)))

    def _included(self, top: Map) -> Iterator[Path]:
        if top.get("include") is None:
            return
        start = _value_at(top, "include")
        patterns = self._scope.render(top["include"], start)
        folder = Path(top.file).parent
        for i, pattern in enumerate(patterns if isinstance(patterns, list) else [patterns]):
            position = locate(top["include"], (i,), start)
            if not self._trusted:
                self._report("include: files cannot be read here", position)
            elif isinstance(pattern, str) and "\0" not in pattern:
                names = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207
                files = [folder / name for name in sorted(names) or [pattern]]
                if not (files := [file for file in files if isfile(file)]):  # noqa: PTH113
                    self._report(f"include: no file matches '{pattern}'", position)
                yield from files
            elif pattern is not FAILED:
                self._report(f"include: expected a path, found {sketch(pattern)}", position)

    def _blocks(self, top: Map) -> Iterator[str]:
        """A file's provider blocks. Their kinds are noted, to tell facts from other `${...}`."""
        for key in top:
            provider, dot, alias = key.partition(".")
            if key in TOP_LEVEL or key.startswith("x-"):
                continue
            if provider not in self._providers.names:
                message = unknown_key(provider, [*TOP_LEVEL, *self._providers.names])
                self._report(message, top.key_position(key))
            elif dot and (check_word("a cloud's name", alias) or alias in ("var", "env", "each")):
                self._report(f"'{alias}' cannot be a cloud's name", top.key_position(key))
            else:
                self._kinds.update(self._providers.of(key).kinds)
                self._aliases.add(alias)
                for kind, entries in top[key].items() if isinstance(top[key], Map) else ():
                    if isinstance(entries, Map):
                        self._keys.update((kind, name) for name in entries)
                yield key

    def _is_fact(self, words: list[str]) -> bool:
        if len(words) > 1 and words[0] in self._aliases:
            words = words[1:]
        if len(words) < 2 or words[0] in self._kinds:
            return len(words) > 1
        for kind in get_close_matches(words[0], self._kinds, n=1, cutoff=0.8):
            if (kind, words[1]) in self._keys:
                raise LookupError(f"unknown kind '{words[0]}' in a fact. Did you mean '{kind}'?")
        return False

    def _read_name(self, main: Map) -> None:
        if main.get("stack") is None:
            self._report("`stack: NAME` is required", Position(main.file))
            return
        start = _value_at(main, "stack")
        name = self._scope.render(main["stack"], start)
        if not isinstance(name, str) and name is not FAILED:
            self._report(f"stack: expected a name, found {sketch(name)}", start)
        self._stack.name = str(name) if isinstance(name, str) else "?"
        self._stack.origin = lambda path: start
        for top in self._documents.values():
            if top.get("stack") not in (None, main["stack"]):
                message = f"an included file cannot name another stack than '{self._stack.name}'"
                self._report(message, _value_at(top, "stack"))

    def _read_outputs(self, outputs: Map) -> None:
        for name, written in outputs.items():
            start = _value_at(outputs, name)
            value = self._scope.render(written, start)
            if other := self._stack.outputs.get(name):
                self._report(f"output '{name}' is already defined at {other.origin(())}", start)
            elif not failed(value):
                self._stack.outputs[name] = Output(typed(value), origin_of(written, start))

    def _read_block(self, block: str, content: Map, start: Position) -> None:
        provider = self._providers.of(block)
        kinds = {
            name: kind for name, kind in provider.kinds.items() if not kind.listing.inline_only
        }
        written = {key: value for key, value in content.items() if key not in kinds}
        known = provider.connection.model_fields
        rendered = {
            key: self._scope.render(value, _value_at(content, key)) if key in known else None
            for key, value in written.items()
        }
        report = self._problems.append
        connection = check(provider.connection, rendered, content, start, report, None, (*kinds,))
        settings = self._stack.blocks.setdefault(block, {})
        if connection is None:
            rendered = {key: str(v) for key, v in rendered.items() if isinstance(v, str)}
        for key, value in (dump(connection) if connection else rendered).items():
            if facts.pending(value):
                self._report(f"{key}: a cloud's settings cannot hold a fact", start)
            elif settings.setdefault(key, value) != value:
                self._report(f"{key}: another file sets it otherwise", _value_at(content, key))
        for name in content:
            if name in kinds:
                entries = self._map(content, name)
                for key in entries:
                    self._read_resource(block, kinds[name], entries, key)

    def _read_resource(self, block: str, kind: AnyKind, entries: Map, key: str) -> None:
        start, address = entries.key_position(key), Address.of(block, kind.name, key)
        written = self._map(entries, key)
        # `when: false` spares the rest, so a resource that is left out may use what is not set.
        varies = "${each." in str(written.get("when"))
        if not varies and not self._wanted(written, start, address, None):
            self._stack.left_out.add(address)
            return
        for each in self._iterations(written, key, start, address):
            name = self._scope.render(key, start, each)
            if varies and not self._wanted(written, start, address, each):
                self._stack.left_out.add(Address.of(block, kind.name, str(name)))
            elif isinstance(name, str):
                member = BatchMember(address, str(name)) if each else None
                self._read_entry(block, kind, str(name), written, start, each, member)
            elif name is not FAILED:
                self._report(f"a key must be text, not {sketch(name)}", start, address)

    def _wanted(self, written: Map, start: Position, address: str, each: Fields | None) -> bool:
        if "when" not in written:
            return True
        value = self._scope.render(written["when"], _value_at(written, "when"), each)
        if value is None or facts.pending(value):
            message = f"when: expected true or false before the plan, found {sketch(value)}"
            self._report(message, _value_at(written, "when"), address)
            return True
        condition = check(
            _Condition, {"when": value}, written, start, self._problems.append, address
        )
        return condition is None or condition.when

    def _iterations(
        self, written: Map, key: str, start: Position, address: str
    ) -> Iterator[Fields | None]:
        if "for_each" not in written:
            self._make_room(1, start)
            yield None
            return
        position = _value_at(written, "for_each")
        items = self._scope.render(written["for_each"], position)
        if isinstance(items, str) and items.isascii() and items.isdecimal() and len(items) < 19:
            self._make_room(int(items), position)
            pairs = [(Plain(i), Plain(i)) for i in range(int(items))]
        elif isinstance(items, dict):
            self._make_room(len(items), position)
            pairs = list(items.items())
        elif isinstance(items, list) and all(isinstance(item, str) for item in items):
            self._make_room(len(items), position)
            pairs = [(item, item) for item in items]
        else:
            if not failed(items):
                message = (
                    f"for_each: expected a list of names, a map or a count, found {sketch(items)}"
                )
                self._report(message, position, address)
            return
        if "${each." not in key:
            self._report(f"with for_each, the key needs ${{each.key}}: {key}-${{each.key}}", start)
        elif not failed(items):
            yield from ({"key": name, "value": value} for name, value in pairs)

    def _make_room(self, resources: int, position: Position) -> None:
        self._count += resources
        if self._count > MAX_RESOURCES:
            raise InputError(*self._problems, Problem(TOO_MANY_RESOURCES, position))

    def _count_parts(self, kind: AnyKind, values: Fields, written: Map) -> None:
        """As they are read: an alias in a `for_each` can stand for millions."""
        for name in kind.parts:
            if isinstance(values.get(name), list):
                self._parts += len(values[name])
                if self._parts > MAX_PARTS:
                    position = written.key_position(name)
                    raise InputError(*self._problems, Problem(TOO_MANY_PARTS, position))

    def _read_entry(
        self,
        block: str,
        kind: AnyKind,
        key: str,
        written: Map,
        start: Position,
        each: Fields | None,
        member: BatchMember | None,
    ) -> None:
        address, report = Address.of(block, kind.name, key), self._problems.append
        values = {
            name: self._render_field(kind, written, name, each)
            for name in written
            if name not in ("for_each", "when")
        }
        self._count_parts(kind, values, written)
        given = {name: values.pop(name) for name in EntryOptions.model_fields if name in values}
        for name in ("after", "ignore"):
            if isinstance(given.get(name), str):
                given[name] = [given[name]]
        options = (
            check(EntryOptions, given, written, start, report, address)
            if given
            else self._no_options
        )
        if options and options.batch and not member:
            self._report("batch: needs a `for_each`", _value_at(written, "batch"), address)
        if options and options.existing and isinstance(values.get("id"), str):
            options = options.model_copy(update={"existing": str(values.pop("id"))})

        def report_field(problem: Problem) -> None:
            if not (options and options.existing and problem.message.endswith("' is required")):
                report(problem)

        before = len(self._problems)
        for path, message in blanks(kind.resource, values):
            self._report(message, locate(written, path, start, key=True), address)
        resource = check(kind.resource, values, written, start, report_field, address, COMMON_KEYS)
        broken = options is None or len(self._problems) > before or failed(values)
        fields = dump(resource) if resource and not broken else _sound_fields(kind, values)
        origin = origin_of(written, start)
        options = options or self._no_options
        self._stack.put(
            Entry(block, kind.name, key, fields, options, origin, member, broken=broken)
        )

    def _render_field(self, kind: AnyKind, written: Map, name: str, each: Fields | None) -> Any:
        value, start = written[name], _value_at(written, name)
        field = kind.fields.get(name)
        if field and names_a_file(value):
            if field.has(Document):
                return self._scope.render_document(value, start, each)
            if not field.is_map:  # there, `file` is a key like any other
                return self._scope.render([value], start, each, files=True)[0]
        return self._scope.render(value, start, each, files=bool(field and not field.has(Document)))


def _value_at(parent: Map, key: str) -> Position:
    return locate(parent, (key,), Position(parent.file))


def _sound_fields(kind: AnyKind, values: Fields) -> Fields:
    """The fields that are right by themselves, so that their references are checked too."""
    fields = {}
    for name, value in values.items():
        if name in kind.fields and value is not None and not failed(value):
            with suppress(ValidationError):
                fields[name] = kind.fields[name].validate(value)
    return fields
