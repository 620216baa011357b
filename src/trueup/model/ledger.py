"""The ledger: intents, ids, and whatever else a cloud cannot hold."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, Protocol

from trueup.model.resource import Fields

Verb = Literal["create", "update", "detach", "delete"]


@dataclass(frozen=True)
class Record:
    """What is remembered about one address."""

    address: str
    kind: str
    id: str | None = None
    identity: str | None = None
    """The natural key, for a kind that can bear no mark."""
    place: str | None = None
    protect: bool = False
    keep: bool = False
    digests: Mapping[str, str] = field(default_factory=dict)
    """Hashes of the sensitive fields, as last written."""
    assumed: list[str] = field(default_factory=list)
    """Those of them that were never written, and whose hashes only serve to notice an edit."""
    keys: Mapping[str, list[str]] = field(default_factory=dict)
    """The keys that the stack has set in each map."""
    lists: list[str] = field(default_factory=list)
    """The lists of parts that the stack manages whole."""
    detached: list[str] = field(default_factory=list)
    """Fields that were emptied to let something go, and must be filled again."""
    unfinished: bool = False
    """Its create has begun, and what only a create sets may not all be there yet."""
    inherited: Fields = field(default_factory=dict)
    """What a replacement is to take over from the old object, until the new one is finished."""
    intent: Verb | None = None
    """A write whose outcome is not known yet, begun at `since` (Unix time)."""
    since: float = 0.0
    inline: bool = False
    """An inline part is its owner's, so its record lasts only as long as its intent."""


@dataclass(frozen=True)
class Target:
    """Where one block of a stack lives."""

    block: str
    id: str
    label: str
    settings: Fields


class Ledger(Protocol):
    """One stack's memory. Threads may share it, and each call is durable when it returns."""

    def targets(self) -> list[Target]:
        """The targets that hold records."""

    def records(self, target: Target) -> list[Record]: ...

    def write(self, target: Target, put: Iterable[Record] = (), drop: Iterable[str] = ()) -> None:
        """Drop some addresses and put some records, all or nothing."""
