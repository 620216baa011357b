"""A change, as a plan shows it."""

from dataclasses import dataclass, field
from typing import Any, Literal

Action = Literal["create", "update", "replace", "delete", "adopt", "forget"]

KNOWN_LATER = "(known after apply)"
HIDDEN = "(sensitive)"


@dataclass(frozen=True)
class FieldChange:
    path: str
    before: Any
    after: Any


@dataclass
class Change:
    """Fit to print: references are names, and secrets are masked."""

    address: str
    action: Action
    fields: list[FieldChange] = field(default_factory=list)
    reason: str = ""
    data_loss: bool = False
    downtime: bool = False
    fingerprint: str = ""
    """Differs once an object that the change touches, or what it does to it, differs."""
    fingerprint_v1: str = ""
    """As a saved plan of version 1 has it: with the paths of local files."""
    hooks: list[str] = field(default_factory=list)
    """Those that would run, such as `before delete: ./drain`."""

    def as_json(self) -> dict[str, Any]:
        return {
            "address": self.address,
            "action": self.action,
            "fields": [vars(change) for change in self.fields],
            "reason": self.reason,
            "data_loss": self.data_loss,
            "downtime": self.downtime,
        } | ({"hooks": self.hooks} if self.hooks else {})
