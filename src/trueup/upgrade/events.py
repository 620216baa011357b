"""What a rollout tells whoever watches or records it."""

from collections.abc import Callable
from typing import Literal, NamedTuple

State = Literal["started", "busy", "note", "done", "failed"]
"""`busy` is of the moment, whereas a `note` stays on the screen."""


class Event(NamedTuple):
    application: str
    host: str
    """Empty for what concerns the whole fleet."""
    step: str
    state: State
    detail: str = ""


Listener = Callable[[Event], None]
