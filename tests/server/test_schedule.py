"""Sweeps come at the interval that was asked for, whether or not cron can spell it."""

from datetime import UTC, datetime, timedelta
from itertools import pairwise

import pytest
from croniter import croniter

from tests.harness.tenant import until
from tests.server.running import CATALOG, Server
from trueup.server.jobs import schedule

HOUR = 3600


def gaps(interval):
    """Between six sweeps, with the ticks as DBOS works them out."""
    start = datetime(2026, 2, 27, 22, 58, 41, tzinfo=UTC)
    ticks = croniter(schedule.cron(interval), start, second_at_beginning=True)
    sweeps = [start]
    while len(sweeps) < 7:
        tick = ticks.get_next(datetime)
        if schedule.is_due(interval, tick, sweeps[-1]):
            sweeps.append(tick + timedelta(seconds=0.25))
    return [(later - earlier).total_seconds() for earlier, later in pairwise(sweeps[1:])]


@pytest.mark.parametrize("interval", [1, 7, 45, 60, 61, 90, 420, 5400, 23 * HOUR, 72 * HOUR])
def test_sweeps_are_one_interval_apart(interval):
    assert gaps(interval) == [interval] * 5


def test_a_long_odd_interval_does_not_tick_every_second():
    assert schedule.cron(23 * HOUR + 1) == "0 */12 * * * *"
    assert gaps(23 * HOUR + 1) == pytest.approx([23 * HOUR] * 5, rel=0.01)


@pytest.mark.server
def test_a_server_sweeps_at_an_interval_that_does_not_divide_a_minute(work):
    with Server(work, CATALOG, "--sweep", "7s", db=f"sqlite:///{work.folder}/db") as server:
        api, seen = server.client("root"), set()

        def three_sweeps():
            if last := api.read("/drift")["last_sweep"]:
                seen.add(datetime.fromisoformat(last["started"]).timestamp())
            return len(seen) == 3

        until(three_sweeps)
    intervals = [started // 7 for started in seen]
    assert len(set(intervals)) == 3
