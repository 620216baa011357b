"""The order in which steps that are ready get started."""

import pytest

from tests.engine.depot import Crates, Depot, Safes, Shelves
from trueup.engine.apply.ready import Ready
from trueup.provider import Schedule

STACK = {
    "shelves": {"bare": {}, "crated": {}, "secured": {}},
    "crates": {"c": {"shelf": "crated"}},
    "safes": {"s": {"shelf": "secured"}},
}


def batches(steps):
    ready, taken = Ready(steps), []
    for step in steps:
        if step.decision and step.decision.kind.name == "shelves":
            ready.add(step, "shelves")
    while ready:
        taken.append([step.decision.address.removeprefix("shelves.") for step in ready.take()])
    return taken


@pytest.mark.parametrize(
    ("slow", "size", "expected"),
    [
        (Safes, 1, [["secured"], ["crated"], ["bare"]]),
        (Crates, 1, [["crated"], ["secured"], ["bare"]]),
        (Safes, 2, [["secured", "crated"], ["bare"]]),
    ],
)
def test_what_a_slow_step_waits_for_goes_first(monkeypatch, slow, size, expected):
    monkeypatch.setattr(slow, "schedule", Schedule(usual_seconds=30))
    monkeypatch.setattr(Shelves, "batch_size", size)
    assert batches(Depot().plan(**STACK).steps) == expected
