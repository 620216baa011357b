"""A plan's steps, and the ways in which one can wait for another."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from trueup.engine.plan.decision import Decision
from trueup.model.ledger import Verb
from trueup.model.rollout import Hook


class Edge(Enum):
    """Why a step follows another. Where they form a cycle, the later ones here give way."""

    LINK = auto()
    BATCH = auto()
    SOFT_LINK = auto()
    DELAY_DELETE = auto()
    """Nothing is taken down before what will take its place can be made."""
    SEQUENCE = auto()
    """It only goes later, as a create after the deletes that free quota. No failure stops it."""


@dataclass(eq=False)
class Step:
    verb: Verb | Literal["reattach", "refresh", "conclude", "join", "await", "hook"]
    """`reattach` undoes a detach, `refresh` reads facts again, `conclude` records that a new object
    is whole with its parts, `join` only gathers other steps, and `await` waits for `ready_when`."""
    decision: Decision | None = None
    after: dict["Step", Edge] = field(default_factory=dict)
    fields: frozenset[str] = frozenset()
    """What a detach empties."""
    lost: frozenset[str] = frozenset()
    hook: Hook | None = None
    branches: list["Step"] = field(default_factory=list)
    """Later creates, whose objects the request of this one may make too."""

    @property
    def is_local(self) -> bool:
        """It runs on this machine, and changes no object."""
        return self.verb in ("await", "hook")

    @property
    def writes(self) -> bool:
        return self.verb not in ("refresh", "conclude", "join")

    def follow(self, other: "Step | None", edge: Edge) -> None:
        if other and other is not self:
            self.after[other] = min(edge, self.after.get(other, edge), key=lambda e: e.value)
