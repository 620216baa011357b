"""What a field's annotation declares. Validation, diff, links and docs all read it from here."""

import re
import typing
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, cached_property
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, TypeAdapter

from trueup.model import facts
from trueup.model.errors import KeyPath
from trueup.model.resource import Fields, Ref, dump


@dataclass(frozen=True)
class Api:
    """The field's name in the cloud's API; None if the kind translates it by itself."""

    name: str | None


class Replaces:
    """A change makes the object again. By default a change updates it."""


class Unordered:
    """A list that compares as a set."""


class Additive:
    """A list of references that others add to as well. The stack removes only what it put there."""


class Sensitive:
    """Never printed or stored; only a salted hash of it is kept."""


@dataclass(frozen=True)
class SensitiveKeys:
    """Parts of the value are secret: these keys at any depth, and the login in any `url`."""

    keys: tuple[str, ...] = ()
    more: Callable[[Any], Iterable[str]] | None = None
    """Finds the secrets in a value that no key gives away."""


@dataclass(frozen=True)
class NotBlank:
    """Leaving it out widens access, so a file that has the key must give it a value."""

    left_out: str
    """What leaving it out does, such as "allow any port"."""

    def mistake(self, name: str) -> str:
        return f"{name}: has no value. Give it one, or remove the key to {self.left_out}."


@dataclass(frozen=True)
class Accepts:
    """What the API takes as this text, as each item of this list, or as each key of this map.

    Unlike a type, it is also held against what a replacement would carry over.
    """

    pattern: str
    rule: str
    """The pattern in words."""
    most: int | None = None
    """Items in all."""

    def mistakes(self, name: str, value: Any) -> Iterator[tuple[KeyPath, str]]:
        texts: list[tuple[KeyPath, str]]
        if isinstance(value, list):
            texts = [((name, index), item) for index, item in enumerate(value)]
        else:
            texts = (
                [((name, k), k) for k in value] if isinstance(value, dict) else [((name,), value)]
            )
        if self.most is not None and len(texts) > self.most:
            yield (name,), f"{name}: the cloud takes at most {self.most}"
        for path, text in texts:
            if not (facts.pending(text) or re.fullmatch(self.pattern, text)):
                yield path, f"{name}: the cloud would refuse {text[:80]!r}. It takes {self.rule}."


@dataclass(frozen=True)
class Copied:
    """A reference to something that the object took a copy of, and so no longer uses."""

    may_be_clone: bool = False
    """The copy may share its source's storage, so a plan that deletes both deletes it first."""


class Weak:
    """A reference that the cloud drops by itself when its target goes, so it never blocks that."""


@dataclass(frozen=True)
class Follows:
    """A reference to what the object sends work to, as a pool's member does to a server.

    The object is taken away before its target is deleted or restarted, and made again afterwards.
    It counts in its target's `batch`, which goes on once the kind reports the object healthy.
    """

    restarts: bool = True
    """False if it can stay while its target restarts."""


class Derived:
    """Filled in by the kind from other fields. Files have no need of it, so docs leave it out."""


class Local:
    """Tells trueup how to act. It is not sent to the cloud, and never compared."""


class Document:
    """A map of any shape. Given as `{file: path}`, that file is read as YAML.

    A file of several documents gives a list of them.
    """


class LocalFile:
    """A path on this machine, relative to the file that names it."""


class Download:
    """A URL that this machine fetches."""


class Place:
    """Where the object lives, such as its project: names are looked up there first."""


@dataclass(frozen=True)
class Owner:
    """A part's reference to the object that it belongs to.

    With `cascade`, deleting the owner removes the part without a call of its own.
    """

    cascade: bool = False


@dataclass(frozen=True)
class Parts:
    """The whole list of an object's parts of one kind.

    An item is a part's fields, or just its field `item`. `fixed` holds for all of them.
    """

    kind: str
    item: str | None = None
    fixed: Mapping[str, Any] = field(default_factory=dict, hash=False)

    def covers(self, part: Fields) -> bool:
        has_item = self.item is None or part.get(self.item) is not None
        return has_item and self.fixed.items() <= part.items()


M = TypeVar("M")
EACH = "*"


@dataclass(frozen=True)
class Field:
    name: str
    hint: Any
    required: bool
    markers: tuple[object, ...]
    references: tuple[tuple[KeyPath, str], ...]
    """The way to each reference inside the value, with the kind that it names."""
    is_list: bool
    is_map: bool

    def marker(self, of_type: type[M]) -> M | None:
        found: M | None = self._markers_by_type.get(of_type)
        return found

    def has(self, of_type: type) -> bool:
        return of_type in self._markers_by_type

    @cached_property
    def _markers_by_type(self) -> dict[type, Any]:
        return {type(marker): marker for marker in self.markers}

    @cached_property
    def api(self) -> str | None:
        """By default its own name, and a reference's gains `_id`."""
        if marker := self.marker(Api):
            return marker.name
        if self.has(Parts) or self.has(Local):
            return None
        return f"{self.name}_id" if any(not way for way, _ in self.references) else self.name

    @cached_property
    def model(self) -> type[BaseModel] | None:
        """The class of its value, or of its items, if that has fields of its own."""
        options = list(alternatives(self.hint))
        for option in options:
            if typing.get_origin(option) is Sequence:
                options += alternatives(typing.get_args(option)[0])
        return next(filter(is_model, options), None)

    @cached_property
    def _adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.hint)

    def validate(self, value: Any) -> Any:
        return dump(self._adapter.validate_python(value))

    def map_references(self, value: Any, convert: Callable[[Any, str, KeyPath], Any]) -> Any:
        """A copy in which `convert(reference, kind, path)` has replaced each reference."""
        for way, kind in self.references:
            value = _map(value, way, (self.name,), kind, convert)
        return value

    def referred(self, value: Any) -> list[tuple[Any, str, KeyPath]]:
        """Each reference in the value, with the kind that it names and its path."""
        found: list[tuple[Any, str, KeyPath]] = []

        def note(reference: Any, kind: str, path: KeyPath) -> Any:
            found.append((reference, kind, path))
            return reference

        self.map_references(value, note)
        return found


def _map(
    value: Any, way: KeyPath, path: KeyPath, kind: str, convert: Callable[[Any, str, KeyPath], Any]
) -> Any:
    if value is None or value is False:
        return value
    if not way:
        return convert(value, kind, path)
    step, rest = way[0], way[1:]
    if step == EACH and isinstance(value, list):
        return [_map(item, rest, (*path, i), kind, convert) for i, item in enumerate(value)]
    if isinstance(value, dict) and step in value:
        return {**value, step: _map(value[step], rest, (*path, step), kind, convert)}
    return value


@cache
def fields_of(model: type[BaseModel]) -> dict[str, Field]:
    """Read from the annotations alone, so that a kind which is only listed builds no schema."""
    hints = typing.get_type_hints(model, include_extras=True)
    described = {}
    for name, info in model.__pydantic_fields__.items():
        hint = hints[name]
        options = list(alternatives(hint))
        origins = {typing.get_origin(option) for option in options}
        described[name] = Field(
            name,
            hint,
            required=info.is_required(),
            markers=getattr(hint, "__metadata__", ()),
            references=tuple(_references(options, ())),
            is_list=Sequence in origins,
            is_map=Mapping in origins and Ref not in origins,
        )
    return described


def alternatives(hint: Any) -> Iterator[Any]:
    """The types that a hint allows, without its annotations."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is Annotated:
        yield from alternatives(arguments[0])
    elif origin in (typing.Union, type(int | str)):
        for argument in arguments:
            yield from alternatives(argument)
    else:
        yield hint


def is_model(hint: Any) -> bool:
    return isinstance(hint, type) and issubclass(hint, BaseModel)


def _references(options: Iterable[Any], way: KeyPath) -> Iterator[tuple[KeyPath, str]]:
    for option in options:
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if origin is Ref:
            yield way, arguments[0].kind
        elif origin is Sequence:
            yield from _references(alternatives(arguments[0]), (*way, EACH))
        elif is_model(option):
            for inner in fields_of(option).values():
                yield from (((*way, inner.name, *rest), kind) for rest, kind in inner.references)
