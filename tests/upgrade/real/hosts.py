"""Hosts that boot the Debian root. They share the network of the thread that starts them."""

from pathlib import Path

from tests.upgrade.bed import hosts
from tests.upgrade.real import root
from trueup.sandbox.hosts.boot import CAPABILITIES
from trueup.sandbox.hosts.machine import write
from trueup.sandbox.local.layout import LOOPBACK


class DebianHost(hosts.SandboxHost):
    def boot_command(self, init: str) -> list[str]:
        self.services = []  # none starts at boot
        sshd = f"ListenAddress {LOOPBACK}:{self.port}\nHostKey /etc/ssh/host_key\nUsePAM no\n"
        files = {
            "hostname": f"{self.name}\n",
            "hosts": f"{LOOPBACK} localhost {self.name}\n",
            "resolv.conf": "",
            "ssh/sshd_config": f"{sshd}AuthorizedKeysFile /etc/ssh/authorized_keys\n",
            "ssh/authorized_keys": (self.bed.dir / "id_ed25519.pub").read_text(),
            "sudoers.d/deploy": "deploy ALL=(ALL) NOPASSWD: ALL\n",
        }
        for name, text in files.items():
            write(self.dir / "upper/etc" / name, text)
        write(self.dir / "upper/etc/ssh/host_key", (self.dir / "host_key").read_text(), 0o600)
        keep = ",".join(["-all", *(f"+{name}" for name in CAPABILITIES.split())])
        return [str(Path(__file__).with_name("boot.sh")), str(root.build()), self.name, keep]


class DebianBed(hosts.Bed):
    host_class = DebianHost
