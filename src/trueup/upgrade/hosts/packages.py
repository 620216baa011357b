"""What an upgrade needs from a package manager."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple, Protocol


class PackageChange(NamedTuple):
    before: str | None
    after: str


PackageChanges = Mapping[str, PackageChange]


@dataclass(frozen=True)
class PackageRequest:
    packages: Collection[str]
    suite: str | None
    versions: Mapping[str, str]
    """By a pattern for the package's name. The first that matches counts."""
    may_go_down: bool = False

    def version_of(self, package: str) -> str | None:
        return next((v for glob, v in self.versions.items() if fnmatchcase(package, glob)), None)


@dataclass(frozen=True)
class PackageState:
    installed: dict[str, str]
    held: set[str]
    broken: str
    """What the package manager says is wrong with its database; empty if nothing."""
    providers: dict[str, list[str]]
    """For each name that installed packages provide, those packages."""

    def real_names(self, names: Iterable[str]) -> list[str]:
        """The names, with each that is only provided replaced by the packages that provide it."""
        real: list[str] = []
        for name in names:
            real += [name] if name in self.installed else self.providers.get(name, [name])
        return list(dict.fromkeys(real))


def by_provided_name(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """From pairs of a package and a name that it provides."""
    providers: dict[str, list[str]] = {}
    for package, name in sorted(set(pairs)):
        providers.setdefault(name, []).append(package)
    return providers


@dataclass(frozen=True)
class Resolution:
    changes: dict[str, PackageChange]
    """Of the requested packages, and of whatever they pull along."""
    irreversible: list[str]
    """The packages whose present version no repository offers."""


class PackageManager(Protocol):
    blocks_restarts: bool
    """Whether packages can be installed under running services without restarting them."""

    async def state(self) -> PackageState: ...

    async def resolve(self, request: PackageRequest) -> Resolution:
        """What an upgrade would do, by today's repositories. Changes nothing."""

    async def migration_switches(self, packages: Collection[str]) -> list[str]:
        """The settings that make these packages migrate a database while they are installed."""

    async def download(self, changes: PackageChanges, suite: str | None) -> None: ...

    async def install(self, changes: PackageChanges, suite: str | None) -> None:
        """Also finishes an installation that was cut short."""

    async def revert(self, changes: PackageChanges) -> None: ...

    async def unmerged(self, paths: Collection[str]) -> list[str]:
        """New versions of these files that were put beside the edited ones."""
