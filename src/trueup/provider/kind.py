"""A kind: how a provider handles one class of resource. The engine knows nothing else of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Generic, TypeVar

from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import R
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Mistakes
from trueup.provider.schema import KindSchema
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

C = TypeVar("C")


class Kind(KindSchema[R], ABC, Generic[R, C]):
    """`R` is its resource, and `C` the provider's connection. Hooks that take no `C` are pure.

    A write returns its result, or is a generator that first yields what it waits for. After a
    TemporaryError it runs again, with the object as it is by then. `abilities` has the rare hooks.
    """

    @abstractmethod
    def read(self, raw: Raw) -> Live:
        """An object in the resource's words."""

    @abstractmethod
    def list(self, cloud: C) -> Sequence[Raw]:
        """Every object that the stack could own or refer to: all of them, or an error."""

    @abstractmethod
    def get(self, cloud: C, id: str) -> Raw | None:
        """One object. None only if the cloud says that it is gone."""

    @abstractmethod
    def create(self, cloud: C, write: Write[R]) -> Raw | Waiting[Raw]:
        """One request, which carries the mark. It may wait before that, but not after."""

    @abstractmethod
    def update(self, cloud: C, write: Write[R], live: Live) -> Raw | Waiting[Raw]:
        """Set the changed fields, and the mark."""

    @abstractmethod
    def delete(self, cloud: C, live: Live) -> Waiting[None] | None:
        """Ends once it is gone, which it may be already. Its maps hold just the stack's keys."""

    def finish(self, cloud: C, write: Write[R], raw: Raw) -> Raw | Waiting[Raw]:
        """Whatever follows the create request."""
        return raw

    def validate(self, want: Partial[R], graph: Graph) -> Mistakes:
        """What no single field shows. What is not in the graph yet must pass."""
        return ()

    def dependencies(self, want: Partial[R], graph: Graph) -> Iterable[Dependency]:
        """What an object needs beside its references. Also asked of the objects that exist."""
        return ()

    def diff(self, diff: Diff, graph: Graph) -> None:
        """Correct the field-by-field comparison, say what it costs, or refuse."""
        return


AnyKind = Kind[Any, Any]
