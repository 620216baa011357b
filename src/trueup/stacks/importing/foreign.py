"""Another tool's resources, and the ways to find what each one stands for in the cloud."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

from trueup.engine.observe.snapshot import Snapshot
from trueup.model.graph import Live
from trueup.model.resource import Fields

Attributes = Mapping[str, Any]
"""What the tool knows of a resource. It always has `id`."""


class Held(NamedTuple):
    """An object, or one field of it, that a resource manages."""

    live: Live
    field: str | None = None
    suffix: str = ""
    """Follows the resource's key, for an object that comes with it."""


Find = Callable[[Attributes, Snapshot], Iterable[Held]]


@dataclass(frozen=True)
class ForeignType:
    kind: str
    find: Find
    """What the resource stands for comes first, and then what it has brought along."""
    described: Callable[[Attributes], Fields] = lambda attributes: {}
    """The fields that it is looked for by, if not by an id."""


@dataclass(frozen=True, eq=False)
class ForeignResource:
    address: str
    """As the tool's own commands spell it."""
    key: str
    type: ForeignType | None
    attributes: Attributes
    obstacle: str | None = None
    """Why it cannot be taken, if the tool's own records tell."""
    secret_fields: Collection[str] = ()
    """The fields that may hold a secret whose value the tool does not tell."""


def whole(
    kind: str, id: str = "id", along: Callable[..., Iterable[Held]] | None = None
) -> ForeignType:
    """The object whose id is in that attribute. `along` gets it before the usual arguments."""

    def find(attributes: Attributes, snapshot: Snapshot) -> Iterator[Held]:
        if live := snapshot.get(kind, text(attributes, id)):
            yield Held(live)
            yield from along(live, attributes, snapshot) if along else ()

    return ForeignType(kind, find)


def field_of(kind: str, id: str, field: str) -> ForeignType:
    """A resource that only sets a field of the object whose id is in that attribute."""

    def find(attributes: Attributes, snapshot: Snapshot) -> Iterator[Held]:
        if live := snapshot.get(kind, text(attributes, id)):
            yield Held(live, field)

    return ForeignType(kind, find)


def having(kind: str, **attribute_by_field: str) -> ForeignType:
    """The object whose fields have the values of these attributes. Empty means none."""

    def described(attributes: Attributes) -> Fields:
        return {name: text(attributes, each) for name, each in attribute_by_field.items()}

    def find(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
        return matching(snapshot, kind, **described(attributes))

    return ForeignType(kind, find, described)


def by_last_id(kind: str) -> ForeignType:
    """For an id that follows its owner's or ends a URL, on either side."""

    def find(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
        id = last_id(text(attributes, "id"))
        return [Held(live) for live in snapshot.all(kind) if last_id(live.id) == id]

    return ForeignType(kind, find)


def last_id(path: str) -> str:
    return path.rpartition("/")[2]


def matching(snapshot: Snapshot, kind: str, **fields: Any) -> list[Held]:
    given = next(((name, value) for name, value in fields.items() if value), None)
    lives = snapshot.find(kind, *given) if given else []
    return [
        Held(live)
        for live in lives
        if all((live.fields.get(name) or None) == (value or None) for name, value in fields.items())
    ]


def text(attributes: Attributes, name: str) -> str:
    value = attributes.get(name)
    return value if isinstance(value, str) else ""


def blocks(attributes: Attributes, name: str) -> list[Attributes]:
    value = attributes.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []
