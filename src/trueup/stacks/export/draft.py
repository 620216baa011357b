"""A snapshot's objects as the entries that a person would write for them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import count
from typing import Any, NamedTuple

from trueup.engine import hooks
from trueup.engine.observe.snapshot import Key, Snapshot
from trueup.engine.plan import lookup
from trueup.model.address import Address
from trueup.model.digest import Digest
from trueup.model.fields import Derived, Sensitive
from trueup.model.graph import Live, Node
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.provider.connection import Provider
from trueup.provider.kind import AnyKind
from trueup.provider.view import Unexportable

# An ownership mark holds the key, and has little room.
_LONGEST_KEY = 48


class Omission(NamedTuple):
    """An object, a field or a whole kind that the file does not have."""

    what: str
    id: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.what}{f' ({self.id})' if self.id else ''}: {self.reason}"


class ExportDraft:
    def __init__(self, provider: Provider, snapshot: Snapshot, stack: str) -> None:
        self.stack = stack
        self._kinds, self._portraits = provider.kinds, provider.views
        self._snapshot, self._graph = snapshot, snapshot.graph
        self._fields: dict[Live, Fields] = {}
        """The objects to export, still with ids in their references."""
        self._skipped: dict[Live, str] = {}
        self._left_out: defaultdict[Live, dict[str, str]] = defaultdict(dict)
        self._first_trouble: dict[Live, str] = {}
        self._neighbours = dict(self._strangers_neighbours())
        # Owners go first, since a part stands alone only if its owner was passed over.
        for kind in sorted(self._kinds.values(), key=lambda kind: kind.owner is not None):
            for live in snapshot.all(kind.name):
                if self._is_candidate(kind, live):
                    self._consider(kind, live)
        self._keys: dict[Key, str] = {}
        self._by_address: dict[str, Live] = {}
        for live in sorted(self._fields, key=self._precedence):
            self._give_key(live)

    @property
    def omissions(self) -> list[Omission]:
        objects = [
            Omission(f"{self._kinds[live.kind].noun} '{self._called(live)}'", live.id, reason)
            for live, reason in self._skipped.items()
        ]
        fields = [
            Omission(f"{address}.{name}", None, reason)
            for address, live in self._by_address.items()
            for name, reason in (self._left_out[live] if live in self._fields else {}).items()
        ]
        return sorted(objects) + sorted(fields)

    def export_fields(self) -> dict[str, dict[str, Fields]]:
        """The entries by kind and key."""
        kinds: dict[str, dict[str, Fields]] = {name: {} for name in _in_reading_order(self._kinds)}
        for live in sorted(self._fields, key=lambda live: self._keys[live.kind, live.id]):
            kinds[live.kind][self._keys[live.kind, live.id]] = self._entry(live)
        return {name: entries for name, entries in kinds.items() if entries}

    def take_out(self, address: str, names: set[str], reason: str) -> None:
        """Leave these fields unmanaged. If the entry cannot do without them, skip the object."""
        live = self._by_address[address]
        declared, fields = self._kinds[live.kind].fields, self._fields[live]
        written = (({"name"} | fields.keys()) & declared.keys()) - self._left_out[live].keys()
        optional = {name for name in names & written if not declared[name].required}
        for name in optional:
            fields.pop(name, None)
            self._left_out[live][name] = reason
        # Later trouble often only follows from the first.
        first = self._first_trouble.setdefault(live, reason)
        if not optional:
            self._skipped[live] = first
            del self._fields[live], self._keys[live.kind, live.id]

    # Which objects

    def _own_mark(self, live: Live) -> Mark | None:
        mark = live.mark
        ours = mark and (mark.stack, mark.home) == (self.stack, self._snapshot.home)
        return mark if ours else None

    def _is_candidate(self, kind: AnyKind, live: Live) -> bool:
        if (
            (live.kind, live.id) in self._snapshot.beyond
            or live.retired
            or kind.listing.inline_only
            or kind.listing.mirrors
        ):
            return False
        if self._own_mark(live):
            return True  # of whatever kind: a file without it would delete it
        if kind.owner and not kind.place:
            owner_kind = self._kinds[kind.owner.references[0][1]]
            owner = self._snapshot.get(owner_kind.name, live.fields[kind.owner.name])
            if owner in self._fields or owner in self._skipped or not owner_kind.place:
                return False
        return bool(kind.place or kind.owner) and self._portraits[kind.name].exported

    def _consider(self, kind: AnyKind, live: Live) -> None:
        try:
            if live.mark and not self._own_mark(live):
                raise Unexportable(f"it belongs to stack '{live.mark.stack}'")
            if live.blocked:
                raise Unexportable(live.blocked)
            fields = self._portraits[kind.name].export_fields(
                live, self._read(kind, live), self._graph
            )
            if fields is not None and not kind.marked and (stack := self._stranger_beside(live)):
                raise Unexportable(f"it can bear no mark, and may belong to stack '{stack}'")
        except Unexportable as error:
            self._skipped[live] = error.args[0]
        else:
            if fields is not None:
                self._fields[live] = fields

    def _read(self, kind: AnyKind, live: Live) -> Fields:
        fields = {}
        for name, field in kind.fields.items():
            if name in kind.parts:
                fields[name] = sorted(self._parts(kind, live, name), key=str)
            elif field.has(Sensitive):
                value = live.fields.get(name)
                if value and not (isinstance(value, Digest) and value.matches("")):
                    self._left_out[live][name] = "it may be secret"
            elif name in live.fields:
                fields[name] = live.fields[name]
        brief = hooks.abbreviate(
            kind, {name: value for name, value in fields.items() if value is not None}
        )
        return {name: brief.get(name) for name in fields}

    def _parts(self, owner: AnyKind, live: Live, name: str) -> Iterator[Any]:
        parts = owner.parts[name]
        kind = self._kinds[parts.kind]
        assert kind.owner
        for part in self._snapshot.find(kind.name, kind.owner.name, live.id):
            if parts.covers(part.fields):
                item = hooks.as_item(kind, parts, part.fields)
                yield item[parts.item] if parts.item else item

    def _referred(self, live: Live) -> Iterator[Key]:
        for name, field in self._kinds[live.kind].fields.items():
            found = field.referred(live.fields.get(name))
            yield from ((kind, id) for id, kind, _ in found if isinstance(id, str))

    def _strangers_neighbours(self) -> Iterator[tuple[Key, str]]:
        """The objects that another stack uses, each with that stack's name."""
        for kind in self._kinds:
            for live in self._snapshot.all(kind):
                if live.mark and not self._own_mark(live):
                    yield from ((key, live.mark.stack) for key in self._referred(live))

    def _stranger_beside(self, live: Live) -> str | None:
        """Only its ledger knows the unmarked objects of a stack, but their links give a hint."""
        for other in (self._snapshot.get(*key) for key in self._referred(live)):
            if other and other.mark and not self._own_mark(other) and other.place:
                return other.mark.stack
        return self._neighbours.get((live.kind, live.id))

    # What they are called

    def _called(self, live: Live) -> str:
        kind = self._kinds[live.kind]
        fallback_name = live.name or self._portraits[live.kind].fallback_name(live, self._graph)
        return str(fallback_name or live.fields.get(kind.tracking.named_by) or kind.noun)

    def _precedence(self, live: Live) -> tuple[bool, bool, str, str]:
        """Those that have a key already, or a name that is fit for one, choose first."""
        return not self._own_mark(live), live.name != _key_for(live.name), live.created, live.id

    def _give_key(self, live: Live) -> None:
        mark = self._own_mark(live)
        stem = Address(mark.address).path if mark else _key_for(self._called(live))
        keys = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        key = next(key for key in keys if f"{live.kind}.{key}" not in self._by_address)
        self._keys[live.kind, live.id], self._by_address[f"{live.kind}.{key}"] = key, live

    def _reference(self, target: Any, kind_name: str, place: str | None) -> Any:
        """Its key, else its name where that can mean nothing else, else its id."""
        if not isinstance(target, str):
            return target
        if key := self._keys.get((kind_name, target)):
            return key
        kind = self._kinds[kind_name]
        name = self._graph.field(kind_name, target, kind.tracking.named_by)
        if name and self._by_address.get(f"{kind_name}.{name}") not in self._fields:
            with suppress(LookupError):
                if lookup.referred(self._snapshot, kind, name, place, ()).id == target:
                    return name
        return target

    # How they are written

    def _entry(self, live: Live) -> Fields:
        kind, key = self._kinds[live.kind], self._keys[live.kind, live.id]
        entry: Fields = {}
        for name, value in self._fields[live].items():
            field = kind.fields[name]
            at_home = field is kind.place and value == self._graph.defaults.get(name)
            if not (field.has(Derived) or at_home or (name == "name" and value == key)):
                value = field.map_references(
                    value, lambda id, target, path: self._reference(id, target, live.place)
                )
                entry[name] = self._without_nodes(value, live.place)
        if "name" in kind.fields and (not live.name or "name" in self._left_out[live]):
            entry["ignore"] = ["name"]  # or it would be given its key for a name
        if mark := self._own_mark(live):
            entry |= {flag: True for flag in ("protect", "keep") if getattr(mark, flag)}
        return entry | {"adopt": self._is_found_by_name(kind, live) or live.id}

    def _without_nodes(self, value: Any, place: str | None) -> Any:
        if isinstance(value, Node):
            return self._reference(value.id, value.kind, place)
        if isinstance(value, dict):
            return {k: self._without_nodes(v, place) for k, v in value.items() if v is not None}
        if isinstance(value, list):
            return [self._without_nodes(item, place) for item in value]
        return value

    def _is_found_by_name(self, kind: AnyKind, live: Live) -> bool:
        if not kind.marked:
            return len(self._snapshot.identified(kind, kind.identity(live.fields))) == 1
        name = live.fields.get(kind.tracking.named_by)
        if (
            not name
            or kind.tracking.named_by in self._left_out[live]
            or not _survives_reading(name)
        ):
            return False
        namesakes = self._snapshot.find(kind.name, kind.tracking.named_by, name)
        return [other for other in namesakes if other.place in (None, live.place)] == [live]


def _survives_reading(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text)


def _key_for(name: str | None) -> str:
    words = re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", name or ""))
    return words[:_LONGEST_KEY].strip("-") or "unnamed"


def _in_reading_order(kinds: Mapping[str, AnyKind]) -> list[str]:
    """Each kind after those that it refers to, as far as they form no cycle."""
    seen: set[str] = set()

    def visit(name: str) -> Iterator[str]:
        if name not in seen:
            seen.add(name)
            for field in kinds[name].fields.values():
                for _, target in field.references:
                    yield from visit(target)
            yield name

    return [each for name in kinds for each in visit(name)]
