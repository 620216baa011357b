"""Keeping secrets and escape codes out of what is printed."""

import base64
import json
import re
import threading
from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from trueup.model.change import HIDDEN
from trueup.model.errors import Problem

# Masking a shorter text would riddle the output, and so give the text away.
_SHORTEST = 4
# In lower case, as in a host name, a shorter one could be a common word.
_SHORTEST_IN_LOWER_CASE = 12
_STRING = r'"((?:[^"\\]|\\.)*+)"'
_STRINGS = re.compile(rf"{_STRING}(?: {_STRING})*")
"""Text as a zone file has it: in quoted pieces, with escapes such as `\\"` and `\\010`."""
_ESCAPE = re.compile(rb"\\([01]\d\d|2[0-4]\d|25[0-5]|.)")


class Mask:
    def __init__(self, secrets: Iterable[str] = (), keys: Iterable[str] = ()) -> None:
        """What a map has under one of `keys` is hidden whole, whatever it is."""
        self._keys = frozenset(keys)
        self._texts: list[str] = []
        """The shortest first. It is replaced, never changed, since threads share a mask."""
        self._lock = threading.Lock()
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        texts = {secret for secret in secrets if len(secret) >= _SHORTEST}
        quoted = [text for text in texts if not text.isalnum()]
        encoded = {base64.b64encode(text.encode(errors="replace")).decode() for text in texts}
        texts |= {text.lower() for text in texts if len(text) >= _SHORTEST_IN_LOWER_CASE}
        texts |= encoded | {repr(text)[1:-1] for text in texts}  # as an exception quotes it
        texts |= {json.dumps(t, ensure_ascii=e)[1:-1] for t in quoted for e in (True, False)}
        with self._lock:
            self._texts = sorted(texts.union(self._texts), key=len)

    def follow(self, sources: Collection[str], results: Iterable[str]) -> set[str]:
        """What is derived from a secret is one too. Returns the texts that are newly hidden."""
        made = {*results} - {*sources}
        if not (made and any(map(self.finds, sources))):
            return set()
        self.add(made)
        return made

    def __call__(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {k: HIDDEN if k in self._keys else self(item) for k, item in value.items()}
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, str):
            value = self._hide(value)
            if self._texts and ('" "' in value or "\\" in value):
                value = _STRINGS.sub(self._hide_in_pieces, value)
        elif type(value) in (int, float) and str(value) in self._within(str(value)):
            return HIDDEN
        return value

    def problem(self, problem: Problem) -> Problem:
        return replace(problem, message=self(problem.message))

    def finds(self, text: str) -> bool:
        return any(secret in text for secret in self._within(text))

    def _hide(self, text: str) -> str:
        for secret in reversed(self._within(text)):
            text = text.replace(secret, HIDDEN)
        return text

    def _hide_in_pieces(self, strings: re.Match[str]) -> str:
        """A secret that is split or escaped is hidden together with the text around it."""
        return HIDDEN if self.finds(_unquoted(strings[0])) else strings[0]

    def _within(self, text: str) -> list[str]:
        texts = self._texts
        return texts[: bisect_right(texts, len(text), key=len)]


def _unquoted(strings: str) -> str:
    def byte(escape: re.Match[bytes]) -> bytes:
        return bytes([int(escape[1])]) if len(escape[1]) == 3 else escape[1]

    joined = "".join(re.findall(_STRING, strings)).encode(errors="replace")
    return _ESCAPE.sub(byte, joined).decode(errors="replace")


def printable(text: str) -> str:
    """Names come from clouds and hosts, where anyone could put a terminal's codes in them."""
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)
