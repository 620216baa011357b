"""Decides whether a host is well again after its services were started."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass

from trueup.model.errors import TrueupError
from trueup.upgrade.hosts.services import Services
from trueup.upgrade.hosts.shell import CommandFailed
from trueup.upgrade.waiting import ApiWaiter

Report = Callable[[], Awaitable[str | None]]
"""Asks the API, and returns what the host still lacks there."""


@dataclass(frozen=True)
class Health:
    services: Services
    waiter: ApiWaiter
    settle: float
    report: Report | None

    async def wait(self, names: Sequence[str], proven: Collection[str]) -> None:
        """Raises if a service dies, or the host is not well within the timeout. The report shows
        a crash loop of those that are `proven`, so they need not settle."""
        if unproven := [name for name in names if name not in proven]:
            await asyncio.gather(self._settle(unproven), self._first_report())
        await self.waiter.until(lambda: self._missing(names))
        await self._expect_running(names)

    async def _first_report(self) -> None:
        """So that a heartbeat that comes while the services settle counts."""
        if self.report:
            with contextlib.suppress(TrueupError):  # the wait asks again
                await self.report()

    async def _settle(self, names: Sequence[str]) -> None:
        """Under systemd, a service that crashes over and over is active at nearly any moment."""
        before = await self.services.lives(names)
        await asyncio.sleep(self.settle)
        await self._expect_running(names)
        after = await self.services.lives(names)
        await self._complain("keeps restarting", [n for n in names if before[n] != after[n]])

    async def _missing(self, names: Sequence[str]) -> str | None:
        await self._expect_running(names)
        return await self.report() if self.report else None

    async def _expect_running(self, names: Sequence[str]) -> None:
        running = await self.services.running(names)
        await self._complain("not running", [name for name in names if name not in running])

    async def _complain(self, fault: str, names: Sequence[str]) -> None:
        if names:
            raise CommandFailed(f"{fault}: {', '.join(names)}", await self.services.log(names))
