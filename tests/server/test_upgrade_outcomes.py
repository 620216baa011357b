"""Which hosts an upgrade's events leave out of service."""

import pytest

from trueup.server.upgrade_outcomes import with_outcomes
from trueup.store.database import Database
from trueup.store.upgrades import History
from trueup.upgrade.steps import HALTED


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
