"""Where an instance stands."""

import uuid
from dataclasses import dataclass, field, replace
from typing import Any, Literal, Self

from trueup.model.clock import now
from trueup.services.instances.authorization import Authorization
from trueup.services.instances.progress import Progress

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
    parent: str | None = None
    """The id of the instance whose child it is."""
    step: str | None = None
    """What the work is doing, or waiting for."""
    awaiting: list[dict[str, Any]] | None = None
    """While it waits and holds no worker: the signals. Empty if it waits for children at work."""
    progress: Progress = field(default_factory=Progress)

    def progressed(self, **changes: Any) -> Self:
        return replace(self, progress=replace(self.progress, **changes))

    def attempted(self, **changes: Any) -> Self:
        return self.progressed(attempt=replace(self.progress.attempt, **changes))

    def past(self, name: str) -> Self:
        """With a step, a signal or the deploy behind it."""
        passed = [*self.progress.attempt.passed, name]
        return replace(self.attempted(passed=passed), step=None, awaiting=None)

    @property
    def operation(self) -> Literal["create", "update", "delete"]:
        """What its work is, to a step or a signal."""
        if self.goal == "delete":
            return "delete"
        return "update" if self.active else "create"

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

    def uses(self, revision: int) -> bool:
        """Whether the revision is in a cloud, or on its way there."""
        return revision in (self.proposed, self.candidate, self.active, *self.live)

    def needs(self, revision: int) -> bool:
        """The rule for claims. A revision newer than this state is about to be needed."""
        previous = self.previous if self.active else None
        return self.uses(revision) or revision == previous or revision > self.newest
