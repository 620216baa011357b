"""Decides whether a host is well again after its services were started."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass

from trueup.upgrade.fleet.model import Application
from trueup.upgrade.hosts.services import Services
from trueup.upgrade.hosts.shell import CommandFailed
from trueup.upgrade.neutron.agents import Agents
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.waiting import ApiWaiter


@dataclass(frozen=True)
class Health:
    application: Application
    services: Services
    waiter: ApiWaiter
    agents: Agents | None
    """If the host has any that must report in."""
    api: Neutron | None
    """If the host serves it."""

    async def wait(self, names: Sequence[str]) -> None:
        """Raises if a service dies, or the host is not well within the timeout."""
        profile = self.application.profile
        # OVN's heartbeat does not tell a restart, so a crash loop could still send one.
        reporting = profile.agents.keys() - profile.graceful_stop.keys() if self.agents else set()
        if without_heartbeat := [name for name in names if name not in reporting]:
            await self._settle(without_heartbeat)
        await self.waiter.until(lambda: self._missing(names))
        await self._expect_running(names)

    async def _settle(self, names: Sequence[str]) -> None:
        """Under systemd, a service that crashes over and over is active at nearly any moment."""
        before = await self.services.lives(names)
        await asyncio.sleep(float(self.application.spec.settle))
        await self._expect_running(names)
        after = await self.services.lives(names)
        await self._complain("keeps restarting", [n for n in names if before[n] != after[n]])

    async def _missing(self, names: Sequence[str]) -> str | None:
        await self._expect_running(names)
        if self.agents:
            return await self.agents.silent(self.application.binaries_of(names))
        if self.api:
            await self.api.call("GET", "/extensions")
        return None

    async def _expect_running(self, names: Sequence[str]) -> None:
        running = await self.services.running(names)
        await self._complain("not running", [name for name in names if name not in running])

    async def _complain(self, fault: str, names: Sequence[str]) -> None:
        if names:
            raise CommandFailed(f"{fault}: {', '.join(names)}", await self.services.log(names))
