"""Unquoted YAML scalars, which stay text until a field's type says how to read them."""

import re
from typing import Any

_BOOLEANS = {
    spelling: word == "true"
    for word in ("true", "false")
    for spelling in (word, word.title(), word.upper())
}
_DECIMAL = re.compile(r"[-+]?[0-9]{1,100}")
_PREFIXED = re.compile(r"0o[0-7]{1,100}|0x[0-9a-fA-F]{1,100}")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]{1,100}(\.[0-9]*)?)([eE][-+]?[0-9]{1,2})?")


class Plain(str):
    """An unquoted scalar."""

    __slots__ = ()

    def typed(self) -> bool | int | float | str:
        """Its meaning in YAML 1.2, for places that declare no type."""
        if self in _BOOLEANS:
            return _BOOLEANS[self]
        if _DECIMAL.fullmatch(self):
            return int(self)
        if _PREFIXED.fullmatch(self):
            return int(self, 0)
        return float(self) if _FLOAT.fullmatch(self) else str(self)


def typed(value: Any) -> Any:
    """A copy made of the built-in types, with every unquoted scalar read as YAML 1.2."""
    if isinstance(value, dict):
        return {str(key): typed(item) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item) for item in value]
    return value.typed() if isinstance(value, Plain) else value
