"""A stack from a file of any format."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from trueup.files import python_stack, yaml_stack
from trueup.model.description import Description
from trueup.model.provider import Providers


def load_stack(file: Path, given: Mapping[str, Any], providers: Providers) -> Description:
    """The stack carries its mistakes, so that the plan can report them together with its own."""
    if file.suffix == ".py":
        return python_stack.load(file, given)
    return yaml_stack.load(file, given, providers)
