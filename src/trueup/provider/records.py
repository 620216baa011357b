"""Where a cloud keeps the records of stacks. To a provider, a record is just text."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from trueup.model.errors import ForbiddenError, TrueupError


class OvertakenError(TrueupError):
    """The record is no longer as this run last saw it."""


@dataclass(frozen=True)
class StoredRecord:
    where: str
    """The object that holds it, for someone who has to go and look."""
    content: str | None
    """In ASCII. None while a stack's first run is still taking the lock."""
    holder: str | None
    """The run that has the lock, in ASCII."""
    raw: Any = None
    """The store's own."""
    bids: tuple["StoredRecord", ...] = ()
    """The runs that are taking the lock, or were killed while they did, where that takes steps."""


class RecordLock(Protocol):
    """Each method raises OvertakenError if the lock is lost."""

    def save(self, content: str | None) -> None:
        """Renew the lease. None leaves the content as it is."""

    def release(self, content: str) -> None: ...

    def delete(self) -> None: ...


class RecordStore(Protocol):
    """The records in one home. Raises ForbiddenError where this user can have none."""

    def read(self) -> Mapping[str, StoredRecord]:
        """All of them in one call, by `record_key`."""

    def renewal(self, stored: StoredRecord) -> tuple[float, float]:
        """When the holder last renewed its lease, and the time now, both by the store's clock."""

    def lock(self, stack: str, seen: StoredRecord | None, content: str, holder: str) -> RecordLock:
        """Replace the record, once the holder and the bids that were `seen` have died.

        Of all the runs that have seen it so, at most one succeeds.
        """


def record_key(stack: str) -> str:
    """A stack's name may not fit in a tag or in a label."""
    return hashlib.sha256(stack.encode()).hexdigest()[:20]


class NoRecords:
    """For a cloud that can store none. Its stacks' records are then kept in the database."""

    _WHY = "this provider stores no records"

    def read(self) -> Mapping[str, StoredRecord]:
        raise ForbiddenError(self._WHY)

    def renewal(self, stored: StoredRecord) -> tuple[float, float]:
        raise ForbiddenError(self._WHY)

    def lock(self, stack: str, seen: StoredRecord | None, content: str, holder: str) -> RecordLock:
        raise ForbiddenError(self._WHY)
