"""What a stack asks for, whichever language it was written in."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from trueup.model.entry import Entry, Origin, check_word, nowhere
from trueup.model.errors import Problem
from trueup.model.resource import Fields

MAX_RESOURCES = 100_000


class Output(NamedTuple):
    value: Any
    origin: Origin = nowhere


@dataclass
class Description:
    """Mistakes are collected as it is built, and reported together with those of the plan."""

    name: str
    origin: Origin = nowhere
    blocks: dict[str, Fields] = field(default_factory=dict)
    """The settings of each provider block, such as `openstack` or `openstack.east`."""
    entries: dict[str, Entry] = field(default_factory=dict)
    outputs: dict[str, Output] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)
    """Addresses whose `when` is false."""
    secrets: set[str] = field(default_factory=set)
    """Text to mask, wherever it turns up."""
    problems: list[Problem] = field(default_factory=list)

    def put(self, entry: Entry) -> None:
        if mistake := check_word("a key", entry.key):
            self.problems.append(entry.problem(mistake))
        elif other := self.entries.get(entry.address):
            self.problems.append(entry.problem(f"already defined at {other.origin(())}"))
        else:
            self.entries[entry.address] = entry
