"""Real chassis for the sandbox's OVN, and guests on them, in network namespaces.

Each chassis runs ovn-controller and Open vSwitch's userspace datapath, which needs no kernel
module. Its br-ex has one cable to a switch outside, which carries both the public network and
the Geneve tunnels. Nothing leads from there to this machine's network.
"""

import subprocess

from tests.harness import nodes
from tests.harness.nodes import Node
from trueup.sandbox.local import debian
from trueup.sandbox.local.layout import COMPUTE_HOSTS, GATEWAY_HOSTS, OVN_SOUTHBOUND

PACKAGES = ("ovn-host", "openvswitch-switch", "openvswitch-common", *nodes.PACKAGES)


class Chassis(Node):
    """It takes the place of the sandbox's stand-in with the same name."""

    def __init__(self, running, env, folder):
        folder.mkdir()
        super().__init__(running, env | dict.fromkeys(("OVS_RUNDIR", "OVN_RUNDIR"), str(folder)))
        self._running, self._folder = running, folder

    def start(self, schema, southbound, address):
        name, database = self._folder.name, self._folder / "conf.db"
        settings = {
            "system-id": name,
            "hostname": name,
            "ovn-remote": f"unix:{southbound}",
            "ovn-encap-type": "geneve",
            "ovn-encap-ip": address,
            "ovn-bridge-mappings": "public:br-ex",
        } | ({"ovn-cms-options": "enable-chassis-as-gw"} if name in GATEWAY_HOSTS else {})
        self.run(f"ovsdb-tool create {database} {schema}")
        self._spawn(f"ovsdb-server {database} --remote=punix:db.sock")
        ids = " ".join(f"external_ids:{key}={value}" for key, value in settings.items())
        self.vsctl(f"--retry --no-wait init -- set Open_vSwitch . {ids}")
        self._spawn("ovs-vswitchd --disable-system --pidfile")
        for bridge in ("br-int", "br-ex"):
            self.vsctl(f"add-br {bridge} -- set Bridge {bridge} datapath_type=netdev")
        self.vsctl("add-port br-ex uplink")
        self.run(f"ip address add {address}/24 dev br-ex", "ip link set br-ex up")
        self._spawn("ovn-controller")

    def vsctl(self, words):
        self.run(f"ovs-vsctl --timeout=120 {words}")

    def _spawn(self, command):
        words = ["setpriv", "--pdeathsig=KILL", *command.split(), "-vsyslog:off"]
        with self.entered(), (self._folder / "log").open("a") as log:
            process = subprocess.Popen(words, env=self.env, stdout=log, stderr=log)
        self._running.enter_context(process)
        self._running.callback(process.kill)


class Fabric:
    def __init__(self, running, sandbox, folder):
        tree = debian.unpack(debian.CACHE / "ovn-chassis", *PACKAGES)
        self._running, self._env = running, debian.environment(tree)
        self._env["PATH"] += f":{tree}/usr/lib/openvswitch-switch"  # where ovs-vswitchd is
        self.outside = Node(running, self._env)
        self.outside.run("ip link add name wan type bridge", "ip link set wan up")
        # The sandbox's path may have any letters, and Open vSwitch's options may not.
        (southbound := folder / OVN_SOUTHBOUND).symlink_to(sandbox.run / OVN_SOUTHBOUND)
        self.chassis = {}
        for number, host in enumerate((*GATEWAY_HOSTS, *COMPUTE_HOSTS), 1):
            self.chassis[host] = chassis = Chassis(running, self._env, folder / host)
            chassis.cable("uplink", self.outside, host)
            # Or the kernel too would answer for br-ex's address, with the wrong MAC.
            chassis.run("ip link set uplink arp off")
            self.outside.run(f"ip link set {host} master wan")
            schema = tree / "usr/share/openvswitch/vswitch.ovsschema"
            chassis.start(schema, southbound, f"172.31.0.{number}")

    def plug(self, port, subnet):
        """A guest on the host that Neutron bound the port to, with the port's addresses."""
        guest, chassis = Node(self._running, self._env), self.chassis[port["binding:host_id"]]
        device = f"tap{port['id'][:11]}"
        guest.cable("eth0", chassis, device)
        guest.take_address(port, subnet)
        named = f"set Interface {device} external_ids:iface-id={port['id']}"
        chassis.vsctl(f"add-port br-int {device} -- {named}")
        chassis.vsctl(f"wait-until Interface {device} external_ids:ovn-installed=true")
        return guest
