"""The attributes of a class, and one walk that reaches each of them at any depth."""

import enum
import typing
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel

from trueup.model.fields import alternatives, is_model
from trueup.services.catalog.definition import (
    FIXED,
    SECRET,
    Allocation,
    Instance,
    Service,
    rules_in,
)
from trueup.services.catalog.paths import AttributePath, Key, key_text, spell

Data = dict[str, Any]
"""Attributes as JSON."""


@dataclass(frozen=True)
class Attribute:
    name: str
    hint: Any
    fixed: bool
    secret: bool
    allocation: Allocation | None
    part: type[BaseModel] | None = None
    """What it holds: one, a list or a map of them, as `form` says."""
    form: Literal["one", "list", "map"] = "one"

    @property
    def key(self) -> str | None:
        """The attribute that tells the items of its list apart."""
        key = getattr(self.part, "__key__", "name")
        return key if self.part and self.form == "list" and key in self.part.model_fields else None

    @property
    def refers_to(self) -> type[Service] | None:
        """The service of the one instance that it names."""
        for option in alternatives(getattr(self.hint, "__value__", self.hint)):
            if typing.get_origin(option) is Instance:
                service: type[Service] = typing.get_args(option)[0]
                return service
        return None

    @property
    def takes_text(self) -> bool:
        """Otherwise an unquoted `5` or `true` is read as YAML would read it."""
        return not all(map(_is_untextual, leaves(self.hint)))


@cache
def attributes_of(model: type[BaseModel]) -> dict[str, Attribute]:
    found = {}
    for name, field in model.model_fields.items():
        hint, factory = field.rebuild_annotation(), field.default_factory
        rules = rules_in(hint)
        allocation = factory if isinstance(factory, Allocation) else None
        holds = next(parts_in(hint), ())
        found[name] = Attribute(name, hint, FIXED in rules, SECRET in rules, allocation, *holds)
    return found


def parts_in(hint: Any) -> Iterator[tuple[type[BaseModel], Literal["one", "list", "map"]]]:
    for option in alternatives(getattr(hint, "__value__", hint)):
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if is_model(option):
            yield option, "one"
        elif origin in (list, Sequence):
            yield from ((item, "list") for item in alternatives(arguments[0]) if is_model(item))
        elif origin in (dict, Mapping):
            yield from ((item, "map") for item in alternatives(arguments[1]) if is_model(item))


def leaves(hint: Any) -> Iterator[Any]:
    """The types of the values in it, whatever holds them."""
    for option in alternatives(getattr(hint, "__value__", hint)):
        origin, arguments = typing.get_origin(option), typing.get_args(option)
        if isinstance(origin, type) and hasattr(origin, "__iter__"):
            for argument in arguments[issubclass(origin, Mapping) :]:
                yield from leaves(argument)
        elif option is not ...:
            yield option


def _is_untextual(hint: Any) -> bool:
    if typing.get_origin(hint) is Literal:
        return not any(isinstance(choice, str) for choice in typing.get_args(hint))
    if isinstance(hint, enum.EnumType):
        return not any(isinstance(member.value, str) for member in list[enum.Enum](hint))
    return hint in (int, float, bool, type(None), Any, object, dict, list)


@dataclass(frozen=True)
class Slot:
    """One attribute of one part of an instance."""

    attribute: Attribute
    path: AttributePath
    holder: Data
    owner: type[BaseModel]
    outer: "Slot | None"
    """The slot whose part this one is in."""
    rank: tuple[int, ...]
    """The order of declaration, in which a list's items are equal."""

    @property
    def label(self) -> str:
        return spell(self.path)

    @property
    def value(self) -> Any:
        return self.holder.get(self.attribute.name)

    @property
    def secret(self) -> bool:
        return self.attribute.secret or bool(self.outer and self.outer.secret)

    def put(self, value: Any) -> None:
        self.holder[self.attribute.name] = value

    def clear(self) -> None:
        self.holder.pop(self.attribute.name, None)


def walk(model: type[BaseModel], data: Data) -> Iterator[Slot]:
    """Each slot before those inside it. The data need not be valid, and may change on the way."""
    return _walk(model, data, (), None)


def allocated_slots(model: type[BaseModel], data: Data) -> list[Slot]:
    """In the order in which they are filled."""
    slots = (slot for slot in walk(model, data) if slot.attribute.allocation)
    return sorted(slots, key=lambda slot: slot.rank)


def _walk(
    model: type[BaseModel], data: Data, path: AttributePath, outer: Slot | None
) -> Iterator[Slot]:
    for index, attribute in enumerate(attributes_of(model).values()):
        rank = (*(outer.rank if outer else ()), index)
        slot = Slot(attribute, (*path, attribute.name), data, model, outer, rank)
        yield slot
        if attribute.part:
            for steps, item in items(attribute, slot.value):
                if isinstance(item, dict):
                    yield from _walk(attribute.part, item, (*slot.path, *steps), slot)


def items(attribute: Attribute, value: Any) -> Iterator[tuple[AttributePath, Any]]:
    """The parts in a value, each with the way from the attribute to it."""
    if attribute.form == "one":
        yield (), value
    elif attribute.form == "map" and isinstance(value, dict):
        yield from (((name,), item) for name, item in value.items())
    elif attribute.form == "list" and isinstance(value, list):
        key = attribute.key
        for index, item in enumerate(value):
            keyed = key and isinstance(item, dict) and key in item
            yield (Key(key, key_text(item[key])) if key and keyed else index,), item


@cache
def has_references(model: type[BaseModel], outer: tuple[type[BaseModel], ...] = ()) -> bool:
    """Whether any of its attributes, at any depth, names another instance."""
    for attribute in attributes_of(model).values():
        if any(typing.get_origin(leaf) is Instance for leaf in leaves(attribute.hint)):
            return True
        part = attribute.part
        if part and part not in outer and has_references(part, (*outer, part)):
            return True
    return False
