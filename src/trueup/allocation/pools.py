"""Pools that trueup keeps itself. Each maps its values to whole numbers."""

import hashlib
import json
import secrets
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any, Literal

from trueup.allocation.source import AllocationError, ValueSource
from trueup.allocation.spans import Span, merged, onward, without
from trueup.model.advice import Advice
from trueup.model.errors import did_you_mean
from trueup.model.values import mac

Pick = Literal["lowest", "random"] | Callable[[Iterator[range]], int]
"""A function is given the free numbers, as ranges in rising order, and returns one of them."""
Taken = Callable[[int], Iterator[Span]]
"""Gives the taken spans that end at or after a number, in rising order."""
Numbers = Iterable[int | tuple[int, int] | range]


class Pool(ValueSource):
    def __init__(
        self, name: str, spans: Mapping[str, list[Span]], pick: Pick, per_team: int | None
    ) -> None:
        """`spans` are by scope. Those under "" serve every scope."""
        super().__init__(name, per_team)
        if not (pick in ("lowest", "random") or callable(pick)):
            raise ValueError(f"pool '{name}': pick is 'lowest', 'random' or a function")
        self._spans, self._pick = dict(spans), pick

    @property
    def scopes(self) -> list[str]:
        """Those that have values of their own."""
        return [scope for scope in self._spans if scope]

    @property
    def fingerprint(self) -> str:
        definition = json.dumps([type(self).__name__, self._definition()], sort_keys=True)
        return hashlib.sha256(definition.encode()).hexdigest()

    def _definition(self) -> object:
        return self._spans

    def spans(self, scope: str) -> list[Span]:
        if not self.scopes:
            return self._spans[""]
        if scope not in self._spans:
            hint = did_you_mean(scope, self.scopes) or f" It has: {', '.join(self.scopes)}."
            raise AllocationError(f"pool '{self.name}' has no scope '{scope}'.{hint}")
        return self._spans[scope]

    def width(self, scope: str, length: int | None) -> int:
        """How many numbers one value takes."""
        return 1

    def value(self, span: Span, scope: str) -> Any:
        raise NotImplementedError

    def parse(self, value: Any, scope: str) -> Span:
        """Raises ValueError unless it is a value of the pool's type."""
        raise NotImplementedError

    def size(self, scope: str, length: int | None = None) -> int:
        width = self.width(scope, length)
        return sum(span.count(width) for span in self.spans(scope))

    def title(self, scope: str) -> str:
        return f"pool '{self.name}'" + (f" (scope {scope})" if scope else "")

    def locate(self, value: Any, scope: str) -> Span:
        """Raises AllocationError unless the pool has this value."""
        try:
            span = self.parse(value, scope)
            if any(own.covers(span) for own in self.spans(scope)):
                return span
        except ValueError:
            pass
        raise AllocationError(f"{value} is not in {self.title(scope)}")

    def choose(self, scope: str, length: int | None, taken: Taken) -> Span:
        """A free value."""
        span = self._free_value(self.spans(scope), self.width(scope, length), taken)
        if span is None:
            size = f"{self.size(scope, length):,}" + (f" of length {length}" if length else "")
            raise AllocationError(
                f"{self.title(scope)} is exhausted: its size is {size}, and none is free. "
                f"{Advice.POOL_EXHAUSTED}"
            )
        return span

    def _free_value(self, spans: list[Span], width: int, taken: Taken) -> Span | None:
        def gaps(start: int) -> Iterator[Span]:
            yield from without(onward(spans, start), taken(start))

        if callable(self._pick):
            return self._authors_choice(self._pick, gaps)
        start = _anywhere(spans) // width * width if self._pick == "random" and spans else 0
        blocks = (gap.block(width) for gap in chain(gaps(start), gaps(0)))
        return next(filter(None, blocks), None)

    def _authors_choice(
        self, pick: Callable[[Iterator[range]], int], gaps: Callable[[int], Iterator[Span]]
    ) -> Span | None:
        if next(gaps(0), None) is None:
            return None
        number = pick(range(gap.first, gap.last + 1) for gap in gaps(0))
        gap = next(gaps(number), None) if _is_number(number) else None
        if gap is None or gap.first != number:
            raise AllocationError(f"pool '{self.name}': pick chose {number!r}, which is not free")
        return Span(number, number)


class IntPool(Pool):
    """Whole numbers: from `first` to `last`, in `ranges`, or by scope."""

    def __init__(
        self,
        name: str,
        first: int | None = None,
        last: int | None = None,
        *,
        ranges: Numbers = (),
        scopes: Mapping[Any, Numbers] | None = None,
        exclude: Numbers = (),
        pick: Pick = "lowest",
        per_team: int | None = None,
    ) -> None:
        shared: list[Any] = [*ranges, *([] if first is None and last is None else [(first, last)])]
        if bool(shared) == bool(scopes):
            raise ValueError(f"pool '{name}' takes either bounds and ranges, or scopes")
        holes = _spans_of(name, exclude)
        spans = {
            str(scope): list(without(_spans_of(name, numbers), holes))
            for scope, numbers in (scopes or {"": shared}).items()
        }
        super().__init__(name, spans, pick, per_team)

    def value(self, span: Span, scope: str) -> int:
        return span.first

    def parse(self, value: Any, scope: str) -> Span:
        number = int(str(value))
        return Span(number, number)


class MacPool(Pool):
    """The MAC addresses that start with `prefix`, such as `02:00:5e`."""

    def __init__(
        self,
        name: str,
        prefix: str,
        *,
        exclude: Iterable[str] = (),
        pick: Pick = "lowest",
        per_team: int | None = None,
    ) -> None:
        octets = prefix.replace("-", ":").strip(":").split(":")
        try:
            first, last = (
                self.parse(":".join(octets + [filler] * (6 - len(octets))), "").first
                for filler in ("00", "ff")
            )
            holes = merged(self.parse(address, "") for address in exclude)
        except ValueError as error:
            raise ValueError(f"pool '{name}': {error} is not a MAC address") from None
        if first >> 40 & 1:
            raise ValueError(f"pool '{name}': {prefix} is multicast. Its first octet must be even.")
        super().__init__(name, {"": list(without([Span(first, last)], holes))}, pick, per_team)

    def value(self, span: Span, scope: str) -> str:
        return span.first.to_bytes(6).hex(":")

    def parse(self, value: Any, scope: str) -> Span:
        number = int(mac(str(value)).replace(":", ""), 16)
        return Span(number, number)


class ValuePool(Pool):
    """A list of texts or numbers, given out in its order, or at random."""

    def __init__(
        self,
        name: str,
        values: Iterable[str | int] = (),
        *,
        scopes: Mapping[Any, Iterable[str | int]] | None = None,
        pick: Literal["lowest", "random"] = "lowest",
        per_team: int | None = None,
    ) -> None:
        shared = list(values)
        if isinstance(values, str) or bool(shared) == bool(scopes):
            raise ValueError(f"pool '{name}' takes either a list of values, or scopes")
        lists = {str(scope): list(each) for scope, each in (scopes or {"": shared}).items()}
        if not all(isinstance(value, str | int) for value in chain(*lists.values())):
            raise ValueError(f"pool '{name}': values are texts or whole numbers")
        self._values = {self.parse(value, ""): value for value in chain(*lists.values())}
        self._rank = {span: rank for rank, span in enumerate(self._values)}
        spans = {}
        for scope, listed in lists.items():
            spans[scope] = sorted({self.parse(value, scope) for value in listed})
        super().__init__(name, spans, pick, per_team)

    def value(self, span: Span, scope: str) -> str | int:
        return self._values[span]

    def parse(self, value: Any, scope: str) -> Span:
        # A hash and not an index, so that the list can be edited under live claims.
        number = int.from_bytes(hashlib.sha256(str(value).encode()).digest()[:15])
        return Span(number, number)

    def _free_value(self, spans: list[Span], width: int, taken: Taken) -> Span | None:
        if self._pick == "random":
            return super()._free_value(spans, width, taken)
        return min(without(spans, taken(0)), key=self._rank.__getitem__, default=None)


def _is_number(value: object) -> bool:
    return type(value) is int and 0 <= value < 2**128


def _spans_of(pool: str, numbers: Iterable[Any]) -> list[Span]:
    spans: list[Span] = []
    for item in numbers:
        if isinstance(item, range):
            bounds = [(item.start, item.stop - 1)] if item.step == 1 else [(n, n) for n in item]
        else:
            bounds = [tuple(item) if isinstance(item, tuple | list) else (item, item)]
        if not all(len(b) == 2 and all(map(_is_number, b)) and b[0] <= b[1] for b in bounds):
            raise ValueError(
                f"pool '{pool}': {item!r} is not (first, last) with 0 <= first <= last"
            )
        spans += (Span(*pair) for pair in bounds)
    return merged(spans)


def _anywhere(spans: list[Span]) -> int:
    offset = secrets.randbelow(sum(span.size for span in spans))
    for span in spans:
        if offset < span.size:
            break
        offset -= span.size
    return span.first + offset
