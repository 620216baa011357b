"""Reading how far an object has come from its status."""

import time

from trueup.kubevirt.objects.paths import items_at
from trueup.model.errors import PermanentError
from trueup.model.graph import Raw

GRACE_SECONDS = 10.0


def is_true(raw: Raw | None, condition: str) -> bool:
    found = items_at(raw, "status.conditions")
    return any((each.get("type"), each.get("status")) == (condition, "True") for each in found)


def complaints(raw: Raw | None) -> list[str]:
    """The cluster's own words for what is amiss."""
    return [
        " ".join(each["message"].split())
        for each in items_at(raw, "status.conditions")
        if each.get("message") and each.get("type") not in ("Ready", "LiveMigratable")
        if (each.get("status") == "True") == (each.get("type") == "Failure")
    ]


class Grace:
    """An error in a status often clears by itself, so it counts only once it has lasted."""

    def __init__(self) -> None:
        self._since: float | None = None

    def is_over(self, troubled: bool) -> bool:
        now = time.monotonic()
        self._since = (self._since or now) if troubled else None
        return self._since is not None and now - self._since >= GRACE_SECONDS

    def bear(self, error: str | None) -> None:
        if self.is_over(error is not None):
            raise PermanentError(error)
