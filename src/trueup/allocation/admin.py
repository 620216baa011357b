"""An operator's work on pools: seeing who holds what, reserving, auditing, and safe resizing."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import sqlalchemy as sa

from trueup.allocation import rows
from trueup.allocation.claims import exclusively, free_span
from trueup.allocation.external import External
from trueup.allocation.ip import IpPool, PrefixPool
from trueup.allocation.occupancy import Occupancy
from trueup.allocation.pools import Pool
from trueup.allocation.source import AllocationError, ClaimRequest, ValueSource
from trueup.model.bugs import log_bug
from trueup.model.errors import Problem, in_words
from trueup.store.database import Database
from trueup.store.tables.claims import claims, pools, uses
from trueup.store.tables.instances import instances

Json = dict[str, Any]
_MOST_NAMED = 5


def summary(connection: sa.Connection, source: ValueSource) -> Json:
    """`size` is null where only another system knows it, or no prefix is in use yet."""
    counting = sa.select(claims.c.scope, sa.func.count()).filter_by(pool=source.name)
    used: dict[str, float] = {
        row[0]: row[1] for row in connection.execute(counting.group_by(claims.c.scope))
    }
    if isinstance(source, PrefixPool):
        used = {scope: _space_used(connection, source, scope) for scope in used}
    sizes: dict[str, int | None] = dict.fromkeys(used)
    if isinstance(source, Pool):
        nested = isinstance(source, IpPool) and not source.networks
        unscoped = [] if nested else [""]
        for scope in source.scopes or used or unscoped:
            sizes[scope] = source.size(scope)
    return {
        "name": source.name,
        "size": sum(filter(None, sizes.values())) if isinstance(source, Pool) and sizes else None,
        "used": sum(used.values()),
        "per_team": source.per_team,
        "external": isinstance(source, External),
        "scopes": [
            {"scope": scope, "size": size, "used": used.get(scope, 0)}
            for scope, size in sorted(sizes.items())
            if scope
        ],
    }


def _space_used(connection: sa.Connection, pool: PrefixPool, scope: str) -> float:
    """In prefixes of the pool's own length, as its size is. A longer prefix is a fraction."""
    taken = sum(run.size for run in Occupancy(connection, pool.name, scope).onward(0))
    width = pool.width(scope, None)
    return taken / width if taken % width else taken // width


def holders(connection: sa.Connection, pool: str, team: str | None = None) -> list[Json]:
    """One for each value and attribute that holds it. With `team`, only that team's.

    A value is `former` if its holder has it only in revisions before the active one.
    """
    named = (instances.c.service, instances.c.name, instances.c.team)
    later = uses.alias()
    is_current = sa.exists().where(
        later.c.claim == claims.c.id,
        later.c.instance == instances.c.id,
        later.c.revision >= sa.func.coalesce(instances.c.active, 0),
    )
    query = (
        sa.select(claims, uses.c.path, *named, is_current.label("is_current"))
        .select_from(claims)
        .distinct()
        .outerjoin(uses)
        .outerjoin(instances, instances.c.id == uses.c.instance)
        .where(claims.c.pool == pool, sa.true() if team is None else instances.c.team == team)
        .order_by(claims.c.scope, claims.c.first, claims.c.id, *named, uses.c.path)
    )
    return [
        {
            "value": rows.decode(row.value),
            "scope": row.scope or None,
            "service": row.service,
            "instance": row.name,
            "team": row.team,
            "path": row.path,
            "state": _state(row),
            "note": row.error or row.reserved or None,
            "former": row.name is not None and not row.is_current,
        }
        for row in connection.execute(query)
    ]


def taken_in(connection: sa.Connection, source: ValueSource, value: str) -> list[str]:
    """The scopes in which this value, or a part of it, is held or reserved."""
    own = sa.select(claims.c.scope).filter_by(pool=source.name).distinct().order_by(claims.c.scope)
    if not isinstance(source, Pool):
        spellings = (value, rows.encode(value))  # as a number, and as text
        return list(connection.scalars(own.where(claims.c.value.in_(spellings))))

    def is_taken(scope: str) -> bool:
        try:
            span = source.locate(value, scope)
        except AllocationError:
            return False
        run = next(Occupancy(connection, source.name, scope).onward(span.first), None)
        return run is not None and run.first <= span.last

    return list(filter(is_taken, connection.scalars(own).all()))


def _state(row: sa.Row[Any]) -> str:
    if row.releasing:
        return "releasing"
    if row.value is None:
        return "allocating"
    return "reserved" if row.path is None else "held"


def reserve(database: Database, pool: Pool, values: Iterable[Any], scope: str, note: str) -> None:
    """All or none. To reserve a value again only changes its note."""
    with database.write() as connection:
        rows.lock_pool(connection, pool.name)
        for given in values:
            span = pool.locate(given, scope)
            value = rows.encode(pool.value(span, scope))
            claim = rows.find(connection, pool=pool.name, scope=scope, value=value)
            if claim and not rows.users(connection, claim.id):
                rows.update(connection, claim.id, reserved=note)
                continue
            request = ClaimRequest(scope, wanted=given, adopting=True)
            free_span(pool, request, Occupancy(connection, pool.name, scope).onward)
            rows.insert(connection, pool.name, scope, span, value=value, reserved=note)


def unreserve(database: Database, source: ValueSource, values: Iterable[Any], scope: str) -> None:
    """All or none. An external value is only forgotten: it stays in its inventory."""
    with database.write() as connection:
        rows.lock_pool(connection, source.name)
        query = sa.select(claims).filter_by(pool=source.name, scope=scope)
        found = connection.execute(query.where(claims.c.reserved.is_not(None)))
        reserved = {str(rows.decode(claim.value)): claim for claim in found}
        for given in dict.fromkeys(map(str, values)):
            value = given
            if isinstance(source, Pool) and given not in reserved:
                value = str(source.value(source.locate(given, scope), scope))
            claim = reserved.pop(value, None)
            if claim is None:
                raise AllocationError(f"{given} is not reserved in pool '{source.name}'")
            if rows.users(connection, claim.id):
                rows.update(connection, claim.id, reserved=None)
            else:
                rows.delete(connection, claim)


def audit(database: Database, source: External) -> list[Json]:
    """Where the claims and the external inventory disagree."""
    with exclusively(database, source.name):
        inventory: defaultdict[str, list[Any]] = defaultdict(list)
        try:
            for key, value in source.inventory():
                inventory[key].append(rows.decode(rows.encode(value)))
        except Exception as error:
            log_bug(error, f"allocator '{source.name}'")
            raise AllocationError(f"allocator '{source.name}': {in_words(error)}") from error
        with database.read() as connection:
            found = connection.execute(sa.select(claims).filter_by(pool=source.name)).all()
    return [
        {"pool": source.name, "finding": finding, "key": key, "value": value}
        for finding, key, value in _differences(found, inventory)
    ]


def _differences(
    claimed: Iterable[sa.Row[Any]], inventory: dict[str, list[Any]]
) -> Iterator[tuple[str, str, Any]]:
    for claim in claimed:
        value, there = rows.decode(claim.value), inventory.pop(claim.key, [])
        if claim.releasing or value is None:
            yield "unfinished", claim.key, next(iter(there), value)
            continue
        if value not in there:
            yield "missing", claim.key, value
        yield from (("unclaimed", claim.key, other) for other in there if other != value)
    for key, values in inventory.items():
        yield from (("unclaimed", key, value) for value in values)


def fits(database: Database, pool: Pool) -> bool:
    """Whether the pool still has every value in use. Quick unless its definition changed."""
    noted = sa.select(pools.c.fingerprint).filter_by(name=pool.name)
    with database.read() as connection:
        if connection.scalar(noted) == pool.fingerprint:
            return True
    with database.write() as connection:
        rows.lock_pool(connection, pool.name)
        if any(shrunk(connection, pool)):
            return False
        note = pools.update().filter_by(name=pool.name).values(fingerprint=pool.fingerprint)
        connection.execute(note)
    return True


def shrunk(connection: sa.Connection, pool: Pool) -> Iterator[Problem]:
    if outside := [each for each in holders(connection, pool.name) if not _fits(pool, each)]:
        yield Problem(
            f"pool '{pool.name}' cannot shrink: it no longer has {_named(outside)}. "
            "Put them back until they are released."
        )


def reshaped(
    connection: sa.Connection, source: ValueSource, scoped: bool | None
) -> Iterator[Problem]:
    """Claims that were made under other rules would be overlooked, and their values doubled."""
    # The empty scope sorts first, so one claim from the right end tells.
    query = sa.select(claims).filter_by(pool=source.name).limit(1)
    claim = connection.execute(query.order_by(claims.c.scope if scoped else claims.c.scope.desc()))
    if (found := claim.first()) is None:
        return
    advice = "Put that back, or give the new one another name."
    if (found.first is None) != isinstance(source, External):
        was = "an external allocator" if found.first is None else "a pool of trueup's own"
        yield Problem(f"'{source.name}' has values in use from when it was {was}. {advice}")
    elif scoped not in (None, bool(found.scope)):
        was = "with" if found.scope else "without"
        yield Problem(f"pool '{source.name}' has values that were taken {was} a scope. {advice}")


def abandoned(
    connection: sa.Connection, defined: Collection[str], services: Collection[str]
) -> Iterator[Problem]:
    """Pools that these services still hold values of. Under a new name they would be doubled."""
    for name in connection.scalars(sa.select(pools.c.name).where(pools.c.name.not_in(defined))):
        holding = sa.select(claims.c.id).filter_by(pool=name).join(uses)
        holding = holding.join(instances, instances.c.id == uses.c.instance)
        if connection.scalar(holding.where(instances.c.service.in_(services)).limit(1)):
            held = [each for each in holders(connection, name) if each["service"] in services]
            yield Problem(
                f"pool '{name}' is no longer in the catalog, but has given out {_named(held)}. "
                "Define it until they are released."
            )


def _fits(pool: Pool, holder: Json) -> bool:
    try:
        if holder["path"] is not None:
            pool.locate(holder["value"], holder["scope"] or "")
    except AllocationError:
        return False
    return True


def _named(held: list[Json]) -> str:
    named = [f"{each['value']} ({each['service']}/{each['instance']})" for each in held]
    more = f" and {len(named) - _MOST_NAMED:,} more" if named[_MOST_NAMED:] else ""
    return ", ".join(named[:_MOST_NAMED]) + more
