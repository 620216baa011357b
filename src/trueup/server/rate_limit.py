"""The limit on calls to each cloud, of which every process takes an equal share."""

import threading
import time
from collections.abc import Callable

_BURST_SECONDS = 1.0


class RateLimiter:
    def __init__(self, calls_a_second: float, processes: Callable[[], int]) -> None:
        self._rate, self._processes = calls_a_second, processes
        self._booked_until: dict[str, float] = {}
        self._lock = threading.Lock()

    def book(self, cloud: str, now: float) -> float:
        """How long the next call has to wait."""
        with self._lock:
            start = max(self._booked_until.get(cloud, now), now)
            self._booked_until[cloud] = start + self._processes() / self._rate
        return max(0.0, start - now - _BURST_SECONDS)

    def wait(self, cloud: str) -> None:
        time.sleep(self.book(cloud, time.monotonic()))
