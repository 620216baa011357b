"""Which hosts each upgrade run has left out of service, as its events and later runs' tell."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, chain
from typing import Any

import sqlalchemy as sa

from trueup.services.catalog.shape import Data
from trueup.store.upgrades import History
from trueup.upgrade.steps import HALTED, HALTING, STEPS

NO_OUTCOME: Data = {"left_out": [], "followed_by": None}

# A host counts as out of service from the start of a step, and as back only from the end of one.
_TAKES_OUT = dict.fromkeys(("drain", "disable"), "drained")
_TAKES_OUT |= dict.fromkeys(("stop", "start", "restart", "healthy"), "stopped")
_HOOKED = "waiting for its after_host hook"
_TAKES_OUT["before_host"] = _HOOKED
_BRINGS_BACK = {
    **{step: {"drained"} for step in ("enable", "return")},
    **{step: {"stopped"} for step in ("start", "restart", "healthy")},
    "after_host": {_HOOKED},
    "rollback": {"drained", "stopped", _HOOKED},
}

Host = tuple[str, str]
"""An application, and the name of one of its hosts."""


def with_outcomes(history: History, fleet: str | None = None) -> list[Data]:
    """The latest runs, newest first.

    Each has `followed_by`, its fleet's latest run if that is another, and `left_out`: the hosts
    that were out of service at its end, each with the run that it is `back_since`, or null.
    """
    runs = history.latest(fleet)
    events = defaultdict(list)
    for event in history.events_of([run["id"] for run in runs], (*STEPS, "rollback")):
        events[event.run].append(event)
    fleets: dict[str, _Fleet] = defaultdict(lambda: _Fleet(history))
    latest = {run["fleet"]: run["id"] for run in reversed(runs)}
    for run in reversed(runs):
        run["left_out"] = fleets[run["fleet"]].after(run, events[run["id"]])
        run["followed_by"] = None if run["id"] in latest.values() else latest[run["fleet"]]
    return runs


class _Fleet:
    def __init__(self, history: History) -> None:
        self._history = history
        # The hosts that each has stopped, and that its rollback starts again, in any run.
        self._halted: dict[Host, list[Host]] = {}
        self._states: defaultdict[Host, set[str]] = defaultdict(set)
        self._unresolved: list[Data] = []

    def after(self, run: Data, events: list[sa.Row[Any]]) -> list[Data]:
        """Take in the next run, and give the hosts that are out of service then."""
        for event in events:
            self._take(event)
        if any(self._states.values()):
            self._settle(self._history.plan_of(run["id"]), events)
        for each in self._unresolved:
            if not self._states[each["application"], each["host"]]:
                each["back_since"] = run["id"]
        left_out = [
            {"application": application, "host": host, "back_since": None}
            | {"is": sorted(states - {_HOOKED} or states)}
            for (application, host), states in self._states.items()
            if states
        ]
        self._unresolved = [each for each in self._unresolved if not each["back_since"]] + left_out
        return left_out

    def _settle(self, plan: Data, events: list[sa.Row[Any]]) -> None:
        """A host that has had its whole turn is back, whichever steps that took.

        A resumed run leaves out a step whose end the killed one had no time to record.
        """
        begun: defaultdict[Host, list[str]] = defaultdict(list)
        ended: defaultdict[Host, list[str]] = defaultdict(list)
        for event in events:
            if event.state in ("started", "done"):
                steps = begun if event.state == "started" else ended
                steps[event.application, event.host].append(event.step)
        for host, turns in _turns(plan):
            is_through = not turns or ended[host] in accumulate(turns)
            hooks = {"before_host", "after_host"}.intersection(chain(*turns))
            if plan.get("whole_turns") and is_through and begun[host] == ended[host]:
                self._states[host].clear()
            elif hooks == {"before_host"} and turns != [["before_host"]]:
                self._states[host].discard(_HOOKED)  # there is nothing to undo

    def _take(self, event: sa.Row[Any]) -> None:
        host = event.application, event.host
        if event.state == "started" and event.step in _TAKES_OUT:
            self._states[host].add(_TAKES_OUT[event.step])
        elif event.state in ("note", "busy") and event.detail.startswith((HALTED, HALTING)):
            names = event.detail.partition(": ")[2].split(", ")
            others = [(event.application, name) for name in names]
            self._halted[host] = [*self._halted.get(host, ()), *others]
            for other in others:
                self._states[other].add("stopped")
        elif event.state == "done":
            self._states[host] -= _BRINGS_BACK.get(event.step, set())
            if event.step == "rollback":
                for other in self._halted.pop(host, ()):
                    self._states[other].discard("stopped")
            elif event.step == "healthy":  # from here on it is never rolled back
                self._halted.pop(host, None)


def _turns(plan: Data) -> Iterator[tuple[Host, list[list[str]]]]:
    """The steps of each host's turn, and of its finishing. One that needs no change has none."""
    for application in plan.get("applications", ()):
        turns: dict[str, list[list[str]]] = {name: [] for name in application.get("unchanged", ())}
        for host in (host for batch in application["batches"] for host in batch["hosts"]):
            turns.setdefault(host["name"], []).append(host["steps"])
        yield from (((application["name"], name), own) for name, own in turns.items())
