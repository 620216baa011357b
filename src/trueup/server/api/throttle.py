"""Turning away a flood of failed logins, without a look at the database."""

import threading
import time
from collections import OrderedDict
from typing import TypeVar

FAILURES, WINDOW_SECONDS = 20, 60
_REMEMBERED = 10_000

T = TypeVar("T")


class Throttle:
    """A secret that has worked is never turned away, as many people can share one address."""

    def __init__(self) -> None:
        self._failures: OrderedDict[str, tuple[float, int]] = OrderedDict()
        self._proven: OrderedDict[str, None] = OrderedDict()
        self._lock = threading.Lock()

    def refuses(self, address: str, digest: str) -> bool:
        with self._lock:
            return digest not in self._proven and self._window(address)[1] >= FAILURES

    def note(self, address: str, digest: str, succeeded: bool) -> None:
        with self._lock:
            if succeeded:
                _remember(self._proven, digest, None)
            else:
                self._proven.pop(digest, None)
                since, count = self._window(address)
                _remember(self._failures, address, (since, count + 1))

    def _window(self, address: str) -> tuple[float, int]:
        now = time.monotonic()
        since, count = self._failures.get(address, (now, 0))
        return (since, count) if now - since < WINDOW_SECONDS else (now, 0)


def _remember(recent: OrderedDict[str, T], key: str, value: T) -> None:
    recent[key] = value
    recent.move_to_end(key)
    if len(recent) > _REMEMBERED:
        recent.popitem(last=False)
