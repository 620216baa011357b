"""The settings that a kind declares beside its hooks."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import ClassVar

from trueup.model.graph import Graph, Live, Node


@dataclass(frozen=True)
class Marked:
    """Its objects get an ownership mark in the request that creates them."""

    named_by: str = "name"
    """The field that a reference, `existing` and `adopt` look for."""
    personal: bool = False
    """Each user has objects of their own, and sees no others."""

    key: ClassVar[tuple[str, ...]] = ()
    always_exists: ClassVar[bool] = False


@dataclass(frozen=True)
class ByKey:
    """Its objects can bear no mark, so the ledger tracks them."""

    key: tuple[str, ...]
    """The fields that tell two apart."""
    named_by: str = "name"
    always_exists: bool = False
    """The cloud has one whether or not anybody made it, so changing it needs no `adopt`."""
    personal: bool = False
    """Each user has objects of their own, and sees no others."""


@dataclass(frozen=True)
class DataLoss:
    """Deleting one of its objects needs consent."""

    label: str = "LOSES ITS DATA"
    """What the plan says."""
    when: Callable[[Live], bool] | None = None
    """Whether this very object holds data. By default, all do."""


@dataclass(frozen=True)
class Listing:
    """Where its objects are found, and which other kinds must be read with them."""

    within: str | None = None
    """The kind in whose list `extract` finds them, if it has no list of its own."""
    mirrors: str | None = None
    """The field of the `within` kind that it is another view of. Only one of the two has links."""
    inline_only: bool = False
    """A part that files can write only in its owner's list."""
    joins: tuple[str, ...] = ()
    """The other kinds whose lists `extract` reads."""
    reads: tuple[str, ...] = ()
    """The other kinds that its hooks look for in the graph, even if no field names them."""
    may_use: tuple[str, ...] = ()
    """The kinds that it can depend on without a reference. It is listed before one is deleted."""
    slow: bool = False
    """Its list is started before the others."""
    planned_first: bool = False
    """Its entries are planned before the others, whose `diff` may look for them in the graph."""
    service: str | None = None
    """An optional service that has it. A stack with none of that service's kinds never calls it."""
    is_global: bool = False
    """Every region and project of a cloud sees the same objects, so references may cross blocks."""


@dataclass(frozen=True)
class Schedule:
    """When its writes may run."""

    timeout: float = 600
    usual_seconds: float = 1
    """Roughly how long a write takes. It decides only which steps start first."""
    lock: Callable[[Node, Graph], Hashable | None] | None = None
    """Steps whose objects have the same lock run one at a time."""
    create_first: bool = False
    """A replacement is made, and its users are moved, before the old object is deleted."""
