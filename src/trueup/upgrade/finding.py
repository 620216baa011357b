"""What a survey has found out about one host."""

import hashlib
import json
from dataclasses import dataclass, field

from trueup.model.errors import Problem
from trueup.upgrade.configuration import FileChange
from trueup.upgrade.fleet.model import ApplicationHost
from trueup.upgrade.fleet.profile import Contents, Pin
from trueup.upgrade.fleet.releases import OpenStackRelease
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.hosts.packages import PackageChange
from trueup.upgrade.journal import HostJournal


@dataclass
class HostFinding:
    """One application on one host."""

    member: ApplicationHost
    host: ConnectedHost
    contents: Contents
    journal: HostJournal | None
    """Only if an upgrade is under way there."""
    last: HostJournal | None = None
    """The host's journal, whether or not its upgrade is over."""
    installed: dict[str, str] = field(default_factory=dict)
    """Of the profile's packages."""
    changes: dict[str, PackageChange] = field(default_factory=dict)
    release: OpenStackRelease | None = None
    """From before this upgrade began."""
    new_release: OpenStackRelease | None = None
    new_services: list[str] = field(default_factory=list)
    """Those that the host does not have yet."""
    files: list[FileChange] = field(default_factory=list)
    rendered: dict[str, str] = field(default_factory=dict, repr=False)
    pin: Pin | None = None
    """If it is to be added to a file that has no template."""
    notes: list[str] = field(default_factory=list)
    refusals: list[Problem] = field(default_factory=list)

    @property
    def versions(self) -> dict[str, str]:
        return self.installed | {name: change.after for name, change in self.changes.items()}

    @property
    def goal(self) -> str:
        versions = {name: self.versions.get(name) for name in self.contents.packages}
        wanted = json.dumps([versions, self.contents.services, self.rendered], sort_keys=True)
        return hashlib.sha256(wanted.encode()).hexdigest()

    @property
    def is_behind(self) -> bool:
        return bool(self.changes or self.files or self.journal)

    @property
    def changes_release(self) -> bool:
        return None not in (self.release, self.new_release) and self.release != self.new_release

    @property
    def owed(self) -> list[str]:
        return self.last.owed if self.last else []

    @property
    def is_restarting(self) -> bool:
        return self.last is not None and self.last.restarting

    def refuse(self, message: str) -> None:
        self.refusals.append(Problem(message, None, self.member.name))
