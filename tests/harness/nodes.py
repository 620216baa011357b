"""Network namespaces with cables between them."""

import socket
import subprocess
from contextlib import suppress

from tests.harness.namespaces import Namespace

PACKAGES = ("iproute2", "ethtool")
CONNECT_TIMEOUT_S = 5


class Node(Namespace):
    """`env` is one in which the programs of `PACKAGES` are found."""

    def __init__(self, running, env):
        super().__init__(running)
        self.env = env

    def run(self, *commands):
        with self.entered():
            for command in commands:
                subprocess.run(command.split(), env=self.env, check=True, stdout=subprocess.DEVNULL)

    def cable(self, name, far, far_name):
        self.run(f"ip link add name {name} type veth peer name {far_name} netns {far.path}")
        for node, device in ((self, name), (far, far_name)):
            # The userspace datapath does not finish checksums that a sender left to the device.
            node.run(f"ethtool -K {device} tx off", f"ip link set {device} up")

    def listen(self, port):
        with self.entered():
            return socket.create_server(("", port), backlog=128)

    def connect(self, source, target, port):
        """None if nothing answers. A refusal is an error, because security groups only drop."""
        with self.entered(), suppress(TimeoutError):
            return socket.create_connection((target, port), CONNECT_TIMEOUT_S, (source, 0))
        return None

    def take_address(self, port, subnet):
        """As a guest whose eth0 is this Neutron port."""
        (fixed,) = port["fixed_ips"]
        self.run(
            f"ip link set eth0 address {port['mac_address']}",
            f"ip address add {fixed['ip_address']}/{subnet['cidr'].partition('/')[2]} dev eth0",
            f"ip route add default via {subnet['gateway_ip']}",
        )
