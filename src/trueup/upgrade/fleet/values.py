"""Types of the values in fleet files and profiles."""

import re
import shlex
from collections.abc import Iterator
from itertools import product
from math import prod
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from trueup.model.scalars import typed
from trueup.model.values import Parsed

MAX_HOSTS = 10_000
_RANGE = re.compile(r"\[([0-9]{1,9}):([0-9]{1,9})\]")


def _matching(pattern: str, what: str) -> Parsed:
    """No pattern allows a leading dash, which a program would take for an option."""

    def parse(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(text)
        return text

    return Parsed(parse, what)


def _listed(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def _command(value: Any) -> list[str]:
    words = ["sh", "-c", value] if isinstance(value, str) else value
    if not (value and isinstance(words, list) and all(isinstance(word, str) for word in words)):
        raise ValueError("expected a shell command, or a list of a program and its arguments")
    if any("\0" in word for word in words):
        raise ValueError("a command cannot hold a null character")
    return [str(word) for word in words]


def _path(text: str) -> str:
    if not text or ".." in text.split("/") or not text.isprintable():
        raise ValueError("expected a path without '..'")
    return text


OneOrMore = BeforeValidator(_listed)

Word = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_-]*", "a name of letters, digits, - and _")]
Package = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_.+-]*(?<!-)", "a package's name")]
Service = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_.:@-]*", "a service's name")]
Version = Annotated[str, _matching(r"[0-9][A-Za-z0-9_.:+~^-]*", "a package version")]
Suite = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_./:-]*", "a suite's name")]
Release = Annotated[str, _matching(r"[A-Za-z0-9][A-Za-z0-9_.-]*", "a release such as 2025.1")]
FileName = Annotated[str, AfterValidator(_path)]
Command = Annotated[list[str], PlainValidator(_command)]
"""A program and its arguments. Text is a script for `sh`."""
Settings = Annotated[dict[str, Any], AfterValidator(typed)]

check_host_name = _matching(r"[A-Za-z0-9][A-Za-z0-9_.:-]*", "a host's name")


def title_of(command: list[str]) -> str:
    """The first line of a command, as it was written."""
    text = command[2] if command[:2] == ["sh", "-c"] and command[2:] else shlex.join(command)
    return text.strip().partition("\n")[0]


def expand(pattern: str) -> Iterator[str]:
    """`gtw[01:03]` is gtw01, gtw02 and gtw03. Raises ValueError."""
    pieces = _RANGE.split(pattern)
    bounds = list(zip(pieces[1::3], pieces[2::3], strict=True))
    if any(int(first) > int(last) for first, last in bounds):
        raise ValueError(f"the range in '{pattern}' counts down")
    if prod(int(last) - int(first) + 1 for first, last in bounds) > MAX_HOSTS:
        raise ValueError(f"'{pattern}' stands for more than {MAX_HOSTS:,} hosts")
    runs = [[str(n).zfill(len(a)) for n in range(int(a), int(b) + 1)] for a, b in bounds]
    for numbers in product(*runs):
        yield "".join(a + b for a, b in zip(pieces[::3], (*numbers, ""), strict=True))
