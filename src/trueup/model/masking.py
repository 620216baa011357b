"""Keeping secrets and escape codes out of what is printed."""

import base64
import json
import threading
from bisect import bisect_right
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any

from trueup.model.change import HIDDEN
from trueup.model.errors import Problem

# Masking a shorter text would riddle the output, and so give the text away.
_SHORTEST = 4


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
            for text in reversed(self._within(value)):
                value = value.replace(text, HIDDEN)
        elif type(value) in (int, float) and str(value) in self._within(str(value)):
            return HIDDEN
        return value

    def problem(self, problem: Problem) -> Problem:
        return replace(problem, message=self(problem.message))

    def finds(self, text: str) -> bool:
        return any(secret in text for secret in self._within(text))

    def _within(self, text: str) -> list[str]:
        texts = self._texts
        return texts[: bisect_right(texts, len(text), key=len)]


def printable(text: str) -> str:
    """Names come from clouds and hosts, where anyone could put a terminal's codes in them."""
    return "".join(c if c.isprintable() or c == "\t" else ascii(c)[1:-1] for c in text)
