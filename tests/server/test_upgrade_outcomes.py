"""Which hosts an upgrade's events leave out of service."""

import pytest

from trueup.server.attention import of_upgrades
from trueup.server.upgrade_outcomes import with_outcomes
from trueup.store.database import Database
from trueup.store.upgrades import History
from trueup.upgrade.steps import HALTED, HALTING


def took(*steps):
    return [(step, state, "") for step in steps for state in ("started", "done")]


def failed(step):
    return [(step, "started", ""), (step, "failed", "no")]


def halting(step):
    return [(step, "started", ""), (step, "note", f"{HALTED}b, c"), (step, "done", "")]


@pytest.mark.parametrize(
    ("events", "left_out"),
    [
        (failed("download"), {}),
        (failed("drain"), {"a": ["drained"]}),
        (took("drain", "stop") + failed("packages") + took("rollback"), {}),
        (took("stop") + failed("packages") + failed("rollback"), {"a": ["stopped"]}),
        (took("stop", "start") + failed("healthy"), {"a": ["stopped"]}),
        (took("disable", "stop", "start", "healthy") + failed("enable"), {"a": ["drained"]}),
        (took("drain", "start", "healthy", "return") + failed("after_host"), {}),
        (halting("contract") + failed("start"), {host: ["stopped"] for host in "abc"}),
        (halting("stop_others") + failed("start") + took("rollback"), {}),
        ([("contract", "busy", f"{HALTING}a, b")], {host: ["stopped"] for host in "ab"}),
        (took("before_host", "start", "healthy"), {"a": ["waiting for its after_host hook"]}),
        (took("before_host", "stop"), {"a": ["stopped"]}),
    ],
)
def test_a_host_is_out_until_a_step_that_brings_it_back_has_ended(tmp_path, events, left_out):
    with Database(f"sqlite:///{tmp_path}/db") as database:
        with History(database).record("lab", "olga", {}) as run:
            for event in events:
                run.add("neutron", "a", *event)
        with History(database).record("another fleet", "olga", {}):
            pass
        other, own = with_outcomes(History(database))
    assert {each["host"]: each["is"] for each in own["left_out"]} == left_out
    assert (other["left_out"], own["followed_by"]) == ([], None)


def planned(*steps, whole=True, unchanged=()):
    batches = [{"hosts": [{"name": "a", "steps": steps}]}] if steps else []
    application = {"name": "neutron", "batches": batches, "unchanged": unchanged}
    return {"applications": [application], "whole_turns": whole}


KILLED = (planned("drain", "enable"), [*took("drain"), ("enable", "started", "")])


@pytest.mark.parametrize(
    ("runs", "left_out"),
    [
        ([KILLED, (planned("healthy"), took("healthy"))], []),
        ([KILLED, (planned(unchanged=["a"]), [])], []),
        ([KILLED, (planned("packages", whole=False), took("packages"))], ["a"]),
        ([KILLED, (planned("packages", "enable"), took("packages"))], ["a"]),
        ([(planned("before_host", "packages"), took("before_host"))], []),
        ([({}, halting("stop_others")), ({}, failed("start") + took("rollback"))], []),
    ],
)
def test_a_later_run_brings_a_host_back_only_by_a_whole_turn_or_a_rollback(
    tmp_path, runs, left_out
):
    with Database(f"sqlite:///{tmp_path}/db") as database:
        for plan, events in runs:
            with History(database).record("lab", "olga", plan) as run:
                for event in events:
                    run.add("neutron", "a", *event)
                run.state = "done"
        latest, *_ = with_outcomes(History(database))
    assert [each["host"] for each in latest["left_out"]] == left_out


def test_a_host_needs_attention_during_the_next_run_until_that_brings_it_back(tmp_path):
    with Database(f"sqlite:///{tmp_path}/db") as database:
        history = History(database)
        with history.record("lab", "olga", {}) as run:
            for event in took("stop"):
                run.add("neutron", "a", *event)
        with history.record("lab", "olga", {}) as run:
            run.add("neutron", "b", "stop", "started", "")
            ((kind, case),) = of_upgrades(history)
            assert (kind, case["detail"]) == ("host_out_of_service", "a is stopped")
            for event in took("start", "healthy"):
                run.add("neutron", "a", *event)
            assert not list(of_upgrades(history))
