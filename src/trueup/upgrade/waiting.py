"""Polling, with a deadline and a word on what is missing."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from trueup.model.errors import TemporaryError, TrueupError
from trueup.model.values import clock


@dataclass(frozen=True)
class ApiWaiter:
    timeout: float
    say: Callable[[str], None]

    async def until(self, missing: Callable[[], Awaitable[str | None]]) -> None:
        """Return once `missing` names nothing. An API that is away for a while is waited for."""
        deadline, pause, said = time.monotonic() + self.timeout, 0.2, None
        while True:
            try:
                what = await missing()
            except TemporaryError as error:
                what = f"the API ({error})"
            if not what:
                return
            if time.monotonic() > deadline:
                raise TrueupError(f"waited {clock(self.timeout)} for {what}")
            if what != said:
                self.say(f"waiting for {what}")
            said = what
            await asyncio.sleep(pause)
            pause = min(pause * 1.3, 3)
