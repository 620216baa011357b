"""How far an instance's work has come, so that it can go on after a kill or a wait."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, Self

Json = dict[str, Any]

DEPLOYED, VERIFIED, RESTORED, FORGOTTEN = "(deployed)", "(verified)", "(restored)", "(forgotten)"
"""Stand among the names of the steps and signals that an attempt has passed."""


@dataclass(frozen=True)
class Attempt:
    """The work towards one goal. A retry goes on with it, and any other order starts anew."""

    passed: list[str] = field(default_factory=list)
    deployed: Json | None = None
    """What the deploy gave, while something is left to do after it."""
    signals: dict[str, str | None] = field(default_factory=dict)
    """Those that have come: each with None, or with why it failed."""
    deadlines: dict[str, str] = field(default_factory=dict)
    undo_after: int | None = None
    """For a rollback to this revision: the steps of later ones are undone first."""
    forgetting: bool = False
    interrupted: Json | None = None
    """For a delete: the work that it took the place of, which goes on if it is refused."""


@dataclass(frozen=True)
class Edit:
    """One order's share of the candidate: the difference from `base` to `revision`."""

    base: int
    revision: int
    authorization: Json
    overruled: list[str] = field(default_factory=list)
    """The paths that have been edited again since."""


@dataclass(frozen=True)
class ChildState:
    id: str
    service: str
    needs: list[str] = field(default_factory=list)
    """The keys of the siblings that its attributes came from."""
    late: bool = False
    """Its attributes came from its parent's objects."""
    ordered: Literal["deploy", "delete"] | None = None
    """The order whose outcome the parent has yet to see."""
    fresh: Literal["created", "updated"] | None = None
    """What a change that has not been handed over did to it."""


@dataclass(frozen=True)
class Progress:
    attempt: Attempt = field(default_factory=Attempt)
    made: list[str] = field(default_factory=list)
    """The addresses that the latest change has created. Its own rollback may delete them."""
    edits: list[Edit] = field(default_factory=list)
    """Those that the candidate is made of."""
    replays: list[Edit] = field(default_factory=list)
    """Those that failed together, and are yet to be tried one by one."""
    replaying: str | None = None
    """Which one is being tried, in words."""
    has_run_steps: bool = False
    redo: list[str] = field(default_factory=list)
    """The steps whose undo may have taken away what the active revision needs."""
    children: dict[str, ChildState] = field(default_factory=dict)
    following: int | None = None
    """The latest revision that was made only to follow other instances."""
    followed: str | None = None
    """A digest of how those stood then, so that a failure is not repeated."""

    def handed_over(self) -> Self:
        """From now on, somebody may have put data in whatever was made."""
        children = {key: replace(each, fresh=None) for key, each in self.children.items()}
        return replace(self, made=[], children=children)

    def as_json(self) -> Json | None:
        if self == _NONE:
            return None
        return {name: value for name, value in asdict(self).items() if value}

    @classmethod
    def from_json(cls, stored: Json | None) -> Self:
        given = dict(stored or {})
        given["attempt"] = Attempt(**given.get("attempt", {}))
        for name in ("edits", "replays"):
            given[name] = [Edit(**each) for each in given.get(name, ())]
        given["children"] = {k: ChildState(**c) for k, c in given.get("children", {}).items()}
        return cls(**given)


_NONE = Progress()
