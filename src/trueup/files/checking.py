"""A rendered map, checked against its model, with each mistake at its place in the file."""

from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from trueup.files.document import locate
from trueup.files.loading import FAILED
from trueup.model.errors import KeyPath, Position, Problem
from trueup.model.validation import UNKNOWN_KEY, explain

M = TypeVar("M", bound=BaseModel)


def check(
    model: type[M],
    rendered: Any,
    written: Any,
    start: Position,
    report: Callable[[Problem], None],
    address: str | None = None,
    other_keys: tuple[str, ...] = (),
) -> M | None:
    """None if there are mistakes. `written` is the same map as the file has it, at `start`."""
    if isinstance(rendered, dict):
        known = model.__pydantic_fields__
        rendered = {k: v for k, v in rendered.items() if v is not None or k not in known}
    try:
        return model.model_validate(rendered)
    except ValidationError as error:
        for path, message in explain(error, model, other_keys):
            if not _reported(rendered, path):
                position = locate(written, path, start, key=message.startswith(UNKNOWN_KEY))
                report(Problem(message, position, address))
        return None


def _reported(value: Any, path: KeyPath) -> bool:
    for step in path:
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
    return value is FAILED
