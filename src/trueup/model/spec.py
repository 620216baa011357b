"""What a stack asks for, whichever language it was written in."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trueup.model import facts
from trueup.model.entry import Entry, Origin, check_word, nowhere
from trueup.model.errors import Problem
from trueup.model.graph import Live
from trueup.model.resource import Fields
from trueup.model.rollout import Hook

MAX_RESOURCES = 100_000
MAX_PARTS = 100_000
TOO_MANY_RESOURCES = f"the stack has more than {MAX_RESOURCES:,} resources"
TOO_MANY_PARTS = f"the stack has more than {MAX_PARTS:,} rules, routes and other inline parts"

MayUse = Callable[[str, Live], bool]
"""Takes the name of another stack, and one of its objects."""


class Output(NamedTuple):
    value: Any
    origin: Origin = nowhere


@dataclass
class StackSpec:
    """Mistakes are collected as it is built, and reported together with those of the plan."""

    name: str
    origin: Origin = nowhere
    blocks: dict[str, Fields] = field(default_factory=dict)
    """The settings of each provider block, such as `openstack` or `openstack.east`."""
    entries: dict[str, Entry] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    """Addresses whose `when` is false, and modules, which may hold nothing."""
    hooks: list[Hook] = field(default_factory=list)
    was: str | None = None
    """The stack's former name."""
    secrets: set[str] = field(default_factory=set)
    """Text to mask, wherever it turns up."""
    vars: dict[str, Any] = field(default_factory=dict, repr=False)
    """The value of each var, given or default. Any may be a secret, so none is ever stored."""
    problems: list[Problem] = field(default_factory=list)
    child_outputs: Mapping[str, Fields] = field(default_factory=dict)
    """For an instance: by key, those of its children that are deployed."""
    may_use: MayUse | None = None
    """For an instance: which other stacks' objects a name or an id may find."""

    def note_var(self, name: str, value: Any) -> None:
        """Keep the value fit for JSON, and in the same form in every process."""
        text = json.dumps(value, default=_as_json, skipkeys=True)
        self.vars[name] = facts.fill(json.loads(text), facts.written)

    def put(self, entry: Entry) -> None:
        if mistake := check_word("a key", entry.key):
            self.problems.append(entry.problem(mistake))
        elif other := self.entries.get(entry.address):
            self.problems.append(entry.problem(f"already defined at {other.origin(())}"))
        else:
            self.entries[entry.address] = entry


def _as_json(value: object) -> Any:
    return sorted(value, key=str) if isinstance(value, set | frozenset) else str(value)
