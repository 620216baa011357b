"""A profile says what an application consists of on a host. It is data: see `profiles/`."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from trueup.files import document
from trueup.model.resource import Model
from trueup.upgrade.fleet.releases import OpenStackRelease
from trueup.upgrade.fleet.values import Command, FileName, Package, Release, Service, Word

System = Literal["debian", "ubuntu", "rpm"]
_FOLDER = Path(__file__).with_name("profiles")


class Contents(Model):
    packages: list[Package] = []
    services: list[Service] = []
    """In the order in which they start."""
    optional: list[Service] = []
    """Services that are restarted where they run, and left alone elsewhere."""
    retired: list[Service] = []
    """Services of an older release: stopped where they exist, and not started again."""
    configuration: list[FileName] = []


@dataclass(frozen=True)
class Situation:
    """All that decides which parts a host needs for one role."""

    role: str
    backend: str | None
    features: Collection[str]
    system: System
    release: str


class ProfilePart(Contents):
    """What is added where every condition that is given holds."""

    roles: list[Word]
    backends: list[Word] = []
    features: list[Word] = []
    """All of these, whereas one of each other list is enough."""
    systems: list[System] = []
    since: Release | None = None
    before: Release | None = None

    def applies(self, to: Situation) -> bool:
        release = _age(to.release)
        return (
            to.role in self.roles
            and (not self.backends or to.backend in self.backends)
            and all(feature in to.features for feature in self.features)
            and (not self.systems or to.system in self.systems)
            and (self.since is None or release >= _age(self.since))
            and (self.before is None or release < _age(self.before))
        )


class Migrations(Model):
    """How the schema is migrated. Hosts with `role` are the application's servers."""

    role: Word | None = None
    other_roles: list[Word] = []
    """Their services use the database too."""
    releases_apart: Annotated[int, Field(ge=0)] = 1
    """How far apart the services that use the database may be, and still run together."""
    expand: Command | None = None
    check: Command | None = None
    """A `*-status upgrade check`, run on each server before its new code starts."""
    check_defect: str = ""
    """Text in the output of `check` that tells a defect of the program, and not of the cloud."""
    contract: Command | None = None
    """Runs while all servers are stopped."""
    pending: Command | None = None
    """Exits with 0 if no contract is needed."""
    pending_says: str = ""
    """Text in the output of `pending` that tells a needed contract from a crash."""
    migrate_data: Command | None = None
    """Runs once all hosts are upgraded, and until there is nothing left to migrate."""
    online_contract: Command | None = None
    """Runs last, while the servers serve."""

    @property
    def commands(self) -> dict[str, list[str]]:
        """Those that are given, by their key."""
        commands = {
            "expand": self.expand,
            "check": self.check,
            "contract": self.contract,
            "pending": self.pending,
            "migrate_data": self.migrate_data,
            "online_contract": self.online_contract,
        }
        return {key: command for key, command in commands.items() if command}


class Releases(Model):
    """How a package's version tells OpenStack's release."""

    zed: int
    """The major version in that release."""
    packages: list[Package]
    """The first that a host has counts."""

    def among(self, versions: Mapping[str, str | None]) -> OpenStackRelease | None:
        version = next(filter(None, map(versions.get, self.packages)), None)
        return OpenStackRelease.of(version, self.zed) if version else None


class Pin(Model):
    """The setting with which services keep to the RPC version of the oldest among them."""

    file: FileName
    option: str
    """As `section.name`."""
    value: str
    clashes: dict[Word, str] = {}
    """By role, an option beside which this value keeps the role's service from starting."""


class Names(Model):
    packages: dict[Package, Package] = {}
    services: dict[Service, Service] = {}


class Profile(Model):
    priority: int = 2000
    api: Literal["keystone", "placement", "glance", "cinder", "nova", "neutron"] | None = None
    api_role: Word | None = None
    """The role that serves the API, if that is not the database's."""
    config_dir: FileName = "/etc"
    order: list[Word] = []
    backends: dict[Word, list[Word] | None] = {}
    """Each with its own order of roles, if it has one. The first is the default."""
    database: Migrations = Migrations()
    releases: Releases | None = None
    pin: Pin | None = None
    restart_at_end: bool = False
    """After a new release, once all hosts have it, so that services drop their RPC pins."""
    companions: list[Package] = []
    """Upgraded with the others wherever they are installed."""
    agents: dict[Service, str] = {}
    """For a service that reports to the API, the `binary` that it reports."""
    before_start: dict[Service, Command] = {}
    """By service, a command that prepares each of its starts."""
    graceful_stop: dict[Service, Command] = {}
    """For a service that runs on while packages are installed, the command that ends it for its
    restart without undoing its work."""
    parts: list[ProfilePart] = []
    names: dict[System, Names] = {}
    """What a system calls the things that it names differently."""

    @property
    def features(self) -> set[str]:
        return {feature for part in self.parts for feature in part.features}

    def contents(self, situation: Situation) -> Contents:
        whole = combine(part for part in self.parts if part.applies(situation))
        names = self.names.get(situation.system, Names())
        renamed = {
            "packages": [names.packages.get(name, name) for name in whole.packages],
            "services": [names.services.get(name, name) for name in whole.services],
            "optional": [names.services.get(name, name) for name in whole.optional],
        }
        return combine([whole.model_copy(update=renamed)])


def combine(several: Iterable[Contents]) -> Contents:
    """Everything in any of them, once, in the order of first mention."""
    several = list(several)
    return Contents.model_validate(
        {
            field: list(dict.fromkeys(name for one in several for name in getattr(one, field)))
            for field in Contents.model_fields
        }
    )


def _age(release: str) -> tuple[bool, str]:
    """Releases were named in the order of the alphabet, and have been dated since."""
    return release[0].isdigit(), release.lower()


@cache
def built_in() -> dict[str, Profile]:
    files = sorted(_FOLDER.glob("*.yaml"))
    return {file.stem: Profile.model_validate(document.load(file, [])) for file in files}
