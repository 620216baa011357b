"""Takes one host through its steps, and back again if one fails."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field

from trueup.model.errors import TrueupError
from trueup.upgrade import configuration, journal
from trueup.upgrade.events import Listener, StepState, UpgradeEvent
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.fleet.values import title_of
from trueup.upgrade.health import Health
from trueup.upgrade.hosts import files
from trueup.upgrade.hosts.packages import PackageChange
from trueup.upgrade.hosts.shell import Unreachable, sh, within
from trueup.upgrade.journal import HostJournal
from trueup.upgrade.masking import mask
from trueup.upgrade.neutron.agents import Agents
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.waiting import ApiWaiter
from trueup.upgrade.ovn.chassis import GatewayChassis
from trueup.upgrade.ovn.databases import OvnDatabases
from trueup.upgrade.plan import Work
from trueup.upgrade.steps import OUT_OF_SERVICE, STEPS
from trueup.upgrade.survey import request_of


class HostFailed(TrueupError):
    """Says which step failed, with what output, and what became of the host."""


@dataclass
class RolloutContext:
    """What the hosts of one application share during a run."""

    application: Application
    neutron: Neutron
    ovn: OvnDatabases
    listen: Listener
    single_steps: bool
    """Under `--only`, steps are not ticked off, and nothing is rolled back."""
    upgrades: dict[str, "HostUpgrade"] = field(default_factory=dict)
    placing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by the one host that is choosing places for its routers."""


class HostUpgrade:
    def __init__(self, context: RolloutContext, work: Work) -> None:
        self._context = context
        self._application = application = context.application
        self._work = work
        self._finding = finding = work.finding
        self._host = finding.host
        self._step = "journal"
        self._journal = finding.journal or HostJournal(application=application.name)
        self._opened = False
        self._waiter = ApiWaiter(application.timeout, lambda text: self._say("busy", text))
        self._agents = Agents(context.neutron, self._journal, self._save, self._waiter)
        self._chassis = GatewayChassis(context.ovn, self._journal, self._save, self._waiter)
        self._graceful = application.profile.graceful_stop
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
            "before_host": self._before_host,
            "drain": self._drain,
            "disable": self._disable,
            "stop": self._stop,
            "packages": self._packages,
            "configuration": self._configuration,
            "expand": self._expand,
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

    def _say(self, state: StepState, detail: str = "") -> None:
        self._context.listen(
            UpgradeEvent(self._application.name, self._work.name, self._step, state, detail)
        )

    def _masked(self, text: str) -> str:
        return mask(text, configuration.secrets_of(self._application, self._finding.member))

    async def _save(self) -> None:
        await journal.write(self._host.shell, self._journal)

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

    async def _before_host(self) -> None:
        self._journal.prepared = True
        await self._save()
        for hooks in self._application.hooks(self._finding.member):
            await self._commands(hooks.before_host)

    async def _drain(self) -> None:
        async with self._context.placing:
            await self._agents.drain(self._work.hints)
        if self._work.chassis:
            await self._chassis.drain(self._work.chassis)

    async def _disable(self) -> None:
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

    async def _expand(self) -> None:
        await self._migrate(self._application.profile.database.expand)

    async def _contract(self) -> None:
        if not await self._contract_is_pending():
            return
        names = [
            m.name for m in self._application.members.values() if self._application.is_server(m)
        ]
        if left_out := [name for name in names if name not in self._context.upgrades]:
            raise TrueupError(
                f"a contract is pending, which needs all servers. "
                f"Add {', '.join(left_out)} to --limit"
            )
        servers = [self._context.upgrades[name] for name in names]
        self._say("busy", f"stopping all servers: {', '.join(names)}")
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
            self._say("note", f"stopped until their own turn: {', '.join(others)}")
        await self._migrate(self._application.profile.database.contract)

    async def _start(self) -> None:
        await self._restart(self._finding.contents.services)

    async def _healthy(self) -> None:
        await self._await_health(self._finding.contents.services)

    async def _enable(self) -> None:
        await self._agents.enable()

    async def _return(self) -> None:
        await self._chassis.take_back()
        if self._application.spec.drain == "return":
            await self._agents.take_back()

    async def _after_host(self) -> None:
        for hooks in reversed(self._application.hooks(self._finding.member)):
            await self._commands(hooks.after_host)

    # What the steps share.

    async def _commands(self, commands: Iterable[list[str]]) -> None:
        timeout = self._application.timeout
        for command in commands:
            script = sh("TRUEUP_HOST={} {}", self._work.name, within(timeout, command))
            await self._host.shell.change(f"`{title_of(command)}`", script)

    async def _expect(self, versions: Iterable[tuple[str, str]]) -> None:
        installed = (await self._host.packages.state()).installed
        for name, version in versions:
            if installed.get(name) != version:
                raise TrueupError(f"{name} is at {installed.get(name)}, not {version}")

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
        await self._host.services.start(names, self._application.timeout, self._graceful)

    async def _migrate(self, command: list[str] | None) -> None:
        if command:
            await self._host.shell.change(command[0], sh("{}", command))

    async def _contract_is_pending(self) -> bool:
        database = self._application.profile.database
        if database.pending is None:
            return True
        result = await self._host.shell.detached(sh("{}", database.pending))
        if database.pending_says not in result.output:
            result.checked(database.pending[0])
        return result.status != 0

    async def _halt(self) -> None:
        """Stop only what uses the database. The host's agents go on until its own turn."""
        await self._open()
        self._journal.stopped = True
        await self._save()
        await self._stop_services(self._server_services)

    async def _unhalt(self) -> None:
        if self._opened and not self._journal.contracted:
            ran = [name for name in self._server_services if name in self._journal.running]
            with contextlib.suppress(TrueupError):
                await self._start_services(ran)

    async def _restart(self, names: Sequence[str]) -> None:
        """Stops first, since a reboot between two runs may have started the old code."""
        await self._stop()
        await self._start_services([name for name in names if name in self._server_services])
        if self._have_agents(names):
            await self._agents.note_starts()
        await self._start_services([name for name in names if name not in self._server_services])
        if self._have_agents(self._graceful.keys() & names):
            await self._agents.note_heartbeats()

    def _have_agents(self, services: Iterable[str]) -> bool:
        """Whether any of these services reports to Neutron."""
        return bool(self._journal.agent_host and self._application.binaries_of(services))

    async def _await_health(self, names: Sequence[str]) -> None:
        agents = self._agents if self._have_agents(names) else None
        serves = self._server_services and self._application.profile.api
        api = self._context.neutron if serves else None
        await Health(self._application, self._host.services, self._waiter, agents, api).wait(names)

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
        if own.agent_host:
            await self._enable()
            await self._return()
        if own.prepared:
            await self._after_host()
