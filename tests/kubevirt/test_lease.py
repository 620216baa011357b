"""One run of a stack at a time, whichever machine it is on."""

import threading

import pytest

from tests.harness.killing import held_at, kill_at
from tests.harness.records import as_if_long_ago

SECRETS = {"first": {}, "second": {"after": "secrets.first"}}
CENSUS = {"secrets": ["first", "second"]}


@pytest.mark.parametrize("first_run", [True, False])
def test_of_applies_that_start_together_one_goes_through(kube, work, proxy, first_run):
    if not first_run:
        work.stack(secrets={"first": {}})
        work.apply()
    work.stack(secrets=SECRETS)
    together, planned = threading.Barrier(2), threading.Event()

    def after_both_have_planned(request):
        if request.writes and not planned.is_set():
            together.wait(180)
            planned.set()

    proxy.rule = after_both_have_planned
    runs = [work.elsewhere().spawn("apply", work.file, "--yes") for _ in range(2)]
    errors = "".join(process.communicate()[1] for process in runs)
    assert sorted(process.returncode for process in runs) == [0, 1], errors
    assert "in use by another run" in errors or "since this plan was made" in errors
    assert (kube.census(), len(kube.records()), proxy.count("PATCH", "/second")) == (CENSUS, 1, 1)


def test_a_second_run_is_refused_by_name_and_a_plan_says_that_one_is_under_way(
    kube, work, proxy, monkeypatch
):
    work.stack(secrets=SECRETS)
    work.env["TRUEUP_ACTOR"] = "alice"
    with held_at(work, proxy, "PATCH", "/first") as first:
        assert "a run is under way" in work.elsewhere().run("plan", work.file).err
        assert "in use by another run: alice on " in work.refused()
        (lease,) = kube.leases()
        assert "alice" in lease["spec"]["holderIdentity"]

        def renewed_meanwhile(request):
            later = {"spec": {"renewTime": "2100-01-01T00:00:00.000000Z"}}
            reply = request.forward()
            if "/leases/" in request.path and request.method == "GET":
                kube.call("PATCH", request.path, later)
            return reply

        with proxy.ruled_by(renewed_meanwhile, drain=False):
            assert "in use by another run: alice on " in work.elsewhere().refused()
    assert first.wait() == 0 and (kube.census(), kube.leases()) == (CENSUS, [])


def test_after_a_kill_the_same_machine_goes_on_at_once(kube, work, proxy):
    work.stack(secrets=SECRETS)
    kill_at(work, proxy, "PATCH", "/first", arrives=True)
    del work.env["TRUEUP_SETTLE"]
    work.lose_database()
    assert "Waiting" not in work.run("apply", work.file, "--yes").err
    assert (kube.census(), kube.leases()) == (CENSUS, [])


def test_after_a_kill_another_machine_waits_for_the_lease_by_itself(kube, work, proxy):
    work.stack(secrets=SECRETS)
    kill_at(work, proxy, "PATCH", "/first", arrives=True)

    def then_time_passes(request):
        if "/leases/" in request.path:
            proxy.rule = as_if_long_ago

    proxy.rule = then_time_passes
    assert "to see if that run was killed" in work.elsewhere().run("apply", work.file, "--yes").err
    assert (kube.census(), kube.leases()) == (CENSUS, [])


def test_a_run_that_was_taken_over_stops_and_leaves_the_record_alone(
    kube, work, proxy, monkeypatch
):
    """As on a laptop that sleeps for longer than its lease."""
    work.stack(secrets=SECRETS)
    runner, left = work.elsewhere(), []
    runner.stack(secrets={"other": {}})

    def sleep(request):
        reply = request.forward()
        with proxy.ruled_by(as_if_long_ago, drain=False):
            runner.spawn("apply", runner.file, "--yes", "--allow-data-loss").communicate()
        left.extend(kube.records())
        monkeypatch.setattr("trueup.stacks.record.lease.WRITE_SECONDS", 0)
        return reply

    proxy.once("PATCH", "/first", sleep)
    assert "has lost its lease" in work.refused()
    assert (kube.census(), kube.records()) == ({"secrets": ["other"]}, left)


def test_a_run_whose_record_was_deleted_says_so(kube, work, proxy):
    work.stack(secrets=SECRETS)
    proxy.once("PATCH", "/second", lambda request: kube.delete_records())
    assert "its record was deleted, or taken by another run" in work.refused()
    assert work.apply() == {} and len(kube.records()) == 1
