"""The time, as it is stored."""

from datetime import UTC, datetime, timedelta


def now(plus_seconds: float = 0) -> str:
    """As text, which sorts as time does."""
    moment = datetime.now(UTC) + timedelta(seconds=plus_seconds)
    return moment.isoformat(timespec="milliseconds")
