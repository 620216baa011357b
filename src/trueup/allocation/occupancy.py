"""Which numbers of a pool are taken. Neighbours merge, so a search never walks over claims."""

from collections.abc import Iterator
from dataclasses import dataclass

import sqlalchemy as sa

from trueup.allocation.spans import Span
from trueup.store.tables.claims import runs

_HERE = sa.and_(runs.c.pool == sa.bindparam("pool"), runs.c.scope == sa.bindparam("scope"))
_ONWARD = (
    sa.select(runs.c.first, runs.c.last)
    .where(_HERE, runs.c.last >= sa.bindparam("start"))
    .order_by(runs.c.last)
    .limit(sa.bindparam("most", type_=sa.Integer))
)
_DROP = runs.delete().where(_HERE, runs.c.last == sa.bindparam("last"))
_MOST_AT_ONCE = 4096


def position(number: int) -> str:
    return f"{number:032x}"


@dataclass(frozen=True)
class Occupancy:
    """To change it, hold the pool's lock."""

    connection: sa.Connection
    pool: str
    scope: str

    def onward(self, start: int) -> Iterator[Span]:
        """The runs that end at or after `start`. Most searches need only the first two."""
        most = 2
        while start < 2**128:
            bounds = {"start": position(start), "most": most}
            rows = self.connection.execute(_ONWARD, self._here() | bounds).all()
            yield from (Span(int(row.first, 16), int(row.last, 16)) for row in rows)
            if len(rows) < most:
                return
            start, most = int(rows[-1].last, 16) + 1, min(most * 8, _MOST_AT_ONCE)

    def take(self, span: Span) -> None:
        first, last = span
        for run in self.onward(max(first - 1, 0)):
            if run.first > span.last + 1:
                break
            self._drop(run)
            first, last = min(first, run.first), max(last, run.last)
            if run.last > span.last:
                break
        self._add(Span(first, last))

    def free(self, span: Span) -> None:
        run = next(self.onward(span.first))
        self._drop(run)
        for rest in (Span(run.first, span.first - 1), Span(span.last + 1, run.last)):
            if rest.size:
                self._add(rest)

    def _add(self, run: Span) -> None:
        bounds = {"first": position(run.first), "last": position(run.last)}
        self.connection.execute(runs.insert(), self._here() | bounds)

    def _drop(self, run: Span) -> None:
        self.connection.execute(_DROP, self._here() | {"last": position(run.last)})

    def _here(self) -> dict[str, object]:
        return {"pool": self.pool, "scope": self.scope}
