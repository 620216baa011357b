"""From bookworm to bookworm-security, on a controller, two gateways and two compute hosts."""

import shlex

import pytest

from tests.upgrade.bed.nova import Nova
from tests.upgrade.real import cloud, networking
from tests.upgrade.real.hosts import NAMES
from trueup.sandbox.hosts.machine import write
from trueup.upgrade.fleet.profile import built_in

pytestmark = pytest.mark.campaign

SERVERS = ("keystone", "placement", "glance", "nova", "neutron")
HOSTS = {
    "ctl01": {
        "roles": [f"{name}.server" for name in SERVERS]
        + ["cinder.scheduler", "cinder.volume", "cinder.api"]
    },
    "gtw[01:02]": {"roles": ["neutron.gateway"]},
    "cmp[01:02]": {"roles": ["nova.compute", "neutron.compute"]},
}


def versions(host, names):
    return {name: host.version(f"python3-{name}") for name in names}


def test_a_real_cloud_is_rolled_back_killed_resumed_and_upgraded(bed, operator):
    bed.boot(*NAMES, init="systemd")
    neutron = networking.Neutron(cloud.start(bed, networking.OpenVSwitch()))
    nova, controller = Nova(bed.dir / "clouds.yaml"), bed["ctl01"]
    nova.boot("tenant", "cmp01")
    probe, before = neutron.probe_a_guest(bed), versions(controller, built_in())
    settings = {"release": "zed", "packages": {"suite": "bookworm-security"}, "timeout": "20m"}
    applications = dict.fromkeys(built_in(), settings)
    applications["keystone"] = settings | {"templates": "templates"}
    applications["nova"] = settings | {"drain": "migrate"}
    operator.describe(HOSTS, **applications)
    template = operator.folder / "templates/zed/keystone.conf.j2"
    conf = controller.path("/etc/keystone/keystone.conf")
    present = conf.read_text()

    def kill_at(wanted):
        assert operator.kill_at(lambda line: print(line) or line == wanted)

    write(template, present.replace("/keystone?charset", "/misspelt?charset"))
    said = operator("run", status=1)
    assert "ctl01: expand failed" in said
    assert "Unknown database 'misspelt'" in said
    assert "ctl01 is back in service with its old version" in said
    assert (versions(controller, before), conf.read_text()) == (before, present)

    write(template, present.replace("[token]\n", "[token]\nexpiration = 7200\n"))
    kill_at("ctl01: stop done")
    kill_at("cmp01: stop done")
    assert list(nova.disabled()) == ["cmp01"]
    assert nova.placement() == {"tenant": ("cmp02", "ACTIVE")}

    with probe.watch("Neutron with Open vSwitch"):
        kill_at("gtw02: stop done")
        assert (neutron.router_hosts(), neutron.out_of_service()) == (["gtw01"], {"gtw02"})
        assert neutron.router in bed["gtw01"].sh("ip netns")
        print(operator("run"))

    after = versions(controller, before)
    print({name: (before[name], after[name]) for name in after})
    assert after == {name: controller.offered(f"python3-{name}") for name in after}
    for name, prefix in (("nova", "cmp"), ("neutron", "cmp"), ("neutron", "gtw")):
        assert after[name] != before[name]
        assert {host.version(f"python3-{name}") for host in bed.named(prefix)} == {after[name]}
    assert "expiration = 7200" in conf.read_text()
    assert (nova.disabled(), nova.placement()) == ({}, {"tenant": ("cmp01", "ACTIVE")})
    assert not neutron.out_of_service()
    assert "Nothing to do" in operator("plan")
    # An application with one version has had no turn, so its commands have not run yet.
    for name in (name for name in after if after[name] == before[name]):
        for command in built_in()[name].database.commands.values():
            controller.sh(shlex.join(command))
