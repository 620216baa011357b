"""An external allocator on a table, in any database that SQLAlchemy reaches."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import sqlalchemy as sa

from trueup.allocation.external import External, Holding, Ticket
from trueup.allocation.source import AllocationError

_ATTEMPTS = 100


class SqlTable(External):
    """One row for each value. A row is free while its `owner` column is null.

    Other programs may take rows too, if they likewise write only where the owner is null.
    """

    def __init__(
        self,
        name: str,
        url: str | sa.URL,
        table: str,
        *,
        value: str = "value",
        owner: str = "owner",
        scope: str | None = None,
        schema: str | None = None,
        per_team: int | None = None,
    ) -> None:
        """`value`, `owner` and `scope` name columns."""
        super().__init__(name, per_team)
        self._url = url
        self._value: sa.ColumnClause[Any] = sa.column(value)
        self._owner: sa.ColumnClause[str] = sa.column(owner, sa.String)
        self._scope: sa.ColumnClause[Any] | None = sa.column(scope) if scope else None
        scoping = [] if self._scope is None else [self._scope]
        self._table = sa.table(table, self._value, self._owner, *scoping, schema=schema)
        self._mark = f"trueup:{name}:"

    def open(self) -> None:
        url = sa.make_url(self._url)
        if url.drivername in ("postgres", "postgresql"):
            url = url.set(drivername="postgresql+psycopg")
        self._engine = sa.create_engine(url, pool_pre_ping=True, hide_parameters=True)
        try:
            with self._transaction() as connection:
                connection.execute(sa.select(self._table).where(sa.false()))
        except AllocationError:
            self.close()
            raise

    def close(self) -> None:
        self._engine.dispose()

    def find(self, ticket: Ticket) -> Any:
        with self._transaction() as connection:
            owned = sa.select(self._value).where(self._owner == self._mark + ticket.key)
            return connection.scalar(owned.order_by(self._value))

    def allocate(self, ticket: Ticket) -> Any:
        takeable: sa.ColumnElement[bool] = self._owner.is_(None)
        if ticket.adopting and ticket.wanted is not None:
            takeable = sa.or_(takeable, ~self._owner.startswith("trueup:"))
        rows = [takeable, *self._in_scope(ticket)]
        if ticket.wanted is not None:
            rows.append(self._value == _untyped(ticket.wanted))
        for _ in range(_ATTEMPTS):
            with self._transaction() as connection:
                lowest = sa.select(self._value).where(*rows).order_by(self._value).limit(1)
                value = connection.scalar(lowest)
                if value is None:
                    raise AllocationError(self._why_not(connection, ticket))
                # The conditions are repeated, so a row that another program just took is missed.
                take = self._table.update().where(*rows, self._value == _untyped(value))
                if connection.execute(take.values({self._owner: self._mark + ticket.key})).rowcount:
                    return value
        raise AllocationError(f"other programs took {_ATTEMPTS} rows first. Try again.")

    def release(self, ticket: Ticket) -> None:
        with self._transaction() as connection:
            owned = self._table.update().where(self._owner == self._mark + ticket.key)
            connection.execute(owned.values({self._owner: None}))

    def inventory(self) -> list[Holding]:
        marked = self._owner.startswith(self._mark, autoescape=True)
        with self._transaction() as connection:
            found = connection.execute(sa.select(self._owner, self._value).where(marked))
            return [Holding(owner.removeprefix(self._mark), value) for owner, value in found]

    def _in_scope(self, ticket: Ticket) -> list[sa.ColumnElement[bool]]:
        if (self._scope is None) != (not ticket.scope):
            raise AllocationError("give `scope=` to both SqlTable() and allocated(), or to neither")
        return [] if self._scope is None else [self._scope == _untyped(ticket.scope)]

    def _why_not(self, connection: sa.Connection, ticket: Ticket) -> str:
        where = f"table {self._table.name}" + (f" (scope {ticket.scope})" if ticket.scope else "")
        if ticket.wanted is not None:
            return f"{ticket.wanted} is not free in {where}"
        count = sa.select(sa.func.count()).select_from(self._table).where(*self._in_scope(ticket))
        return f"{where} is exhausted: its size is {connection.scalar(count):,}, and none is free"

    @contextmanager
    def _transaction(self) -> Iterator[sa.Connection]:
        try:
            with self._engine.begin() as connection:
                yield connection
        except sa.exc.DBAPIError as error:
            raise AllocationError(str(error.orig).strip().partition("\n")[0]) from error


def _untyped(value: Any) -> sa.BindParameter[Any]:
    """Left for the database to read as the column's own type, which may be `inet` or the like."""
    return sa.bindparam(None, value, type_=_AsGiven())


class _AsGiven(sa.types.UserDefinedType[Any]):
    cache_ok = True
