"""What every kind of pool and allocator has in common."""

import re
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from trueup.model.errors import TrueupError

defined: ContextVar[list[object] | None] = ContextVar("defined", default=None)
"""While a catalog loads, all that it defines: even what a later line gives the same variable."""


def note_defined(thing: object) -> None:
    if (found := defined.get()) is not None:
        found.append(thing)


class AllocationError(TrueupError):
    """A value cannot be given or taken back. Its message is shown as it is."""


class ValueSource:
    """Anything that `allocated(...)` takes. Its claims are stored under its name."""

    per_team: int | None = None
    """The most values that one team may hold."""

    def __init__(self, name: str, per_team: int | None = None) -> None:
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][\w.-]{0,62}", name)):
            raise ValueError(f"{name!r} cannot name a pool: use letters, digits, '-', '_' and '.'")
        if per_team is not None and not (type(per_team) is int and per_team >= 0):
            raise ValueError(f"pool '{name}': per_team is a whole number, not {per_team!r}")
        self.name, self.per_team = name, per_team
        note_defined(self)

    def open(self) -> None:
        """Called once for a command, before the first use."""

    def close(self) -> None:
        """Called at the end of a command that opened it, whatever happened."""


@dataclass(frozen=True)
class ClaimRequest:
    """What one attribute asks of a pool."""

    scope: str = ""
    length: int | None = None
    key: str | None = None
    """All who ask with the same key share one value."""
    wanted: Any = None
    adopting: bool = False
    """The wanted value is in use already, so it may be reserved or stand in an inventory."""
