"""Who holds a record, and for how long."""

import getpass
import json
import os
import secrets
import socket
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from trueup.model.errors import RefusedError, TrueupError
from trueup.model.ledger import Record
from trueup.provider.records import RecordStore, StoredRecord
from trueup.stacks.record.journal import Traces, traces_of

RENEW_SECONDS = 15
"""Between two renewals."""
WRITE_SECONDS = 45
"""For how long after it began a renewal the holder may write."""
LEASE_SECONDS = 50
"""For how long after a renewal others keep away."""


class HeldError(RefusedError):
    """Another run has the stack, or has had it since this one made its plan."""


class LockLostError(TrueupError):
    def __init__(self, stack: str, cause: str) -> None:
        super().__init__(
            f"this run has lost its lease on stack '{stack}', so it stops: {cause}. "
            "Run it again to finish."
        )


def user_name() -> str:
    with suppress(KeyError, OSError):
        return os.environ.get("TRUEUP_ACTOR") or getpass.getuser()
    return f"uid {os.getuid()}"


def time_now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


class Holder(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)

    run: Annotated[str, Field(pattern="^[0-9a-f]{16}$")]
    user: str
    host: str
    since: str

    @classmethod
    def new(cls) -> Self:
        run = secrets.token_hex(8)
        return cls(run=run, user=user_name(), host=socket.gethostname(), since=time_now())

    @classmethod
    def parse(cls, text: str) -> Self:
        try:
            return cls.model_validate_json(text)
        except ValidationError:
            return cls(run="0" * 16, user="somebody", host="some host", since="some time")

    def as_text(self) -> str:
        return json.dumps(self.model_dump())

    def __str__(self) -> str:
        return f"{self.user} on {self.host}, since {self.since}"


@dataclass(frozen=True)
class RecordLease:
    """Another run's, as far as this machine can tell."""

    holder: Holder
    traces: Traces | None = None
    """Only if it ran on this machine. Then its times do not matter."""
    renewed: float = 0.0
    """By the cloud's clock."""
    idle: float = 0.0
    """The seconds since then."""

    @classmethod
    def of(cls, stored: StoredRecord, store: RecordStore) -> Self | None:
        if not stored.holder:
            return None
        holder = Holder.parse(stored.holder)
        if traces := traces_of(holder.run):
            return cls(holder, traces)
        renewed, now = store.renewal(stored)
        return cls(holder, None, renewed, now - renewed)

    @property
    def is_alive(self) -> bool:
        return self.traces.running if self.traces else self.idle < LEASE_SECONDS

    def dated(self, block: str, records: Iterable[Record]) -> list[Record]:
        """A record has intents that were only announced. Say when each may have been sent."""
        unanswered = self.traces.unanswered.get(block, {}) if self.traces else {}
        died = 0.0 if self.traces or self.is_alive else time.time() - self.idle + RENEW_SECONDS
        dated = [record for record in unanswered.values() if record.inline]
        for record in records:
            sent = unanswered.get(record.address)
            if record.intent and not record.inline:
                dated.append(replace(record, since=sent.since if sent else died))
            elif record.owed or not record.inline:
                dated.append(record)
        return dated


class Deadline:
    """By two clocks, since the monotonic one stands still while a laptop sleeps."""

    def __init__(self) -> None:
        self._monotonic, self._wall = time.monotonic(), time.time()

    @property
    def has_passed(self) -> bool:
        return max(time.monotonic() - self._monotonic, time.time() - self._wall) > WRITE_SECONDS
