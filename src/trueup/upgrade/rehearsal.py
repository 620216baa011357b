"""Takes a fleet file's own commands out of a rehearsal.

The sandbox's hosts share this machine's network, so any such command could reach production.
"""

from collections.abc import Iterable
from dataclasses import replace
from typing import TypeVar

from trueup.upgrade import configuration
from trueup.upgrade.fleet import schema
from trueup.upgrade.fleet.model import Application, Fleet
from trueup.upgrade.fleet.profile import Migrations
from trueup.upgrade.fleet.values import title_of
from trueup.upgrade.masking import mask

H = TypeVar("H", bound=schema.Hooks)
Listed = list[tuple[str, list[str]]]
"""Commands, each with its key in the file."""


def own_commands(fleet: Fleet) -> list[str]:
    """A line for each, without secrets."""
    listed = _checks("checks", fleet.checks)
    secrets: set[str] = set()
    for application in fleet.applications:
        for key, command in _commands_of(application.spec):
            listed.append((f"{application.name}.{key}", command))
        for member in application.members.values():
            secrets |= configuration.secrets_of(application, member)
    return [f"{key}: {mask(title_of(command), secrets)}" for key, command in listed]


def without_own_commands(fleet: Fleet) -> Fleet:
    """Where a command of the file replaces one of the built-in profile, that one comes back."""
    return replace(fleet, checks=[], applications=list(map(_without_commands, fleet.applications)))


def _commands_of(spec: schema.ApplicationSpec) -> Listed:
    listed = _hooks("", spec) + _checks("checks", spec.checks)
    for name, role in spec.roles.items():
        listed += _hooks(f"roles.{name}.", role)
    listed += [(f"database.{key}", command) for key, command in spec.database.commands.items()]
    single = {
        "ovn.northbound": spec.ovn.northbound,
        "ovn.southbound": spec.ovn.southbound,
    }
    single |= {f"graceful_stop.{name}": command for name, command in spec.graceful_stop.items()}
    return listed + [(key, command) for key, command in single.items() if command]


def _hooks(prefix: str, hooks: schema.Hooks) -> Listed:
    before = [(f"{prefix}before_host", command) for command in hooks.before_host]
    return before + [(f"{prefix}after_host", command) for command in hooks.after_host]


def _checks(key: str, checks: Iterable[schema.Check]) -> Listed:
    return [(key, check.run) for check in checks]


def _without_commands(application: Application) -> Application:
    roles = {name: _without_hooks(role) for name, role in application.spec.roles.items()}
    spec = _without_hooks(application.spec).model_copy(
        update={
            "roles": roles,
            "checks": [],
            "ovn": schema.OvnAccess(),
            "database": Migrations(),
            "graceful_stop": {},
        }
    )
    base = application.base
    database = base.database.model_copy(update={"role": application.profile.database.role})
    profile = application.profile.model_copy(
        update={"database": database, "graceful_stop": base.graceful_stop}
    )
    return replace(application, spec=spec, profile=profile)


def _without_hooks(hooks: H) -> H:
    return hooks.model_copy(update={"before_host": [], "after_host": []})
