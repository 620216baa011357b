"""Writing out what a description abbreviates: shorthand, keys in references, inline lists."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from trueup.model import facts
from trueup.model.address import Address, provider_of
from trueup.model.entry import NO_OPTIONS, Entry, Inline
from trueup.model.errors import InputError, KeyPath, Position, Problem
from trueup.model.expressions.deferred import sources
from trueup.model.fields import LocalFile, Parts, Replaces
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


def without_shorthand(spec: StackSpec, providers: Providers) -> StackSpec:
    """A copy, with the entries that shorthand stands for."""
    whole = replace(spec, entries={}, outputs=dict(spec.outputs), problems=list(spec.problems))
    for entry in spec.entries.values():
        for written_out in _without_shorthand(entry, providers, whole.problems):
            whole.put(written_out)
        if len(whole.entries) > MAX_RESOURCES:
            raise InputError(*whole.problems, entry.problem(TOO_MANY_RESOURCES))
    return whole


def link(whole: StackSpec, providers: Providers) -> None:
    """Turn each reference to a key into an id token, and parts into entries."""
    most = len(whole.entries) + MAX_PARTS
    clouds = {block: same_cloud(block, whole.blocks, providers) for block in whole.blocks}
    for entry in list(whole.entries.values()):
        kind = providers.kind(entry.block, entry.kind)
        others = clouds.get(entry.block, [])
        entry = whole.entries[entry.address] = _linked(entry, whole, providers, others)
        for name in kind.parts.keys() & entry.fields.keys():
            for part in _parts(entry, name, kind, providers, whole.problems):
                _add_part(whole, part)
        if len(whole.entries) > most:
            raise InputError(*whole.problems, entry.problem(TOO_MANY_PARTS))


def same_cloud(block: str, blocks: Mapping[str, Fields], providers: Providers) -> list[str]:
    """The other blocks that share this one's global objects."""
    narrowing = providers.of(block).connection.narrowing

    def cloud(each: str) -> tuple[str, Fields]:
        return provider_of(each), {k: v for k, v in blocks[each].items() if k not in narrowing}

    return [other for other in blocks if other != block and cloud(other) == cloud(block)]


def _add_part(whole: StackSpec, part: Entry) -> None:
    """An item that is listed twice counts once. Two expressions can read alike and differ."""
    label, count = part.key, 1
    while whole.entries.setdefault(part.address, part).fields != part.fields:
        if not facts.has_computed(part.fields):
            return
        count += 1
        part = replace(part, key=f"{label} #{count}")


def _without_shorthand(entry: Entry, providers: Providers, problems: list[Problem]) -> list[Entry]:
    kind = providers.kind(entry.block, entry.kind)
    if entry.options.existing or not has(kind, abilities.Expands):
        return [entry]
    try:
        return list(kind.expand(entry))
    except InputError as error:
        problems += () if entry.broken else error.problems
        return [replace(entry, broken=True)]


def _linked(entry: Entry, whole: StackSpec, providers: Providers, others: list[str]) -> Entry:
    kind = providers.kind(entry.block, entry.kind)

    def by_key(key: str, target: str) -> str | None:
        is_global = others and providers.kind(entry.block, target).listing.is_global
        for scope in entry.module.scopes:
            for block in [entry.block, *others] if is_global else [entry.block]:
                other = whole.entries.get(Address.of(block, target, scope + key))
                # In another block, a key must not hide the object that has this name.
                if other and (
                    block == entry.block or other.fields.get("name", key) == key or scope
                ):
                    return facts.id_token(other.address)
        return None

    def link(reference: Any, target: str, path: KeyPath) -> Any:
        if not isinstance(reference, str):
            if facts.pending(reference):
                message = f"{path[0]}: a query cannot hold a fact, since the plan must answer it"
                whole.problems.append(entry.problem(message, *path))
            return reference
        if not facts.pending(reference):
            return by_key(reference, target) or reference
        if any(name.startswith(facts.STACKS) for name, _ in sources(facts.whole(reference) or "")):
            return reference
        address, words = Address.of_fact(facts.whole(reference) or "", whole.entries)
        other, blocks = whole.entries.get(address), [entry.block]
        blocks += others if providers.kind(entry.block, target).listing.is_global else []
        named = {"id": target}
        if other and other.block in blocks:
            named = {"id": other.kind, **providers.kind(other.block, other.kind).id_facts}
        if named.get(".".join(words)) != target or (other and other.block not in blocks):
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
    is_named = "name" in fields or isinstance(entry.options.existing, str)
    if is_named or "name" not in kind.fields:
        return replace(entry, fields=fields)
    own = entry.key.removeprefix(entry.module.prefix)
    fields["name"] = own if entry.options.existing else entry.default_name
    is_fixed = kind.fields["name"].has(Replaces) or "name" in kind.tracking.key
    return replace(entry, fields=fields, keeps_name=is_fixed and bool(entry.module.prefix))


def _parts(
    owner: Entry, name: str, kind: AnyKind, providers: Providers, problems: list[Problem]
) -> Iterator[Entry]:
    items, parts = owner.fields[name], kind.parts[name]
    if owner.options.existing or not isinstance(items, list):
        why = "cannot be one fact, since the plan must know its items. Write it as a list."
        if owner.options.existing:
            why = "an existing object is never written to. Remove the list, or use `adopt`."
        problems.append(owner.problem(f"{name}: {why}", name))
        return
    back = providers.kind(owner.block, parts.kind).owner
    assert back, f"{parts.kind} has no Owner field"
    options = NO_OPTIONS.changed(after=owner.options.after, timeout=owner.options.timeout)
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
            module=owner.module,
        )


def label(item: Fields, parts: Parts) -> str:
    """An inline part has no key, so its address is made of what it says."""

    def word(value: Any) -> str:
        dotted = facts.whole(value) or ""
        if dotted.endswith(".id") and not facts.recipe(dotted):
            return Address(dotted.removesuffix(".id")).path
        return facts.spelled(str(value))

    if parts.item:
        return word(item[parts.item])
    return ", ".join(f"{name}: {word(value)}" for name, value in item.items())
