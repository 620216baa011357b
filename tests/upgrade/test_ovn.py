"""OVN's order on the dummy hosts, with OVN's real databases."""

from contextlib import ExitStack

import pytest

from tests.upgrade.bed.cloud import eventually, repeating
from tests.upgrade.bed.ovn import ON_HOSTS, Agents, Ovn, neutron_with
from trueup.sandbox.hosts import machine
from trueup.sandbox.hosts.repository import VERSIONS

OLD, NEW = {VERSIONS["old"]}, {VERSIONS["new"]}
GATEWAYS = {"ogw[01:02]": {"roles": ["neutron.gateway"]}}
SERVER = {"ctl01": {"roles": ["neutron.server"]}}
NEUTRON = {
    "backend": "ovn",
    "release": "zed",
    "settle": 0.1,
    "roles": {"server": {"services": ["neutron-server"]}},
}
ACCESS = {
    "host": "ogw02",
    "northbound": ["ovn-nbctl", f"--db=unix:{ON_HOSTS}/nb.sock"],
    "southbound": ["ovn-sbctl", f"--db=unix:{ON_HOSTS}/sb.sock"],
}
ML2_CONF = f"""[ovn]
ovn_nb_connection = unix:{ON_HOSTS}/nb.sock
ovn_sb_connection = unix:{ON_HOSTS}/sb.sock
"""
RESTART = ["configure", "stop_controller --restart", "stop", "start"]


@pytest.fixture
def agents(bed, sandbox, operator):
    agents = Agents(bed)
    with neutron_with(agents, sandbox, operator.folder) as file:
        operator.env |= {"OS_CLIENT_CONFIG_FILE": str(file), "OS_CLOUD": "lab"}
        yield agents


@pytest.fixture
def ovn(bed, agents):
    """Router `a` is on the first gateway, and router `b` on the second."""
    with ExitStack() as running:
        ovn = Ovn(bed, running)
        ovn.add_chassis("ogw01", "ogw02")
        ovn.add_router("a", ["ogw01", "ogw02"])
        ovn.add_router("b", ["ogw02", "ogw01"], grouped=True)
        ovn.claim_ports()
        running.enter_context(repeating(ovn.claim_ports, 0.2))
        yield ovn


def story(bed):
    """What happened to ovn-controller and to the gateway ports."""
    told = []
    for event in bed.events():
        if event["event"] == "claim":
            told.append(f"{event['args']} to {event['host']}")
        elif event["service"] in ("ovn-controller", "ovn-ctl"):
            told.append(f"{event['host']} {event['args'] or event['event']}")
    return told


def on(host, events):
    return [f"{host} {event}" for event in events]


def test_ovn_is_installed_first_and_restarted_with_its_gateway_ports_away(ovn, bed, operator):
    if obstacle := machine.obstacle("systemd"):
        pytest.skip(obstacle)
    bed.boot("ctl01", "ogw01", "ogw02", "ocp01", init="systemd")
    ovn.install_clients("ctl01")
    machine.write(bed["ctl01"].path("/etc/neutron/plugins/ml2/ml2_conf.ini"), ML2_CONF)
    hosts = SERVER | GATEWAYS | {"ocp01": {"roles": ["neutron.compute"]}}
    operator.describe(hosts, neutron=NEUTRON | {"batch": {"gateway": 2}, "canary": 0})
    before = ovn.priorities()

    assert operator.kill_at(lambda line: line == "ogw01: drain done")
    assert ovn.placement() == {"a": "ogw02", "b": "ogw02"}
    said = operator("run")

    assert "gateway port b moves to ogw01" in said
    assert story(bed) == [
        *("a to ogw02", *on("ogw01", RESTART), "a to ogw01"),
        *("b to ogw01", *on("ogw02", RESTART), "b to ogw02"),
        *on("ocp01", RESTART),
    ]
    assert bed.events()[-1]["host"] == "ctl01"
    assert ovn.priorities() == before
    assert all(host.installed() == host.running() == NEW for host in bed.hosts.values())


def test_a_canary_that_never_registers_goes_back_and_stops_the_rollout(ovn, agents, bed, operator):
    bed.boot("ogw01", "ogw02")
    ovn.install_clients("ogw02")
    agents.unregistered.add(("ovn-controller", VERSIONS["new"]))
    operator.describe(GATEWAYS, neutron={"backend": "ovn", "ovn": ACCESS, "settle": 0.1})
    before = ovn.priorities()

    with operator.start("run") as run:
        assert any(
            "ovn-controller (which Neutron does not list on ogw01)" in line for line in run.stderr
        )
        bed["ogw01"].sh("kill $(cat /run/ovn-controller.pid)")  # sooner than the timeout
        said = run.stderr.read()

    assert run.returncode == 1
    assert "ogw01 is back in service with its old version" in said
    back = ["stop", "configure", "start"]
    assert story(bed) == ["a to ogw02", *on("ogw01", RESTART + back), "a to ogw01"]
    assert ovn.priorities() == before
    assert all(host.installed() == host.running() == OLD for host in bed.hosts.values())


def test_plan_refuses_gateways_that_it_cannot_drain(ovn, bed, operator):
    bed.boot("ogw01", "ogw02")
    ovn.install_clients("ogw02")
    ovn.add_router("alone", ["ogw01"])
    eventually(lambda: ovn.placement()["alone"])
    operator.describe(GATEWAYS, neutron={"backend": "ovn", "ovn": ACCESS})
    assert "ogw01: nowhere to go for gateway port alone" in operator("plan", status=1)

    operator.describe(GATEWAYS, neutron={"backend": "ovn", "ovn": {"host": "ogw02"}})
    said = operator("plan", status=1)
    assert "ogw01: its gateway ports cannot be moved" in said
    assert "Neutron on ogw02 has no ovn_nb_connection" in said

    operator.describe(GATEWAYS, neutron={"backend": "ovn", "drain": False})
    assert "ogw01: download, packages, start, healthy\n" in operator("plan")


def test_a_chassis_with_gateway_ports_is_drained_only_to_one_with_a_way_out(
    ovn, agents, bed, operator
):
    bed.boot("ogw01", "ogw02")
    ovn.install_clients("ogw02")
    agents.tells_gateways = False
    roles = {"compute": {"packages": ["ovn-host"], "services": ["ovn-controller"]}}
    neutron = {"backend": "ovn", "ovn": ACCESS, "roles": roles}
    operator.describe({"ogw[01:02]": {"roles": ["neutron.compute"]}}, neutron=neutron)
    ovn.connect("a", "public")
    bridge = "set Chassis ogw02-id other_config:ovn-bridge-mappings={}".format

    ovn.ctl("sb", bridge("storage:br-1"))
    said = operator("plan", status=1)
    assert "ogw01: gateway port a would go to ogw02, which has no bridge" in said

    ovn.ctl("sb", bridge('"storage:br-1,public:br-2"'))
    assert "gateway port a moves to ogw02" in operator("plan")


def test_an_agent_that_has_not_reported_is_missed(agents, bed, operator):
    bed.boot("ocp01")
    operator.describe({"ocp01": {"roles": ["neutron.compute"]}}, neutron={"backend": "ovn"})
    agents.unregistered.add(("neutron-ovn-metadata-agent", VERSIONS["old"]))
    for command in ("plan", "verify"):
        said = operator(command, status=1)
        assert "ocp01: Neutron does not list its neutron-ovn-metadata-agent" in said

    agents.unregistered.add(("ovn-controller", VERSIONS["old"]))
    assert "no agent has reported to Neutron yet" in operator("verify", status=1)
    operator.env["OS_CLOUD"] = "lab-member"
    assert "Use an admin's credentials" in operator("verify", status=1)


def test_a_canary_that_drops_out_after_its_turn_stops_the_rollout(agents, bed, operator):
    bed.boot("ocp01", "ocp02")
    agents.unregistered.add(("ovn-controller", "lost"))
    neutron = {
        "backend": "ovn",
        "settle": 0.1,
        "after_host": "echo lost >/run/ovn-controller.version",
    }
    operator.describe({"ocp[01:02]": {"roles": ["neutron.compute"]}}, neutron=neutron)
    assert "ocp01: Neutron does not list its ovn-controller" in operator("run", status=1)
    assert not bed.events(host="ocp02")
