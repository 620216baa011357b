"""A claim with 100,000 others in its pool, against one with 100. The limit is twice."""

import sys
from collections.abc import Callable

from bench.claims_race import databases, race
from trueup.allocation import IntPool, PrefixPool, rows
from trueup.allocation.claims import Claims
from trueup.allocation.occupancy import position
from trueup.allocation.pools import Pool
from trueup.allocation.sessions import AllocatorSessions
from trueup.allocation.source import ClaimRequest
from trueup.allocation.spans import Span, merged
from trueup.store.database import Database
from trueup.store.tables.claims import claims, runs, uses

FEW, MANY, ROUNDS, LIMIT = 100, 100_000, 60, 2.0
Case = Callable[[int], tuple[Pool, list[Span]]]


def lowest(count: int) -> tuple[Pool, list[Span]]:
    return IntPool("p", 0, count + ROUNDS), [Span(n, n) for n in range(count)]


def scattered(count: int) -> tuple[Pool, list[Span]]:
    """No two claims are neighbours, so none merge."""
    return IntPool("p", 0, 2 * count, pick="random"), [Span(2 * n, 2 * n) for n in range(count)]


def nearly_full(count: int) -> tuple[Pool, list[Span]]:
    """The last round takes the last value."""
    size = count + ROUNDS
    holes = {n * size // ROUNDS for n in range(ROUNDS)}
    taken = [Span(n, n) for n in range(size) if n not in holes]
    return IntPool("p", 0, size - 1, pick="random"), taken


def prefixes(count: int) -> tuple[Pool, list[Span]]:
    pool = PrefixPool("p", "fd00::/32", length=64)
    first, width = pool.spans("")[0].first, 2**64
    return pool, [Span(first + n * width, first + (n + 1) * width - 1) for n in range(count)]


def claiming(database: Database, case: Case, count: int) -> Callable[[int], object]:
    """The other claims are written in bulk, as the rows that claiming them would leave."""
    pool, taken = case(count)

    def row(span: Span) -> dict[str, object]:
        return {
            "pool": "p",
            "scope": "",
            "first": position(span.first),
            "last": position(span.last),
        }

    ids = range(-count, 0)
    values = (rows.encode(pool.value(span, "")) for span in taken)
    claimed = [row(s) | {"id": i, "value": v} for s, i, v in zip(taken, ids, values, strict=True)]
    used = [{"instance": f"i{i}", "revision": 1, "path": "v", "claim": i, "basis": ""} for i in ids]
    with database.write() as connection:
        connection.execute(claims.insert(), claimed)
        connection.execute(uses.insert(), used)
        connection.execute(runs.insert(), [row(span) for span in merged(taken)])
    return lambda n: Claims(database, {}, AllocatorSessions(), f"new{n}", "", "").take(
        pool, ClaimRequest(), 1, "v"
    )


def main() -> None:
    print(f"{'A claim, with this many others':40} {FEW:10,} {MANY:10,}")
    with databases() as kinds:
        ratios = [
            race(
                f"{kind}, {case.__name__.replace('_', ' ')}",
                claiming(empty(), case, FEW),
                claiming(empty(), case, MANY),
                ROUNDS,
            )
            for kind, empty in kinds.items()
            for case in (lowest, scattered, nearly_full, prefixes)
        ]
    sys.exit(f"over the limit of {LIMIT}x" if max(ratios) > LIMIT else 0)


if __name__ == "__main__":
    main()
