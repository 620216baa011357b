"""Keeping secrets and escape codes out of what is printed."""

import base64
from collections.abc import Iterable
from typing import Any

from trueup.model.change import HIDDEN

# Masking a shorter text would riddle the output, and so give the text away.
_SHORTEST = 4


class Mask:
    def __init__(self, secrets: Iterable[str] = (), keys: Iterable[str] = ()) -> None:
        """What a map has under one of `keys` is hidden whole, whatever it is."""
        self._keys = frozenset(keys)
        texts = {secret for secret in secrets if len(secret) >= _SHORTEST}
        encoded = {base64.b64encode(text.encode(errors="replace")).decode() for text in texts}
        texts |= encoded | {repr(text)[1:-1] for text in texts}  # as an exception quotes it
        self._texts = sorted(texts, key=len, reverse=True)

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: HIDDEN if k in self._keys else self(item) for k, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, str):
            for text in self._texts:
                value = value.replace(text, HIDDEN)
        return value

    def finds(self, text: str) -> bool:
        return any(secret in text for secret in self._texts)


def printable(text: str) -> str:
    """Names come from clouds and hosts, where anyone could put a terminal's codes in them."""
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)
