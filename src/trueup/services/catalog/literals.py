"""The texts that a service's own code supplies, as opposed to those that an order does."""

import enum
import inspect
import re
import sys
import sysconfig
import typing
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from types import CodeType, FunctionType, ModuleType
from typing import Any, Literal

from pydantic import BaseModel

from trueup.services.catalog.shape import attributes_of, leaves

_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%[sd]")
_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


@cache
def choices(model: type[BaseModel], outer: tuple[type[BaseModel], ...] = ()) -> list[Any]:
    """What its class puts into an order: the attributes' names, defaults and fixed choices."""
    found: list[Any] = []
    for name, attribute in attributes_of(model).items():
        field = model.model_fields[name]
        found += [name] if field.is_required() or field.default_factory else [name, field.default]
        for leaf in leaves(attribute.hint):
            if typing.get_origin(leaf) is Literal:
                found += typing.get_args(leaf)
            elif isinstance(leaf, enum.EnumType):
                found += [member.value for member in list[enum.Enum](leaf)]
        if attribute.part and attribute.part not in outer:
            found += choices(attribute.part, (*outer, attribute.part))
    return found


@cache
def literals(service: type) -> frozenset[str]:
    """Those in its methods, and in the catalog's functions and settings that these name."""
    package, found = _package(service.__module__), set()
    waiting: list[Any] = [service]
    seen: dict[int, Any] = {}  # it keeps each alive, so that no id is used twice
    while waiting:
        thing = waiting.pop()
        if isinstance(thing, str):
            found.update(_PLACEHOLDER.split(thing))
        elif id(thing) not in seen:
            seen[id(thing)] = thing
            waiting += _contents(thing, package)
    return frozenset(found)


def _contents(thing: Any, package: str) -> Iterable[Any]:
    if isinstance(thing, dict):
        return [*thing, *thing.values()]
    if isinstance(thing, list | tuple | set | frozenset):
        return thing
    if isinstance(thing, classmethod | staticmethod):
        return [thing.__func__]
    if isinstance(thing, property):
        return [thing.fget]
    function = inspect.getattr_static(thing, "__wrapped__", thing)  # runs none of its code
    if isinstance(function, FunctionType):
        return _used_by(function) if _is_own(function.__module__, package) else ()
    if isinstance(thing, type):
        return _members(thing, package)
    if _is_own(type(thing).__module__, package):
        return [type(thing), getattr(thing, "__dict__", None)]
    return ()


def _members(cls: type, package: str) -> Iterator[Any]:
    for base in cls.__mro__:
        if _is_own(base.__module__, package):
            members = vars(base).items()
            yield from (each for name, each in members if not name.startswith(("__", "model_")))
    if issubclass(cls, BaseModel):
        yield [attribute.part for attribute in attributes_of(cls).values()]


def _used_by(function: FunctionType) -> Iterator[Any]:
    codes, names = [function.__code__], set[str]()
    for code in codes:
        codes += [each for each in code.co_consts if isinstance(each, CodeType)]
        names.update(code.co_names)
        yield code.co_consts
    yield function.__defaults__
    for cell in function.__closure__ or ():
        with suppress(ValueError):  # it has no value yet
            yield cell.cell_contents
    for name in names:
        named = function.__globals__.get(name)
        yield [vars(named).get(each) for each in names] if isinstance(named, ModuleType) else named


def _is_own(module: str | None, package: str) -> bool:
    """Whether it is the catalog's, and no library's."""
    if _package(module) == package:
        return True
    file = getattr(sys.modules.get(module or ""), "__file__", None)
    return bool(file) and _package(module) != "trueup" and not str(file).startswith(_LIBRARIES)


def _package(module: str | None) -> str:
    return (module or "").partition(".")[0]
