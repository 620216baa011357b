"""An object against its description, field by field."""

import json
from collections.abc import Collection
from typing import Any

from trueup.model import facts
from trueup.model.digest import Digest
from trueup.model.fields import Additive, Field, Local, Replaces, Sensitive, Unordered
from trueup.model.graph import Graph, Live
from trueup.model.ledger import Record
from trueup.model.resource import Fields
from trueup.provider.diff import Diff, unverified
from trueup.provider.kind import AnyKind


def compare(
    kind: AnyKind,
    wanted: Fields,
    live: Live,
    record: Record | None,
    graph: Graph,
    forced: Collection[str] = (),
) -> Diff:
    """`forced` fields count as changed whatever their values, since what they lead to changes."""
    diff = Diff(wanted, live)
    for name, after in wanted.items():
        field, before = kind.fields[name], live.fields.get(name)
        if field.has(Local):
            continue
        if field.has(Sensitive) and before is None and record:
            before = Digest.parse(record.digests.get(name))
        if field.has(Additive) and isinstance(after, str):  # a fact, which may name none of them
            before = [id for id in before or () if record and id in record.keys.get(name, ())]
        unreadable = before is None if field.has(Sensitive) else name not in live.fields
        if unreadable and (field.has(Sensitive) or field.has(Replaces)):
            diff.notes.append(unverified(name))
        elif field.is_map and isinstance(after, dict):
            dropped = dict.fromkeys(record.keys.get(name, ())) if record else {}
            held = before or {}
            keys = {k: v for k, v in (dropped | after).items() if not same(held.get(k), v)}
            if keys:
                diff.changed[name] = ({key: held.get(key) for key in keys}, keys)
        elif field.has(Additive) and isinstance(after, list):
            ours = {*after, *(record.keys.get(name, ()) if record else ())}
            before = [id for id in before or () if id in ours]
            if name in forced or {*before} != {*after}:
                diff.changed[name] = (before, after)
        elif not same(before, after, field):
            diff.changed[name] = (before, after)
        elif record and name in record.assumed and live.fields.get(name) is None:
            diff.notes.append(unverified(name))
    for name in kind.tracking.key:
        if name not in wanted and live.fields.get(name) is not None:  # in a key, omitted is none
            diff.changed[name] = (live.fields[name], None)
    for name in forced:
        unknown = facts.token(name)
        diff.changed.setdefault(name, (live.fields.get(name), wanted.get(name, unknown)))
    kind.diff(diff, graph)
    return diff


def replaces(kind: AnyKind, diff: Diff) -> bool:
    if diff.replace is not None:
        return diff.replace
    return any(name in kind.fields and kind.fields[name].has(Replaces) for name in diff.changed)


def same(before: Any, after: Any, field: Field | None = None) -> bool:
    """An unknown fact equals nothing. In a nested map, what is left out is unmanaged."""
    if isinstance(before, Digest):
        return before.matches(canonical(after))
    if isinstance(after, dict):
        return isinstance(before, dict) and all(same(before.get(k), v) for k, v in after.items())
    if isinstance(after, list) and field and field.has(Unordered):
        return set(map(canonical, before or ())) == set(map(canonical, after))
    return bool(before == after) or (before is None and after is False)


def overlaid(kind: AnyKind, under: Fields, over: Fields) -> Fields:
    """Of a map, the keys that `over` lacks show through too."""
    merged = under | over
    for name in under.keys() & over.keys():
        if kind.fields[name].is_map and all(isinstance(f[name], dict) for f in (under, over)):
            merged[name] = under[name] | over[name]
    return merged


def canonical(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, sort_keys=True)
