"""What is paused: the repair of one subject or of all, or after a restore, every change."""

from contextlib import suppress

import sqlalchemy as sa

from trueup.model.advice import Advice
from trueup.model.clock import now
from trueup.model.errors import RefusedError
from trueup.store.tables.server import pauses

# No instance's id and no stack's name has a space.
EVERY_REPAIR, RESTORED = "every repair", "after a restore"
_FIND = sa.select(pauses.c.subject).where(pauses.c.subject == sa.bindparam("subject"))


class RestoredError(RefusedError):
    def __init__(self) -> None:
        super().__init__(
            f"The database was restored, and may lack values that are in use. {Advice.RESTORED}"
        )


def pause(connection: sa.Connection, subject: str) -> bool:
    """False if it was paused already."""
    with suppress(sa.exc.IntegrityError), connection.begin_nested():
        connection.execute(pauses.insert().values(subject=subject, since=now()))
        return True
    return False


def resume(connection: sa.Connection, subject: str) -> bool:
    """False if it was not paused."""
    return bool(connection.execute(pauses.delete().filter_by(subject=subject)).rowcount)


def is_paused(connection: sa.Connection, *subjects: str) -> bool:
    """Whether any of them is."""
    return any(connection.scalar(_FIND, {"subject": subject}) for subject in subjects)


def check_not_restored(connection: sa.Connection) -> None:
    if is_paused(connection, RESTORED):
        raise RestoredError
