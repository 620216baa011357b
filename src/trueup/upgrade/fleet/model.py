"""A fleet file once it is checked: ranges are expanded, and profiles have their overrides."""

from collections.abc import Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from trueup.model.errors import InputError, did_you_mean
from trueup.model.values import batch_size
from trueup.openstack.settings import OpenStack
from trueup.upgrade.fleet import schema
from trueup.upgrade.fleet.profile import Contents, Profile, Situation, System, combine
from trueup.upgrade.fleet.values import expand

# Where the file names no release, the newest names apply.
_NEWEST = "9999"


@dataclass(frozen=True)
class ApplicationHost:
    """A host, as one application sees it."""

    name: str
    roles: tuple[str, ...]
    """The first is the one in whose turn it is upgraded."""
    spec: schema.HostSpec


@dataclass(frozen=True)
class Application:
    name: str
    spec: schema.ApplicationSpec
    profile: Profile
    members: dict[str, ApplicationHost]
    templates: Path | None
    base: Profile
    """The built-in profile, without the file's overrides. Empty for the file's own application."""

    @property
    def backend(self) -> str | None:
        return self.spec.backend or next(iter(self.profile.backends), None)

    @property
    def timeout(self) -> float:
        return float(self.spec.timeout)

    def is_server(self, member: ApplicationHost) -> bool:
        return self.profile.database.role in member.roles

    def uses_database(self, member: ApplicationHost) -> bool:
        return bool(self._database_roles(member))

    def serves_api(self, member: ApplicationHost) -> bool:
        role = self.profile.api_role or self.profile.database.role
        return self.profile.api is not None and role in member.roles

    def _database_roles(self, member: ApplicationHost) -> list[str]:
        database = self.profile.database
        return [role for role in member.roles if role in (database.role, *database.other_roles)]

    def batch_size(self, role: str) -> int:
        """Servers go one at a time."""
        if role == self.profile.database.role:
            return 1
        count = sum(member.roles[0] == role for member in self.members.values())
        return batch_size(self.spec.batch.get(role, self.spec.batch.get("*", 1)), count)

    def features(self, member: ApplicationHost) -> list[str]:
        return sorted({*self.spec.features, *member.spec.features})

    def role_contents(self, member: ApplicationHost, role: str, system: System) -> Contents:
        release = self.spec.release or _NEWEST
        situation = Situation(role, self.backend, self.features(member), system, release)
        own = self.spec.roles.get(role, schema.RoleSpec())
        overrides = {k: getattr(own, k) for k in own.model_fields_set & set(Contents.model_fields)}
        return self.profile.contents(situation).model_copy(update=overrides)

    def contents(self, member: ApplicationHost, system: System) -> Contents:
        return combine(self.role_contents(member, role, system) for role in member.roles)

    def server_contents(self, member: ApplicationHost, system: System) -> Contents:
        """The share of `contents` that uses the database."""
        roles = self._database_roles(member)
        return combine(self.role_contents(member, role, system) for role in roles)

    def binaries(self, member: ApplicationHost, system: System) -> set[str]:
        """Of the agents that the host should have."""
        return self.binaries_of(self.contents(member, system).services)

    def binaries_of(self, services: Iterable[str]) -> set[str]:
        """Of Neutron's agents that these services run."""
        return self.reported_by(services) if self.profile.api == "neutron" else set()

    def reported_by(self, services: Iterable[str]) -> set[str]:
        """The binaries under which these services report to the application's API."""
        agents = self.profile.agents if self.profile.api else {}
        return {agents[name] for name in services if name in agents}

    def hooks(self, member: ApplicationHost) -> list[schema.Hooks]:
        return [self.spec, *(self.spec.roles[r] for r in member.roles if r in self.spec.roles)]


@dataclass(frozen=True)
class Fleet:
    name: str
    folder: Path
    openstack: OpenStack
    ssh: schema.Ssh
    hosts: dict[str, schema.HostSpec]
    applications: list[Application]
    """By priority."""
    checks: list[schema.Check]

    def select(self, patterns: Iterable[str], option: str) -> set[str]:
        """The hosts that any pattern matches by name, role or zone."""
        labels = {name: {name, host.zone} - {""} for name, host in self.hosts.items()}
        for application in self.applications:
            for member in application.members.values():
                qualified = (f"{application.name}.{role}" for role in member.roles)
                labels[member.name].update(member.roles, qualified)
        selected: set[str] = set()
        for pattern in (word.strip() for text in patterns for word in text.split(",")):
            try:
                globs = list(expand(pattern))
            except ValueError as error:
                raise InputError(f"{option}: {error}") from None
            found = {
                name
                for name, own in labels.items()
                if any(fnmatchcase(label, glob) for label in own for glob in globs)
            }
            if not found:
                hint = did_you_mean(pattern, set().union(*labels.values()))
                raise InputError(f"{option}: no host, role or zone matches '{pattern}'.{hint}")
            selected |= found
        return selected
