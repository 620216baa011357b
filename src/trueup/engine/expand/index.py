"""Finding the entries that a pattern stands for, without looking at them all."""

import re
from bisect import bisect_left
from collections.abc import Mapping
from functools import cached_property

from trueup.model.address import MODULES, is_pattern, matches
from trueup.model.entry import Entry


class AddressIndex:
    def __init__(self, entries: Mapping[str, Entry]) -> None:
        self._entries = entries
        self._found: dict[str, list[str]] = {}

    def matching(self, pattern: str) -> list[str]:
        """The address itself, or those that match `servers.web-*`, in the order of the file."""
        if entry := self._entries.get(pattern):
            return [entry.address]
        if not is_pattern(pattern):
            return []
        if pattern not in self._found:
            found = (a for a in self._candidates(pattern) if matches(pattern, a))
            self._found[pattern] = sorted(found, key=self._places.__getitem__)
        return self._found[pattern]

    def _candidates(self, pattern: str) -> list[str]:
        start = "" if pattern.startswith(MODULES) else re.split(r"[*?\[]", pattern)[0]
        ordered = self._ordered
        return ordered[bisect_left(ordered, start) : bisect_left(ordered, start + "\U0010ffff")]

    @cached_property
    def _places(self) -> dict[str, int]:
        own = (address for address, entry in self._entries.items() if not entry.inline)
        return {address: place for place, address in enumerate(own)}

    @cached_property
    def _ordered(self) -> list[str]:
        return sorted(self._places)
