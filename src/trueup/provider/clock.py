"""A cloud's own time, so that the clocks of the machines that share a lease need not agree."""

import time
from email.utils import parsedate_to_datetime


class CloudClock:
    def __init__(self) -> None:
        self._reading: tuple[str, float] | None = None

    def set(self, date_header: str | None) -> None:
        if date_header:
            self._reading = date_header, time.monotonic()

    def now(self) -> float:
        """Unix time, to about a second."""
        if self._reading is None:
            return time.time()
        date, when = self._reading
        return parsedate_to_datetime(date).timestamp() + time.monotonic() - when
