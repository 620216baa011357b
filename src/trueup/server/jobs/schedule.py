"""When to sweep: once in each interval, counted from the epoch, so that all workers agree.

Cron can only repeat what divides a minute, an hour or a day. So it ticks at a shorter step, and
a tick starts a sweep if none has begun in the present interval.
"""

from datetime import datetime

import sqlalchemy as sa

from trueup.store.tables.server import sweeps

_DIVISORS_OF_60 = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30)
_CRON_BY_STEP = {
    **{n: f"*/{n} * * * * *" for n in _DIVISORS_OF_60},
    **{n * 60: f"0 */{n} * * * *" for n in _DIVISORS_OF_60},
    **{n * 3600: f"0 0 */{n} * * *" for n in (1, 2, 3, 4, 6, 8, 12)},
}


def cron(interval: int) -> str:
    """Its first field is the second. A step that does not divide the interval is 1% at most."""
    steps = [step for step in _CRON_BY_STEP if interval % step == 0 or step * 100 <= interval]
    return _CRON_BY_STEP[max(steps)]


def is_due(interval: int, tick: datetime, last_sweep: datetime | None) -> bool:
    interval_began = tick.timestamp() // interval * interval
    return last_sweep is None or last_sweep.timestamp() < interval_began


def last_sweep(connection: sa.Connection) -> datetime | None:
    """When the last whole sweep began."""
    started = connection.scalar(sa.select(sa.func.max(sweeps.c.started)))
    return datetime.fromisoformat(started) if started else None
