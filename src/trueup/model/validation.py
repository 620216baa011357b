"""pydantic's findings, in the words of someone who is editing a file."""

import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from trueup.model import facts
from trueup.model.errors import KeyPath, did_you_mean
from trueup.model.fields import Sensitive, alternatives, fields_of, is_model

_EXPECTED = {
    "bool": "true or false",
    "dict": "a map",
    "float": "a number",
    "int": "a whole number",
    "is": "a list",
    "list": "a list",
    "mapping": "a map",
    "model": "a map",
    "sequence": "a list",
    "string": "text",
}
UNKNOWN_KEY = "unknown key"


def explain(
    error: ValidationError, model: type[BaseModel], other_keys: tuple[str, ...] = ()
) -> Iterator[tuple[KeyPath, str]]:
    """Each mistake with its path. `other_keys` are also allowed beside the model's own."""
    for details in error.errors():
        path = details["loc"]
        if details["type"] == "extra_forbidden":
            keys = [*_keys_at(model, path[:-1]), *(other_keys if len(path) == 1 else ())]
            yield path, unknown_key(str(path[-1]), keys)
        elif details["type"] == "missing":
            yield path[:-1], f"'{path[-1]}' is required"
        else:
            field = fields_of(model).get(str(path[0])) if path else None
            message = describe(details, hide=bool(field and field.has(Sensitive)))
            yield path, f"{dotted(path)}: {message}" if path else message


def unknown_key(key: str, known: list[str]) -> str:
    hint = did_you_mean(key, known) or f" The keys here are: {', '.join(known)}."
    return f"{UNKNOWN_KEY} '{key}'.{hint}"


def dotted(path: KeyPath) -> str:
    return ".".join(map(str, path))


def describe(details: ErrorDetails, hide: bool = False) -> str:
    family, _, detail = details["type"].partition("_")
    found = "" if hide else f", found {sketch(details['input'])}"
    if family == "value":
        return details["msg"].removeprefix("Value error, ")
    if family in _EXPECTED and detail in ("type", "parsing", "str", "instance_of", "from_float"):
        return f"expected {_EXPECTED[family]}{found}"
    return details["msg"].replace("Input should be", "expected") + found


def sketch(value: object) -> str:
    """A value in a few words."""
    if isinstance(value, dict | list):
        return "a map" if isinstance(value, dict) else "a list"
    if value is None:
        return "nothing"
    text = facts.spelled(str(value))
    return (
        repr(text) if len(text) <= 60 else f"a text of {len(text)} characters"
    )  # a part could not be masked


def _keys_at(hint: Any, path: KeyPath) -> list[str]:
    keys: list[str] = []
    for option in alternatives(hint):
        if is_model(option) and not path:
            keys += fields_of(option)
        elif is_model(option) and path[0] in fields_of(option):
            keys += _keys_at(fields_of(option)[str(path[0])].hint, path[1:])
        elif path and (arguments := typing.get_args(option)):
            keys += _keys_at(arguments[-1], path[1:])
    return keys
