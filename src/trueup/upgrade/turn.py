"""What a host's upgrade and its finishing share: the journal, hooks, restarts and health."""

import asyncio
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial

from trueup.model.errors import TrueupError
from trueup.upgrade import configuration, journal
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.database import Database
from trueup.upgrade.events import Listener, StepState, UpgradeEvent
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.fleet.values import title_of
from trueup.upgrade.health import Health, Report
from trueup.upgrade.heartbeats import Heartbeats
from trueup.upgrade.hosts.shell import sh, within
from trueup.upgrade.journal import HostJournal
from trueup.upgrade.masking import mask
from trueup.upgrade.neutron.agents import Agents
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.nova.client import Nova
from trueup.upgrade.nova.compute_host import ComputeHost
from trueup.upgrade.ovn.databases import OvnDatabases
from trueup.upgrade.plan import Work
from trueup.upgrade.waiting import ApiWaiter


class HostFailed(TrueupError):
    """Says which step failed, with what output, and what became of the host."""


@dataclass
class RolloutContext:
    """What the hosts of one application share during a run."""

    application: Application
    cloud: Cloud
    ovn: OvnDatabases
    listen: Listener
    single_steps: bool
    """Under `--only`, steps are not ticked off, and nothing is rolled back."""
    outdated: set[str] = field(default_factory=set)
    """The hosts that wait, stopped, for their turn."""
    placing: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by the one host that is choosing places for its routers or servers."""

    @property
    def api_is_up(self) -> bool:
        members = self.application.members.values()
        serving = {member.name for member in members if self.application.serves_api(member)}
        return not serving or bool(serving - self.outdated)


class HostTurn:
    def __init__(self, context: RolloutContext, work: Work, own: HostJournal) -> None:
        self._context = context
        self._application = application = context.application
        self._work = work
        self._finding = work.finding
        self._host = work.finding.host
        self._step = "journal"
        self._journal = own
        self._waiter = ApiWaiter(application.timeout, lambda text: self._say("busy", text))
        self._agents = Agents(Neutron(context.cloud), own, self._save, self._waiter)
        self._database = Database(self._host.shell, application.profile.database)
        self._graceful = application.profile.graceful_stop
        self._compute: ComputeHost | None = None
        if work.compute_host:
            self._compute = ComputeHost(Nova(context.cloud), work.compute_host, self._waiter)

    def _say(self, state: StepState, detail: str = "") -> None:
        self._context.listen(
            UpgradeEvent(self._application.name, self._work.name, self._step, state, detail)
        )

    def _masked(self, text: str) -> str:
        return mask(text, configuration.secrets_of(self._application, self._finding.member))

    async def _save(self) -> None:
        await journal.write(self._host.shell, self._journal)

    async def _before_host(self) -> None:
        self._journal.prepared = True
        await self._save()
        for hooks in self._application.hooks(self._finding.member):
            await self._commands(hooks.before_host)

    async def _after_host(self) -> None:
        for hooks in reversed(self._application.hooks(self._finding.member)):
            await self._commands(hooks.after_host)

    async def _commands(self, commands: Iterable[list[str]]) -> None:
        timeout = self._application.timeout
        for command in commands:
            script = sh("TRUEUP_HOST={} {}", self._work.name, within(timeout, command))
            await self._host.shell.change(f"`{title_of(command)}`", script)

    async def _disable(self) -> None:
        if self._compute:
            await self._compute.disable()

    async def _enable(self) -> None:
        if self._compute:
            await self._compute.enable()

    async def _migrate_data(self) -> None:
        await self._database.run(self._database.commands.migrate_data)

    async def _healthy(self) -> None:
        await self._await_health(self._finding.contents.services)

    def _have_agents(self, services: Iterable[str]) -> bool:
        """Whether any of these services reports to Neutron."""
        return bool(self._journal.agent_host and self._application.binaries_of(services))

    async def _await_health(self, names: Sequence[str]) -> None:
        application, cloud = self._application, self._context.cloud
        profile, binaries = application.profile, application.reported_by(names)
        expected = {b: listed for b, listed in self._work.records.items() if b in binaries}
        report: Report | None = None
        proven: set[str] = set()
        if self._have_agents(names):
            report = partial(self._agents.silent, binaries)
            # OVN's heartbeat does not tell a restart, so a crash loop could still send one.
            proven = profile.agents.keys() - profile.graceful_stop.keys()
        elif expected and self._context.api_is_up:
            report = Heartbeats(cloud, profile.api, expected).silent
        elif profile.api and application.serves_api(self._finding.member):
            report = partial(cloud.ping, profile.api)
        health = Health(self._host.services, self._waiter, float(application.spec.settle), report)
        await health.wait(names, proven)
