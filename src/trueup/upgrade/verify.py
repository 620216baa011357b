"""Checks that the cloud works: before, between and after batches, or by itself."""

import asyncio
import contextlib
import os
import secrets
import signal
import subprocess
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from functools import partial
from pathlib import Path

from trueup.model.errors import Problem, RefusedError, TrueupError
from trueup.provider.errors import NotFoundError
from trueup.upgrade import configuration, probes
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.connections import about
from trueup.upgrade.events import Listener, UpgradeEvent
from trueup.upgrade.fleet.model import Application, Fleet
from trueup.upgrade.fleet.schema import Check
from trueup.upgrade.fleet.values import title_of
from trueup.upgrade.heartbeats import read_records, records_of
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.shell import Result, Unreachable, sh, within
from trueup.upgrade.masking import mask
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.topology import Topology
from trueup.upgrade.planner import agent_host_of
from trueup.upgrade.waiting import ApiWaiter

MARK = "trueup:v1 upgrade test network"
"""The description that makes a network a leftover, where it is the operator's project's."""

_PROBES = {
    "cinder": ("create and delete a volume", probes.create_volume),
    "nova": ("boot and delete a server", probes.boot_server),
}


class Verifier:
    def __init__(
        self,
        fleet: Fleet,
        cloud: Cloud,
        hosts: Mapping[str, ConnectedHost],
        listen: Listener,
        sandbox: Path | None,
    ) -> None:
        self._fleet = fleet
        self._cloud = cloud
        self._neutron = Neutron(cloud)
        self._hosts = hosts
        self._listen = listen
        self._environment = _pointed_at(sandbox) if sandbox else dict(os.environ)

    async def cloud(self, hosts: Collection[str], write: bool = True, new: bool = False) -> None:
        """The APIs, and the agents of these hosts. With `new`, some may not be installed yet."""
        for application in self._fleet.applications:
            api, creates = application.profile.api, write and application.spec.verify.create
            if api == "neutron":
                await self._check("list networks and subnets", self._list)
                await self._sweep()
                if creates:
                    await self._check("create and delete a network and a subnet", self._probe)
            elif api:
                await self._check(f"{api}'s API", partial(self._cloud.ping, api))
            await self.agents(application, hosts, new)
            if creates and api in _PROBES:
                name, probe = _PROBES[api]
                waiter = ApiWaiter(application.timeout, lambda _: None)
                await self._check(
                    name, partial(probe, self._cloud, waiter, application.spec.verify)
                )

    async def agents(
        self, application: Application, hosts: Collection[str], new: bool = False
    ) -> None:
        """Neutron's agents, or the services that Nova or Cinder lists."""
        api = application.profile.api
        if api == "neutron":
            await self._check("agents", partial(self._agents, application, hosts, new))
        elif api and application.profile.agents:
            await self._check(f"{api}'s services", partial(self._services, application, hosts))

    async def own_checks(
        self, applications: Iterable[Application], hosts: Iterable[str] = ()
    ) -> None:
        """The fleet file's. `hosts` are those that were just upgraded."""
        own = [check for application in applications for check in application.spec.checks]
        for check in (*self._fleet.checks, *own):
            name = self._masked(title_of(check.run))
            await self._check(name, partial(self._run, check, " ".join(hosts)))

    async def _check(self, name: str, check: Callable[[], Awaitable[None]]) -> None:
        self._listen(UpgradeEvent("", "", "verify", "started", name))
        try:
            await check()
        except TrueupError as error:
            self._listen(UpgradeEvent("", "", "verify", "failed", name))
            raise RefusedError(f"verify failed: {name}: {self._masked(str(error))}") from None
        self._listen(UpgradeEvent("", "", "verify", "done", name))

    def _masked(self, text: str) -> str:
        members = ((app, m) for app in self._fleet.applications for m in app.members.values())
        return mask(text, set().union(*(configuration.secrets_of(*pair) for pair in members)))

    async def _list(self) -> None:
        for kind in ("networks", "subnets"):
            await self._neutron.items(f"/{kind}", kind, fields="id")

    async def _sweep(self, **only: str) -> None:
        _, project = await self._cloud.identity()
        for network in await self._neutron.items("/networks", "networks", description=MARK, **only):
            if (network["description"], network["project_id"]) == (MARK, project):
                with contextlib.suppress(NotFoundError):
                    await self._neutron.call("DELETE", f"/networks/{network['id']}")

    async def _probe(self) -> None:
        # Someone else's `verify` may sweep the network away meanwhile, so there is a second try.
        with contextlib.suppress(NotFoundError):
            return await self._create_and_delete()
        return await self._create_and_delete()

    async def _create_and_delete(self) -> None:
        name, call = f"trueup-verify-{secrets.token_hex(4)}", self._neutron.call
        try:
            made = await call("POST", "/networks", {"network": {"name": name, "description": MARK}})
            network = made["network"]["id"]
            fields = {"ip_version": 4, "cidr": "192.0.2.0/24", "enable_dhcp": False, "name": name}
            made = await call("POST", "/subnets", {"subnet": {"network_id": network, **fields}})
            await call("DELETE", f"/subnets/{made['subnet']['id']}")
            await call("DELETE", f"/networks/{network}")
        except TrueupError:
            with contextlib.suppress(TrueupError):  # else the next `verify` finds it
                await self._sweep(name=name)
            raise

    async def _agents(self, application: Application, hosts: Collection[str], new: bool) -> None:
        topology = await self._neutron.agents_only()
        problems: list[Problem] = []
        for name, member in application.members.items():
            # A role has the same agents on every system.
            binaries = application.binaries(member, "debian")
            if name in hosts and binaries:
                try:
                    host = agent_host_of(member, topology)
                    _expect_agents(topology, host, () if new else binaries)
                except RefusedError as error:
                    problems += about(name, error)
        if problems:
            raise RefusedError(*problems)

    async def _services(self, application: Application, hosts: Collection[str]) -> None:
        records = await read_records(self._cloud, application.profile.api)
        problems = []
        for name, member in application.members.items():
            own = records_of(member, records) if name in hosts else []
            if dead := sorted(f"{r.binary} on {r.name}" for r in own if r.enabled and not r.up):
                message = f"enabled but down: {', '.join(dead)}. Start, disable or delete each."
                problems.append(Problem(message, None, name))
        if problems:
            raise RefusedError(*problems)

    async def _run(self, check: Check, hosts: str) -> None:
        timeout = max(application.timeout for application in self._fleet.applications)
        if check.host is None:
            result = await asyncio.to_thread(self._run_here, check.run, hosts, timeout)
        elif check.host in self._hosts:
            script = sh("TRUEUP_HOSTS={} {}", hosts, within(timeout, check.run))
            result = await self._hosts[check.host].shell.run(script)
        else:
            raise Unreachable(f"{check.host} is unreachable")
        result.checked("it")

    def _run_here(self, command: list[str], hosts: str, timeout: float) -> Result:
        try:
            process = subprocess.Popen(
                command,
                cwd=self._fleet.folder,
                env=self._environment | {"TRUEUP_HOSTS": hosts},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        except OSError as error:
            raise TrueupError(f"cannot run it: {error.strerror}") from None
        try:
            output, _ = process.communicate(timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise TrueupError(f"it did not end within {timeout:.0f} s") from None
        return Result(process.returncode, output.decode(errors="replace"))


def _expect_agents(topology: Topology, host: str, binaries: Iterable[str]) -> None:
    if dead := sorted(a.binary for a in topology.on(host) if a.enabled and not a.alive):
        raise RefusedError(f"enabled but dead: {', '.join(dead)}. Start, disable or delete each.")
    topology.expect_listed(host, binaries)


def _pointed_at(sandbox: Path) -> dict[str, str]:
    """So that a rehearsal's checks do not log in to the real cloud."""
    others = {name: value for name, value in os.environ.items() if not name.startswith("OS_")}
    return others | {"OS_CLIENT_CONFIG_FILE": str(sandbox / "clouds.yaml"), "OS_CLOUD": "lab"}
