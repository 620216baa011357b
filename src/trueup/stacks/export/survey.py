"""Reading all that an export may write or refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trueup.engine import hooks
from trueup.engine.observe.snapshot import Snapshot
from trueup.model.errors import ForbiddenError
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields
from trueup.provider.connection import Cloud, ListScope, Provider
from trueup.provider.errors import NoServiceError
from trueup.provider.parallel import in_parallel
from trueup.stacks.export.draft import Omission

_THE_REST = "what it has in other clouds, or without a mark, is known only to its database"


@dataclass(frozen=True)
class Reach:
    """What to read beyond the project's own objects."""

    ids: Mapping[str, set[str]] = field(default_factory=dict)
    """By kind."""
    places: frozenset[str] = frozenset()
    described: Mapping[str, Sequence[Fields]] = field(default_factory=dict)
    """By kind, the fields of objects that are listed only if they are asked for."""


@dataclass(frozen=True)
class Survey:
    stack: str
    snapshot: Snapshot
    unlisted: list[Omission]


class _EveryName(set[str]):
    """Asks for the details that a provider reads only of the objects that a stack names."""

    def __contains__(self, name: object) -> bool:
        return True


def survey(provider: Provider, cloud: Cloud, stack: str | None, reach: Reach) -> Survey:
    """Without a name, the stack is called after the place that it comes from."""
    snapshot, unlisted = _read(provider, cloud, stack or "", reach)
    name = stack or _place_name(provider, snapshot.graph)
    if _has_stack(provider, snapshot, name):
        if not stack:  # now that it has a name, it may reach further
            snapshot, unlisted = _read(provider, cloud, name, reach)
        unlisted.append(Omission(f"the rest of stack '{name}'", None, _THE_REST))
    return Survey(name, snapshot, unlisted)


def _read(
    provider: Provider, cloud: Cloud, stack: str, reach: Reach
) -> tuple[Snapshot, list[Omission]]:
    kinds, lists = provider.kinds, dict[str, list[Raw]]()
    own = {name for name, kind in kinds.items() if kind.place and provider.views[name].exported}
    names = {name: (_EveryName if name in own else set)(reach.ids.get(name, ())) for name in kinds}
    wanted = frozenset({*own, *reach.ids})
    cloud.set_scope(ListScope(stack, wanted, names, reach.places, reach.described))
    unlisted = []

    def listed(name: str) -> list[Raw]:
        try:
            return hooks.listed(kinds[name], cloud, lists)
        except ForbiddenError as error:
            is_optional = kinds[name].listing.service and isinstance(error, NoServiceError)
            if name in wanted and not is_optional:
                unlisted.append(Omission(name, None, f"they cannot be listed: {error}"))
            return []

    for nested in (False, True):
        wave = [name for name, kind in kinds.items() if bool(hooks.parent_of(kind)) is nested]
        lists.update(zip(wave, in_parallel(listed, wave), strict=True))
    lives = [live for kind in kinds.values() for live in hooks.read_all(kind, lists)]
    beyond = {(live.kind, live.id) for live in lives if not cloud.in_scope(live)}
    graph = Graph(lives, cloud.defaults)
    return Snapshot(cloud.home, cloud.label, graph, beyond=beyond), sorted(unlisted)


def _has_stack(provider: Provider, snapshot: Snapshot, stack: str) -> bool:
    marks = (live.mark for kind in provider.kinds for live in snapshot.all(kind))
    return any(mark and (mark.stack, mark.home) == (stack, snapshot.home) for mark in marks)


def _place_name(provider: Provider, graph: Graph) -> str:
    for kind in provider.kinds.values():
        if kind.place and (id := graph.defaults.get(kind.place.name)):
            names = (graph.field(target, id, "name") for _, target in kind.place.references)
            return str(next(names, None) or id)
    return provider.name
