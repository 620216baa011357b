"""Whole rollouts, on real hosts under the sandbox's Neutron."""

import asyncio
import re
from pathlib import Path

import pytest

from tests.upgrade.bed.cloud import GATEWAYS, eventually
from trueup.openstack.client.api import OpenStackApi
from trueup.provider.connection import Access
from trueup.sandbox.hosts.repository import VERSIONS
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.moving import Mover
from trueup.upgrade.neutron.topology import Move
from trueup.upgrade.verify import MARK
from trueup.upgrade.waiting import ApiWaiter

pytestmark = pytest.mark.xdist_group("upgrade")  # one worker, so one more sandbox and not three

EXAMPLE = Path(__file__).parents[2] / "examples/fleet.yaml"
FIVE = ("ctl01", *GATEWAYS, "cmp01")
OLD, NEW = {VERSIONS["old"]}, {VERSIONS["new"]}
DRAINED = {(host, f"neutron-{kind}-agent") for host in GATEWAYS for kind in ("l3", "dhcp")}
ON_THE_BED = {"server": {"packages": ["neutron-server"], "services": ["neutron-server"]}}


def use_example(operator):
    operator.file = EXAMPLE
    operator.options = ["--var", f"ssh_config={operator.bed.ssh_config}"]
    operator.env["TRUEUP_DB"] = f"sqlite:///{operator.folder}/trueup.db"


def story(bed, host):
    """A host's events, with each run of one kind told once."""
    kinds = [event["event"] for event in bed.events(host=host)]
    return [kind for kind, last in zip(kinds, [None, *kinds], strict=False) if kind != last]


def migrations(bed):
    return [(e["host"], e["args"]) for e in bed.events(event="call") if "upgrade" in e["args"]]


def state(bed, cloud):
    """All that a rollout changes."""
    look = "cd /etc; find neutron rc2.d ! -type d | sort | xargs stat -c '%n %a %U'; "
    look += "cat neutron/neutron.conf /var/lib/bed/db/*; ls /usr/sbin | grep policy || true"
    return {
        "hosts": {n: (h.installed(), h.running(), h.sh(look)) for n, h in bed.hosts.items()},
        "placement": cloud.placement(),
        "agents": {(a["id"], a["alive"], a["admin_state_up"]) for a in cloud.agents()},
        "networks": {network["id"] for network in cloud.call("GET", "/networks")["networks"]},
    }


@pytest.mark.campaign
def test_the_example_upgrades_five_hosts_under_six_routers(boot, bed, cloud, operator):
    observer = boot(*FIVE)
    use_example(operator)
    before = state(bed, cloud)
    batches = operator("plan", "--json")["applications"][0]["batches"]
    assert state(bed, cloud) == before
    assert not bed.events()
    assert not any(host.path("/var/lib/trueup").exists() for host in bed.hosts.values())
    assert [[host["name"] for host in batch["hosts"]] for batch in batches] == [[n] for n in FIVE]
    assert not {"drain", "disable"} & set(batches[-1]["hosts"][0]["steps"])

    operator("run")

    assert not observer.outages
    assert observer.disabled == DRAINED
    assert not cloud.disabled()
    for name, host in bed.hosts.items():
        assert host.installed() == host.running() == NEW
        assert f"host = {name}\n" in host.path("/etc/neutron/neutron.conf").read_text()
    assert {tuple(story(bed, name)) for name in FIVE[1:]} == {("stop", "configure", "start")}
    # The only server serves during the expansion, and is down for the contract.
    assert story(bed, "ctl01") == ["configure", "call", "stop", "call", "start"]
    assert migrations(bed) == [("ctl01", "upgrade --expand"), ("ctl01", "upgrade --contract")]
    moves = [move for batch in batches for move in batch["hosts"][0]["moves"]]
    planned = {move["name"]: [move["to"]] for move in moves if move["name"] in cloud.loads}
    assert cloud.placement() == planned

    after, events = state(bed, cloud), bed.events()
    assert after["networks"] == before["networks"]
    calls = len(cloud.sandbox.access_log.read_text())
    assert "Nothing to do" in operator("run")
    writes = "client neutron (POST|PUT|DELETE)"
    assert not re.search(writes, cloud.sandbox.access_log.read_text()[calls:])
    assert (state(bed, cloud), bed.events()) == (after, events)
    assert operator.states() == dict.fromkeys(FIVE, "done")


def test_a_broken_suite_stops_at_the_first_gateway_which_goes_back(boot, bed, cloud, operator):
    observer = boot(*FIVE)
    use_example(operator)
    gateway = bed["gtw01"]
    gateway.sh(
        "printf '#!/bin/sh\\nexit 0\\n' >/mine; chmod +x /mine; ln -s /mine /usr/sbin/policy-rc.d"
    )
    configuration = gateway.sh("cat /etc/neutron/*.conf /etc/neutron/*.ini")
    operator("run", "--pause-after", "server")

    said = operator("run", "--var", "suite=broken", "--limit", "gateway,compute", status=1)

    assert "gtw01: start failed" in said
    assert "ImportError: this build is broken" in said
    assert gateway.installed() == gateway.running() == OLD
    assert gateway.sh("cat /etc/neutron/*.conf /etc/neutron/*.ini") == configuration
    assert gateway.sh("apt-mark showauto; find /etc/neutron -name '*.dpkg-*'") == "neutron-common\n"
    assert gateway.sh("readlink /usr/sbin/policy-rc.d*") == "/mine\n"
    assert {event["host"] for event in bed.events()} == {"ctl01", "gtw01"}
    assert all(agent["alive"] and agent["admin_state_up"] for agent in cloud.agents())
    assert not observer.outages
    assert operator.states()["gtw01"] == "rolled_back"


def test_a_killed_run_resumes_even_while_the_api_is_down(boot, bed, cloud, operator):
    observer = boot("ctl01", "gtw01")
    hosts = {"ctl01": {"roles": ["neutron.server"]}, "gtw01": {"roles": ["neutron.gateway"]}}
    operator.describe(hosts, neutron={"roles": ON_THE_BED, "drain": "return", "settle": 0.1})
    before = cloud.placement()
    points = "ctl01: stop done", "gtw01: drain: moving", "gtw01: stop done", "gtw01: return: moving"
    for i, point in enumerate(points):
        operator.options = ["--db", f"sqlite:///{operator.folder}/colleague{i}.db"]
        assert operator.kill_at(lambda line, point=point: line.startswith(point))
    assert operator("status", "--json")["runs"][0]["state"] == "interrupted"

    operator("run")

    assert all(host.installed() == host.running() == NEW for host in bed.hosts.values())
    assert cloud.placement() == before
    assert not cloud.disabled()
    assert not observer.outages
    assert [args for _, args in migrations(bed)].count("upgrade --expand") == 1


def test_a_host_that_was_put_back_by_hand_is_drained_again(boot, bed, cloud, operator):
    observer = boot("gtw01")
    operator.describe({"gtw01": {"roles": ["neutron.gateway"]}}, neutron={})
    assert operator.kill_at(lambda line: line == "gtw01: stop done")
    eventually(lambda: not cloud.agent("gtw01", "network")["alive"])
    bed["gtw01"].sh(f"for name in {' '.join(bed['gtw01'].services)}; do service $name start; done")
    eventually(lambda: cloud.agent("gtw01", "network")["alive"])
    cloud.set_enabled(cloud.agent("gtw01", "network"), True)
    cloud.place("upgrade-n0", "gtw01")

    operator("run")

    assert bed["gtw01"].running() == NEW
    assert cloud.placement()["upgrade-n0"] != ["gtw01"]
    assert not observer.outages


def test_dhcp_leaves_a_host_only_once_it_is_up_on_another(boot, cloud, operator):
    def make_dhcp_port(host):
        port = {"network_id": network, "device_owner": "network:dhcp", "binding:host_id": host}
        id = cloud.call("POST", "/ports", port=port)["port"]["id"]
        eventually(lambda: cloud.call("GET", f"/ports/{id}")["port"]["status"] == "ACTIVE")

    boot("gtw01")
    operator.describe({"gtw01": {"roles": ["neutron.gateway"]}}, neutron={})
    name = "with-a-port"
    network = cloud.create("network", name)
    try:
        cloud.place(name, "gtw01")
        make_dhcp_port("gtw01")
        with operator.start("run", "--only", "drain", "--limit", "gtw01") as run:
            waiting = next(line for line in run.stderr if "waiting for a DHCP port" in line)
            target = waiting.split()[-1]
            carriers = cloud.placement()[name]
            make_dhcp_port(target)
            said = run.communicate()
        assert run.returncode == 0, said
        assert (carriers, cloud.placement()[name]) == (["gtw01", target], [target])
    finally:
        cloud.delete(name)


@pytest.mark.campaign
def test_a_run_killed_after_every_step_ends_like_an_undisturbed_one(boot, bed, cloud, operator):
    boot(*FIVE)
    use_example(operator)
    steps = set(re.findall(r"^\w+: \w+ done$", operator("run"), re.MULTILINE))
    undisturbed = state(bed, cloud)

    cloud.tidy()
    observer = boot(*FIVE)
    killed = set()
    while line := operator.kill_at(lambda line: line in steps - killed):
        killed.add(line)

    print(f"{len(killed)} kills in {len(steps)} steps")
    # A step that is over before the signal lands has no kill of its own.
    assert len(killed) >= 0.9 * len(steps)
    assert state(bed, cloud) == undisturbed
    assert not observer.outages
    assert observer.disabled == DRAINED


def test_a_contract_stops_all_servers_and_is_never_rolled_back(boot, bed, operator):
    observer = boot("ctl01", "ctl02", "gtw03")
    bed["gtw03"].sh("apt-get -qq install -t old neutron-server")
    hosts = {
        "ctl[01:02]": {"roles": ["neutron.server"]},
        "gtw03": {"roles": ["neutron.gateway", "neutron.server"]},
    }
    operator.describe(hosts, neutron={"roles": ON_THE_BED, "settle": 0.5})
    assert "Add ctl02, gtw03 to --limit" in operator("run", "--limit", "ctl01", status=1)
    assert bed["ctl01"].running() == OLD
    assert not bed.events(host="ctl02")
    bed.event_log.write_text("")

    bed["ctl02"].sh("echo CRASH_AFTER=0.1 >/etc/default/neutron-server")
    said = operator("run", status=1)

    assert "ctl02 stays out of service: the database is contracted" in said
    assert "ctl01: contract: stopped until their own turn: ctl02, gtw03" in said
    assert bed["ctl02"].installed() == NEW
    assert bed["gtw03"].running() == OLD  # its agents
    order = [f"{e['host']} {e['args'] or e['event']}" for e in bed.events()]
    assert order[:8] == [
        *(
            "ctl01 stop",
            "ctl01 configure",
            "ctl01 upgrade --expand",
            "ctl01 has_offline_migrations",
        ),
        *("ctl02 stop", "gtw03 stop", "ctl01 upgrade --contract", "ctl01 start"),
    ]

    bed["ctl02"].sh("rm /etc/default/neutron-server")
    operator("run")
    assert all(host.running() == NEW for host in bed.hosts.values())
    assert bed.events(host="gtw03", service="neutron-server", event="start")
    assert len(migrations(bed)) == 2
    assert not observer.outages


def test_without_a_contract_servers_go_one_at_a_time(boot, bed, operator):
    boot("ctl01", "ctl02", "ctl03")
    hosts = {"ctl[01:03]": {"roles": ["neutron.server"]}}
    (bed.dir / "shared/db/contract").write_text("25\n")
    operator.describe(hosts, neutron={"roles": ON_THE_BED, "batch": "100%", "settle": 0.1})
    operator("run", "--pause-after", "canary")
    operator("run")
    turns = [(e["host"], e["event"]) for e in bed.events() if e["event"] in ("stop", "start")]
    assert turns == [(host, event) for host in bed.hosts for event in ("stop", "start")]
    assert migrations(bed) == [("ctl01", "upgrade --expand")]


@pytest.fixture
def ha_routers(cloud):
    routers = {"ha-all": GATEWAYS, "ha-two": GATEWAYS[:2]}
    for name, hosts in routers.items():
        cloud.create("router", name, ha=True)
        cloud.place(name, *hosts)
        eventually(lambda name=name: "active" in [a["ha_state"] for a in cloud.carriers(name)])
    yield routers
    for name in routers:
        cloud.delete(name)


@pytest.mark.campaign
def test_ha_routers_dvr_and_a_disabled_agent_under_systemd(ha_routers, boot, bed, cloud, operator):
    cloud.place("upgrade-n1", "gtw03")
    cloud.place("upgrade-n4", "gtw03")
    cloud.set_enabled(cloud.agent("gtw02", "network"), False)
    observer = boot("gtw01", "gtw02", "cmp01", "cmp02", init="systemd")
    bed["gtw01"].sh("systemctl disable neutron-l3-agent")
    hosts = {
        "gtw[01:02]": {"roles": ["neutron.gateway"]},
        "cmp01": {"roles": ["neutron.compute"]},
        "cmp02": {"roles": ["neutron.compute"], "features": ["dvr"]},
    }
    operator.describe(hosts, neutron={"batch": 2, "canary": 0})

    said = operator("run")

    assert "4 hosts in 3 batches" in said
    assert bed.events(host="gtw01")[-1]["time"] < bed.events(host="gtw02")[0]["time"]
    assert all(host.installed() == host.running() == NEW for host in bed.hosts.values())
    assert {tuple(story(bed, name)) for name in bed.hosts} == {("stop", "configure", "start")}
    assert bed["gtw01"].sh("systemctl is-enabled neutron-l3-agent") == "enabled\n"
    assert not observer.outages
    assert observer.disabled <= DRAINED
    assert cloud.disabled() == {("gtw02", "neutron-dhcp-agent")}
    for name, carriers in ha_routers.items():
        states = [agent["ha_state"] for agent in cloud.carriers(name)]
        assert (len(states), states.count("active")) == (len(carriers), 1)


def test_a_router_that_is_deleted_meanwhile_is_not_waited_for(cloud):
    cloud.create("router", "short-lived")
    _, id = cloud.loads["short-lived"]
    cloud.delete("short-lived")
    neutron = Neutron(Cloud(lambda: OpenStackApi({}, Access(cloud.sandbox.dir))))
    move = Move("router", id, "short-lived", "agent", "gtw01", None, "gtw02", True, True)
    waited_for = []
    asyncio.run(Mover(neutron, ApiWaiter(60, waited_for.append)).fail_over(move))
    assert not waited_for


def test_plan_refuses_unknown_agents_and_routers_with_nowhere_to_go(boot, bed, cloud, operator):
    observer = boot("gtw01", "cmp07")
    for host in GATEWAYS[1:]:
        cloud.set_enabled(cloud.agent(host, "router"), False)
    hosts = {"gtw01": {"roles": ["neutron.gateway"]}, "cmp07": {"roles": ["neutron.compute"]}}
    operator.describe(hosts, neutron={})
    said = operator("run", status=1)
    assert re.search("gtw01: nowhere to go for .*router 'upgrade-r0'", said)
    assert "cmp07: the cloud knows no agent on 'cmp07'" in said
    assert not bed.events()
    # The other tests rely on the observer's noticing this.
    eventually(lambda: "upgrade-r1 on gtw02" in observer.outages)


def test_verify_clears_its_leftovers_and_finds_a_dead_agent(cloud, operator):
    operator.bed.boot()
    operator.describe({"gtw[01:03]": {"roles": ["neutron.gateway"]}}, neutron={})
    operator.options = ["--sandbox"]
    operator.env["TRUEUP_SANDBOX_DIR"] = str(cloud.sandbox.dir)
    cloud.call("POST", "/networks", network={"name": "trueup-verify-1", "description": MARK})
    cloud.create("network", "trueup-verify-2")
    try:
        assert all(check["ok"] for check in operator("verify", "--json")["checks"])
        names = [network["name"] for network in cloud.call("GET", "/networks")["networks"]]
        assert [name for name in names if "verify" in name] == ["trueup-verify-2"]
    finally:
        cloud.delete("trueup-verify-2")

    (cloud.sandbox.dead_hosts / "gtw02").touch()
    eventually(lambda: not cloud.agent("gtw02", "router")["alive"])
    assert "gtw02: enabled but dead: neutron-dhcp-agent" in operator("verify", status=1)
