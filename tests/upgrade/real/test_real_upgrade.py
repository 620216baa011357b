"""From bookworm to bookworm-security, on a controller and two compute hosts."""

import shlex
from contextlib import ExitStack

import pytest

from tests.harness import namespaces
from tests.upgrade.bed.nova import Nova
from tests.upgrade.real import cloud, root
from tests.upgrade.real.hosts import DebianBed
from trueup.sandbox.hosts import machine
from trueup.upgrade.fleet.profile import built_in

pytestmark = pytest.mark.campaign

SERVERS = ("keystone", "placement", "glance", "nova", "neutron")
HOSTS = {
    "ctl01": {
        "roles": [f"{name}.server" for name in SERVERS]
        + ["cinder.scheduler", "cinder.volume", "cinder.api"]
    },
    "cmp[01:02]": {"roles": ["nova.compute"]},
}


@pytest.fixture
def bed(tmp_path):
    """In the test, the only network is a loopback of its own."""
    if obstacle := machine.obstacle("systemd") or namespaces.obstacle():
        pytest.skip(obstacle)
    if not {"bookworm", "bookworm-security"} <= root.mirrors().keys():
        pytest.skip("it needs bookworm and bookworm-security among apt's sources")
    root.build()
    bed = DebianBed(tmp_path / "bed")
    with ExitStack() as running:
        running.enter_context(namespaces.Namespace(running).entered())
        running.callback(bed.stop)
        bed.boot("ctl01", *cloud.COMPUTES, init="systemd")
        yield bed


def installed(host, name):
    return host.sh(f"dpkg-query -Wf '${{Version}}' python3-{name}")


def offered(host, name):
    return host.sh(f"apt-cache policy python3-{name} | sed -n 's/ *Candidate: //p'").strip()


def test_a_real_cloud_is_rolled_back_killed_resumed_and_upgraded(bed, operator):
    clouds = cloud.start(bed)
    operator.env |= {"OS_CLIENT_CONFIG_FILE": str(clouds), "OS_CLOUD": "lab"}
    nova, controller = Nova(clouds), bed["ctl01"]
    nova.boot("tenant", "cmp01")
    before = {name: installed(controller, name) for name in built_in()}
    settings = {"release": "zed", "packages": {"suite": "bookworm-security"}, "timeout": "20m"}
    applications = dict.fromkeys(built_in(), settings)
    applications["keystone"] = settings | {"templates": "templates"}
    applications["nova"] = settings | {"drain": "migrate"}
    operator.describe(HOSTS, **applications)
    template = operator.folder / "templates/zed/keystone.conf.j2"
    conf = controller.path("/etc/keystone/keystone.conf")
    present = conf.read_text()

    machine.write(template, present.replace("/keystone?charset", "/misspelt?charset"))
    said = operator("run", status=1)
    print(said)
    assert "ctl01: expand failed" in said
    assert "Unknown database 'misspelt'" in said
    assert "ctl01 is back in service with its old version" in said
    assert (installed(controller, "keystone"), conf.read_text()) == (before["keystone"], present)

    machine.write(template, present.replace("[token]\n", "[token]\nexpiration = 7200\n"))
    assert operator.kill_at(lambda line: print(line) or line == "ctl01: stop done")
    assert operator.kill_at(lambda line: print(line) or line == "cmp01: stop done")
    assert list(nova.disabled()) == ["cmp01"]
    assert nova.placement() == {"tenant": ("cmp02", "ACTIVE")}
    print(operator("run"))

    after = {name: installed(controller, name) for name in built_in()}
    print({name: (before[name], after[name]) for name in after})
    assert after == {name: offered(controller, name) for name in after}
    assert after["nova"] != before["nova"]
    assert {installed(bed[name], "nova") for name in cloud.COMPUTES} == {after["nova"]}
    assert "expiration = 7200" in conf.read_text()
    assert (nova.disabled(), nova.placement()) == ({}, {"tenant": ("cmp01", "ACTIVE")})
    assert "Nothing to do" in operator("plan")
    # An application with one version has had no turn, so its commands have not run yet.
    for name in (name for name in after if after[name] == before[name]):
        for command in built_in()[name].database.commands.values():
            controller.sh(shlex.join(command))
