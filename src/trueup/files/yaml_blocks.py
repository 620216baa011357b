"""The provider blocks of a YAML file, and the resources in them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from pydantic import ValidationError

from trueup.files import forms, repeats
from trueup.files.blanks import blanks
from trueup.files.checking import check
from trueup.files.document import Map, locate, origin_of
from trueup.files.interpolation import SECRET_KEY, Scope, names_a_file
from trueup.files.loading import FAILED, Loading, failed
from trueup.files.names import Each
from trueup.files.unrolling import is_wanted, iterations, unrolled, value_at
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.entry import NO_OPTIONS, BatchMember, Entry, EntryOptions
from trueup.model.errors import Position, Problem
from trueup.model.fields import Document
from trueup.model.module import Module
from trueup.model.resource import Fields, dump
from trueup.model.spec import (
    MAX_PARTS,
    MAX_RESOURCES,
    TOO_MANY_PARTS,
    TOO_MANY_RESOURCES,
    StackSpec,
)
from trueup.model.validation import sketch
from trueup.provider.connection import Providers
from trueup.provider.kind import AnyKind

COMMON_KEYS = (*repeats.KEYS, *EntryOptions.model_fields)


@dataclass
class Assembly:
    """The stack that its files are read into."""

    spec: StackSpec
    providers: Providers
    loading: Loading
    resources: int = 0
    """Modules count too."""
    parts: int = 0

    def make_room(self, resources: int, position: Position) -> None:
        self.resources += resources
        if self.resources > MAX_RESOURCES:
            raise self.loading.give_up(TOO_MANY_RESOURCES, position)


def map_in(scope: Scope, parent: Map, key: str) -> Map:
    """The map under a key; an empty one if there is none, or something else."""
    value = parent.get(key)
    if isinstance(value, Map):
        return value
    if value is not None:
        scope.report(
            Problem(f"{key}: expected a map, found {sketch(value)}", value_at(parent, key))
        )
    empty = Map()
    empty.at, empty.file = {}, parent.file
    return empty


def instances(
    assembly: Assembly, scope: Scope, written: Map, key: str, start: Position, address: str
) -> Iterator[tuple[str, Each, bool]]:
    """Each key that a resource or a module is written for, its item, and whether it is wanted."""
    # `when: false` spares the rest, so what is left out may use what is not set.
    varies = forms.uses_each(written.get("when"))
    if not varies and not is_wanted(scope, written, None, address):
        yield key, None, False
        return
    count, every = iterations(scope, written, None, address)
    assembly.make_room(count, value_at(written, "for_each") if "for_each" in written else start)
    if count and "for_each" in written and not forms.uses_each(key):
        message = f"with for_each, the key needs ${{each.key}}: {key}-${{each.key}}"
        scope.report(Problem(message, start))
        return
    for each in every:
        name = scope.render(key, start, each)
        if varies and not is_wanted(scope, written, each, address):
            yield str(name), each, False
        elif isinstance(name, str) and name != key and scope.loading.mask.finds(name):
            scope.report(Problem(SECRET_KEY, start, address))
        elif isinstance(name, str):
            yield str(name), each, True
        elif name is not FAILED:
            scope.report(Problem(f"a key must be text, not {sketch(name)}", start, address))


def with_commands(scope: Scope, written: Any, start: Position, each: Each) -> Any:
    """A probe or a hook, rendered."""
    with scope.with_self():
        if not (isinstance(written, Map) and "run" in written):
            return scope.render(written, start, each)
        return {
            key: (scope.render_command if key == "run" else scope.render)(
                value, value_at(written, key), each
            )
            for key, value in written.items()
        }


class BlockReader:
    def __init__(self, assembly: Assembly, scope: Scope, module: Module) -> None:
        self._assembly, self._scope, self._module = assembly, scope, module
        self._spec, self._report = assembly.spec, scope.report

    def read(self, block: str, content: Map, start: Position) -> None:
        provider = self._assembly.providers.of(block)
        used = {name: provider.kinds[name] for name in content if name in provider.kinds}
        inline = {kind.name for kind in provider.kinds.loaded() if kind.listing.inline_only}
        kinds = [name for name in provider.kinds if name not in inline]
        settings = self._spec.blocks.setdefault(block, {})
        if content.keys() - kinds or not self._module.prefix:
            for key, value in self._settings(block, content, start, kinds).items():
                if facts.pending(value):
                    self._report(Problem(f"{key}: a cloud's settings cannot hold a fact", start))
                elif settings.setdefault(key, value) != value:
                    message = f"{key}: another file of this stack gives it another value"
                    self._report(Problem(message, value_at(content, key)))
        for name in content:
            if name in kinds:
                entries = map_in(self._scope, content, name)
                for key in entries:
                    self._read_resource(block, used[name], entries, key)

    def _settings(self, block: str, content: Map, start: Position, kinds: list[str]) -> Fields:
        model = self._assembly.providers.of(block).connection
        rendered = {
            key: self._scope.render(value, value_at(content, key))
            if key in model.model_fields
            else None
            for key, value in content.items()
            if key not in kinds
        }
        if connection := check(model, rendered, content, start, self._report, None, (*kinds,)):
            return dict(dump(connection))
        return {key: str(value) for key, value in rendered.items() if isinstance(value, str)}

    def _read_resource(self, block: str, kind: AnyKind, entries: Map, key: str) -> None:
        prefix, start = self._module.prefix, entries.key_position(key)
        written, group = (
            map_in(self._scope, entries, key),
            Address.of(block, kind.name, prefix + key),
        )
        for name, each, wanted in instances(
            self._assembly, self._scope, written, key, start, group
        ):
            if wanted:
                member = BatchMember(group, name) if each else None
                self._read_entry(block, kind, prefix + name, written, start, each, member)
            else:
                self._spec.left_out.add(Address.of(block, kind.name, prefix + name))

    def _read_entry(
        self,
        block: str,
        kind: AnyKind,
        key: str,
        written: Map,
        start: Position,
        each: Each,
        member: BatchMember | None,
    ) -> None:
        address = Address.of(block, kind.name, key)
        written = self._unrolled(kind, written, each)
        values = {
            name: self._render_field(kind, written, name, each)
            for name in written
            if name not in repeats.KEYS
        }
        self._count_parts(kind, values, written)
        options = self._options(values, written, start, address)
        if options and options.batch and not member:
            self._report(Problem("batch: needs a `for_each`", value_at(written, "batch"), address))
        mistakes = list(blanks(kind.resource, values))
        problems = [Problem(m, locate(written, p, start, key=True), address) for p, m in mistakes]
        resource = check(
            kind.resource, values, written, start, problems.append, address, COMMON_KEYS
        )
        if options and options.existing:
            problems = [each for each in problems if not each.message.endswith("' is required")]
        for problem in problems:
            self._report(problem)
        broken = options is None or bool(problems) or failed(values)
        fields = dump(resource) if resource and not broken else _sound_fields(kind, values)
        options, origin = options or NO_OPTIONS, origin_of(written, start)
        entry = Entry(block, kind.name, key, fields, options, origin, member, module=self._module)
        self._spec.put(replace(entry, broken=True) if broken else entry)

    def _options(
        self, values: Fields, written: Map, start: Position, address: str
    ) -> EntryOptions | None:
        """They are taken out of the `values`."""
        module = self._module
        given = {name: values.pop(name) for name in _OPTIONS if name in values}
        if not (given or module.after):
            return NO_OPTIONS
        for name in ("after", "ignore"):
            if isinstance(given.get(name), str):
                given[name] = [given[name]]
        options = check(EntryOptions, given, written, start, self._report, address)
        if options and module.prefix and (options.after or module.after):
            after = [*map(module.pattern, options.after), *module.after]
            options = options.changed(after=after)
        if options and options.existing and isinstance(values.get("id"), str):
            options = options.changed(existing=str(values.pop("id")))
        return options

    def _count_parts(self, kind: AnyKind, values: Fields, written: Map) -> None:
        """As they are read: an alias in a `for_each` can stand for millions."""
        for name in kind.parts:
            if isinstance(values.get(name), list):
                self._assembly.parts += len(values[name])
                if self._assembly.parts > MAX_PARTS:
                    raise self._scope.loading.give_up(TOO_MANY_PARTS, written.key_position(name))

    def _unrolled(self, kind: AnyKind, written: Map, each: Each) -> Map:
        has_keys = self._scope.loading.has_keys
        names = [n for n in written if n not in repeats.KEYS and has_keys(written[n], repeats.KEYS)]
        if not names:
            return written
        copy = Map(written)
        copy.file, copy.at = written.file, written.at
        for name in names:
            field, value = kind.fields.get(name), written[name]
            free = bool(names_a_file(value) or (field and field.has(Document)))
            copy[name] = unrolled(self._scope, value, each, free)
        return copy

    def _render_field(self, kind: AnyKind, written: Map, name: str, each: Each) -> Any:
        scope, value, start = self._scope, written[name], value_at(written, name)
        field = kind.fields.get(name)
        if name == "ready_when":
            return with_commands(scope, value, start, each)
        if field and names_a_file(value):
            if field.has(Document) and "file" in value:
                content = unrolled(scope, scope.read_document(value, start, each), each, free=True)
                return scope.render(content, start, each)
            if not (field.is_map or field.has(Document)):  # there, `file` is a key like any other
                return scope.render([value], start, each, files=True)[0]
        return scope.render(value, start, each, files=bool(field and not field.has(Document)))


_OPTIONS = tuple(EntryOptions.model_fields)


def _sound_fields(kind: AnyKind, values: Fields) -> Fields:
    """The fields that are right by themselves, so that their references are checked too."""
    fields = {}
    for name, value in values.items():
        if name in kind.fields and value is not None and not failed(value):
            with suppress(ValidationError):
                fields[name] = kind.fields[name].validate(value)
    return fields
