"""A stack from a file of any format."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any
from uuid import UUID

from trueup.files import python_stack, yaml_stack
from trueup.model.description import Description
from trueup.model.errors import Problem
from trueup.model.provider import Providers


def load_stack(file: Path, given: Mapping[str, Any], providers: Providers) -> Description:
    """The stack carries its mistakes, so that the plan can report them together with its own."""
    if file.suffix == ".py":
        stack = python_stack.load(file, given)
    else:
        stack = yaml_stack.load(file, given, providers)
    with suppress(ValueError):
        UUID(stack.name)
        message = "a UUID names the stack of a service's instance, so no file can take one"
        stack.problems.append(Problem(message, stack.origin(())))
    return stack
