"""What is left to do on a host once all of its application's hosts are upgraded."""

import contextlib

from trueup.model.errors import TrueupError
from trueup.upgrade import journal
from trueup.upgrade.hosts.shell import Unreachable
from trueup.upgrade.journal import HostJournal
from trueup.upgrade.plan import Work
from trueup.upgrade.turn import HostFailed, HostTurn, RolloutContext


async def finish(context: RolloutContext, work: Work) -> None:
    """Raises HostFailed. The journal is read anew, since the host's turn has changed it."""
    name = context.application.name
    own = await journal.read(work.finding.host.shell, name)
    await HostFinishing(context, work, own or HostJournal(application=name, state="done")).run()


class HostFinishing(HostTurn):
    """Nothing here is rolled back. What is owed stays so until all the steps have succeeded."""

    async def run(self) -> None:
        actions = {
            "before_host": self._before_host,
            "disable": self._disable,
            "restart": self._restart,
            "healthy": self._healthy,
            "enable": self._enable,
            "after_host": self._after_host,
            "migrate_data": self._migrate_data,
            "online_contract": self._online_contract,
        }
        own, steps = self._journal, self._work.steps
        try:
            if "restart" in steps:
                own.restarting, own.running = True, self._finding.contents.services
                await self._save()
            for self._step in steps:
                self._say("started")
                await actions[self._step]()
                self._say("done")
            if not self._context.single_steps:
                own.owed = [step for step in own.owed if step not in steps]
            own.restarting &= "restart" not in steps
            own.error = None
            await self._save()
        except TrueupError as error:
            self._say("failed", self._masked(str(error)))
            own.error = self._masked(
                f"{self._step} failed: {error}\n"
                f"{self._work.name} keeps the new version. Mend the cause and run again."
            )
            if not isinstance(error, Unreachable):
                with contextlib.suppress(TrueupError):
                    await self._save()
            raise HostFailed(f"{self._work.name}: {own.error}") from None

    async def _restart(self) -> None:
        names = self._finding.contents.services
        await self._host.services.restart(names, self._application.timeout, self._graceful)

    async def _online_contract(self) -> None:
        await self._database.run(self._database.commands.online_contract)
