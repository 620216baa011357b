"""A file's `inputs`: vars with a type."""

import json
from collections.abc import Sequence
from typing import Any, Literal

from pydantic import TypeAdapter, ValidationError

from trueup.model import facts
from trueup.model.resource import Model
from trueup.model.scalars import Plain, typed
from trueup.model.validation import describe, sketch

_SCALARS: dict[str, Any] = {"integer": int, "number": int | float, "boolean": bool}
_ADAPTERS: dict[str, TypeAdapter[Any]] = {}


class Input(Model):
    """A var that is checked. It is required unless it has a `default`, which may be null."""

    type: Literal["text", "integer", "number", "boolean", "list", "map"] | None = None
    """By default, any."""
    default: Any = None
    """Its value unless one is given."""
    choices: Sequence[Any] | None = None
    """The values that it may have."""
    description: str | None = None
    """What it is for."""
    secret: bool = False
    """Its value, and whatever is derived from that, is never printed or stored."""

    def checked(self, value: Any) -> Any:
        """The value as its type has it. Raises ValueError."""
        if facts.whole(value):
            return value
        value = self._of_type(value)
        if self.choices and not facts.pending(value):
            choices = [self._of_type(choice) for choice in self.choices]
            if typed(value) not in typed(choices):
                raise ValueError(self._expected(f"one of {', '.join(map(str, choices))}", value))
        return value

    def _of_type(self, value: Any) -> Any:
        if self.type in ("list", "map"):
            if not isinstance(value, list if self.type == "list" else dict):
                raise ValueError(self._expected(f"a {self.type}", value))
        elif self.type and isinstance(value, dict | list):
            raise ValueError(self._expected("text" if self.type == "text" else "one value", value))
        elif self.type == "text":
            return str(value) if isinstance(value, str) else json.dumps(value)
        elif self.type:
            if self.type not in _ADAPTERS:
                _ADAPTERS[self.type] = TypeAdapter(_SCALARS[self.type])
            try:
                return Plain(json.dumps(_ADAPTERS[self.type].validate_python(value)))
            except ValidationError as error:
                raise ValueError(describe(error.errors()[-1], hide=self.secret)) from None
        return value

    def _expected(self, what: str, found: Any) -> str:
        return f"expected {what}" + ("" if self.secret else f", found {sketch(found)}")
