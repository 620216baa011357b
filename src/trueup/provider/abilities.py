"""What only some kinds can do. A kind lists the protocols that it has among its bases."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache
from typing import Any, Final, Protocol, TypeGuard, TypeVar, cast

from trueup.model.entry import Entry
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.mark import Mark
from trueup.model.resource import Fields
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Waiting, Write

A = TypeVar("A")
C_contra = TypeVar("C_contra", contravariant=True)

Lists = Mapping[str, Sequence[Raw]]
"""What has been listed, by kind."""

LOST: Final = object()
"""Stands for a value that a replacement cannot carry over. The plan names its field."""


def has(kind: object, ability: type[A]) -> TypeGuard[A]:
    """`isinstance` with a protocol is too slow to ask for each object."""
    return ability in _bases(cast(type, type(kind)))


@cache
def _bases(kind: type) -> frozenset[type]:
    return frozenset(kind.__mro__)


# What a file may say


class Expands(Protocol):
    def expand(self, entry: Entry) -> Iterable[Entry]:
        """The entry with its shorthand written out, and the entries that this adds."""


class AdoptsShorthand(Protocol):
    def already_has(self, live: Live, kind: str, fields: Fields, graph: Graph) -> Iterable[str]:
        """The ids of the objects of `live` that could stand for this entry of its shorthand.

        When `live` is adopted, the entry adopts the first of them that no other entry has.
        """


class Normalizes(Protocol):
    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        """Add what follows from the given fields. Runs again once their facts are known."""


class Abbreviates(Protocol):
    def abbreviate(self, fields: Fields) -> Fields:
        """The fields as a person would write them, without those that go without saying."""


class Queryable(Protocol):
    def query(self, query: Fields, candidates: Sequence[Live]) -> Sequence[Live]:
        """The best answers to a query for an object of this kind."""


class AcceptsUnlisted(Protocol):
    def accepts_unlisted_id(self, reference: str) -> bool:
        """Whether a reference to this kind that matches no listed object can be sent as it is."""


class CopiesSources(Protocol):
    def still_matches(self, name: str, written: Any, live: Live, graph: Graph) -> bool:
        """Whether a `Copied` reference was taken from what the file names, even if that is gone."""


class LimitsText(Protocol):
    def check_mark(self, fields: Fields, mark: Mark) -> Mistakes:
        """Whether the object has room for its name and its mark."""


# What a change means for other objects


class Excludes(Protocol):
    def exclusives(self, want: Partial[Any], graph: Graph) -> Iterable[Exclusive]:
        """What an object has that no other can have. Also asked of the objects that exist."""


class Cascades(Protocol):
    def deleted_with(self, live: Live) -> Iterable[tuple[str, str]]:
        """The kind and id of each object that the cloud deletes along with this one."""


class Brings(Protocol):
    def brought(self, live: Live, graph: Graph) -> Iterable[Dependency]:
        """What the cloud has made for this object, and takes away with it, such as a port.

        Whatever those use counts as used by this object, through the field that is given.
        """


class KnowsEarly(Protocol):
    def known_before_create(self, want: Partial[Any], graph: Graph) -> Fields:
        """The facts that are certain before the object is made."""


class CarriesOver(Protocol):
    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        """Which of the values that the old object `held` its replacement gets, or LOST.

        Without this it gets all that the file leaves out. A value that `validate` objects to, or
        that refers to something which goes, is lost in any case.
        """


class Stashes(Protocol[C_contra]):
    """Its replacements carry `Sensitive` values over, of which the record gets only the keys.

    The values wait in the cloud instead, at a place that another carried field names.
    """

    def stash(self, cloud: C_contra, fields: Fields) -> None:
        """Store them, just before the old object is deleted. It must be safe to repeat."""

    def stashed(self, cloud: C_contra, inherited: Fields) -> Fields:
        """The fields that were stored, given what the record has."""

    def drop_stash(self, cloud: C_contra, inherited: Fields) -> None:
        """Delete them, if they are still there."""


class Detaches(Protocol):
    def detach(self, between: Fields, write: Write[Any], live: Live) -> Fields:
        """The values that an object has in `between` letting go of one thing and taking another."""


# Reading and writing


class Extracts(Protocol):
    def extract(self, lists: Lists) -> Iterable[Raw]:
        """Its objects, from its own list and those that its `listing` names."""


class Nested(Protocol[C_contra]):
    """Its objects live under the URL of their `Owner`, which is listed first."""

    def list_under(self, cloud: C_contra, owners: Sequence[Raw]) -> Sequence[Raw]:
        """In place of `list`."""


class Refreshes(Protocol[C_contra]):
    def refresh(self, cloud: C_contra, live: Live) -> Raw | None:
        """As `get`. Where that needs a list, what `live` knows of is also asked for by its id."""


class BulkPolls(Protocol[C_contra]):
    def poll(self, cloud: C_contra, ids: Sequence[str]) -> Mapping[str, Raw | None]:
        """The present state of the objects that steps wait for, in as few calls as can be."""


class BulkCreates(Protocol[C_contra]):
    batch_size: int = 20

    def batch_key(self, fields: Fields) -> Hashable | None:
        """Creates that are ready together and share a key go in one call."""

    def create_many(self, cloud: C_contra, writes: Sequence[Write[Any]]) -> Sequence[Raw]:
        """One request that makes all or none, with the answers in the order of `writes`."""


class InTree(Protocol):
    def root_of(self, node: Node, graph: Graph) -> tuple[str, str] | None:
        """The kind and id of the object whose create can make this one too."""


class CreatesTree(Protocol[C_contra]):
    def create_tree(
        self, cloud: C_contra, write: Write[Any], branches: Sequence[Write[Any]]
    ) -> tuple[Raw, Mapping[str, Raw]]:
        """As `create`, and by address those of the `branches` that the same request has made.

        They refer to each other by id tokens. The root's `finish` must wait for them all.
        """


class WritesTogether(Protocol[C_contra]):
    """Its steps that wait for one lock, and whose objects have one `Owner`, go in one call."""

    def write_together(
        self, cloud: C_contra, writes: Sequence[Write[Any]], gone: Sequence[Live], graph: Graph
    ) -> Waiting[Sequence[Raw]]:
        """Create or update, delete what is `gone`, and wait. It must be safe to repeat."""


class ReportsHealth(Protocol[C_contra]):
    def ailment(self, cloud: C_contra, live: Live) -> str | None:
        """Why the object is not at work yet, if it is not. See `Follows`."""


class ReadsConsole(Protocol[C_contra]):
    def console(self, cloud: C_contra, live: Live) -> str:
        """What the guest has written to its console since it last started, for `ready_when`."""


class Preflights(Protocol[C_contra]):
    def preflight(
        self, cloud: C_contra, changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        """Read what a snapshot does not show, and refuse addresses with a reason."""
