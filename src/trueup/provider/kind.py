"""A kind: how a provider handles one class of resource. The engine knows nothing else of it."""

import json
from collections.abc import Callable, Generator, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar, Final, Generic, NamedTuple, TypeVar

from trueup.model.entry import Entry
from trueup.model.errors import KeyPath
from trueup.model.fields import (
    Additive,
    Derived,
    Field,
    Local,
    Owner,
    Parts,
    Place,
    Sensitive,
    fields_of,
)
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.mark import Mark
from trueup.model.resource import Fields, Resource
from trueup.provider.diff import Diff

C = TypeVar("C")

_NO_FACTS = (Sensitive, Parts, Local, Derived)

LOST: Final = object()
"""Stands for a value that a replacement cannot take over. The plan names its field."""

Lists = Mapping[str, Sequence[Raw]]
Mistakes = Iterable[tuple[KeyPath, str]]


class Dependency(NamedTuple):
    """A link that no field shows, though it comes from `field`.

    A `soft` one orders the steps that there are, and never adds or refuses one. With `of`, it
    breaks not only when the node goes, but also when an update withdraws that field's value.
    """

    field: str
    node: Node
    soft: bool = False
    of: str | None = None


class Exclusive(NamedTuple):
    """Something that only one object can have, which it takes through `field`.

    Two holds conflict if they have one `scope` and their spans overlap.
    """

    field: str
    scope: Hashable
    what: str
    span: tuple[int, int] = (0, 0)


@dataclass
class Write:
    """What one step asks of a kind. Every fact in it is known."""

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


class PlannedChange(NamedTuple):
    """A planned change to one object, as `preflight` sees it."""

    address: str
    live: Live | None
    fields: Fields | None
    """None if the object is deleted for good."""
    changed: frozenset[str]
    deletes: bool
    creates: bool


class Kind(Generic[C]):
    """`C` is the provider's connection. Hooks that do not take it are pure."""

    resource: ClassVar[type[Resource]]
    marked: ClassVar[bool] = True
    """Whether it can bear a mark. If not, `key` names the fields that tell two apart."""
    key: ClassVar[tuple[str, ...]] = ()
    named_by: ClassVar[str] = "name"
    """The field that a reference, `existing` and `adopt` look for."""
    holds_data: ClassVar[bool] = False
    loss: ClassVar[str] = "LOSES ITS DATA"
    """What a plan says when an object that holds data is deleted."""
    inline_only: ClassVar[bool] = False
    """A part that files can write only in its owner's list."""
    within: ClassVar[str | None] = None
    """The kind in whose list its objects are found, if it has no list of its own."""
    mirrors: ClassVar[str | None] = None
    """The field of the `within` kind that it is another view of. Only one of the two has links."""
    always_exists: ClassVar[bool] = False
    """The cloud has one whether or not anybody made it, so taking it over needs no consent."""
    joins: ClassVar[tuple[str, ...]] = ()
    """The other kinds whose lists `extract` reads."""
    reads: ClassVar[tuple[str, ...]] = ()
    """The other kinds that its hooks look for in the graph, even if no field names them."""
    may_use: ClassVar[tuple[str, ...]] = ()
    """The kinds that it can depend on without a reference. It is listed before one is deleted."""
    personal: ClassVar[bool] = False
    """Each user has objects of their own, and sees no others."""
    facts: ClassVar[Mapping[str, tuple[str, ...]]] = {}
    """Facts beyond `id` and the fields, each with the fields that it follows.

    Through a reference it follows every fact of the target, or as `ports.addresses`, just one.
    """
    batch_size: ClassVar[int] = 20
    timeout: ClassVar[float] = 600
    usual_seconds: ClassVar[float] = 1
    """Roughly how long a write takes. It decides only which steps start first."""

    @property
    def name(self) -> str:
        return self.resource.kind

    @property
    def noun(self) -> str:
        """One of its objects, in a message."""
        words = self.name.replace("_", " ")
        return f"{words[:-3]}y" if words.endswith("ies") else words.removesuffix("s")

    @cached_property
    def fields(self) -> dict[str, Field]:
        return fields_of(self.resource)

    @cached_property
    def owner(self) -> Field | None:
        """For a part, its reference to what it belongs to."""
        return next((f for f in self.fields.values() if f.has(Owner)), None)

    @cached_property
    def cascades(self) -> bool:
        return bool(self.owner and self.owner.marker(Owner) == Owner(cascade=True))

    @cached_property
    def place(self) -> Field | None:
        return next((f for f in self.fields.values() if f.has(Place)), None)

    @cached_property
    def parts(self) -> dict[str, Parts]:
        return {name: parts for name, f in self.fields.items() if (parts := f.marker(Parts))}

    @cached_property
    def fact_names(self) -> list[str]:
        shown = (f.name for f in self.fields.values() if not any(map(f.has, _NO_FACTS)))
        return list(dict.fromkeys(["id", *self.facts, *shown]))

    @property
    def may_hold_data(self) -> bool:
        """Some kinds judge by the object, which cannot be asked once it is gone."""
        return self.holds_data or type(self).has_data is not Kind.has_data

    @cached_property
    def additive(self) -> list[str]:
        return [name for name, f in self.fields.items() if f.has(Additive)]

    @cached_property
    def carriable(self) -> frozenset[str]:
        """In a natural key, a field that is left out means none."""
        return self.plain_fields - {*self.key}

    @cached_property
    def plain_fields(self) -> frozenset[str]:
        """Those that are both written and read back."""
        return frozenset(f.name for f in self.fields.values() if not any(map(f.has, _NO_FACTS)))

    # Reading

    def extract(self, lists: Lists) -> Iterable[Raw]:
        """Its objects, from what was listed. A part finds them inside its owners."""
        return lists[self.name]

    def read(self, raw: Raw) -> Live:
        raise NotImplementedError

    def identity(self, fields: Fields) -> str:
        return json.dumps([fields.get(name) for name in self.key], ensure_ascii=False)

    # Planning

    def expand(self, entry: Entry) -> Iterable[Entry]:
        """The entry with its shorthand written out, and the entries that this adds."""
        return [entry]

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        """Add what follows from the given fields. Runs again once their facts are known."""
        return fields

    def check(self, fields: Fields, graph: Graph) -> Mistakes:
        """Mistakes that no single field shows. What is not in the graph yet must pass."""
        return ()

    def warnings(self, fields: Fields, graph: Graph) -> Mistakes:
        """What is no mistake, but may not be what the user meant. Shown as notes."""
        return ()

    def has_data(self, live: Live) -> bool:
        """Whether deleting this very object loses data."""
        return self.holds_data

    def check_mark(self, fields: Fields, mark: Mark) -> Mistakes:
        """Whether the object has room for its mark."""
        return ()

    def dependencies(self, fields: Fields, graph: Graph) -> Iterable[Dependency]:
        return ()

    def exclusives(self, fields: Fields, graph: Graph) -> Iterable[Exclusive]:
        return ()

    def known_before_create(self, fields: Fields, graph: Graph) -> Fields:
        """The facts that are certain before the object is made."""
        return {}

    def carry_over(self, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """What a replacement takes over from the old object where the file is silent, or LOST.

        A value that `check` objects to, or that refers to something which goes, is lost too.
        """
        held = {name: live.fields.get(name) for name in self.carriable}
        return {name: value for name, value in held.items() if value not in (None, "", [], {})}

    def deleted_with(self, live: Live) -> Iterable[tuple[str, str]]:
        """The kind and id of each object that the cloud deletes along with this one."""
        return ()

    def still_matches(self, name: str, written: Any, live: Live, graph: Graph) -> bool:
        """Whether a copied reference was taken from what the file names, even if that is gone."""
        return False

    def query(self, query: Fields, candidates: Sequence[Live]) -> Sequence[Live]:
        """The best answers to a query for an object of this kind."""
        return ()

    def accepts_unlisted_id(self, reference: str) -> bool:
        """Whether a reference to this kind that matches no listed object can be sent as it is."""
        return False

    def diff(self, diff: Diff, graph: Graph) -> None:
        """Correct the field-by-field comparison, say what it costs, or refuse."""

    def batch_key(self, fields: Fields) -> Hashable | None:
        """Creates that are ready together and share a key go in one call."""
        return None

    def lock_key(self, fields: Fields, live: Live | None) -> Hashable | None:
        """Steps that share a lane run one at a time."""
        return None

    def joined_by(self, fields: Fields, graph: Graph) -> Sequence[tuple[str, str]]:
        """The kind and id of each object that a part takes hold of for its owner."""
        held = dict.fromkeys(hold.field for hold in self.exclusives(fields, graph))
        references = (self.fields[name].referred(fields.get(name)) for name in held)
        return [(kind, id) for found in references for id, kind, _ in found]

    def abbreviate(self, fields: Fields) -> Fields:
        """The fields as a person would write them, without those that go without saying."""
        return fields

    def item(self, parts: Parts, fields: Fields) -> Fields:
        """A part as it stands in its owner's list."""
        implied = {*parts.fixed, self.owner.name if self.owner else ""}
        return self.abbreviate(
            {n: v for n, v in fields.items() if n not in implied and v is not None}
        )

    # I/O

    def list(self, cloud: C) -> Sequence[Raw]:
        """Every object that the stack could own or refer to: all of them, or an error."""
        return ()

    def get(self, cloud: C, id: str) -> Raw | None:
        """One object, as `extract` would give it. None only if the cloud says that it is gone."""
        raise NotImplementedError

    def refresh(self, cloud: C, live: Live) -> Raw | None:
        """As `get`. Where that needs a list, what `live` knows of is also asked for by its id."""
        return self.get(cloud, live.id)

    def search(self, cloud: C, write: Write, listed: Callable[[], Sequence[Live]]) -> Live | None:
        """What a create whose answer was lost has made, if anything."""
        if self.marked:
            return next((live for live in listed() if live.mark == write.mark), None)
        identity = self.identity(write.fields)
        return next((live for live in listed() if self.identity(live.fields) == identity), None)

    def poll(self, cloud: C, ids: Sequence[str]) -> Mapping[str, Raw | None]:
        """The present state of the objects that steps wait for, in as few calls as can be."""
        return {id: self.get(cloud, id) for id in ids}

    def preflight(
        self, cloud: C, changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        """Read what a snapshot does not show, and refuse addresses with a reason."""
        return ()

    def create(self, cloud: C, writes: Sequence[Write]) -> Sequence[Raw]:
        """One request, which carries the marks."""
        raise NotImplementedError

    def finish(self, cloud: C, write: Write, raw: Raw) -> Waiting[Raw]:
        """Whatever follows the create request. It may be run again after a temporary error."""
        yield from ()
        return raw

    def update(self, cloud: C, write: Write, live: Live) -> Waiting[Raw]:
        """Set the changed fields. After a temporary error it runs again with a fresh `live`."""
        raise NotImplementedError

    def detach(self, write: Write, live: Live) -> Fields:
        """The values in between: the changed fields without what they are about to lose."""
        between: Fields = {}
        for name in write.changed:
            value, wanted = live.fields.get(name), write.fields.get(name) or ()
            between[name] = [v for v in value if v in wanted] if isinstance(value, list) else None
        return between

    def delete(self, cloud: C, live: Live) -> Waiting[None]:
        """Ends once it is gone, which it may be already. Its maps hold just the stack's keys."""
        raise NotImplementedError
