"""Writing out what a description abbreviates: shorthand, keys in references, inline lists."""

import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

from trueup.model import facts
from trueup.model.address import Address
from trueup.model.entry import Entry, EntryOptions, Inline
from trueup.model.errors import InputError, KeyPath, Position, Problem
from trueup.model.fields import LocalFile, Parts
from trueup.model.resource import Fields
from trueup.model.spec import (
    MAX_PARTS,
    MAX_RESOURCES,
    TOO_MANY_PARTS,
    TOO_MANY_RESOURCES,
    StackSpec,
)
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.connection import Providers
from trueup.provider.kind import AnyKind


def expand(spec: StackSpec, providers: Providers) -> StackSpec:
    """A copy in which a reference to a key is an id token, and parts are entries."""
    whole = replace(spec, entries={}, problems=list(spec.problems))
    for entry in spec.entries.values():
        for written_out in _without_shorthand(entry, providers, whole.problems):
            whole.put(written_out)
        if len(whole.entries) > MAX_RESOURCES:
            raise InputError(*whole.problems, entry.problem(TOO_MANY_RESOURCES))
    most = len(whole.entries) + MAX_PARTS
    for entry in list(whole.entries.values()):
        kind = providers.kind(entry.block, entry.kind)
        entry = whole.entries[entry.address] = _linked(entry, kind, whole)
        for name in kind.parts.keys() & entry.fields.keys():
            for part in _parts(entry, name, kind, providers, whole.problems):
                whole.entries.setdefault(part.address, part)  # an item listed twice counts once
        if len(whole.entries) > most:
            raise InputError(*whole.problems, entry.problem(TOO_MANY_PARTS))
    return whole


def _without_shorthand(entry: Entry, providers: Providers, problems: list[Problem]) -> list[Entry]:
    kind = providers.kind(entry.block, entry.kind)
    if entry.options.existing or not has(kind, abilities.Expands):
        return [entry]
    try:
        return list(kind.expand(entry))
    except InputError as error:
        problems += () if entry.broken else error.problems
        return [replace(entry, broken=True)]


def _linked(entry: Entry, kind: AnyKind, whole: StackSpec) -> Entry:
    def link(reference: Any, target: str, path: KeyPath) -> Any:
        if not isinstance(reference, str):
            if facts.pending(reference):
                message = f"{path[0]}: a query cannot hold a fact, since the plan must answer it"
                whole.problems.append(entry.problem(message, *path))
            return reference
        if not facts.pending(reference):
            address = Address.of(entry.block, target, reference)
            return facts.id_token(address) if address in whole.entries else reference
        address, words = Address.of_fact(facts.whole(reference) or "", whole.entries)
        other = whole.entries.get(address)
        if words != ["id"] or (other and (other.block, other.kind) != (entry.block, target)):
            message = f"{path[0]}: expected one of this cloud's {target}, found {reference}"
            whole.problems.append(entry.problem(message, *path))
        return reference

    fields = {}
    for name, value in entry.fields.items():
        field = kind.fields.get(name)
        if field and field.has(LocalFile):
            folder = Path((entry.origin(()) or Position("")).file).parent
            value = str((folder / os.path.expanduser(value)).absolute())  # noqa: PTH111 (never raises)
        fields[name] = field.map_references(value, link) if field else value
    if "name" in kind.fields and not isinstance(entry.options.existing, str):
        fields.setdefault("name", entry.key)
    return replace(entry, fields=fields)


def _parts(
    owner: Entry, name: str, kind: AnyKind, providers: Providers, problems: list[Problem]
) -> Iterator[Entry]:
    items, parts = owner.fields[name], kind.parts[name]
    if owner.options.existing or not isinstance(items, list):
        why = "an existing object is never written to" if owner.options.existing else "found a fact"
        problems.append(owner.problem(f"{name}: this list cannot be managed: {why}", name))
        return
    back = providers.kind(owner.block, parts.kind).owner
    assert back, f"{parts.kind} has no Owner field"
    options = EntryOptions(after=owner.options.after, timeout=owner.options.timeout)
    for index, item in enumerate(items):
        own: Fields = {parts.item: item} if parts.item else item

        def origin(path: KeyPath, index: int = index) -> Position | None:
            return owner.origin((name, index, *(path[1:] if parts.item else path)))

        yield Entry(
            owner.block,
            parts.kind,
            label(own, parts),
            {back.name: facts.id_token(owner.address), **parts.fixed, **own},
            options,
            origin,
            inline=Inline(owner.address, name),
            broken=owner.broken,
        )


def label(item: Fields, parts: Parts) -> str:
    """An inline part has no key, so its address is made of what it says."""

    def word(value: Any) -> str:
        dotted = facts.whole(value) or ""
        if dotted.endswith(".id"):
            return Address(dotted.removesuffix(".id")).path
        return facts.spelled(str(value))

    if parts.item:
        return word(item[parts.item])
    return ", ".join(f"{name}: {word(value)}" for name, value in item.items())
