"""What can be asked of an instance."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from trueup.services.names import check_name, check_text

Operation = Literal[
    "create",
    "update",
    "migrate",
    "delete",
    "approve",
    "reject",
    "withdraw",
    "retry",
    "rollback",
    "commit",
    "signal",
    "forget",
    "follow",
    "replay",
]
"""Only trueup itself orders the last two."""
DEFAULT_TEAM = "default"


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
    """Refuse an approval by someone who had a hand in what is approved, and a withdrawal by
    someone who had none."""
    signal: str = ""
    fail: bool = False
    """The signal says no."""
    parent: str | None = None
    """The id of the instance that orders this for its child."""

    def __post_init__(self) -> None:
        check_name("a name", self.name)
        if self.team is not None:
            check_name("a team", self.team)
        check_text("the actor and the reason", self.actor + self.reason)
