"""What is known of each subject's drift, and when its repair is due."""

from dataclasses import dataclass, field, replace
from typing import Self

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses
from trueup.services.instances.pauses import EVERY_REPAIR, RESTORED
from trueup.store.tables.server import drift

FAILED = "The repair failed: "
_LONGEST_BACKOFF_SECONDS = 3600


@dataclass(frozen=True)
class Report:
    changes: list[Data] = field(default_factory=list)
    note: str | None = None
    """Why it is not repaired, or cannot be seen."""
    failures: int = 0
    """Repairs since it was last found in order. One that does not last counts too."""
    retry_at: str | None = None

    @property
    def losses(self) -> list[Data]:
        return [change for change in self.changes if change.get("lost")]

    def lacks(self, changes: list[Data], note: str | None) -> bool:
        """Whether these findings hold anything that it does not."""
        if not changes:
            return (note or "") not in (self.note or "")
        known = [_essence(change) for change in self.changes]
        return any(_essence(change) not in known for change in changes)

    def seen_again(self, changes: list[Data], note: str | None) -> Self:
        """Why the last repair failed is still worth knowing."""
        _, failed, why = (self.note or "").partition(FAILED)
        return replace(
            self, changes=changes, note="\n".join(filter(None, (note, failed + why))) or None
        )

    def after_a_try(self, sweep_seconds: float) -> Self:
        pause = min(sweep_seconds * 2 ** min(self.failures, 20), _LONGEST_BACKOFF_SECONDS)
        return replace(self, failures=self.failures + 1, retry_at=now(pause))


def _essence(change: Data) -> tuple[str, str, list[str]]:
    return change["address"], change["action"], [field["path"] for field in change["fields"]]


def of(connection: sa.Connection, subject: str) -> Report:
    row = connection.execute(sa.select(*drift.c[1:]).filter_by(subject=subject)).first()
    return Report(**row._asdict()) if row else Report()


def subjects(connection: sa.Connection) -> set[str]:
    return set(connection.scalars(sa.select(drift.c.subject)))


def store(connection: sa.Connection, subject: str, report: Report) -> None:
    """Hold the lock of the subject's own row."""
    connection.execute(drift.delete().filter_by(subject=subject))
    if report != Report():
        connection.execute(drift.insert(), {"subject": subject, **vars(report)})


def is_due(connection: sa.Connection, subject: str) -> bool:
    backing_off = (of(connection, subject).retry_at or "") > now()
    return not (backing_off or pauses.is_paused(connection, subject, EVERY_REPAIR, RESTORED))


def as_json(connection: sa.Connection, subject: str, health: str) -> Data:
    """A deploy may have put things right since the last sweep, which `health` then says."""
    report = Report() if health == "ok" else of(connection, subject)
    return vars(report) | {
        "paused": pauses.is_paused(connection, subject),
        "all_paused": pauses.is_paused(connection, EVERY_REPAIR),
        "restored": pauses.is_paused(connection, RESTORED),
    }


def resume(connection: sa.Connection, subject: str) -> bool:
    """Also ends its back-off, as whoever asks has probably mended the cause."""
    connection.execute(drift.update().filter_by(subject=subject).values(failures=0, retry_at=None))
    return pauses.resume(connection, subject)
