"""Providers: a family of kinds, and the way to connect to the cloud that has them."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any, Protocol

from trueup.model.address import provider_of
from trueup.model.errors import InputError
from trueup.model.graph import Graph, Live
from trueup.model.resource import Connection, Fields
from trueup.provider.checkup import Check
from trueup.provider.kind import AnyKind
from trueup.provider.kinds import Kinds, Loader
from trueup.provider.records import RecordStore
from trueup.provider.view import KindView
from trueup.provider.writes import PlannedChange


@dataclass(frozen=True)
class Access:
    """How this run reaches its clouds."""

    sandbox: Path | None = None
    """The sandbox's folder, when it stands in for every cloud."""
    trace: Callable[[str], None] | None = None
    """Told of each API call."""
    prepare: Callable[..., None] = lambda *needs: None
    """With a sandbox, starts the parts of it that the named providers or services need."""
    gate: Callable[[str], None] = lambda cloud: None
    """Called just before each API call, with the cloud's address. It may wait, or raise."""
    writing: bool = True
    """False in a run that only reads, whose user therefore needs no right to write."""
    run_hooks: bool = False
    """With a sandbox, a stack's hooks and probes run too, although they can reach real systems."""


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
    former_name: str | None = None
    """The name that the stack's marks may still have."""
    services: frozenset[str] = frozenset()
    """The optional services that the stack uses: see `Listing.service`."""
    unsettled: bool = False
    """The stack may have objects that neither its file nor an id in its ledger names."""
    exporting: bool = False
    """Every secret that this user may read is wanted, so that its value can be left out."""

    @property
    def stack_names(self) -> list[str]:
        return [self.stack, *filter(None, [self.former_name])]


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

    def set_scope(self, scope: ListScope) -> Iterable[str] | None:
        """Settle where to look, before any kind is listed. Returns the places that are denied."""

    def in_scope(self, live: Live) -> bool:
        """Whether the object is where the stack's marks count."""

    def close(self) -> None: ...


Preflight = Callable[
    [Any, Mapping[str, AnyKind], Mapping[str, Sequence[PlannedChange]], Graph, Graph],
    Iterable[tuple[str, str]],
]
"""Like a kind's `preflight`, for what spans kinds, such as quotas."""


class Provider:
    def __init__(
        self,
        connection: type[Connection],
        kinds: Iterable[AnyKind],
        connect: Callable[[Fields, Access], Cloud],
        views: Mapping[str, KindView] | None = None,
        preflight: Preflight = lambda cloud, kinds, changes, before, after: (),
        later: Mapping[str, Loader] | None = None,
        unmanaged: Callable[[AnyKind, Live], Iterable[str]] = lambda kind, live: (),
        checkup: Callable[[Any, Mapping[str, AnyKind]], Iterable[Check]] = lambda cloud, kinds: (),
    ) -> None:
        """`later` names the kinds that few stacks use, so that the others need not import them."""
        self.name = connection.provider_name
        self.connection = connection
        self.kinds = Kinds(kinds, later or {})
        self.connect = connect
        self.preflight = preflight
        self.unmanaged = unmanaged
        """What an object has that no field can say. An export names these, and losing them in a
        replacement needs consent."""
        self.checkup = checkup
        """What `trueup doctor` reports between the login and the record."""
        self.views = dict.fromkeys(self.kinds, KindView()) | dict(views or {})


class Providers:
    """Those that are installed, by the entry point `trueup.providers`. Each loads on first use."""

    def __init__(self, *given: Provider) -> None:
        self._loaded: dict[str, Provider] = {}
        for provider in given:
            self._add(provider.name, provider)
        self._points = {} if given else {p.name: p for p in entry_points(group="trueup.providers")}

    @property
    def names(self) -> list[str]:
        return sorted({*self._loaded, *self._points})

    def of(self, block: str) -> Provider:
        """The provider of a block such as `openstack` or `openstack.east`."""
        name = provider_of(block)
        if name not in self._loaded:
            if name not in self._points:
                known = ", ".join(self.names)
                raise InputError(f"the provider '{name}' is not installed. These are: {known}.")
            self._add(name, self._points[name].load())
        return self._loaded[name]

    def _add(self, name: str, provider: Provider) -> None:
        """An address names no provider, so two of them cannot have a kind of one name."""
        for other in list(self._loaded.values()):
            if other is not provider and (
                both := sorted(other.kinds.keys() & provider.kinds.keys())
            ):
                raise InputError(
                    f"the providers '{other.name}' and '{provider.name}' both have the kind "
                    f"'{both[0]}'. One of them must give its kinds a prefix."
                )
        self._loaded[name] = provider

    def kind(self, block: str, name: str) -> AnyKind:
        return self.of(block).kinds[name]


@cache
def installed() -> Providers:
    return Providers()
