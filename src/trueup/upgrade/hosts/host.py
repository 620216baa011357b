"""A host, with the tools that its system has."""

from dataclasses import dataclass
from typing import Self

from trueup.upgrade.fleet.profile import System
from trueup.upgrade.hosts.apt import Apt
from trueup.upgrade.hosts.dnf import Dnf
from trueup.upgrade.hosts.packages import PackageManager
from trueup.upgrade.hosts.services import INIT_SCRIPTS, SYSTEMD, Services
from trueup.upgrade.hosts.shell import CommandFailed, Shell, Unreachable

_DETECT = """\
echo "uid=$(id -u)"
[ ! -d /run/systemd/system ] || echo systemd
[ ! -r /etc/os-release ] || (. /etc/os-release; echo "os=$ID-${VERSION_ID:-} $ID ${ID_LIKE:-}")
! command -v dnf >/dev/null || echo dnf
"""


@dataclass(frozen=True)
class ConnectedHost:
    shell: Shell
    system: System
    platform: str
    """The distribution and its version. Hosts that share it get the same package versions."""
    packages: PackageManager
    services: Services

    @classmethod
    async def detect(cls, shell: Shell) -> Self:
        try:
            words = (await shell.read("sudo", _DETECT)).split()
        except CommandFailed as error:
            raise Unreachable(f"cannot become root without a password: {error}") from None
        if "uid=0" not in words:
            raise Unreachable("the SSH user is not root. Set `ssh: {sudo: true}`.")
        services = Services(shell, SYSTEMD if "systemd" in words else INIT_SCRIPTS)
        platform = next((word[3:] for word in words if word.startswith("os=")), "")
        if "ubuntu" in words:
            return cls(shell, "ubuntu", platform, Apt(shell), services)
        if "debian" in words:
            return cls(shell, "debian", platform, Apt(shell), services)
        if "dnf" in words:
            return cls(shell, "rpm", platform, Dnf(shell), services)
        raise Unreachable("its system uses neither apt nor dnf")

    async def least_room(self) -> tuple[int, str]:
        """The free megabytes and the mount point of the fullest place that packages go to."""
        listing = await self.shell.read("df", "df -Pm /usr /etc /var/cache /var/lib")
        rows = [line.split(None, 5) for line in listing.splitlines()[1:]]
        return min((int(row[3]), row[5]) for row in rows)
