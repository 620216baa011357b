"""A stack from a file of any format."""

import gc
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from trueup.files import python_stack, yaml_stack
from trueup.model.errors import InputError, Problem
from trueup.model.mark import is_instance_id
from trueup.model.spec import StackSpec
from trueup.provider.connection import Providers

_MANY = 5000


def load_stack(file: Path, given: Mapping[str, Any], providers: Providers) -> StackSpec:
    """The stack carries its mistakes, so that the plan can report them together with its own."""
    if is_saved_plan(file):
        raise InputError(f"{file} is a saved plan, which only `apply` takes")
    if file.suffix == ".py":
        stack = python_stack.load(file, given)
    else:
        stack = yaml_stack.load(file, given, providers)
    if len(stack.entries) > _MANY:
        gc.collect()  # the readers refer to each other, and hold the parsed files
    if is_instance_id(stack.name):
        message = "stack: UUIDs are reserved for the instances of services. Choose another name."
        stack.problems.append(Problem(message, stack.origin(())))
    return stack


def is_saved_plan(path: Path) -> bool:
    with suppress(OSError):
        if path.is_file():  # a look into a pipe would use it up
            with path.open("rb") as file:
                return b'"trueup_plan"' in file.read(64).replace(b"\0", b"")
    return False
