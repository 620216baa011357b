"""What an upgrade needs from a package manager."""

from collections.abc import Collection, Mapping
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

    async def download(self, changes: PackageChanges, suite: str | None) -> None: ...

    async def install(self, changes: PackageChanges, suite: str | None) -> None:
        """Also finishes an installation that was cut short."""

    async def revert(self, changes: PackageChanges) -> None: ...

    async def unmerged(self, paths: Collection[str]) -> list[str]:
        """New versions of these files that were put beside the edited ones."""
