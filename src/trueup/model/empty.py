"""Defaults that all objects share, since a large plan has half a million empty lists and maps.

Their types let nothing change them. Unlike a tuple, they equal the empty lists of stored JSON.
"""

from collections.abc import Mapping, Sequence
from typing import Any

_LIST: Sequence[Any] = []
_MAP: Mapping[Any, Any] = {}


def no_items() -> Sequence[Any]:
    return _LIST


def no_keys() -> Mapping[Any, Any]:
    return _MAP
