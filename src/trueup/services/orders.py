"""What can be asked of an instance, and the ways in which that can be refused."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from trueup.model.errors import InputError, RefusedError

Operation = Literal[
    "create", "update", "migrate", "delete", "approve", "reject", "retry", "rollback", "commit"
]
DEFAULT_TEAM = "default"


class NotFoundError(InputError):
    """There is no such service, instance or pool."""


class ConflictError(RefusedError):
    """The instance is not in a state to take this order."""


class StaleError(RefusedError):
    """The instance is no longer at the version that the order expects."""


class MisfitError(RefusedError):
    """The catalog's pools do not fit the values in use. It names instances of any team."""


@dataclass(frozen=True)
class Order:
    operation: Operation
    service: str
    name: str
    team: str | None = None
    """None stands for whichever team has the name, and for `default` in a `create`."""
    actor: str = ""
    reason: str = ""
    expected_version: int | None = None
    attributes: Mapping[str, Any] | None = field(default=None, repr=False)
    """Replaces all attributes. Then `remove` and `set` apply, both by path."""
    remove: Sequence[str] = ()
    set: Mapping[str, Any] = field(default_factory=dict, repr=False)
    adopt: bool = False
    allow_data_loss: bool = False
    allow_loss_of: Sequence[str] = ()
    independent: bool = False
    """Refuse an approval by someone who had a hand in what is approved."""

    def __post_init__(self) -> None:
        check_name("a name", self.name)
        if self.team is not None:
            check_name("a team", self.team)
        check_text("the actor and the reason", self.actor + self.reason)


def check_text(what: str, text: str) -> None:
    if not text.replace("\n", "").replace("\t", "").isprintable():
        raise InputError(f"{what} must be printable text")


def check_name(what: str, name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._-]{0,62}", name):
        raise InputError(
            f"{name[:80]!r} cannot be {what}. Use up to 63 letters, digits, '-', '_' and '.', "
            "and start with a letter or a digit."
        )
