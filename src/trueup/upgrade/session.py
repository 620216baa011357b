"""Plan, run, status and verify for one fleet: what the command line calls."""

import asyncio
import threading
from collections.abc import Coroutine, Iterable
from dataclasses import replace
from typing import Any, Self, TypeVar

from trueup.model.errors import RefusedError, TemporaryError, TrueupError
from trueup.model.resource import dump
from trueup.openstack.client.api import OpenStackApi
from trueup.provider.connection import Access
from trueup.upgrade.census import Census
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.connections import Connections, on_each
from trueup.upgrade.events import Listener, UpgradeEvent
from trueup.upgrade.fleet.model import Application, Fleet
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.topology import Topology
from trueup.upgrade.ovn.databases import OvnDatabases
from trueup.upgrade.ovn.gateways import Gateways
from trueup.upgrade.plan import Stage, UpgradeOptions, UpgradePlan
from trueup.upgrade.planner import UpgradePlanner
from trueup.upgrade.rollout import Pause, roll_out
from trueup.upgrade.status import HostStatus, host_statuses
from trueup.upgrade.survey import ApplicationSurvey, survey
from trueup.upgrade.verify import Verifier

T = TypeVar("T")


class UpgradeSession:
    """Its event loop has a thread of its own, which keeps the locks while the caller asks."""

    def __init__(self, fleet: Fleet, access: Access) -> None:
        self._fleet = fleet
        self._sandbox = access.sandbox
        self._cloud = Cloud(lambda: OpenStackApi(dump(fleet.openstack), access))
        self._connections = Connections(fleet)
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._wait(self._close())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def connect(self, hosts: Iterable[str]) -> None:
        """A host that does not answer matters only to what needs it."""
        self._wait(self._connections.open(hosts))

    def lock(self, listen: Listener) -> None:
        self._wait(self._lock(listen))

    def plan(self, options: UpgradeOptions) -> UpgradePlan:
        """Raises RefusedError with every reason not to begin."""
        return self._wait(self._plan(options))

    def run(self, plan: UpgradePlan, listen: Listener, pause: Pause) -> bool:
        """Whether it came to the end."""
        hosts, verifier = self._connections.hosts, self._verifier(listen)
        return self._wait(roll_out(plan, self._cloud, hosts, verifier, listen, pause))

    def verify(self, listen: Listener) -> None:
        verifier = self._verifier(listen)
        self._wait(verifier.cloud(self._fleet.hosts))
        self._wait(verifier.own_checks(self._fleet.applications))

    def status(self) -> tuple[str | None, list[HostStatus]]:
        """Who runs an upgrade now, and where each host stands."""
        hosts = self._connections.hosts
        holders, _ = self._wait(on_each(hosts, lambda name: hosts[name].shell.holder()))
        holder = next(filter(None, holders.values()), None)
        return holder, [
            host_status
            for application in self._fleet.applications
            for host_status in self._wait(
                host_statuses(application, self._connections, bool(holder))
            )
        ]

    def _wait(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def _verifier(self, listen: Listener) -> Verifier:
        return Verifier(self._fleet, self._cloud, self._connections.hosts, listen, self._sandbox)

    async def _close(self) -> None:
        others = asyncio.all_tasks() - {asyncio.current_task()}
        for task in others:
            task.cancel()
        self._connections.close()
        await asyncio.gather(*others, asyncio.sleep(0.01), return_exceptions=True)

    async def _lock(self, listen: Listener) -> None:
        async def outwait(name: str) -> None:
            shell = self._connections.hosts[name].shell
            if await shell.is_busy():
                listen(
                    UpgradeEvent("", name, "resume", "busy", "waiting for the last run's command")
                )
                await shell.detached("true")

        await self._connections.lock()
        await on_each(self._connections.hosts, outwait)

    async def _plan(self, options: UpgradeOptions) -> UpgradePlan:
        fleet, hosts = self._fleet, self._connections.hosts
        selected = fleet.hosts.keys() if options.limit is None else options.limit
        surveys = [await survey(app, hosts, selected) for app in fleet.applications]
        try:
            cloud, topology, censuses = await self._read_cloud()
        except TemporaryError as error:
            if not (stage := _stopped_server(await self._stages(surveys, None, {}, options))):
                raise
            stage.notes.append(f"{error}. The rest is planned once this host is back.")
            return UpgradePlan(fleet.name, None, options, [stage], partial=True)
        return UpgradePlan(
            fleet.name, cloud, options, await self._stages(surveys, topology, censuses, options)
        )

    async def _read_cloud(self) -> tuple[str | None, Topology | None, dict[str, Census]]:
        """Raises TemporaryError if any of the applications' APIs is down."""
        name, topology, censuses = None, None, {}
        for application in self._fleet.applications:
            if application.profile.api == "neutron":
                topology = await Neutron(self._cloud).topology()
            elif application.profile.api:
                await self._cloud.ping(application.profile.api)
                censuses[application.name] = await Census.read(self._cloud, application)
            else:
                continue
            name, _ = await self._cloud.identity()
        return name, topology, censuses

    async def _read_gateways(self, application: Application, topology: Topology | None) -> Gateways:
        if not (topology and application.profile.api == "neutron" and application.spec.drain):
            return Gateways()
        if not any(agent.is_chassis for agent in topology.agents.values()):
            return Gateways()
        databases = OvnDatabases(application, self._connections.hosts)
        try:
            await databases.priorities("")  # shows that the northbound one answers too
            return Gateways(await databases.gateway_ports())
        except TrueupError as error:
            return Gateways(
                unreadable="its gateway ports cannot be moved without OVN's databases. Say under "
                f"`ovn` how to reach them, or set `drain: false`. The cause: {error}"
            )

    async def _stages(
        self,
        surveys: list[ApplicationSurvey],
        topology: Topology | None,
        censuses: dict[str, Census],
        options: UpgradeOptions,
    ) -> list[Stage]:
        planners = []
        for one in surveys:
            gateways = await self._read_gateways(one.application, topology)
            census = censuses.get(one.application.name)
            planners.append(UpgradePlanner(one, topology, options, gateways, census))
        stages = [planner.plan() for planner in planners]
        problems = [
            problem
            for problem in self._connections.failures
            if options.limit is None or problem.address in options.limit
        ]
        problems += [problem for planner in planners for problem in planner.problems]
        if problems:
            raise RefusedError(*problems)
        return stages


def _stopped_server(stages: list[Stage]) -> Stage | None:
    """The first host that an earlier run stopped, and that the API may be waiting for."""
    for stage in stages:
        for batch in stage.batches:
            for work in batch.hosts:
                journal, application = work.finding.journal, stage.application
                serves = application.uses_database(work.finding.member)
                stopped = journal and journal.stopped and "healthy" not in journal.done
                restarting = "restart" in work.steps and work.finding.is_restarting
                if (serves or not application.profile.api) and (stopped or restarting):
                    alone = replace(batch, canary=False, hosts=[work])
                    return Stage(application, stage.hosts, [alone])
    return None
