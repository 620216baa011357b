"""Sets of whole numbers, as sorted spans."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple


class Span(NamedTuple):
    """Both bounds are included."""

    first: int
    last: int

    @property
    def size(self) -> int:
        return self.last - self.first + 1

    def covers(self, other: "Span") -> bool:
        return self.first <= other.first and other.last <= self.last

    def block(self, width: int) -> "Span | None":
        """The lowest block in it that starts at a multiple of its own width."""
        first = -(-self.first // width) * width
        return Span(first, first + width - 1) if first + width - 1 <= self.last else None

    def count(self, width: int) -> int:
        """How many such blocks it holds."""
        block = self.block(width)
        return (self.last - block.first + 1) // width if block else 0


def merged(spans: Iterable[Span]) -> list[Span]:
    result: list[Span] = []
    for span in sorted(spans):
        if result and span.first <= result[-1].last + 1:
            result[-1] = Span(result[-1].first, max(span.last, result[-1].last))
        else:
            result.append(span)
    return result


def without(spans: Iterable[Span], holes: Iterable[Span]) -> Iterator[Span]:
    """Both are sorted and do not overlap. Reads no more of `holes` than it must."""
    rest = iter(holes)
    hole = next(rest, None)
    for first, last in spans:
        while hole and hole.first <= last:
            if first < hole.first:
                yield Span(first, hole.first - 1)
            first = max(first, hole.last + 1)
            if hole.last > last:
                break
            hole = next(rest, None)
        if first <= last:
            yield Span(first, last)


def onward(spans: Iterable[Span], start: int) -> list[Span]:
    return [Span(max(span.first, start), span.last) for span in spans if span.last >= start]
