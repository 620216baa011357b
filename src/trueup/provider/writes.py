"""What a kind is asked to write, and how it waits."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from typing import Any, Generic, NamedTuple, TypeVar

from trueup.model.graph import Graph, Live, Raw
from trueup.model.mark import Mark
from trueup.model.resource import Fields, R
from trueup.provider.values import Partial


@dataclass
class Write(Generic[R]):
    """What one step asks of a kind. Every fact in it is known."""

    resource_type: type[R]
    address: str
    fields: Fields
    """The wanted values. None clears a field, or removes a key from a map."""
    mark: Mark | None
    graph: Graph
    """The cloud as this run has left it so far."""
    changed: frozenset[str] = frozenset()
    written: Fields = field(default_factory=dict)
    """The fields as the file has them, with names in their references."""
    lists: frozenset[str] = frozenset()
    """The lists of parts that the stack manages whole."""
    lost: frozenset[str] = frozenset()
    """The ids of the objects to let go of: in a detach, and in an `Additive` list."""
    report: Callable[[str], None] = lambda text: None
    """Tells the user how a long call is getting on."""

    @property
    def resource(self) -> R:
        """The wanted values, typed. What the file leaves out is None."""
        return Partial(self.resource_type, self.fields).resource


@dataclass(frozen=True)
class Until:
    """Yielded to wait for an object, which is sent back. None stands for one that is gone.

    `pending` says what is still awaited, or None once nothing is. It raises if that cannot come.
    """

    kind: str
    id: str
    pending: Callable[[Raw | None], str | None]


@dataclass(frozen=True)
class Pause:
    """Yielded to wait for some time."""

    seconds: float
    why: str


T = TypeVar("T")
Waiting = Generator[Until | Pause, Any, T]
"""A write that yields what it waits for, so that a wait holds no thread."""


def waiting(result: T | Waiting[T]) -> Waiting[T]:
    """The outcome of a write, whether that is a plain function or one that waits."""
    if isinstance(result, Generator):
        outcome: T = yield from result
        return outcome
    return result


class PlannedChange(NamedTuple):
    """A planned change to one object, as `preflight` sees it."""

    address: str
    live: Live | None
    fields: Fields | None
    """None if the object is deleted for good."""
    changed: frozenset[str]
    deletes: bool
    creates: bool
