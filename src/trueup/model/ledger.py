"""The ledger: intents, ids, and whatever else a mark cannot say."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol

from trueup.model.empty import no_items, no_keys
from trueup.model.resource import Fields

Verb = Literal["create", "update", "detach", "delete"]

OWN_OBJECT = "@"
"""In `Record.inherited`, starts a reference that is an address of the stack and not an id."""


@dataclass(frozen=True, slots=True)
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
    digests: Mapping[str, str] = field(default_factory=no_keys)
    """Hashes of the sensitive fields, as last written."""
    assumed: Sequence[str] = field(default_factory=no_items)
    """Those of them that were never written, and whose hashes only serve to notice an edit."""
    keys: Mapping[str, list[str]] = field(default_factory=no_keys)
    """The keys that the stack has set in each map, and the ids that it has put in some lists."""
    lists: Sequence[str] = field(default_factory=no_items)
    """The lists of parts that the stack manages whole."""
    detached: Sequence[str] = field(default_factory=no_items)
    """Fields that were emptied to let something go, and must be filled again."""
    unfinished: bool = False
    """Its create has begun, and what only a create sets may not all be there yet."""
    inherited: Fields = field(default_factory=dict)
    """What a replacement is to take over from the old object, until the new one is finished."""
    intent: Verb | None = None
    """A write whose outcome is not known yet, begun at `since` (Unix time)."""
    since: float = 0.0
    inline: bool = False
    """It claims no object. An inline part's lasts as long as its intent, and that of a deleted
    object as long as it is `owed` a hook."""
    resent: bool = False
    """Its create was sent again after one that got no answer, which may have made a duplicate."""
    copies: Sequence[str] = field(default_factory=no_items)
    """The ids of other people's objects that bear a copy of its mark."""
    deposed: Sequence[str] = field(default_factory=no_items)
    """The ids of the objects that it has replaced, and that are yet to be deleted."""
    successor: "Record | None" = None
    """In an announced replacement, the record that holds once this object is gone or deposed."""
    owed: Sequence[str] = field(default_factory=no_items)
    """The events whose `after` hooks have yet to pass, and `ready` until its `ready_when` has."""
    facts: Mapping[str, Any] = field(default_factory=no_keys)
    """Of an object that is to be deleted, without secrets, for the hooks that follow that."""
    user: str | None = None
    """Whose it is, for a kind of which each user has objects of their own."""
    batch_group: str | None = None
    """With the next two, its entry's `batch`, which still paces its delete once that has gone."""
    batch_member: str | None = None
    batch_size: str | None = None

    @property
    def may_have_made_one(self) -> bool:
        """An intent that is known to have been only announced has no time."""
        return self.intent == "create" and bool(self.since)


@dataclass(frozen=True)
class Target:
    """Where one block of a stack lives."""

    block: str
    id: str
    label: str
    settings: Fields


class Claim(NamedTuple):
    """A stack's ledger names an object."""

    stack: str
    address: str
    keys: Mapping[str, list[str]] = {}
    """See `Record.keys`."""


Claims = Mapping[tuple[str, str], Sequence[Claim]]
"""By the object's kind and id. Until its create is answered, its natural key stands for the id."""


@dataclass(frozen=True)
class Memory:
    """What a ledger has of one target."""

    records: Sequence[Record] = ()
    from_cloud: bool = False
    """It is from the stack record: it names every object, but any member could have edited it."""
    kinds: frozenset[str] | None = None
    """Other kinds that may bear the stack's marks. None stands for all."""
    places: frozenset[str] = frozenset()
    """Other places that may have its objects."""
    of_other_users: frozenset[str] = frozenset()
    """The addresses at which other users have an object of their own."""
    former_name: str | None = None
    """While the stack is being renamed, marks with this name are its own too."""


class Ledger(Protocol):
    """One stack's memory. Threads may share it."""

    def recall(self, target: Target) -> Memory: ...

    def claims(self, target: Target, kinds: Collection[str]) -> Claims:
        """The objects of these kinds that any stack means to keep, as far as can be known."""

    def announce(self, target: Target, records: Iterable[Record]) -> None:
        """Intents that will follow, so that one save can cover many.

        Each record must be right before, during and after the writes to its address.
        """

    def write(self, target: Target, put: Iterable[Record] = (), drop: Iterable[str] = ()) -> None:
        """Drop some addresses and put some records, all or nothing.

        When it returns, each intent is durable, or else the record that announced it is.
        """
