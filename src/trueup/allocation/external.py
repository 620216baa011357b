"""Values that another system gives out: an IPAM, or a table in somebody's database."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from trueup.allocation.source import ValueSource


@dataclass(frozen=True)
class Ticket:
    """One claim, as an external allocator is asked for it."""

    key: str
    """Store it with the value, in the very request that takes the value. At most 120 characters."""
    scope: str = ""
    length: int | None = None
    wanted: Any = None
    """If set, this value or an error."""
    adopting: bool = False
    """The wanted value may stand in the inventory already. Put the key on it, if it has none."""


class Holding(NamedTuple):
    """A value in an external inventory that bears a key."""

    key: str
    value: Any


class External(ValueSource):
    """trueup records its intent, calls `find`, then `allocate` if need be, and records the value.

    Calls to one allocator never overlap, even between processes. Values are texts or numbers.
    """

    def find(self, ticket: Ticket) -> Any:
        """The value that bears the ticket's key, or None."""
        raise NotImplementedError

    def allocate(self, ticket: Ticket) -> Any:
        """Take a value, and put the ticket's key on it."""
        raise NotImplementedError

    def release(self, ticket: Ticket) -> None:
        """Free whatever bears the ticket's key. It is no error if nothing does."""
        raise NotImplementedError

    def inventory(self) -> Iterable[Holding]:
        """Every value that bears a key, for `trueup pool audit`."""
        raise NotImplementedError("this allocator has no inventory()")
