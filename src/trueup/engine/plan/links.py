"""What objects use and what they hold. The same code reads a stack's and a snapshot's."""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from trueup.engine import hooks
from trueup.engine.observe.snapshot import Key, Snapshot
from trueup.model import facts
from trueup.model.fields import Copied, Follows, Parts, Weak
from trueup.model.graph import Graph, Live
from trueup.model.resource import Fields
from trueup.provider.abilities import Brings, has
from trueup.provider.connection import Provider
from trueup.provider.kind import AnyKind
from trueup.provider.relations import Exclusive

T = TypeVar("T")


class Link(NamedTuple):
    field: str
    target: Key
    needed: bool = False
    """It comes from the kind's `dependencies`, not from a reference."""
    soft: bool = False
    of: str | None = None
    follows: bool = False
    """It also breaks while the target restarts."""


def links(kind: AnyKind, fields: Fields, graph: Graph) -> Iterator[Link]:
    for name, field in kind.fields.items():
        if field.references and fields.get(name) and not (field.has(Copied) or field.has(Parts)):
            for reference, target, _ in field.referred(fields[name]):
                yield Link(
                    name,
                    (target, reference),
                    soft=field.has(Weak),
                    follows=field.marker(Follows) == Follows(restarts=True),
                )
    for need in hooks.dependencies(kind, fields, graph):
        yield Link(need.field, (need.node.kind, need.node.id), True, need.soft, need.of)


def _sources(kind: AnyKind, live: Live) -> Iterator[Link]:
    """What the object may be a clone of."""
    for name, field in kind.fields.items():
        if (copied := field.marker(Copied)) and copied.may_be_clone:
            for reference, target, _ in field.referred(live.fields.get(name)):
                yield Link(name, (target, reference), soft=True)


def exclusives(kind: AnyKind, fields: Fields, graph: Graph) -> Iterator[Exclusive]:
    yield from hooks.exclusives(kind, fields, graph)
    if not kind.marked:
        identity = kind.identity(fields)
        yield Exclusive(kind.tracking.key[-1], (kind.name, identity), f"this {kind.noun}")


class Holders(Generic[T]):
    """Who has what."""

    def __init__(self) -> None:
        self._by_scope: defaultdict[Hashable, list[tuple[Exclusive, T]]] = defaultdict(list)

    def add(self, hold: Exclusive, holder: T) -> None:
        self._by_scope[hold.scope].append((hold, holder))

    def against(self, hold: Exclusive) -> list[tuple[Exclusive, T]]:
        low, high = hold.span
        rivals = self._by_scope.get(hold.scope, ())
        return [(h, holder) for h, holder in rivals if h.span[0] <= high and low <= h.span[1]]


class Usage:
    """A snapshot's links and holds, worked out only if a plan has use for them."""

    def __init__(self, snapshot: Snapshot, provider: Provider) -> None:
        self._snapshot = snapshot
        self._kinds = provider.kinds

    def users(self, live: Live) -> list[tuple[Live, Link]]:
        return self._users.get((live.kind, live.id), [])

    def links(self, live: Live) -> Iterator[Link]:
        for link in links(self._kinds[live.kind], self._own_fields(live), self._snapshot.graph):
            if (live.kind, live.id, link.field) not in self._mirrored:
                yield link._replace(soft=True) if live.incidental else link

    @cached_property
    def holders(self) -> Holders[Live]:
        holders: Holders[Live] = Holders()
        for live in self._lives():
            for hold in exclusives(
                self._kinds[live.kind], self._own_fields(live), self._snapshot.graph
            ):
                if (live.kind, live.id, hold.field) not in self._mirrored:
                    holders.add(hold, live)
        return holders

    @cached_property
    def _users(self) -> dict[Key, list[tuple[Live, Link]]]:
        users = defaultdict(list)
        for live in self._lives():
            for link in [*self.links(live), *_sources(self._kinds[live.kind], live)]:
                user, field = self._makers.get((live.kind, live.id), (live, link.field))
                users[link.target].append(
                    (user, link if user is live else link._replace(field=field))
                )
        return users

    @cached_property
    def _makers(self) -> dict[Key, tuple[Live, str]]:
        """For each object that the cloud has made for another, that other and its field."""
        makers = {}
        for kind in self._kinds.loaded():
            lives = self._snapshot.all(kind.name)
            if has(kind, Brings):
                for live in lives:
                    for each in kind.brought(live, self._snapshot.graph):
                        makers[each.node.kind, each.node.id] = (live, each.field)
        return makers

    def _own_fields(self, live: Live) -> Fields:
        """Without the items of a list for which a part, with the id `OWNER/ITEM`, speaks."""
        fields = live.fields
        for kind, name in self._mirrored_fields:
            if kind == live.kind and isinstance(items := fields.get(name), list):
                own = [i for i in items if (kind, f"{live.id}/{i}", name) not in self._mirrored]
                fields = fields | {name: own}
        return fields

    @cached_property
    def _mirrored_fields(self) -> set[tuple[str | None, str]]:
        return {(kind, name) for kind, _, name in self._mirrored}

    @cached_property
    def _mirrored(self) -> set[tuple[str | None, str, str]]:
        """The fields that the stack manages through a part, which speaks for them."""
        mirrored = set()
        for record in self._snapshot.records.values():
            kind = self._kinds[record.kind]
            if kind.listing.mirrors and (part := self._snapshot.recorded(kind, record)):
                mirrored.add((kind.listing.within, part.id, kind.listing.mirrors))
        return mirrored

    def _lives(self) -> Iterator[Live]:
        for kind in self._kinds.loaded():
            for live in self._snapshot.all(kind.name):
                if (
                    not kind.listing.mirrors
                    or (kind.listing.within, live.id, kind.listing.mirrors) in self._mirrored
                ):
                    yield live


def is_known(kind: AnyKind, fields: Fields) -> bool:
    """Whether a natural key is settled, but for objects that are yet to be made."""
    return not any(
        facts.pending(fields.get(n)) for n in kind.tracking.key if not kind.fields[n].references
    )
