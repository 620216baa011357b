"""Values in JSON, which has no way of its own to say: read this text as its attribute's type."""

from typing import Any

from trueup.model.scalars import Plain

_PLAIN = "$plain"


def encoded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: encoded(item) for key, item in value.items()}
    if isinstance(value, list):
        return [encoded(item) for item in value]
    return {_PLAIN: str(value)} if isinstance(value, Plain) else value


def decoded(values: dict[str, Any]) -> dict[str, Any]:
    return {key: _decoded(item) for key, item in values.items()}


def _decoded(value: Any) -> Any:
    if isinstance(value, dict):
        plain = len(value) == 1 and isinstance(value.get(_PLAIN), str)
        return Plain(value[_PLAIN]) if plain else decoded(value)
    return [_decoded(item) for item in value] if isinstance(value, list) else value
