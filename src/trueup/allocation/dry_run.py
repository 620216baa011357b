"""What `Claims` would give, without taking anything."""

import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from trueup.allocation import rows
from trueup.allocation.claims import check_limit, existing, free_span
from trueup.allocation.occupancy import Occupancy
from trueup.allocation.pools import Pool
from trueup.allocation.source import ClaimRequest, ValueSource
from trueup.allocation.spans import Span
from trueup.store.database import Database


class UnknownInDryRun(Exception):
    """Only an external allocator can tell, and it is not asked."""


class DryRunClaims:
    def __init__(self, database: Database, instance: str, team: str) -> None:
        self._database, self._instance, self._team = database, instance, team
        self._counts: Counter[str] = Counter()
        self._taken: defaultdict[tuple[str, str], list[Span]] = defaultdict(list)
        self._shared: dict[tuple[str, ClaimRequest], Any] = {}

    def take(
        self, source: ValueSource, request: ClaimRequest, revision: int, path: str, had: Any = None
    ) -> Any:
        if (source.name, request) in self._shared:
            return self._shared[source.name, request]
        with self._database.read() as connection:
            use = rows.Use(self._instance, revision, path)
            claim = existing(connection, source, request, use, had)
            check_limit(connection, source, self._team, claim, self._counts[source.name])
            self._counts[source.name] += claim is None
            if claim and claim.value and not claim.releasing:
                return rows.decode(claim.value)
            if not isinstance(source, Pool):
                if request.wanted is None:
                    raise UnknownInDryRun
                return request.wanted
            pretended = self._taken[source.name, request.scope]

            def taken(start: int) -> Iterator[Span]:
                real = Occupancy(connection, source.name, request.scope).onward(start)
                return iter(heapq.merge(real, sorted(s for s in pretended if s.last >= start)))

            span = free_span(source, request, taken)
        pretended.append(span)
        value = source.value(span, request.scope)
        if request.key is not None:
            self._shared[source.name, request] = value
        return value

    def carry(self, source: int, target: int, prefix: str) -> None:
        pass
