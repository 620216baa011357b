"""Which of a cloud's objects an export has."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from trueup.model.address import Address, matches
from trueup.model.graph import Live


@dataclass(frozen=True)
class Filter:
    """Narrows a project down. What is empty lets everything through."""

    patterns: Sequence[str] = ()
    tag: str | None = None

    def admits(self, address: str, live: Live) -> bool:
        is_named = any(names(pattern, address) for pattern in self.patterns)
        is_tagged = self.tag in (None, *(live.fields.get("tags") or ()))
        return (is_named or not self.patterns) and is_tagged


def names(pattern: str, address: str) -> bool:
    """A pattern without a dot is for the key, or the kind."""
    if "." in pattern:
        return matches(pattern, address)
    return matches(pattern, Address(address).path) or pattern == Address(address).kind


@dataclass(frozen=True)
class Selection:
    """Exactly these objects, of whatever kind or place."""

    keys: Mapping[Live, str]
    """What to make each one's key from."""
    without: Mapping[Live, Mapping[str, str]] = field(default_factory=dict)
    """The fields to leave out, each with the reason."""
