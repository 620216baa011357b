"""Which hosts each upgrade run has left out of service, as its events and later runs' tell."""

from collections import defaultdict
from typing import Any

import sqlalchemy as sa

from trueup.services.catalog.shape import Data
from trueup.store.upgrades import History
from trueup.upgrade.steps import HALTED

NO_OUTCOME: Data = {"left_out": [], "followed_by": None}

# A host counts as out of service from the start of a step, and as back only from the end of one.
_TAKES_OUT = dict.fromkeys(("drain", "disable"), "drained")
_TAKES_OUT |= dict.fromkeys(("stop", "start", "restart", "healthy"), "stopped")
_BRINGS_BACK = {
    **{step: {"drained"} for step in ("enable", "return")},
    **{step: {"stopped"} for step in ("start", "restart", "healthy")},
    "rollback": {"drained", "stopped"},
}
_STEPS = {*_TAKES_OUT, *_BRINGS_BACK, "packages", "stop_others", "contract"}

Host = tuple[str, str]
"""An application, and the name of one of its hosts."""


def with_outcomes(history: History, fleet: str | None = None) -> list[Data]:
    """The latest runs, newest first.

    Each has `followed_by`, its fleet's latest run if that is another, and `left_out`: the hosts
    that were out of service at its end, each with the run that it is `back_since`, or null.
    """
    runs = history.latest(fleet)
    events = defaultdict(list)
    for event in history.events_of([run["id"] for run in runs], _STEPS):
        events[event.run].append(event)
    fleets: dict[str, _Fleet] = defaultdict(_Fleet)
    latest = {run["fleet"]: run["id"] for run in reversed(runs)}
    for run in reversed(runs):
        run["left_out"] = fleets[run["fleet"]].after(run, events[run["id"]])
        run["followed_by"] = None if run["id"] in latest.values() else latest[run["fleet"]]
    return runs


class _Fleet:
    def __init__(self) -> None:
        self._states: defaultdict[Host, set[str]] = defaultdict(set)
        self._unresolved: list[Data] = []

    def after(self, run: Data, events: list[sa.Row[Any]]) -> list[Data]:
        """Take in the next run, and give the hosts that are out of service then."""
        halted: dict[Host, list[Host]] = {}
        for event in events:
            self._take(event, halted)
        if run["state"] == "done":  # a host may have had nothing to start again
            for event in (each for each in events if each.step == "packages"):
                self._states[event.application, event.host].clear()
        for each in self._unresolved:
            if not self._states[each["application"], each["host"]]:
                each["back_since"] = run["id"]
        left_out = [
            {"application": application, "host": host, "is": sorted(states), "back_since": None}
            for (application, host), states in self._states.items()
            if states
        ]
        self._unresolved = [each for each in self._unresolved if not each["back_since"]] + left_out
        return left_out

    def _take(self, event: sa.Row[Any], halted: dict[Host, list[Host]]) -> None:
        """`halted` has the hosts that each has stopped, and that its rollback starts again."""
        host = event.application, event.host
        if event.state == "started" and event.step in _TAKES_OUT:
            self._states[host].add(_TAKES_OUT[event.step])
        elif event.state == "note" and event.detail.startswith(HALTED):
            names = event.detail.removeprefix(HALTED).split(", ")
            halted[host] = [(event.application, name) for name in names]
            for other in halted[host]:
                self._states[other].add("stopped")
        elif event.state == "done":
            self._states[host] -= _BRINGS_BACK.get(event.step, set())
            if event.step == "rollback":
                for other in halted.get(host, ()):
                    self._states[other].discard("stopped")
