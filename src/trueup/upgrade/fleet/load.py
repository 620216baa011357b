"""Reads a fleet file, and reports all its mistakes at once."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from trueup.files import document, variables
from trueup.files.checking import check
from trueup.files.interpolation import Scope, names_a_file
from trueup.files.loading import Loading
from trueup.model.errors import InputError, KeyPath, Position, Problem, did_you_mean
from trueup.model.validation import sketch
from trueup.upgrade.fleet import schema
from trueup.upgrade.fleet.model import Application, ApplicationHost, Fleet
from trueup.upgrade.fleet.profile import Profile, built_in
from trueup.upgrade.fleet.values import check_host_name, expand

_DATABASE_COMMANDS = "expand|check|contract|pending|migrate_data|online_contract"
# Fleet files described these themselves before they had profiles.
_ONCE_OWN = ("keystone", "placement", "glance", "cinder", "nova")


def load(file: Path, given: Mapping[str, Any], ssh: schema.Ssh | None = None) -> Fleet:
    """`ssh` stands in for the file's own."""
    problems: list[Problem] = []
    written = document.load(file, problems)
    if not isinstance(written, document.Map):
        message = f"expected a map that starts with `fleet: NAME`, found {sketch(written)}"
        raise InputError(Problem(message, Position(str(file))))
    reader = _Reader(file, written, given, problems)
    fleet = reader.read(ssh)
    if problems or fleet is None:
        raise InputError(*problems)
    return fleet


class _Reader:
    def __init__(
        self,
        file: Path,
        written: document.Map,
        given: Mapping[str, Any],
        problems: list[Problem],
    ) -> None:
        self._folder = file.parent
        self._written = written
        self._given = given
        self._problems = problems
        self._start = Position(str(file))
        self._scope = Scope(given, Loading(problems))

    def read(self, ssh: schema.Ssh | None) -> Fleet | None:
        rendered = self._render()
        spec = check(
            schema.FleetFile,
            rendered,
            self._written,
            self._start,
            self._problems.append,
            None,
            ("vars",),
        )
        if spec is None:
            return None
        self._check_scripts()
        bases = {name: _base(name, spec) for name in spec.applications}
        profiles = {
            name: self._profile(name, app, bases[name]) for name, app in spec.applications.items()
        }
        hosts = self._hosts(spec, profiles)
        applications = [
            self._application(name, app, bases[name], profiles[name], hosts)
            for name, app in spec.applications.items()
        ]
        applications.sort(key=lambda application: application.profile.priority)
        self._check_checks(spec.checks, hosts, ())
        ssh = ssh or self._ssh(spec.ssh)
        return Fleet(
            spec.fleet, self._folder, spec.openstack, ssh, hosts, applications, spec.checks
        )

    def _ssh(self, ssh: schema.Ssh) -> schema.Ssh:
        if ssh.config is None:
            return ssh
        config = self._beside(ssh.config)
        if not os.path.exists(config):  # noqa: PTH110 (never raises)
            self._report(f"ssh.config: there is no file {config}", ("ssh", "config"))
        return ssh.model_copy(update={"config": str(config)})

    def _render(self) -> dict[str, Any]:
        defaults = self._written.get("vars")
        if isinstance(defaults, document.Map):
            self._scope.vars.declare(defaults)
        elif defaults is not None:
            self._report(f"vars: expected a map, found {sketch(defaults)}", ("vars",))
        self._scope.vars.check()
        self._problems += variables.undeclared(
            self._given, self._scope.vars.declared, self._start.file
        )
        return {
            key: self._scope.render(value, self._position((key,)), files=True)
            for key, value in self._written.items()
            if key != "vars" and not key.startswith("x-")
        }

    def _position(self, path: KeyPath, key: bool = False) -> Position:
        return document.locate(self._written, path, self._start, key)

    def _report(self, message: str, path: KeyPath, key: bool = False) -> None:
        self._problems.append(Problem(message, self._position(path, key)))

    def _expect(
        self, what: str, word: str, choices: Collection[str], path: KeyPath, key: bool = False
    ) -> None:
        if word not in choices:
            known = f" Known: {', '.join(sorted(choices))}." if choices else ""
            self._report(
                f"unknown {what} '{word}'.{did_you_mean(word, choices) or known}", path, key
            )

    def _beside(self, name: str) -> Path:
        return self._folder / os.path.expanduser(name)  # noqa: PTH111 (never raises)

    def _check_scripts(self) -> None:
        for path, script in _scripts(self._written):
            if not isinstance(script, str):
                self._report(
                    "a command cannot come from a file. Call the script by its path.", path
                )
            else:
                self._scope.render_command(script, self._position(path))

    def _profile(self, name: str, app: schema.ApplicationSpec, base: Profile) -> Profile:
        at = ("applications", name)
        if not (base.parts or app.roles or app.parts):
            hint = did_you_mean(name, built_in()) or " Describe its `roles`."
            self._report(f"there is no built-in profile '{name}'.{hint}", at, key=True)
        parts = [*base.parts, *app.parts]
        backends = base.backends | {
            backend: base.backends.get(backend) for part in app.parts for backend in part.backends
        }
        if app.backend is not None:
            self._expect("back end", app.backend, backends, (*at, "backend"))
        usual = backends.get(app.backend or "") or base.order
        added = [*(role for part in app.parts for role in part.roles), *app.roles]
        roles = list(dict.fromkeys([*usual, *added]))
        for i, role in enumerate(app.order or ()):
            self._expect("role", role, roles, (*at, "order", i))
        changed = {key: getattr(app.database, key) for key in app.database.model_fields_set}
        database = base.database.model_copy(update=changed)
        if database.role is not None:
            self._expect("role", database.role, roles, (*at, "database", "role"))
        elif changed:
            self._report("database: 'role' is required", (*at, "database"))
        for i, role in enumerate(app.database.other_roles):
            self._expect("role", role, roles, (*at, "database", "other_roles", i))
        overrides = {
            "priority": app.priority,
            "config_dir": app.config_dir,
            "companions": app.packages.companions,
            "order": list(dict.fromkeys([*(app.order or ()), *roles])),
            "backends": backends,
            "database": database,
            "agents": base.agents | app.agents,
            "graceful_stop": base.graceful_stop | app.graceful_stop,
            "parts": parts,
        }
        return base.model_copy(update={k: v for k, v in overrides.items() if v is not None})

    def _hosts(
        self, spec: schema.FleetFile, profiles: dict[str, Profile]
    ) -> dict[str, schema.HostSpec]:
        roles = {f"{name}.{role}" for name, profile in profiles.items() for role in profile.order}
        features = {feature for profile in profiles.values() for feature in profile.features}
        hosts: dict[str, schema.HostSpec] = {}
        for pattern, host in spec.hosts.items():
            at = ("hosts", pattern)
            for i, role in enumerate(host.roles):
                self._expect("role", role, roles, (*at, "roles", i))
            for i, feature in enumerate(host.features):
                self._expect("feature", feature, features, (*at, "features", i))
            try:
                names = [check_host_name(name) for name in expand(pattern)]
            except ValueError as error:
                self._report(str(error), at, key=True)
                continue
            if twice := [name for name in names if name in hosts]:
                self._report(f"the host '{twice[0]}' is listed twice", at, key=True)
            for name in names:
                agent_host = host.agent_host and host.agent_host.replace("{name}", name)
                hosts[name] = host.model_copy(update={"agent_host": agent_host})
        return hosts

    def _application(
        self,
        name: str,
        app: schema.ApplicationSpec,
        base: Profile,
        profile: Profile,
        hosts: dict[str, schema.HostSpec],
    ) -> Application:
        at = ("applications", name)
        server = profile.database.role
        members = {}
        for host_name, host in hosts.items():
            if roles := [role for role in profile.order if f"{name}.{role}" in host.roles]:
                roles.sort(key=lambda role: role != server)
                members[host_name] = ApplicationHost(host_name, tuple(roles), host)
        used = {role for member in members.values() for role in member.roles}
        usual = base.order or list(app.roles)
        for role in app.roles.keys() - used:
            self._expect("role", role, usual, (*at, "roles", role), key=True)
        for i, feature in enumerate(app.features):
            self._expect("feature", feature, profile.features, (*at, "features", i))
        for role in app.batch.keys() - {"*"}:
            self._expect("role", role, profile.order, (*at, "batch", role), key=True)
        if server and app.batch.get(server, "1") != "1":
            self._report("batch: servers go one at a time", (*at, "batch", server))
        if app.drain == "migrate" and profile.api != "nova":
            self._report("drain: migrate is only for Nova's built-in profile", (*at, "drain"))
        if app.drain == "return" and profile.api == "nova":
            self._report("drain: servers are not moved back. Use migrate.", (*at, "drain"))
        if not profile.config_dir.startswith("/"):
            self._report("config_dir: expected a path that starts with /", (*at, "config_dir"))
        self._check_checks(app.checks, hosts, at)
        if app.ovn.host is not None:
            self._expect("host", app.ovn.host, hosts, (*at, "ovn", "host"))
        templates = None
        if app.templates is not None:
            templates = self._beside(app.templates)
            if app.release is None:
                self._report("templates need a `release`", (*at, "templates"))
            elif not os.path.isdir(templates / app.release):  # noqa: PTH112 (never raises)
                self._report(f"there is no folder {templates / app.release}", (*at, "templates"))
        return Application(name, app, profile, members, templates, base)

    def _check_checks(
        self, checks: list[schema.Check], hosts: Collection[str], at: KeyPath
    ) -> None:
        for i, one in enumerate(checks):
            if one.host is not None:
                self._expect("host", one.host, hosts, (*at, "checks", i, "host"))


def _base(name: str, spec: schema.FleetFile) -> Profile:
    """The built-in profile, unless the file describes the whole application in its own terms."""
    app, base = spec.applications[name], built_in().get(name, Profile())
    used, described = set(), set()
    for host in spec.hosts.values():
        used |= {role.partition(".")[2] for role in host.roles if role.startswith(f"{name}.")}
    for role, own in app.roles.items():
        if own.packages or own.services or own.configuration:
            described.add(role)
    for part in app.parts:
        described.update(part.roles)
    in_own_terms = app.database.role or not used <= set(base.order)
    return Profile() if name in _ONCE_OWN and in_own_terms and used <= described else base


def _scripts(value: Any, path: KeyPath = ()) -> Iterator[tuple[KeyPath, object]]:
    """The commands in a file that are written as text, and so go to a shell."""
    if isinstance(value, str) or names_a_file(value):
        shape = "/".join("*" if isinstance(step, int) else step for step in path)
        lists = r"(before_host|after_host|checks)(/\*)?|checks/\*/run"
        single = rf"database/({_DATABASE_COMMANDS})|graceful_stop/[^/]+"
        if re.fullmatch(rf"(applications/[^/]+/(roles/[^/]+/)?)?({lists}|{single})", shape):
            yield path, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _scripts(item, (*path, key))
