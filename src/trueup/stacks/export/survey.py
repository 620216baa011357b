"""Reading all that an export may write or refer to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from trueup.engine import hooks
from trueup.engine.observe.reading import present
from trueup.engine.observe.snapshot import Snapshot
from trueup.engine.observe.target import ConnectedTarget
from trueup.model.errors import ForbiddenError, RefusedError
from trueup.model.graph import Graph, Raw
from trueup.model.ledger import Memory, Target
from trueup.model.resource import Fields
from trueup.provider.connection import Cloud, ListScope, Provider, installed
from trueup.provider.errors import NoServiceError
from trueup.provider.parallel import in_parallel
from trueup.stacks.export.draft import Omission
from trueup.stacks.record.ledger import RecordLedger
from trueup.stacks.record.local import LocalState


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
    """Of one block."""

    stack: str
    block: str
    snapshot: Snapshot
    unlisted: list[Omission]
    others: list[Target]
    """The other blocks that the stack has already."""


class _EveryName(set[str]):
    """Asks for the details that a provider reads only of the objects that a stack names."""

    def __contains__(self, name: object) -> bool:
        return True


def survey(
    provider: Provider,
    cloud: Cloud,
    local: LocalState,
    stack: str | None,
    reach: Reach,
    block: str | None = None,
) -> Survey:
    """Without a name, the stack is called after the place that it comes from.

    If it exists, the snapshot has its record, which tells of the objects that bear no mark.
    """
    connected = ConnectedTarget(provider, cloud, Target(provider.name, cloud.id, cloud.label, {}))
    first = None if stack else _read(provider, cloud, "", reach, Memory())
    name = _place_name(provider, first[0].graph) if first else str(stack)
    ledger = RecordLedger(name, installed(), local)
    ledger.visit([connected])
    home = ledger.homes[cloud.id]
    if home.former_name:
        raise RefusedError(
            f"stack '{name}' is still being renamed from '{home.former_name}'. "
            "Apply it once under its new name first."
        )
    targets = home.record.targets if home.record else []
    block = block or next((t.block for t in targets if t.id == cloud.id), provider.name)
    ledger.migrate(replace(connected.target, block=block))
    if first and not (home.record or _has_stack(provider, first[0], name)):
        snapshot, unlisted = first
    else:  # with a name, it may reach further
        snapshot, unlisted = _read(provider, cloud, name, reach, home.recall(block))
    others = [target for target in targets if target.block != block]
    # Two blocks can be one home, and each is to have only its own objects.
    theirs = (record for other in others for record in home.recall(other.block).records)
    lives = (snapshot.recorded(provider.kinds[record.kind], record) for record in theirs)
    snapshot.beyond.update((live.kind, live.id) for live in lives if live)
    return Survey(name, block, snapshot, unlisted, others)


def _read(
    provider: Provider, cloud: Cloud, stack: str, reach: Reach, memory: Memory
) -> tuple[Snapshot, list[Omission]]:
    kinds, lists = provider.kinds, dict[str, list[Raw]]()
    own = {name for name, kind in kinds.items() if kind.place and provider.views[name].exported}
    names = {name: (_EveryName if name in own else set)(reach.ids.get(name, ())) for name in kinds}
    recorded = {record.id: record.kind for record in memory.records if record.id}
    wanted = frozenset({*own, *reach.ids, *recorded.values()})
    places = reach.places | memory.places
    cloud.set_scope(
        ListScope(stack, wanted, names, places, reach.described, recorded, exporting=True)
    )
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
    graph = _graph(provider, cloud, lists)
    if missing := [(name, id) for id, name in recorded.items() if not graph.get(name, id)]:
        answers = in_parallel(lambda key: kinds[key[0]].get(cloud, key[1]), missing)
        for (name, _), raw in zip(missing, answers, strict=True):
            lists[name] = [*lists[name], *filter(None, [raw])]
        graph = _graph(provider, cloud, lists)
    snapshot = Snapshot(cloud.home, cloud.label, graph, from_cloud=memory.from_cloud)
    snapshot.records = {record.address: present(record, graph) for record in memory.records}
    lives = (live for name in kinds for live in snapshot.all(name) if live.id not in recorded)
    snapshot.beyond = {(live.kind, live.id) for live in lives if not cloud.in_scope(live)}
    return snapshot, sorted(unlisted)


def _graph(provider: Provider, cloud: Cloud, lists: Mapping[str, list[Raw]]) -> Graph:
    lives = [live for kind in provider.kinds.values() for live in hooks.read_all(kind, lists)]
    return Graph(lives, cloud.defaults)


def _has_stack(provider: Provider, snapshot: Snapshot, stack: str) -> bool:
    marks = (live.mark for kind in provider.kinds for live in snapshot.all(kind))
    return any(mark and (mark.stack, mark.home) == (stack, snapshot.home) for mark in marks)


def _place_name(provider: Provider, graph: Graph) -> str:
    for kind in provider.kinds.values():
        if kind.place and (id := graph.defaults.get(kind.place.name)):
            names = (graph.field(target, id, "name") for _, target in kind.place.references)
            return str(next(names, None) or id)
    return provider.name
