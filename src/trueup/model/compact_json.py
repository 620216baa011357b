"""JSON in which equal texts are one object, since a long list repeats its ids, times and states."""

import json
from typing import Any


def loads(text: bytes) -> Any:
    seen: dict[str, str] = {}

    def shared(item: dict[str, Any]) -> dict[str, Any]:
        for key, value in item.items():
            if isinstance(value, str):
                item[key] = seen.setdefault(value, value)
        return item

    return json.loads(text, object_hook=shared)
