"""A resource's values, as a kind is handed them."""

from typing import Any, Generic, cast

from pydantic import BaseModel

from trueup.model import facts
from trueup.model.fields import fields_of
from trueup.model.resource import Fields, R


class NotYetKnown(Exception):
    """The value holds a fact that is known only after apply."""


class Partial(Generic[R]):
    """The values that are wanted, or that an object has. Some may not be known yet."""

    __slots__ = ("_type", "fields")

    def __init__(self, type: type[R], fields: Fields) -> None:
        self._type = type
        self.fields = fields
        """By name, for code that treats all fields alike. A fact is text that is `pending`."""

    def __contains__(self, name: str) -> bool:
        """Whether the field is given, even if its value is not known yet."""
        return name in self.fields

    @property
    def resource(self) -> R:
        """Read-only. A reference is an id, or a token for that of an object yet to be made.

        Any other field that is not known yet raises NotYetKnown. The engine then keeps what the
        hook has yielded so far, and calls `validate` again before the write.
        """
        return cast(R, _View(self._type, self.fields))


class _View:
    """Building the model itself would check every value again, for each hook."""

    __slots__ = ("_fields", "_model")

    def __init__(self, model: type[BaseModel], fields: Fields) -> None:
        self._model, self._fields = model, fields

    def __getattr__(self, name: str) -> Any:
        if (declared := fields_of(self._model).get(name)) is None:
            raise AttributeError(f"{self._model.__name__} has no field '{name}'")
        if (value := self._fields.get(name)) is None:
            return None if declared.required else self._model.model_fields[name].default
        is_id = declared.references and not (declared.is_list and isinstance(value, str))
        if not is_id and facts.pending(value):
            raise NotYetKnown(name)
        if declared.model is None:
            return value
        if isinstance(value, list):
            return [_View(declared.model, item) for item in value]
        return _View(declared.model, value) if isinstance(value, dict) else value
