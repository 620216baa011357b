"""Which resources of a Python stack share a `batch`, as those of one `for_each` do in YAML."""

from collections import Counter
from collections.abc import Hashable
from types import FrameType

from trueup.model.entry import BatchMember, Entry

_Call = tuple[Hashable, FrameType]
"""A line that adds resources, and one call of a function during which that line ran."""


class Batches:
    """A group is what one line adds during the innermost call that runs that line again.

    So `tier("web")` and `tier("db")`, which each hold a loop, make two groups. But `node("a")` and
    `node("b")`, which each add one resource, make one.
    """

    def __init__(self) -> None:
        self._calls: dict[str, list[_Call]] = {}

    def note(self, entry: Entry, caller: FrameType) -> None:
        line = (caller.f_code, caller.f_lasti, entry.kind, entry.options.batch)
        calls = self._calls[entry.address] = []
        frame: FrameType | None = caller
        while frame:
            calls.append((line, frame))
            frame = frame.f_back

    def members(self) -> dict[str, BatchMember]:
        """By address. A group is named after its first resource, so in any checkout alike."""
        counts: Counter[_Call] = Counter()
        for calls in self._calls.values():
            counts.update(calls)
        groups: dict[_Call, str] = {}
        members = {}
        for address, calls in self._calls.items():
            repeating = next((call for call in calls if counts[call] > 1), calls[0])
            members[address] = BatchMember(groups.setdefault(repeating, address), address)
        return members
