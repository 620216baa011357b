"""SIGKILL at seeded points. The next run ends with exactly the described objects."""

import itertools
import random
import signal

import pytest

from tests.harness.proxy import DROP

STACK = {
    "networks": {"net": {}},
    "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24"}},
    "routers": {"net": {"external_network": "public", "subnets": ["net"]}},
    "security_groups": {"web": {"ingress": [{"protocol": "tcp", "port": 80}], "egress": []}},
    "server_groups": {"web": {"policy": "soft-affinity"}},
    "volumes": {"data": {"size": 1}},
    "servers": {
        "web": {
            "image": "cirros",
            "flavor": "m1.tiny",
            "networks": ["net"],
            "security_groups": ["web"],
            "floating_ip": "public",
            "server_group": "web",
            "volumes": ["data"],
        }
    },
}
# The ports are the server's and the router's.
CENSUS = dict.fromkeys([*STACK, "floating_ips"], 1) | {"ports": 2}
MOMENTS = ("before it arrives", "before its answer", "after its answer")


def kills_until_done(work, proxy, chance, *command):
    """Run a command again and again, killing it at one of its first writes. Counts the kills."""
    for kills in itertools.count():
        assert kills < 30, "the runs make no progress"
        writes, fatal, moment = itertools.count(), chance.randrange(4), chance.choice(MOMENTS)
        process = work.spawn(*command)

        def rule(request, writes=writes, fatal=fatal, moment=moment, process=process):
            if not request.writes or request.is_for_record or (turn := next(writes)) < fatal:
                return None
            if turn == fatal and moment == "after its answer":
                return None
            if moment == "before its answer":
                request.forward()
            process.kill()
            return DROP

        proxy.rule = rule
        _, errors = process.communicate()
        proxy.drain()
        if process.returncode != -signal.SIGKILL:
            assert process.returncode == 0, errors
            return kills
    return None


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(2, 12))]
)
def test_killed_runs_leave_no_duplicate_and_no_orphan(member, work, proxy, seed):
    chance = random.Random(seed)
    work.env["TRUEUP_SETTLE"] = "1s"
    work.stack(**STACK)

    assert kills_until_done(work, proxy, chance, "apply", work.file, "--yes") > 1
    assert member.census() == CENSUS
    server = member.settled("web")
    assert member.one("ports", "web-eth0")["device_id"] == server["id"]
    assert len(member.one("security_groups", "web")["security_group_rules"]) == 1
    assert work.plan() == {}

    command = ("destroy", work.file, "--yes", "--allow-data-loss")
    assert kills_until_done(work, proxy, chance, *command) > 1
    assert member.census() == {}


def test_a_request_of_a_killed_run_is_waited_for(member, work, proxy):
    work.stack(networks={"net": {}})
    process, held = work.spawn("apply", work.file, "--yes"), []
    proxy.once("POST", "/networks", lambda r: (held.append(r), process.kill(), DROP)[-1])
    process.communicate()

    def land_after_the_first_look(request):
        reply = request.forward()
        held[0].forward()
        return reply

    proxy.once("GET", "/networks", land_after_the_first_look)
    assert "Waiting up to" in work.run("apply", work.file, "--yes").err
    assert member.names("networks") == ["net"]
