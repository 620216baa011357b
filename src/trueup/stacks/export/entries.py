"""How an exported object is written: with names for ids, and with what adopts it."""

import unicodedata
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import Any

from trueup.engine.observe.snapshot import Key, Snapshot
from trueup.engine.plan import lookup
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.fields import Derived
from trueup.model.graph import Live, Node
from trueup.model.mark import Mark
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.provider.abilities import Brings, has
from trueup.provider.kind import AnyKind


class EntryWriter:
    def __init__(
        self,
        kinds: Mapping[str, AnyKind],
        snapshot: Snapshot,
        block: str,
        keys: Mapping[Key, str],
        secrets: Mask,
    ) -> None:
        self._kinds, self._snapshot, self._graph = kinds, snapshot, snapshot.graph
        self._block, self._keys, self._secrets = block, keys, secrets
        self._taken = {(kind, key) for (kind, _), key in keys.items()}
        self._facts = dict(self._id_facts())

    def _id_facts(self) -> Iterator[tuple[Key, str]]:
        """What an exported object has brought, as a load balancer its port, goes when that goes."""
        for (name, id), key in self._keys.items():
            kind, live = self._kinds[name], self._snapshot.get(name, id)
            if not (live and has(kind, Brings)):
                continue
            brought = {each.node.id for each in kind.brought(live, self._graph)}
            for fact, target in self._kinds[name].id_facts.items():
                if live.facts[fact] in brought:
                    address = Address.of(self._block, name, key)
                    yield (target, live.facts[fact]), facts.token(f"{address}.{fact}")

    def _reference(self, target: Any, kind_name: str, place: str | None) -> Any:
        """Its key, else its name where that can mean nothing else, else its id."""
        if not isinstance(target, str):
            return target
        if key := self._keys.get((kind_name, target)) or self._facts.get((kind_name, target)):
            return key
        kind = self._kinds[kind_name]
        name = self._graph.field(kind_name, target, kind.tracking.named_by)
        if name and (kind_name, name) not in self._taken and not self._secrets.finds(name):
            with suppress(LookupError):
                if lookup.referred(self._snapshot, kind, name, place, ()).id == target:
                    return name
        return target

    def entry(
        self, live: Live, fields: Fields, left_out: Collection[str], mark: Mark | None
    ) -> Fields:
        kind, key = self._kinds[live.kind], self._keys[live.kind, live.id]
        entry: Fields = {}
        for name, value in fields.items():
            field = kind.fields[name]
            at_home = field is kind.place and value == self._graph.defaults.get(name)
            if not (field.has(Derived) or at_home or (name == "name" and value == key)):
                value = field.map_references(
                    value, lambda id, target, path: self._reference(id, target, live.place)
                )
                entry[name] = self._without_nodes(value, live.place)
        if "name" in kind.fields and (not live.name or "name" in left_out):
            entry["ignore"] = ["name"]  # or it would be given its key for a name
        if mark:
            entry |= {flag: True for flag in ("protect", "keep") if getattr(mark, flag)}
        return entry | {"adopt": self._is_found_by_name(kind, live, left_out) or live.id}

    def _without_nodes(self, value: Any, place: str | None) -> Any:
        if isinstance(value, Node):
            return self._reference(value.id, value.kind, place)
        if isinstance(value, dict):
            return {k: self._without_nodes(v, place) for k, v in value.items() if v is not None}
        if isinstance(value, list):
            return [self._without_nodes(item, place) for item in value]
        return value

    def _is_found_by_name(self, kind: AnyKind, live: Live, left_out: Collection[str]) -> bool:
        if not kind.marked:
            return len(self._snapshot.identified(kind, kind.identity(live.fields))) == 1
        name = live.fields.get(kind.tracking.named_by)
        if not name or kind.tracking.named_by in left_out or not _survives_reading(name):
            return False
        namesakes = self._snapshot.find(kind.name, kind.tracking.named_by, name)
        return [other for other in namesakes if other.place in (None, live.place)] == [live]


def _survives_reading(text: str) -> bool:
    return unicodedata.is_normalized("NFC", text)


def in_reading_order(kinds: Mapping[str, AnyKind]) -> list[str]:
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
