"""Providers: a family of kinds, and the way to connect to the cloud that has them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol

from trueup.model.graph import Graph, Live
from trueup.model.resource import Connection, Fields
from trueup.provider.kind import Kind, PlannedChange
from trueup.provider.records import RecordStore
from trueup.provider.view import KindView


@dataclass(frozen=True)
class Access:
    """How this run reaches its clouds."""

    sandbox: Path | None = None
    """The sandbox's folder, when it stands in for every cloud."""
    trace: Callable[[str], None] | None = None
    """Told of each API call."""
    prepare: Callable[[str], None] = lambda provider: None
    """With a sandbox, starts the part of it that the named provider needs."""
    gate: Callable[[str], None] = lambda cloud: None
    """Called just before each API call, with the cloud's address. It may wait, or raise."""
    writing: bool = True
    """False in a run that only reads, whose user therefore needs no right to write."""


@dataclass(frozen=True)
class ListScope:
    """What a run will look for in a cloud, so that it can list no more than that."""

    stack: str
    kinds: frozenset[str] = frozenset()
    """Those that the file or the ledger has, or that the file refers to."""
    names: Mapping[str, set[str]] = field(default_factory=dict)
    """By kind, the names and ids of the objects outside the stack that it mentions."""
    places: frozenset[str] = frozenset()
    """Where the ledger has objects."""
    described: Mapping[str, Sequence[Fields]] = field(default_factory=dict)
    """By kind, the fields of each entry, with their facts not filled in."""
    recorded: Mapping[str, str] = field(default_factory=dict)
    """The ids in the ledger, each with its kind."""
    searched: frozenset[str] = frozenset()
    """Kinds that are listed only in case they bear the stack's marks. Their lists may fail."""


class Cloud(Protocol):
    """An open connection. Threads may share it."""

    @property
    def id(self) -> str:
        """Differs for each cloud, project, region or cluster."""

    @property
    def label(self) -> str: ...

    @property
    def home(self) -> str:
        """With the stack's name, whose a mark is."""

    @property
    def defaults(self) -> Mapping[str, Any]:
        """See `Graph.defaults`."""

    @property
    def records(self) -> RecordStore: ...

    def set_scope(self, scope: ListScope) -> None:
        """Settle where to look. Called before any kind is listed."""

    def in_scope(self, live: Live) -> bool:
        """Whether the object is where the stack's marks count."""

    def preflight(
        self, changes: Mapping[str, Sequence[PlannedChange]], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        """Like `Kind.preflight`, for what spans kinds, such as quotas."""

    def close(self) -> None: ...


class Provider:
    def __init__(
        self,
        connection: type[Connection],
        kinds: Iterable[Kind[Any]],
        connect: Callable[[Fields, Access], Cloud],
        views: Mapping[str, KindView] | None = None,
    ) -> None:
        self.name = connection.provider_name
        self.connection = connection
        self.kinds = {kind.name: kind for kind in kinds}
        self.connect = connect
        self.views = dict.fromkeys(self.kinds, KindView()) | dict(views or {})


class Providers:
    """Those that are installed, by the entry point `trueup.providers`. Each loads on first use."""

    def __init__(self, *given: Provider) -> None:
        self._loaded = {provider.name: provider for provider in given}
        self._points = {} if given else {p.name: p for p in entry_points(group="trueup.providers")}

    @property
    def names(self) -> list[str]:
        return sorted({*self._loaded, *self._points})

    def of(self, block: str) -> Provider:
        """The provider of a block such as `openstack` or `openstack.east`."""
        name = block.partition(".")[0]
        if name not in self._loaded:
            self._loaded[name] = self._points[name].load()
        return self._loaded[name]

    def kind(self, block: str, name: str) -> Kind[Any]:
        return self.of(block).kinds[name]


@cache
def installed() -> Providers:
    return Providers()
