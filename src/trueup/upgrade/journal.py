"""The journal on each host: how far its upgrade got, and what must be put back.

It is what a run resumes from, so a colleague on another machine needs nothing else.
"""

from datetime import UTC, datetime
from typing import Literal

from pydantic import Field, ValidationError

from trueup.model.errors import RefusedError
from trueup.upgrade.hosts import files
from trueup.upgrade.hosts.packages import PackageChange
from trueup.upgrade.hosts.shell import STATE, Shell, sh
from trueup.upgrade.neutron.journal import NetworkJournal


class HostJournal(NetworkJournal):
    format: Literal[1] = 1
    application: str
    state: Literal["upgrading", "failed", "rolled_back", "done"] = "upgrading"
    started: datetime = Field(default_factory=lambda: datetime.now(UTC))
    error: str | None = None

    platform: str = ""
    request: str = ""
    """The suite and versions that the fleet file asked for."""
    goal: str = ""
    """A digest of the versions, the services and the files. `done` counts only towards this."""
    done: list[str] = []
    changes: dict[str, PackageChange] = {}
    versions: dict[str, str] = {}
    """Of each of the profile's packages, once the upgrade is over."""

    prepared: bool = False
    """Whether a `before_host` command may have run, which `after_host` would undo."""
    touched: bool = False
    """Whether a package or a file may have been changed."""
    stopped: bool = False
    """Whether a service may have been stopped."""
    running: list[str] = []
    """The services that ran beforehand."""
    migrates: bool = False
    """Whether the database is migrated from this host."""
    contracted: bool = False
    """Once true, the old code may not fit the database."""
    outdated: bool = False
    """Whether it was stopped because its old code cannot run beside the others' new code."""

    records: dict[str, list[str]] = {}
    """By binary, the names under which Nova or Cinder listed its services beforehand."""
    owed: list[str] = []
    """The steps that are left for when all hosts are upgraded. They outlast `done`."""
    restarting: bool = False
    """Whether the one called `restart` has begun."""

    @property
    def is_open(self) -> bool:
        return self.state in ("upgrading", "failed")

    @property
    def backup(self) -> str:
        return f"{STATE}/{self.application}/backup-{self.started:%Y%m%dT%H%M%S.%fZ}"

    def forget(self, *steps: str) -> None:
        self.done = [step for step in self.done if step not in steps]


def _path(application: str) -> str:
    return f"{STATE}/{application}/journal.json"


async def read(shell: Shell, application: str) -> HostJournal | None:
    text = await files.read(shell, _path(application))
    try:
        return None if text is None else HostJournal.model_validate_json(text)
    except ValidationError:
        message = f"{_path(application)} is damaged, or from a newer version of trueup"
        raise RefusedError(message) from None


async def prepare(shell: Shell) -> None:
    """Backups hold secrets, so the folder is for root alone."""
    await shell.read(f"making {STATE}", sh("install -d -m 700 {}", STATE))


async def write(shell: Shell, journal: HostJournal) -> None:
    await files.write(shell, _path(journal.application), journal.model_dump_json(indent=1) + "\n")
