"""When to ask after the objects that steps wait for. One call serves all waiters of a kind."""

import time
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from trueup.provider.writes import Until

T = TypeVar("T")
Subject = tuple[str, str]
"""A block and a kind."""

SHORTEST, LONGEST = 0.25, 10.0
WHILE_BUSY = 3.0


@dataclass(eq=False)
class Waiter(Generic[T]):
    task: T
    until: Until
    since: float = field(default_factory=time.monotonic)


class Poller(Generic[T]):
    def __init__(self) -> None:
        self._waiters: defaultdict[Subject, list[Waiter[T]]] = defaultdict(list)
        self._started: dict[Subject, float] = {}
        self._last: dict[Subject, tuple[float, float]] = {}

    def __bool__(self) -> bool:
        return any(self._waiters.values())

    def add(self, subject: Subject, waiter: Waiter[T]) -> None:
        self._waiters[subject].append(waiter)

    def due(self, busy: bool) -> dict[Subject, float]:
        """When each kind should be polled next.

        The pause grows with the wait and with what a poll costs the cloud. While every worker is
        `busy`, an early answer would be of no use.
        """
        times = {}
        for subject, waiters in self._waiters.items():
            if waiters and subject not in self._started:
                ended, took = self._last.get(subject, (0.0, 0.0))
                start = max(ended, min(waiter.since for waiter in waiters))
                waited = start - max(waiter.since for waiter in waiters)
                pause = max(WHILE_BUSY if busy else SHORTEST, waited / 5, took * 3)
                times[subject] = start + min(pause, LONGEST)
        return times

    def start(self, subject: Subject) -> list[Waiter[T]]:
        """Take the waiters that this poll is for. One who comes later needs a later answer."""
        self._started[subject] = time.monotonic()
        return self._waiters.pop(subject)

    def end(self, subject: Subject) -> None:
        now = time.monotonic()
        self._last[subject] = (now, now - self._started.pop(subject))
