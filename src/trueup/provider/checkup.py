"""What `trueup doctor` learns about a cloud."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Check:
    subject: str
    state: Literal["ok", "absent", "failed"]
    """A part that a cloud may well lack is `absent`. One that is there and does not work failed."""
    detail: str
    rules_out: tuple[str, ...] = ()
    """The kinds that cannot be used because of it."""
