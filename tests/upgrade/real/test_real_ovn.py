"""OVN's hosts go to a rebuilt package and Neutron to bookworm-security, under real packets."""

import pytest

from tests.upgrade.bed.cloud import eventually
from tests.upgrade.real import cloud, networking
from trueup.sandbox.hosts.machine import write

pytestmark = pytest.mark.campaign

HOSTS = {
    "ctl01": {"roles": ["neutron.server"]},
    "gtw[01:02]": {"roles": ["neutron.gateway"]},
    "cmp01": {"roles": ["neutron.compute"]},
}
CHASSIS = ("gtw01", "gtw02", "cmp01")
NEUTRON = {"backend": "ovn", "release": "zed", "packages": {"suite": "bookworm-security"}}
METADATA = "neutron_ovn_metadata_agent.ini"
PLAIN = """systemctl stop ovn-controller
apt-get -qqy install --reinstall ovn-host
systemctl start ovn-controller"""


class Central:
    def __init__(self, host):
        self._host = host

    def find(self, side, column, table, condition=""):
        verb = "find" if condition else "list"
        command = f"ovn-{side}ctl --bare --columns={column} {verb} {table} {condition}"
        return sorted(self._host.sh(command).split())

    def gateway(self):
        """The host that has the router's gateway port."""
        for row in self.find("sb", "chassis", "Port_Binding", "type=chassisredirect"):
            return self._host.sh(f"ovn-sbctl get Chassis {row} hostname").strip()
        return None

    def registered(self):
        """A chassis that is deleted and comes back has another row."""
        return self.find("sb", "_uuid", "Chassis")

    def priorities(self):
        return self._host.sh("ovn-nbctl list Gateway_Chassis")

    def rank(self, *hosts):
        """Debian 12's Neutron cannot tell gateways from computes, and picks among them all."""
        (port,) = self.find("nb", "name", "Logical_Router_Port", "'gateway_chassis!=[]'")
        self._host.sh(f"ovn-nbctl clear Logical_Router_Port {port} gateway_chassis")
        for priority, host in enumerate(reversed(hosts), 1):
            (name,) = self.find("sb", "name", "Chassis", f"hostname={host}")
            self._host.sh(f"ovn-nbctl --wait=hv lrp-set-gateway-chassis {port} {name} {priority}")
        eventually(lambda: self.gateway() == hosts[0], pause=0.5)


def controller_pid(host):
    return host.path("/run/ovn/ovn-controller.pid").read_text()


def test_ovn_is_rolled_back_killed_resumed_and_upgraded_while_packets_flow(bed, operator):
    bed.boot("ctl01", *CHASSIS, init="systemd")
    neutron = networking.Neutron(cloud.start(bed, networking.Ovn(), ["neutron"]))
    probe, central, compute = neutron.probe_a_guest(bed), Central(bed["ctl01"]), bed["cmp01"]
    operator.describe(HOSTS, neutron=NEUTRON | {"templates": "templates", "timeout": "5m"})
    template = operator.folder / f"templates/zed/compute/{METADATA}.j2"
    conf = compute.path(f"/etc/neutron/{METADATA}")
    present, old, chassis = conf.read_text(), compute.version("ovn-host"), central.registered()
    pids = {name: controller_pid(bed[name]) for name in CHASSIS}
    write(template, present.replace("metadata_workers = 0", "metadata_workers = some"))

    central.rank("gtw01", "cmp01", "gtw02")
    assert "would go to cmp01, which has no bridge" in operator("plan", status=1)
    central.rank("gtw01", "gtw02")
    priorities = central.priorities()

    with probe.watch("gateways, by trueup"):
        assert operator.kill_at(lambda line: line == "gtw01: packages done")
        assert central.gateway() == "gtw02"
        operator("run", "--limit", "gateway")
    assert (central.gateway(), central.priorities()) == ("gtw01", priorities)

    with probe.watch("compute, by trueup, with a rollback"):
        assert "cmp01 is back in service with its old version" in operator("run", status=1)
        assert (compute.version("ovn-host"), conf.read_text()) == (old, present)
        write(template, present.replace("[DEFAULT]\n", "[DEFAULT]\nmetadata_backlog = 1024\n"))
        operator("run", "--limit", "compute")
    assert "metadata_backlog = 1024" in conf.read_text()

    with probe.watch("controller, by trueup"):
        operator("run")
    assert "Nothing to do" in operator("plan")
    assert (central.registered(), neutron.out_of_service()) == (chassis, set())
    for name in CHASSIS:
        assert bed[name].version("ovn-host") == f"{old}+rebuilt"
        assert controller_pid(bed[name]) != pids[name]
    eventually(lambda: "wait-before-clear" not in compute.sh("ovs-vsctl list open"), 150, 2)
    assert bed["ctl01"].version("python3-neutron") == bed["ctl01"].offered("python3-neutron")
    assert probe.gaps["compute, by trueup, with a rollback"] == 0

    for name in ("gtw01", "cmp01"):
        with probe.watch(f"{name}, by a plain stop, install and start"):
            bed[name].sh(PLAIN)
    assert probe.gaps["cmp01, by a plain stop, install and start"] > 0
