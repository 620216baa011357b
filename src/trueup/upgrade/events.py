"""What a rollout tells whoever watches or records it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

StepState = Literal["started", "busy", "note", "done", "failed"]
"""`busy` is of the moment, whereas a `note` stays on the screen."""


class UpgradeEvent(NamedTuple):
    application: str
    host: str
    """Empty for what concerns the whole fleet."""
    step: str
    state: StepState
    detail: str = ""


Listener = Callable[[UpgradeEvent], None]
