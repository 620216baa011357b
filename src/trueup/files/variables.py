"""The values of `--var` and `--var-file`."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from trueup.files import document
from trueup.model.errors import InputError, Position, Problem, did_you_mean


def given(assignments: Iterable[str] = (), files: Iterable[Path] = ()) -> dict[str, Any]:
    """Later files win over earlier ones, and `NAME=VALUE` over them all."""
    values: dict[str, Any] = {}
    problems: list[Problem] = []
    for file in files:
        content = document.load(file, problems)
        if isinstance(content, dict):
            values.update(content)
        elif content is not None:
            problems.append(Problem("expected a map of vars", Position(str(file))))
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if equals and name:
            values[name] = document.parse_argument(text, f"--var {name}", problems)
        else:
            problems.append(Problem("--var takes NAME=VALUE"))
    if problems:
        raise InputError(*problems)
    return values


def undeclared(values: Mapping[str, Any], declared: Iterable[str], file: str) -> list[Problem]:
    names = list(declared)
    return [
        Problem(
            f"var '{name}' is given but not declared.{did_you_mean(name, names)}", Position(file)
        )
        for name in values
        if name not in names
    ]
