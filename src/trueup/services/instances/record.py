"""Where an instance stands."""

import uuid
from dataclasses import dataclass, field
from typing import Any, Literal

from trueup.model.clock import now
from trueup.services.instances.authorization import Authorization

WorkPhase = Literal[
    "new",
    "allocating",
    "deploying",
    "updating",
    "rolling_back",
    "deleting",
    "active",
    "failed",
    "deleted",
]
WORKING = ("allocating", "deploying", "updating", "rolling_back", "deleting")
PHASES = ("pending", *WORKING, "active", "failed", "rejected", "deleted")
TEARDOWN = 0
"""Stands among the live revisions once a delete has begun to remove objects."""


@dataclass(frozen=True)
class Proposal:
    """An operation that waits for approval. Earlier work goes on beneath it."""

    operation: str
    revision: int | None
    editors: list[str]
    authorization: Authorization


@dataclass(frozen=True)
class InstanceRecord:
    service: str
    name: str
    team: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    version: int = 0
    work_phase: WorkPhase = "new"
    """The phase, apart from any proposal. Until a create is approved, it is `new`."""
    goal: Literal["deploy", "restore", "delete"] = "deploy"
    """What the work, or a retry, aims at: the candidate, the active revision, or nothing."""
    generation: int = 0
    """Rises with each order that changes the work, so that its reconciler can tell."""
    health: str = "unknown"
    error: str | None = None
    unreleased: str | None = None
    """Why some values that it no longer needs are still claimed."""
    newest: int = 0
    candidate: int | None = None
    active: int | None = None
    previous: int | None = None
    live: list[int] = field(default_factory=list)
    """The revisions that may have objects in a cloud."""
    authorization: Authorization | None = None
    proposal: Proposal | None = None
    outputs: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, Any] = field(default_factory=dict)
    created: str = field(default_factory=now)
    updated: str = ""

    @property
    def phase(self) -> str:
        """What users see."""
        if self.proposal:
            return "pending"
        return "rejected" if self.work_phase == "new" else self.work_phase

    @property
    def label(self) -> str:
        return f"{self.service}/{self.name}"

    @property
    def proposed(self) -> int | None:
        return self.proposal.revision if self.proposal else None

    @property
    def untouched(self) -> bool:
        """Whether the clouds hold the active revision and nothing else."""
        return self.live == ([self.active] if self.active else [])

    def needs(self, revision: int) -> bool:
        """The rule for claims. A revision newer than this state is about to be needed."""
        previous = self.previous if self.active else None
        held = (self.proposed, self.candidate, self.active, previous, *self.live)
        return revision in held or revision > self.newest
