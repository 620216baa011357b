"""Takes one host through its steps, and back again if one fails."""

import contextlib
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from trueup.model.errors import TrueupError
from trueup.upgrade import configuration, ini
from trueup.upgrade.hosts import files
from trueup.upgrade.hosts.packages import PackageChange
from trueup.upgrade.hosts.shell import Unreachable
from trueup.upgrade.journal import HostJournal
from trueup.upgrade.ovn.chassis import GatewayChassis
from trueup.upgrade.plan import Work
from trueup.upgrade.steps import HALTED, HALTING, OUT_OF_SERVICE, STEPS
from trueup.upgrade.survey import request_of
from trueup.upgrade.turn import HostFailed, HostTurn, RolloutContext


class HostUpgrade(HostTurn):
    def __init__(
        self, context: RolloutContext, work: Work, peers: Mapping[str, "HostUpgrade"]
    ) -> None:
        """`peers` has all the application's hosts in this run."""
        application, finding = context.application, work.finding
        own = finding.journal or HostJournal(application=application.name, owed=finding.owed)
        super().__init__(context, work, own)
        self._peers = peers
        self._opened = False
        self._chassis = GatewayChassis(context.ovn, own, self._save, self._waiter)
        self._services = [*finding.contents.services, *finding.contents.retired]
        server = application.server_contents(finding.member, self._host.system)
        self._server_services = [*server.services, *server.retired]
        self._paths = [
            configuration.path_of(application, f) for f in finding.contents.configuration
        ]

    async def run(self) -> None:
        """Raises HostFailed."""
        actions = {
            "download": self._download,
            "migrate_old_data": self._migrate_data,
            "before_host": self._before_host,
            "drain": self._drain,
            "disable": self._disable,
            "stop": self._stop,
            "packages": self._packages,
            "configuration": self._configuration,
            "expand": self._expand,
            "check": self._check,
            "stop_others": self._stop_others,
            "contract": self._contract,
            "start": self._start,
            "healthy": self._healthy,
            "enable": self._enable,
            "return": self._return,
            "after_host": self._after_host,
        }
        try:
            await self._open()
            for step in self._work.steps:
                await self._take(step, actions[step])
            if not self._context.single_steps:
                self._journal.state = "done"
                self._journal.owed = sorted({*self._journal.owed, *self._work.owes})
                await self._save()
        except TrueupError as error:
            failure = self._masked(f"{self._step} failed: {error}")
            self._say("failed", self._masked(str(error)))
            if isinstance(error, Unreachable) or not self._opened:
                outcome = "is as it was left; the next run resumes there"
            else:
                outcome = self._masked(await self._recover(failure))
            name = self._work.name
            raise HostFailed(f"{name}: {failure}\n{name} {outcome}") from None

    async def _take(self, step: str, action: Callable[[], Awaitable[None]]) -> None:
        self._step = step
        self._say("started")
        await action()
        if step in STEPS and not self._context.single_steps:
            self._journal.forget(step)
            self._journal.done.append(step)
        await self._save()
        self._say("done")

    async def _open(self) -> None:
        """Note what a rollback needs. What an earlier run noted stands."""
        if self._opened:
            return
        own, finding = self._journal, self._finding
        if finding.journal is None:
            own.running = await self._host.services.running(self._services)
        if own.goal != finding.goal:
            own.done = [step for step in own.done if step in OUT_OF_SERVICE]
        own.changes = await self._all_changes()
        own.state, own.error, own.goal = "upgrading", None, finding.goal
        own.platform, own.versions = self._host.platform, finding.versions
        own.request = request_of(self._application)
        own.agent_host = self._work.agent_host or own.agent_host
        own.agents = sorted({*own.agents, *self._work.agents})
        own.records = self._work.records
        own.migrates |= self._work.migrates
        await files.back_up(self._host.shell, self._paths, own.backup)
        await self._save()
        self._opened = True

    async def _all_changes(self) -> dict[str, PackageChange]:
        """From before the first attempt to after this one."""
        earlier, planned = self._journal.changes, self._finding.changes
        if not (earlier or planned):
            return {}
        # Read anew, since an application before this one may share packages with it.
        installed = (await self._host.packages.state()).installed
        before = installed | {name: change.before for name, change in earlier.items()}
        after = installed | {name: change.after for name, change in planned.items()}
        return {
            n: PackageChange(before.get(n), new) for n, new in after.items() if before.get(n) != new
        }

    # The steps. Each can be repeated from any point.

    async def _download(self) -> None:
        await self._host.packages.download(
            self._finding.changes, self._application.spec.packages.suite
        )

    async def _drain(self) -> None:
        # One at a time also keeps a server from moving to a host that has found itself empty.
        async with self._context.placing:
            if self._compute:
                await self._compute.drain()
            elif self._journal.agent_host:
                await self._agents.drain(self._work.hints)
        if self._work.chassis:
            await self._chassis.drain(self._work.chassis)

    async def _disable(self) -> None:
        await super()._disable()
        if self._journal.agent_host:
            async with self._context.placing:
                await self._agents.disable(self._work.hints)

    async def _stop(self) -> None:
        """A service with a graceful stop runs on until `start` restarts it."""
        self._journal.stopped = True
        await self._save()
        wanted = self._finding.contents.services
        running_on = [name for name in wanted if name in self._graceful]
        await self._stop_services([name for name in self._services if name not in running_on])

    async def _packages(self) -> None:
        self._journal.touched = True
        await self._save()
        changes = self._finding.changes
        await self._host.packages.install(changes, self._application.spec.packages.suite)
        await self._expect({name: change.after for name, change in changes.items()}.items())
        await self._expect_new_services()
        for path in await self._host.packages.unmerged(self._paths):
            self._say("note", f"kept the edited file; the package's is {path}")

    async def _configuration(self) -> None:
        self._journal.touched = True
        await self._save()
        for path, text in self._finding.rendered.items():
            if await files.read(self._host.shell, path) != text:
                await files.write(self._host.shell, path, text)
        if pin := self._finding.pin:  # read anew, since the packages may have changed the file
            path = configuration.path_of(self._application, pin.file)
            text = await files.read(self._host.shell, path) or ""
            await files.write(self._host.shell, path, ini.with_default(text, pin.option, pin.value))

    async def _expand(self) -> None:
        await self._database.run(self._database.commands.expand)

    async def _check(self) -> None:
        for warning in await self._database.check():
            self._say("note", self._masked(warning))

    async def _stop_others(self) -> None:
        # First, so that the history names them even if the run is killed meanwhile.
        self._say("note", f"{HALTED}{', '.join(self._work.stops)}")
        for name in self._work.stops:
            self._context.outdated.add(name)
            await self._peers[name]._halt(outdated=True)

    async def _contract(self) -> None:
        if not await self._database.contract_is_pending():
            return
        names = [
            m.name for m in self._application.members.values() if self._application.is_server(m)
        ]
        if left_out := [name for name in names if name not in self._peers]:
            raise TrueupError(
                f"a database migration (`contract`) is pending, for which all servers must stop. "
                f"Add {', '.join(left_out)} to --limit"
            )
        servers = [self._peers[name] for name in names]
        self._say("busy", f"{HALTING}{', '.join(names)}")
        try:
            for server in servers:
                await server._halt()
        except TrueupError:
            for server in servers:
                if server is not self:
                    await server._unhalt()
            raise
        for server in servers:
            server._journal.contracted = True
            await server._save()
        if others := [name for name in names if name != self._work.name]:
            self._say("note", f"{HALTED}{', '.join(others)}")
        await self._database.run(self._database.commands.contract)

    async def _start(self) -> None:
        await self._restart(self._finding.contents.services)
        self._context.outdated.discard(self._work.name)

    async def _enable(self) -> None:
        await super()._enable()
        if self._journal.agent_host:
            await self._agents.enable()

    async def _return(self) -> None:
        await self._chassis.take_back()
        if self._application.spec.drain == "return":
            await self._agents.take_back()

    # What the steps share.

    async def _expect(self, versions: Iterable[tuple[str, str]]) -> None:
        installed = (await self._host.packages.state()).installed
        for name, version in versions:
            if installed.get(name) != version:
                raise TrueupError(
                    f"the package {name} should now be at {version}, but is at "
                    f"{installed.get(name, 'none')}"
                )

    async def _expect_new_services(self) -> None:
        """Now, since by `start` the database may be migrated, with no way back."""
        new = self._finding.new_services
        existing = await self._host.services.existing(new) if new else []
        if absent := ", ".join(name for name in new if name not in existing):
            raise TrueupError(
                f"no package brought the service {absent}. "
                "Correct the role's `packages` or `services`."
            )

    async def _stop_services(self, names: Sequence[str]) -> None:
        await self._host.services.stop(names, self._application.timeout, self._graceful)

    async def _start_services(self, names: Sequence[str]) -> None:
        preparations = self._application.profile.before_start
        await self._commands(preparations[name] for name in names if name in preparations)
        await self._host.services.start(names, self._application.timeout, self._graceful)

    async def _halt(self, outdated: bool = False) -> None:
        """Stop only what uses the database. The host's agents go on until its own turn."""
        await self._open()
        self._journal.stopped = True
        self._journal.outdated |= outdated
        await self._save()
        await self._stop_services(self._server_services)

    async def _unhalt(self) -> None:
        """Also after a halt in an earlier run."""
        own = self._journal
        if own.stopped and not (own.contracted or own.touched):
            with contextlib.suppress(TrueupError):
                await self._start_services([n for n in self._server_services if n in own.running])
                self._context.outdated.discard(self._work.name)
                own.outdated = False
                own.state = own.state if own.done or own.prepared else "rolled_back"
                await self._save()

    async def _restart(self, names: Sequence[str]) -> None:
        """Stops first, since a reboot between two runs may have started the old code."""
        await self._stop()
        await self._start_services([name for name in names if name in self._server_services])
        if self._have_agents(names):
            await self._agents.note_starts()
        await self._start_services([name for name in names if name not in self._server_services])
        if self._have_agents(self._graceful.keys() & names):
            await self._agents.note_heartbeats()

    # Failure.

    async def _recover(self, failure: str) -> str:
        """Go back where that is safe. Returns what became of the host."""
        own = self._journal
        own.state, own.error = "failed", failure
        if "healthy" in own.done:
            outcome = "runs the new version; the next run takes its remaining steps"
        elif self._context.single_steps:
            outcome = "is not rolled back, because of --only"
        elif own.contracted:
            own.forget("start")
            outcome = (
                "stays out of service: the database is contracted, and the old version may not "
                "fit it. Mend the cause and run again."
            )
        elif own.outdated:
            own.forget("start")
            outcome = (
                "stays out of service: its old version cannot run beside the upgraded hosts. "
                "Mend the cause and run again."
            )
        else:
            try:
                await self._take("rollback", self._roll_back)
                own.state, outcome = "rolled_back", "is back in service with its old version"
            except TrueupError as error:
                self._say("failed", self._masked(str(error)))
                outcome = f"stays drained, because going back failed too: {error}"
        own.error = f"{failure}\n{self._work.name} {self._masked(outcome)}"
        with contextlib.suppress(TrueupError):  # if the disk is full, the outcome matters more
            await self._save()
        return outcome

    async def _roll_back(self) -> None:
        own = self._journal
        own.done = [step for step in own.done if step in OUT_OF_SERVICE]
        if own.stopped:
            await self._stop()
        for name in self._work.stops:
            await self._peers[name]._unhalt()
        if own.touched:
            await self._save()
            await files.restore(self._host.shell, self._paths, own.backup)
            if own.changes:
                await self._host.packages.revert(own.changes)
                await self._expect((name, old) for name, (old, _) in own.changes.items() if old)
                # Before, so that the old packages find their files; after, as they may write them.
                await files.restore(self._host.shell, self._paths, own.backup)
        if own.stopped:
            await self._stop_services([n for n in self._services if n not in own.running])
            await self._restart(own.running)
            await self._await_health(own.running)
        own.done = []
        await self._save()
        await self._enable()
        if own.agent_host:
            await self._return()
        if own.prepared:
            await self._after_host()
