"""A snapshot's objects as the entries that a person would write for them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from trueup.engine import hooks
from trueup.engine.observe.snapshot import Key, Snapshot
from trueup.model.address import Address
from trueup.model.digest import Digest
from trueup.model.errors import InputError, did_you_mean
from trueup.model.fields import Sensitive
from trueup.model.graph import Live
from trueup.model.mark import Mark
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.provider.connection import Provider
from trueup.provider.kind import AnyKind
from trueup.provider.view import Unexportable
from trueup.stacks.export.entries import EntryWriter, in_reading_order
from trueup.stacks.export.selection import Filter, Selection, names

# An ownership mark holds the key, and has little room.
_LONGEST_KEY = 48
_SECRET = "it holds a secret"


class Omission(NamedTuple):
    """An object, a field or a whole kind that the file does not have."""

    what: str
    id: str | None
    reason: str

    def __str__(self) -> str:
        return f"{self.what}{f' ({self.id})' if self.id else ''}: {self.reason}"


class ExportDraft:
    def __init__(
        self,
        provider: Provider,
        snapshot: Snapshot,
        stack: str,
        block: str,
        secrets: Mask,
        selection: Selection | None,
    ) -> None:
        """Without a selection, it has all that is the project's own."""
        self.stack, self._selection, self._unmanaged = stack, selection, provider.unmanaged
        self._block, self._secrets = block, secrets
        self._kinds, self._portraits = provider.kinds, provider.views
        self._snapshot, self._graph = snapshot, snapshot.graph
        self._records = {
            live: record
            for record in snapshot.records.values()
            if not record.inline and (live := snapshot.recorded(self._kinds[record.kind], record))
        }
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
        for live in [*self._fields]:
            self._take_out_secrets(live)

    @property
    def omissions(self) -> list[Omission]:
        objects = [
            Omission(f"{self._kinds[live.kind].noun} '{self._called(live)}'", live.id, reason)
            for live, reason in self._skipped.items()
        ]
        fields = [
            Omission(f"{address}.{name}", None, reason)
            for address, live in self._by_address.items()
            for name, reason in self._gaps(live)
        ]
        unread = {
            Omission(f"{live.kind}.*.{name}", None, "it is not read from the cloud")
            for live in self._fields
            for name, field in self._kinds[live.kind].fields.items()
            if field.has(Sensitive) and live.fields.get(name) is None
        }
        return [
            Omission(self._secrets(each.what), self._secrets(each.id), self._secrets(each.reason))
            for each in (*sorted(objects), *sorted(fields), *sorted(unread))
        ]

    def _gaps(self, live: Live) -> Iterator[tuple[str, str]]:
        if live in self._fields:
            yield from self._left_out[live].items()
            for name in self._unmanaged(self._kinds[live.kind], live):
                yield name, "trueup has no field for it"

    def obstacle(self, live: Live, field: str | None) -> str | None:
        """Why the file does not have this object, or this field of it."""
        if live in self._fields:
            return self._left_out[live].get(field or "")
        if field:
            noun = self._kinds[live.kind].noun
            return f"it is a part of the {noun} '{self._called(live)}', which is not taken"
        return self._skipped.get(live, "the cloud makes it by itself, or as a part of another")

    def export_fields(self) -> dict[str, dict[str, Fields]]:
        """The entries by kind and key."""
        kinds: dict[str, dict[str, Fields]] = {name: {} for name in in_reading_order(self._kinds)}
        writer = EntryWriter(self._kinds, self._snapshot, self._block, self._keys, self._secrets)
        for live in sorted(self._fields, key=lambda live: self._keys[live.kind, live.id]):
            kinds[live.kind][self._keys[live.kind, live.id]] = writer.entry(
                live, self._fields[live], self._left_out[live], self._own_mark(live)
            )
        return {name: entries for name, entries in kinds.items() if entries}

    def narrow(self, only: Filter) -> None:
        """The stack's own objects stay, since a file without them would delete them."""
        addresses = {live: address for address, live in self._by_address.items()}
        addresses |= {
            live: self._address(live, _key_for(self._called(live))) for live in self._skipped
        }
        for pattern in only.patterns:
            if not any(names(pattern, address) for address in addresses.values()):
                hint = did_you_mean(pattern, addresses.values())
                raise InputError(f"--only: nothing would have an address like '{pattern}'.{hint}")
        for live, address in addresses.items():
            if not (only.admits(address, live) or self._own_mark(live)):
                self._fields.pop(live, None)
                self._skipped.pop(live, None)
                self._keys.pop((live.kind, live.id), None)

    def take_out(self, address: str, unwanted: set[str], reason: str) -> None:
        """Leave these fields unmanaged. If the entry cannot do without them, skip the object."""
        live = self._by_address[address]
        declared, fields = self._kinds[live.kind].fields, self._fields[live]
        written = (({"name"} | fields.keys()) & declared.keys()) - self._left_out[live].keys()
        optional = {name for name in unwanted & written if not declared[name].required}
        for name in optional:
            fields.pop(name, None)
            self._left_out[live][name] = reason
        # Later trouble often only follows from the first.
        first = self._first_trouble.setdefault(live, reason)
        if not optional:
            self._skipped[live] = first
            del self._fields[live], self._keys[live.kind, live.id]

    def _take_out_secrets(self, live: Live) -> None:
        """A map loses just the keys that hold one. A reference is written as an id instead."""
        kind, fields, secret = self._kinds[live.kind], self._fields[live], set()
        for name, value in [*fields.items()]:
            field = kind.fields[name]
            value = field.map_references(value, lambda id, kind, path: None)
            if field.is_map and isinstance(value, dict):
                kept = {k: v for k, v in value.items() if self._secrets([k, v]) == [k, v]}
                fields[name] = kept
                self._left_out[live] |= {f"{name}.{k}": _SECRET for k in value.keys() - kept.keys()}
            elif self._secrets(value) != value:
                secret.add(name)
        address = self._address(live, self._keys[live.kind, live.id])
        needed = {*kind.tracking.key, *(name for name in secret if kind.fields[name].required)}
        if secret & needed or ("name" in secret and live.id == live.name):
            self.take_out(address, set(), _SECRET)  # the entry would stand for another object
        elif secret:
            self.take_out(address, secret, _SECRET)

    # Which objects

    def _own_mark(self, live: Live) -> Mark | None:
        """The one that it bears, else the one that the stack's record stands for."""
        mark, home = live.mark, self._snapshot.home
        if mark is None and (record := self._records.get(live)):
            return Mark(self.stack, home, record.address, record.protect, record.keep)
        return mark if mark and (mark.stack, mark.home) == (self.stack, home) else None

    def _is_candidate(self, kind: AnyKind, live: Live) -> bool:
        if self._selection and live in self._selection.keys:
            return True
        if (
            (live.kind, live.id) in self._snapshot.beyond
            or live.retired
            or kind.listing.inline_only
            or kind.listing.mirrors
        ):
            return False
        if self._own_mark(live):
            return True  # of whatever kind: a file without it would delete it
        if self._selection:
            return False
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
            if (live.kind, live.id) in self._snapshot.beyond:
                raise Unexportable("it is in another project")
            if kind.listing.inline_only:
                raise Unexportable("only its owner's whole list can hold it")
            if live.blocked:
                raise Unexportable(live.blocked)
            fields = self._portraits[kind.name].export_fields(
                live, self._read(kind, live), self._graph
            )
            is_in_doubt = fields is not None and not (
                kind.marked or self._selection or self._own_mark(live)
            )
            if is_in_doubt and (stack := self._stranger_beside(live)):
                raise Unexportable(f"it can bear no mark, and may belong to stack '{stack}'")
        except Unexportable as error:
            self._skipped[live] = error.args[0]
        else:
            if fields is not None:
                self._fields[live] = fields
                self._leave_out_unwanted(live)

    def _leave_out_unwanted(self, live: Live) -> None:
        without = self._selection.without.get(live, {}) if self._selection else {}
        for name in self._fields[live].keys() & without:
            del self._fields[live][name]
            self._left_out[live][name] = without[name]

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
            if parts.covers(part.fields) and not self._own_mark(part):  # else it is an entry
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
        if self._selection and not mark:
            stem = "/".join(map(_key_for, self._selection.keys[live].split("/")))
        keys = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
        key = next(key for key in keys if self._address(live, key) not in self._by_address)
        self._keys[live.kind, live.id], self._by_address[self._address(live, key)] = key, live

    def _address(self, live: Live, key: str) -> str:
        return Address.of(self._block, live.kind, key)


def _key_for(name: str | None) -> str:
    words = re.sub(r"[^\w-]+", "-", unicodedata.normalize("NFC", name or ""))
    return words[:_LONGEST_KEY].strip("-") or "unnamed"
