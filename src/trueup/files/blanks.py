"""Keys that are written without a value, where leaving the key out would widen access."""

import typing
from collections.abc import Iterator
from typing import Any

from pydantic import BaseModel

from trueup.model.errors import KeyPath
from trueup.model.fields import NotBlank, alternatives, fields_of, is_model
from trueup.model.validation import dotted


def blanks(
    model: type[BaseModel], rendered: Any, path: KeyPath = ()
) -> Iterator[tuple[KeyPath, str]]:
    """Each such key in the rendered map, or in the items of its lists, with a message."""
    if not isinstance(rendered, dict):
        return
    declared = fields_of(model)
    for name, value in rendered.items():
        if name not in declared:
            continue
        field, at = declared[name], (*path, name)
        if value is None and (marker := field.marker(NotBlank)):
            yield at, marker.mistake(dotted(at))
        elif isinstance(value, list) and (item_model := _item_model(field.hint)):
            for index, item in enumerate(value):
                yield from blanks(item_model, item, (*at, index))


def _item_model(hint: Any) -> type[BaseModel] | None:
    for option in alternatives(hint):
        for argument in typing.get_args(option):
            if is_model(argument):
                model: type[BaseModel] = argument
                return model
    return None
