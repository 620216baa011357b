"""Where each host stands, by its own journal."""

from dataclasses import dataclass

from trueup.upgrade.connections import Connections, on_each
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.journal import HostJournal
from trueup.upgrade.survey import journals_of, request_of


@dataclass(frozen=True)
class HostStatus:
    application: str
    host: str
    state: str
    """pending, upgrading, interrupted, failed, rolled_back, finishing, done or unreachable."""
    packages: dict[str, str]
    step: str | None = None
    """The last that was done, while the upgrade is unfinished."""
    error: str | None = None


async def host_statuses(
    application: Application, connections: Connections, running: bool
) -> list[HostStatus]:
    hosts = connections.hosts
    journals, unreadable = await journals_of(application, hosts)

    async def host_status(name: str) -> HostStatus:
        journal = journals.get(name)
        packages = await _packages(application, name, hosts[name])
        if journal is None:
            return HostStatus(application.name, name, "pending", packages)
        last_step = journal.done[-1] if journal.done and journal.is_open else None
        state = _state(application, journal, running)
        return HostStatus(application.name, name, state, packages, last_step, journal.error)

    found, failures = await on_each([n for n in application.members if n in hosts], host_status)
    for problem in (*connections.failures, *unreadable, *failures):
        name = problem.address or ""
        found[name] = HostStatus(application.name, name, "unreachable", {}, None, problem.message)
    return [found[name] for name in application.members]


async def _packages(application: Application, name: str, host: ConnectedHost) -> dict[str, str]:
    state = await host.packages.state()
    installed = state.installed
    wanted = state.real_names(application.contents(application.members[name], host.system).packages)
    return {package: installed[package] for package in wanted if package in installed}


def _state(application: Application, journal: HostJournal, running: bool) -> str:
    if journal.state == "upgrading" and not running:
        return "interrupted"
    if journal.state == "done" and journal.request != request_of(application):
        return "pending"
    return "finishing" if journal.state == "done" and journal.owed else journal.state
