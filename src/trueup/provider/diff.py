"""How an object differs from its description, and what removing the difference costs."""

from dataclasses import dataclass, field
from typing import Any

from trueup.model.graph import Live
from trueup.model.resource import Fields

MARK = "mark"
"""Stands among the changed fields when the ownership mark must be written."""


def unverified(name: str) -> str:
    return f"{name} is unverified: it cannot be read back"


@dataclass
class Diff:
    """The engine fills it in field by field, and the kind's `diff` hook has the last word."""

    wanted: Fields
    live: Live
    changed: dict[str, tuple[Any, Any]] = field(default_factory=dict)
    """Before and after, by field. Of a map, just the keys that differ."""
    replace: bool | None = None
    """Set by a kind to overrule what the changed fields declare."""
    data_loss: bool | None = None
    """Set by a kind to overrule the rule that only a replacement loses what the object holds."""
    withdraws: set[str] = field(default_factory=set)
    """Fields that lose a value which others may need: see `Dependency.of`."""
    downtime: bool = False
    restarts: bool = False
    """The update starts the guest anew, so its `ready_when` must hold again."""
    reasons: list[str] = field(default_factory=list)
    refusals: list[tuple[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def drop(self, name: str) -> None:
        """The field's two values mean the same."""
        self.changed.pop(name, None)

    def verified(self, name: str) -> None:
        """The field cannot be read back, but the kind has compared it in another way."""
        self.notes = [note for note in self.notes if note != unverified(name)]

    def interrupts(self, reason: str, restarts: bool = False) -> None:
        self.downtime = True
        self.restarts |= restarts
        self.reasons.append(reason)

    def refuse(self, name: str, reason: str) -> None:
        self.refusals.append((name, reason))
