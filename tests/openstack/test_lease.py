"""One run of a stack at a time, whichever machine it is on."""

import signal
import threading

import pytest

from tests.harness.killing import held_at, kill_at
from tests.harness.proxy import DROP
from tests.harness.records import as_if_long_ago

STACK = {
    "networks": {"net": {}},
    "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24", "dhcp": False}},
    "routers": {"x": {"subnets": ["net"]}},
}
CENSUS = {"networks": 1, "subnets": 1, "routers": 1, "ports": 1}


@pytest.mark.parametrize("first_run", [True, False])
def test_of_applies_that_start_together_one_goes_through(member, work, proxy, first_run):
    if not first_run:
        work.stack(networks={"net": {}})
        work.apply()
    work.stack(**STACK)
    together = threading.Barrier(3)

    def after_all_have_planned(request):
        if request.matches("POST", "/images"):
            together.wait(180)

    proxy.rule = after_all_have_planned
    runs = [work.elsewhere().spawn("apply", work.file, "--yes") for _ in range(3)]
    errors = [process.communicate()[1] for process in runs]
    assert sorted(process.returncode for process in runs) == [0, 1, 1], errors
    assert member.census() == CENSUS
    assert len(member.records()) == 1 and work.plan() == {}


def test_a_second_run_is_refused_by_name_and_a_plan_says_that_one_is_under_way(member, work, proxy):
    work.stack(**STACK)
    work.env["TRUEUP_ACTOR"] = "alice"
    with held_at(work, proxy, "POST", "/networks") as first:
        assert "a run is under way" in work.elsewhere().run("plan", work.file).err
        for second in (work, work.elsewhere()):
            assert "in use by another run: alice on " in second.refused()
    assert first.wait() == 0 and member.census() == CENSUS


def test_a_plan_that_was_overtaken_while_it_waited_for_an_answer_is_not_applied(
    member, work, proxy
):
    work.stack(**STACK)
    bids, rival = [], work.elsewhere()

    def another_run_first(request):
        if request.matches("POST", "/images") and not bids:
            bids.append(request)
            assert rival.spawn("apply", work.file, "--yes").wait() == 0

    proxy.rule = another_run_first
    assert "since this plan was made" in work.refused()
    assert member.census() == CENSUS and len(member.records()) == 1


def test_after_a_kill_the_same_machine_goes_on_at_once(member, work, proxy):
    work.stack(**STACK)
    kill_at(work, proxy, "POST", "/subnets", arrives=True)
    del work.env["TRUEUP_SETTLE"]
    work.lose_database()
    assert "Waiting" not in work.run("apply", work.file, "--yes").err
    assert member.census() == CENSUS


@pytest.mark.parametrize(
    ("method", "at_end"), [("POST", False), ("PATCH", False), ("DELETE", False), ("PATCH", True)]
)
def test_a_run_that_is_killed_at_a_write_to_the_record_leaves_one_record(
    member, work, proxy, method, at_end
):
    work.stack(networks={"net": {}})
    work.apply()
    work.stack(networks={"net": {}, "more": {}})
    process = work.spawn("apply", work.file, "--yes")

    def kill(request):
        if request.method == method and request.is_for_record and at_end == bool(proxy.writes):
            reply = request.forward() if method != "DELETE" else DROP
            process.kill()
            return reply
        return None

    proxy.requests.clear()
    with proxy.ruled_by(kill):
        assert process.wait() == -signal.SIGKILL
    work.stack(networks={"net": {}, "last": {}})
    work.apply()
    assert member.names("networks") == ["last", "net"] and len(member.records()) == 1


def test_after_a_kill_another_machine_waits_for_the_lease_by_itself(member, work, proxy):
    work.stack(**STACK, server_groups={"g": {"policy": "affinity"}})
    kill_at(work, proxy, "POST", "/os-server-groups", arrives=True)
    runner = work.elsewhere()
    assert "to see if that run was killed" in runner.run("apply", work.file, "--yes").err
    assert member.census() == CENSUS | {"server_groups": 1}
    runner.destroy()
    assert member.census() == {}


def test_a_run_that_has_lost_its_lease_makes_no_further_write(member, work, proxy):
    """It is paused for longer than its lease, as when a laptop sleeps."""
    work.stack(
        networks={"net": {}}, keypairs={"k": {"after": "networks.net", "public_key": "ssh-rsa x"}}
    )
    with held_at(work, proxy, "POST", "/networks") as sleeper:
        sleeper.send_signal(signal.SIGSTOP)
        try:
            runner = work.elsewhere()
            runner.stack(networks={"other": {}})
            with proxy.ruled_by(as_if_long_ago, drain=False):
                runner.apply()
        finally:
            proxy.requests.clear()
            sleeper.send_signal(signal.SIGCONT)
    _, errors = sleeper.communicate()
    assert sleeper.returncode == 1 and "has lost its lease" in errors
    assert proxy.writes == [] and member.list("keypairs") == []


def test_a_run_that_cannot_renew_its_lease_stops_before_it_runs_out(
    member, work, proxy, monkeypatch
):
    work.stack(**STACK)

    def time_passes(request):
        monkeypatch.setattr("trueup.stacks.record.lease.WRITE_SECONDS", 0)

    proxy.once("POST", "/networks", time_passes)
    assert "could not be renewed in time" in work.refused()
    assert member.names("subnets") == []
