"""What the classes of checked input say about themselves."""

import ast
import inspect
import itertools
import textwrap
import typing
from collections.abc import Iterator
from functools import cache
from typing import Any

from pydantic import BaseModel, BeforeValidator

from trueup.model.fields import Derived, Field, Place, fields_of, is_model
from trueup.model.resource import Ref, Reference

_PLACE = "Where it lives. By default, the one that its block connects to."


def summary(model: type[BaseModel]) -> str:
    """Its own docstring, not one that it inherits."""
    return " ".join((model.__doc__ or "").split())


def field_docs(model: type[BaseModel]) -> dict[str, str]:
    """pydantic can read these too, but it would then parse the source at every start."""
    bases = reversed(model.__mro__[: model.__mro__.index(BaseModel)])
    places = {name: _PLACE for name, field in fields_of(model).items() if field.has(Place)}
    return places | {name: text for base in bases for name, text in _own_docs(base).items()}


def written_fields(model: type[BaseModel]) -> dict[str, Field]:
    """Those that a file can have."""
    return {name: field for name, field in fields_of(model).items() if not field.has(Derived)}


def nested_models(model: type[BaseModel]) -> list[type[BaseModel]]:
    """The classes of the maps inside its fields, at any depth."""
    found = [model]
    for each in found:
        for field in written_fields(each).values():
            found += (inner for inner in _models_in(field.hint) if inner not in found)
    return found[1:]


def _models_in(hint: Any) -> Iterator[type[BaseModel]]:
    if is_model(hint):
        yield hint
    elif isinstance(hint, Reference) and hint.query:
        yield hint.query
    elif isinstance(hint, BeforeValidator):
        yield from _models_in(hint.json_schema_input_type)
    elif typing.get_origin(hint) is not Ref:
        for argument in typing.get_args(hint):
            yield from _models_in(argument)


@cache
def _own_docs(model: type) -> dict[str, str]:
    try:
        definition = ast.parse(textwrap.dedent(inspect.getsource(model))).body[0]
    except OSError:  # installed without its source
        return {}
    assert isinstance(definition, ast.ClassDef)
    docs = {}
    for statement, following in itertools.pairwise(definition.body):
        match statement, following:
            case ast.AnnAssign(target=ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = " ".join(text.split())
    return docs
