"""Reads what each host has and what it would get. Changes nothing."""

import dataclasses
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from trueup.model.errors import Problem, RefusedError, TrueupError
from trueup.upgrade import configuration, journal, jumps, pins
from trueup.upgrade.configuration import FileChange
from trueup.upgrade.connections import about, on_each
from trueup.upgrade.finding import HostFinding
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.fleet.profile import Contents, Releases
from trueup.upgrade.fleet.releases import OpenStackRelease
from trueup.upgrade.hosts import files
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.packages import PackageRequest, PackageState
from trueup.upgrade.hosts.shell import CommandFailed
from trueup.upgrade.journal import HostJournal


@dataclass
class ApplicationSurvey:
    application: Application
    journals: dict[str, HostJournal]
    """The last of every host that has one, selected or not."""
    findings: dict[str, HostFinding]
    """Of the selected hosts."""
    problems: list[Problem]
    releases: dict[str, OpenStackRelease] = field(default_factory=dict)
    """What each host had before its upgrade, selected or not."""


def request_of(application: Application) -> str:
    return json.dumps([application.spec.packages.suite, application.spec.packages.version])


async def journals_of(
    application: Application, hosts: Mapping[str, ConnectedHost]
) -> tuple[dict[str, HostJournal], list[Problem]]:
    names = [name for name in application.members if name in hosts]
    found, problems = await on_each(names, lambda n: journal.read(hosts[n].shell, application.name))
    return {name: one for name, one in found.items() if one}, problems


async def survey(
    application: Application, hosts: Mapping[str, ConnectedHost], selected: Collection[str]
) -> ApplicationSurvey:
    journals, problems = await journals_of(application, hosts)
    names = [name for name in application.members if name in hosts and name in selected]
    findings, failures = await on_each(
        names, lambda name: _examine(application, name, hosts[name], journals.get(name))
    )
    await _keep_first_versions(application, findings, journals)
    releases, unread = await _examine_releases(application, hosts, findings, journals)
    problems += [*unread, *jumps.unsupported(application.name, findings, releases)]
    if pin := application.profile.pin:
        _, unread = await on_each(findings, lambda n: pins.examine(application, pin, findings[n]))
        problems += unread
    refusals = [problem for finding in findings.values() for problem in finding.refusals]
    return ApplicationSurvey(
        application,
        journals,
        findings,
        [*problems, *failures, *refusals, *_disagreements(findings)],
        releases,
    )


async def _examine(
    application: Application, name: str, host: ConnectedHost, last: HostJournal | None
) -> HostFinding:
    member = application.members[name]
    contents = application.contents(member, host.system)
    finding = HostFinding(member, host, contents, last if last and last.is_open else None, last)
    for role in member.roles:
        if application.role_contents(member, role, host.system) == Contents():
            finding.refuse(
                f"the profile has no packages or services for the role '{role}' on this "
                f"host. List them under `roles.{role}`."
            )
    for examine in (_examine_packages, _examine_migrations, _examine_files, _examine_optional):
        try:
            await examine(application, finding)
        except TrueupError as error:
            finding.refusals += about(name, error)
    if not finding.refusals:
        await _examine_services(application, finding)
    return finding


async def _examine_packages(application: Application, finding: HostFinding) -> None:
    spec, under_way = application.spec.packages, finding.journal
    if not finding.contents.packages:
        return
    package_state = await finding.host.packages.state()
    wanted = package_state.real_names(finding.contents.packages)
    finding.contents = finding.contents.model_copy(update={"packages": wanted})
    names = [*wanted, *package_state.real_names(application.profile.companions)]
    finding.installed = {
        n: package_state.installed[n] for n in names if n in package_state.installed
    }
    if under_way and under_way.request == request_of(application):
        # An installation that was cut short is finished by repeating it.
        cut_short = under_way.touched and package_state.broken
        if cut_short or (under_way.state == "upgrading" and under_way.changes):
            finding.changes = dict(under_way.changes)
            return
    if package_state.broken:
        raise RefusedError(f"its package database is broken: {package_state.broken}")
    absent = [name for name in wanted if name not in package_state.installed]
    if absent and not spec.install:
        raise RefusedError(
            f"not installed: {', '.join(absent)}. Correct its roles, the `release` or the role's "
            "`packages`, or set `packages: {install: true}`."
        )
    _refuse_held(finding.installed, package_state)
    # A host that is stuck on a bad version may step down from it to a good one.
    stuck = under_way is not None and under_way.touched and not under_way.contracted
    try:
        await _resolve(
            finding, PackageRequest([*finding.installed, *absent], spec.suite, spec.version, stuck)
        )
    except CommandFailed as error:
        holds = f"held: {', '.join(sorted(package_state.held))}, and " if package_state.held else ""
        raise RefusedError(f"{holds}{error}") from None
    _refuse_held(finding.changes, package_state)
    free, place = await finding.host.least_room()
    if finding.changes and free < spec.min_free_mb:
        raise RefusedError(
            f"too little disk: {free} MB free on {place}, and `min_free_mb` is {spec.min_free_mb}"
        )


def _refuse_held(names: Collection[str], package_state: PackageState) -> None:
    if held := sorted(package_state.held.intersection(names)):
        raise RefusedError(
            f"held: {', '.join(held)}. trueup does not override a hold. Release these "
            "packages on the host."
        )


async def _resolve(finding: HostFinding, request: PackageRequest) -> None:
    resolution = await finding.host.packages.resolve(request)
    finding.changes = resolution.changes
    if gone := ", ".join(resolution.irreversible):
        finding.notes.append(
            f"cannot be rolled back: no repository has the installed version of {gone}"
        )


async def _examine_migrations(application: Application, finding: HostFinding) -> None:
    """A package that migrates by itself would contract the schema under the running servers."""
    database = application.profile.database
    if not (finding.changes and (database.expand or database.contract)):
        return
    for switch in await finding.host.packages.migration_switches(finding.changes):
        finding.refuse(
            f"debconf's {switch} is true, so installing the packages would migrate the database "
            "outside `expand` and `contract`. As root there, run: "
            f"echo 'set {switch} false' | debconf-communicate"
        )


async def _examine_files(application: Application, finding: HostFinding) -> None:
    finding.rendered = configuration.render(application, finding.member, finding.host.system)
    for path, text in finding.rendered.items():
        before = await files.read(finding.host.shell, path)
        if before != text:
            finding.files.append(FileChange(path, before, text))


async def _examine_optional(application: Application, finding: HostFinding) -> None:
    """An optional service that runs is one of the host's, or it would keep the old code."""
    contents, last = finding.contents, finding.last
    optional = [name for name in contents.optional if name not in contents.services]
    if not optional:
        return
    running = await finding.host.services.running(optional)
    if last and (last.is_open or last.restarting):
        running += last.running
    services = [*contents.services, *(name for name in optional if name in running)]
    finding.contents = contents.model_copy(update={"services": services})


async def _examine_releases(
    application: Application,
    hosts: Mapping[str, ConnectedHost],
    findings: Mapping[str, HostFinding],
    journals: Mapping[str, HostJournal],
) -> tuple[dict[str, OpenStackRelease], list[Problem]]:
    async def read(name: str, releases: Releases) -> OpenStackRelease | None:
        installed = (await hosts[name].packages.state()).installed
        last = journals.get(name)
        begun = last.changes if last and last.is_open else {}
        present = releases.among(installed | {n: change.before for n, change in begun.items()})
        if finding := findings.get(name):
            planned = {n: change.after for n, change in finding.changes.items()}
            finding.release, finding.new_release = present, releases.among(installed | planned)
        return present

    releases = application.profile.releases
    if releases is None or not any(finding.is_behind for finding in findings.values()):
        return {}, []
    names = [name for name in application.members if name in hosts]
    found, problems = await on_each(names, lambda name: read(name, releases))
    return {name: release for name, release in found.items() if release}, problems


async def _examine_services(application: Application, finding: HostFinding) -> None:
    """A misnamed service would go on running the old code."""
    if not finding.is_behind:
        return
    existing = await finding.host.services.existing(finding.contents.services)
    finding.new_services = [name for name in finding.contents.services if name not in existing]
    absent = ", ".join(finding.new_services)
    adds = application.spec.packages.install or any(not c.before for c in finding.changes.values())
    if absent and adds:
        finding.notes.append(f"no such service yet, so a new package must bring it: {absent}")
    elif absent:
        finding.refuse(f"no such service: {absent}. Correct the role's `services`.")


async def _keep_first_versions(
    application: Application,
    findings: Mapping[str, HostFinding],
    journals: Mapping[str, HostJournal],
) -> None:
    """If the suite has moved on during a rollout, the rest get what the first hosts got."""
    given: dict[str, dict[str, str]] = defaultdict(dict)
    for one in sorted(journals.values(), key=lambda one: one.started):
        if one.request == request_of(application) and one.state in ("upgrading", "done"):
            given[one.platform] |= one.versions
    midway = any(
        finding.journal or given[finding.host.platform].get(name, version) != version
        for finding in findings.values()
        for name, version in finding.installed.items()
    )

    async def hold_back(name: str) -> None:
        finding, earlier = findings[name], given[findings[name].host.platform]
        # By version and not by name, since a gateway has packages that no server has.
        instead = {v: earlier[p] for p, v in finding.versions.items() if earlier.get(p, v) != v}
        if instead and not finding.refusals:
            exact = {p: instead.get(v, v) for p, v in finding.versions.items()}
            attempt = dataclasses.replace(finding, notes=[])
            try:
                await _resolve(
                    attempt, PackageRequest(list(exact), application.spec.packages.suite, exact)
                )
            except CommandFailed:
                return  # no longer offered, so all hosts move on together
            finding.changes = attempt.changes
            finding.notes.append("keeps to the versions that this rollout began with")

    if midway:
        await on_each(findings, hold_back)


def _disagreements(findings: Mapping[str, HostFinding]) -> Iterator[Problem]:
    hosts: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for name, finding in findings.items():
        if finding.refusals:
            continue
        for package in finding.installed:
            hosts[finding.host.platform, package].setdefault(finding.versions[package], name)
    for (_, package), by_version in hosts.items():
        if len(by_version) > 1:
            which = ", ".join(f"{version} on {name}" for version, name in by_version.items())
            yield Problem(
                f"hosts would end with different versions of {package}: {which}. "
                "Give them the same repositories, or set `packages.version`."
            )
