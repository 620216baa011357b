"""Calling a kind's hooks, and what holds for a kind that lacks one."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from trueup.model import facts
from trueup.model.errors import KeyPath
from trueup.model.fields import Parts
from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.provider import abilities
from trueup.provider.abilities import Lists, has
from trueup.provider.kind import AnyKind
from trueup.provider.relations import Caution, Dependency, Exclusive
from trueup.provider.values import NotYetKnown
from trueup.provider.writes import Waiting, Write, waiting


def normalize(kind: AnyKind, fields: Fields, graph: Graph) -> Fields:
    return kind.normalize(fields, graph) if has(kind, abilities.Normalizes) else fields


def validate(kind: AnyKind, fields: Fields, graph: Graph) -> tuple[list[Any], bool]:
    """The mistakes and cautions, and whether that is all, or a value has yet to be known."""
    found: list[Any] = []
    complete = True
    for name, accepts in kind.accepted.items():
        if (value := fields.get(name)) is not None:
            found += accepts.mistakes(name, value)
            complete &= not facts.pending(value)
    try:
        for each in kind.validate(kind.partial(fields), graph):
            found.append(each)
    except NotYetKnown:
        return found, False
    return found, complete


def mistakes(kind: AnyKind, fields: Fields, graph: Graph) -> list[tuple[KeyPath, str]]:
    return [each for each in validate(kind, fields, graph)[0] if not isinstance(each, Caution)]


def check_mark(kind: AnyKind, fields: Fields, mark: Mark) -> list[tuple[KeyPath, str]]:
    return list(kind.check_mark(fields, mark)) if has(kind, abilities.LimitsText) else []


def dependencies(kind: AnyKind, fields: Fields, graph: Graph) -> Iterator[Dependency]:
    with suppress(NotYetKnown):
        yield from kind.dependencies(kind.partial(fields), graph)


def exclusives(kind: AnyKind, fields: Fields, graph: Graph) -> Iterator[Exclusive]:
    want = kind.partial(fields)
    if has(kind, abilities.Excludes):
        with suppress(NotYetKnown):
            yield from kind.exclusives(want, graph)


def joined_by(kind: AnyKind, fields: Fields, graph: Graph) -> list[tuple[str, str]]:
    """The kind and id of each object that a part takes for its owner."""
    joined = []
    for name in dict.fromkeys(each.field for each in exclusives(kind, fields, graph)):
        joined += [(target, id) for id, target, _ in kind.fields[name].referred(fields.get(name))]
    return joined


def deleted_with(kind: AnyKind, live: Live) -> Iterable[tuple[str, str]]:
    return kind.deleted_with(live) if has(kind, abilities.Cascades) else ()


def known_before_create(kind: AnyKind, fields: Fields, graph: Graph) -> Fields:
    want = kind.partial(fields)
    if has(kind, abilities.KnowsEarly):
        with suppress(NotYetKnown):
            return kind.known_before_create(want, graph)
    return {}


def accepts_unlisted_id(kind: AnyKind, reference: str) -> bool:
    return has(kind, abilities.AcceptsUnlisted) and kind.accepts_unlisted_id(reference)


def carried_values(kind: AnyKind, live: Live, wanted: Fields, graph: Graph) -> Fields:
    values = ((name, live.fields.get(name)) for name in kind.fields if name in kind.carriable)
    held = {name: value for name, value in values if value not in (None, "", [], {})}
    return kind.carry_over(held, live, wanted, graph) if has(kind, abilities.CarriesOver) else held


def stashed(kind: AnyKind, cloud: Any, inherited: Fields) -> Fields:
    return kind.stashed(cloud, inherited) if has(kind, abilities.Stashes) else {}


def drop_stash(kind: AnyKind, cloud: Any, inherited: Fields) -> None:
    if has(kind, abilities.Stashes):
        kind.drop_stash(cloud, inherited)


def abbreviate(kind: AnyKind, fields: Fields) -> Fields:
    return kind.abbreviate(fields) if has(kind, abilities.Abbreviates) else fields


def as_item(kind: AnyKind, parts: Parts, fields: Fields) -> Fields:
    """A part as it stands in its owner's list."""
    implied = {*parts.fixed, kind.owner.name if kind.owner else ""}
    return abbreviate(kind, {n: v for n, v in fields.items() if n not in implied and v is not None})


def detached(kind: AnyKind, write: Write[Any], live: Live) -> Fields:
    """The changed fields without what they are about to lose."""
    between: Fields = {}
    for name in write.changed:
        value, wanted = live.fields.get(name), write.fields.get(name) or ()
        between[name] = [v for v in value if v in wanted] if isinstance(value, list) else None
    return kind.detach(between, write, live) if has(kind, abilities.Detaches) else between


def read_all(kind: AnyKind, lists: Lists) -> list[Live]:
    read, name = kind.read, kind.name
    raws = kind.extract(lists) if has(kind, abilities.Extracts) else lists[name]
    return [read(raw) for raw in raws]


def parent_of(kind: AnyKind) -> str | None:
    """The kind that must be listed before this one can be."""
    owner = kind.owner
    return owner.references[0][1] if owner and has(kind, abilities.Nested) else None


def listed(kind: AnyKind, cloud: Any, lists: Lists) -> list[Raw]:
    """`lists` has that of its parent, if it is nested."""
    parent = parent_of(kind)
    if parent and has(kind, abilities.Nested):
        return list(kind.list_under(cloud, lists.get(parent, ())))
    return [] if kind.listing.within else list(kind.list(cloud))


def refresh(kind: AnyKind, cloud: Any, live: Live) -> Raw | None:
    return kind.refresh(cloud, live) if has(kind, abilities.Refreshes) else kind.get(cloud, live.id)


def poll(kind: AnyKind, cloud: Any, ids: Sequence[str]) -> Mapping[str, Raw | None]:
    if has(kind, abilities.BulkPolls):
        return kind.poll(cloud, ids)
    return {id: kind.get(cloud, id) for id in ids}


def create(kind: AnyKind, cloud: Any, writes: Sequence[Write[Any]]) -> Waiting[Sequence[Raw]]:
    if len(writes) > 1 and has(kind, abilities.BulkCreates):
        return kind.create_many(cloud, writes)
    (write,) = writes
    return [(yield from waiting(kind.create(cloud, write)))]
