"""Hosts that boot the Debian root, each in a network namespace of its own.

Each has a cable to the management network, where the test is too, and one to the `outside`,
which carries the public network and the tunnels. Neither leads to this machine's network.
"""

from pathlib import Path

from tests.harness import nodes
from tests.harness.nodes import Node
from tests.upgrade.bed import hosts
from tests.upgrade.real import root
from trueup.sandbox.hosts.boot import CAPABILITIES
from trueup.sandbox.hosts.machine import write
from trueup.sandbox.local import debian
from trueup.sandbox.local.layout import LOOPBACK

NAMES = ("ctl01", "gtw01", "gtw02", "cmp01", "cmp02")
CONTROLLER, OPERATOR, UPSTREAM = "192.0.2.1", "192.0.2.254", "203.0.113.1"
# Agents make devices and namespaces, and their privileged helpers ask for the rest.
FOR_NETWORKS = "net_admin net_raw net_bind_service sys_admin dac_read_search sys_ptrace"


class DebianHost(hosts.SandboxHost):
    def __init__(self, bed, name, port):
        super().__init__(bed, name, port)
        self.services = []  # none starts at boot
        number = NAMES.index(name) + 1
        self.address, self.tunnel_address = f"192.0.2.{number}", f"198.51.100.{number}"
        self.node = bed.new_node()
        for device, far in (("eth0", bed.management), ("uplink", bed.outside)):
            self.node.cable(device, far, name)
            far.run(f"ip link set {name} master switch")
        # The kernel must not answer on the uplink for br-ex's address, with the wrong MAC.
        self.node.run(f"ip address add {self.address}/24 dev eth0", "ip link set uplink arp off")

    def start(self, init):
        with self.node.entered():
            super().start(init)

    def boot_command(self, init):
        sshd = f"Port {self.port}\nHostKey /etc/ssh/host_key\nUsePAM no\n"
        files = {
            "hostname": f"{self.name}\n",
            "hosts": f"{LOOPBACK} localhost\n{self.address} {self.name}\n",
            "resolv.conf": "",
            "ssh/sshd_config": f"{sshd}AuthorizedKeysFile /etc/ssh/authorized_keys\n",
            "ssh/authorized_keys": (self.bed.dir / "id_ed25519.pub").read_text(),
            "sudoers.d/deploy": "deploy ALL=(ALL) NOPASSWD: ALL\n",
        }
        for name, text in files.items():
            write(self.dir / "upper/etc" / name, text)
        write(self.dir / "upper/etc/ssh/host_key", (self.dir / "host_key").read_text(), 0o600)
        keep = ",".join(["-all", *(f"+{n}" for n in f"{CAPABILITIES} {FOR_NETWORKS}".split())])
        return [str(Path(__file__).with_name("boot.sh")), str(root.build()), self.name, keep]

    def version(self, package):
        return self.sh(f"dpkg-query -Wf '${{Version}}' {package}")

    def offered(self, package):
        return self.sh(f"apt-cache policy {package} | sed -n 's/ *Candidate: //p'").strip()

    def replace_command(self, unit, command):
        text = f"[Service]\nExecStart=\nExecStart={command}\n"
        write(self.path(f"/etc/systemd/system/{unit}.service.d/command.conf"), text)
        self.sh("systemctl daemon-reload")


class DebianBed(hosts.Bed):
    """Puts the calling thread on the management network, until `running` ends."""

    host_class = DebianHost

    def __init__(self, running, folder):
        super().__init__(folder)
        root.build()
        tools = debian.unpack(debian.CACHE / "cables", *nodes.PACKAGES)
        self.running, self._env = running, debian.environment(tools)
        self.management, self.outside = self._switch(OPERATOR), self._switch(UPSTREAM)
        running.enter_context(self.management.entered())
        running.callback(self.stop)

    def new_node(self):
        return Node(self.running, self._env)

    def named(self, prefix):
        return [host for name, host in self.hosts.items() if name.startswith(prefix)]

    def _switch(self, address):
        node = self.new_node()
        node.run(
            "ip link set lo up",
            "ip link add name switch up type bridge",
            f"ip address add {address}/24 dev switch",
        )
        return node
