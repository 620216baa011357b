"""OpenStack's releases, and the upgrades between them that upstream supports."""

import re
from dataclasses import dataclass
from typing import Self

_NAMED = "kilo liberty mitaka newton ocata pike queens rocky stein train ussuri victoria"
_NAMES = (*_NAMED.split(), "wallaby", "xena", "yoga", "zed")
_KILO = 1 - len(_NAMES)


@dataclass(frozen=True, order=True)
class OpenStackRelease:
    number: int
    """Counted from Zed, the last before they were dated."""

    @classmethod
    def of(cls, version: str, zed: int) -> Self | None:
        """From a package's version, given the project's major version in Zed."""
        match = re.match(r"(?:[0-9]+:)?([0-9]+)(?:\.([0-9]+))?", version)
        if match is None:
            return None
        major, minor = int(match[1]), int(match[2] or 1)
        if 2010 <= major <= 2015:  # until Kilo, 2015.1, versions were dates
            return cls(_KILO + 2 * (major - 2015) + minor - 1)
        return cls(major - zed)

    def __str__(self) -> str:
        if _KILO <= self.number <= 0:
            return _NAMES[self.number - _KILO]
        since, year = (self.number - 1, 2023) if self.number > 0 else (self.number - _KILO, 2015)
        return f"{year + since // 2}.{since % 2 + 1}"

    @property
    def is_slurp(self) -> bool:
        """From 2023.1 on, each year's first release upgrades straight to the next year's."""
        return self.number > 0 and self.number % 2 == 1

    def stops_before(self, target: "OpenStackRelease") -> list["OpenStackRelease"]:
        """The fewest releases that an upgrade to `target` has to go through."""
        stops, at = [], self
        while (at := OpenStackRelease(at.number + (2 if at.is_slurp else 1))) < target:
            stops.append(at)
        return stops
