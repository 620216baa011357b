"""Taking values and giving them back. Every step can be killed, and repeated."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from urllib.parse import quote

import sqlalchemy as sa

from trueup.allocation import rows
from trueup.allocation.external import External, Ticket
from trueup.allocation.occupancy import Occupancy
from trueup.allocation.pools import Pool, Taken
from trueup.allocation.rows import Use
from trueup.allocation.sessions import AllocatorSessions, OpenError
from trueup.allocation.source import AllocationError, ClaimRequest, ValueSource
from trueup.allocation.spans import Span
from trueup.model.advice import Advice
from trueup.model.bugs import log_bug
from trueup.model.errors import in_words
from trueup.store.database import Database

_LONGEST_KEY = 120
_SHARED = "key:"
SUPERSEDED = -1
"""The revision under which a use waits for its release once its attribute has another value."""


class Claims:
    """The claims of one instance. The caller sees to it that nobody else changes them meanwhile."""

    def __init__(
        self,
        database: Database,
        sources: Mapping[str, ValueSource],
        sessions: AllocatorSessions,
        instance: str,
        label: str,
        team: str,
    ) -> None:
        self._database, self._sources, self._sessions = database, sources, sessions
        self._instance, self._label, self._team = instance, label, team

    def take(
        self, source: ValueSource, request: ClaimRequest, revision: int, path: str, had: Any = None
    ) -> Any:
        """The value for an attribute. `had` is its value in the revision that was edited."""
        use = Use(self._instance, revision, path)
        # Release finds an external allocator by its name, so taking must find the same one.
        known = self._sources.get(source.name)
        if isinstance(source, External):
            if not isinstance(known, External):
                raise AllocationError(f"define '{source.name}' at the top level of the catalog")
            return self._take_external(known, request, use, had)
        assert isinstance(source, Pool)
        with self._database.write() as connection:
            rows.lock_pool(connection, source.name)
            key = _key(request, use, shared_only=True)
            claim = existing(connection, source, request, use, had)
            check_limit(connection, source, self._team, claim)
            if claim:
                if key and claim.key is None:
                    rows.update(connection, claim.id, key=key)
                _use(connection, use, claim.id, basis(source, request))
                return rows.decode(claim.value)
            taken = Occupancy(connection, source.name, request.scope).onward
            span = free_span(source, request, taken)
            value = source.value(span, request.scope)
            columns = {"value": rows.encode(value), "key": key, "reserved": _reservation(request)}
            id = rows.insert(connection, source.name, request.scope, span, **columns)
            _use(connection, use, id, basis(source, request))
            return value

    def carry(self, source: int, target: int, prefix: str) -> None:
        """Have a revision use what another uses, under the paths that start with `prefix`."""
        with self._database.write() as connection:
            rows.copy_uses(connection, self._instance, source, target, prefix)

    def reserve(self, values: Collection[str], note: str) -> None:
        """Keep those of its claims for good: an object that stays in the cloud carries them."""
        with self._database.write() as connection:
            for row in rows.held_by(connection, self._instance):
                value = str(rows.decode(row.value))
                if value in values or (row.first is None and value.partition("/")[0] in values):
                    rows.update(connection, row.id, reserved=note)

    def reserve_all(self, note: str, others: Collection[str] = ()) -> None:
        """Keep its claims for good, and those of `others`: nobody knows what still carries them."""
        with self._database.write() as connection:
            for holder in (self._instance, *others):
                for row in rows.held_by(connection, holder):
                    rows.update(connection, row.id, reserved=note, releasing=False)

    def end_reservations(self, revision: int) -> None:
        """Once an adoption has succeeded. Until then, its values may be in use without it."""
        with self._database.write() as connection:
            for row in rows.held_by(connection, self._instance, revision=revision):
                rows.update(connection, row.id, reserved=None)

    def release(self, needed: Callable[[int], bool]) -> list[str]:
        """Drop the uses of the revisions that are not needed. Returns what could not be freed."""
        leaving: defaultdict[tuple[str, int, bool], set[Use]] = defaultdict(set)
        with self._database.read() as connection:
            held = rows.held_by(connection, self._instance)
        for row in held:
            if not needed(row.revision):
                use = Use(self._instance, row.revision, row.path)
                leaving[row.pool, row.id, row.first is None].add(use)
        failures = []
        # Newest first: what was taken from within a prefix goes before the prefix.
        for (pool, id, external), uses in sorted(leaving.items(), key=lambda item: -item[0][1]):
            if not external:
                self._release_own(pool, id, uses)
            elif failure := self._release_external(pool, id, uses):
                failures.append(failure)
        return failures

    def _release_own(self, pool: str, id: int, leaving: set[Use]) -> None:
        with self._database.write() as connection:
            rows.lock_pool(connection, pool)
            unused = _left_unused(connection, id, leaving)
            rows.detach(connection, leaving)
            if unused:
                rows.delete(connection, unused)

    def _take_external(self, source: External, request: ClaimRequest, use: Use, had: Any) -> Any:
        with exclusively(self._database, source.name):
            with self._database.write() as connection:
                claim = existing(connection, source, request, use, had)
                check_limit(connection, source, self._team, claim)
                key = claim.key if claim else _key(request, use)
                if claim:
                    id = claim.id
                else:
                    columns = {"key": key, "reserved": _reservation(request)}
                    id = rows.insert(connection, source.name, request.scope, None, **columns)
                _use(connection, use, id, basis(source, request))
                if claim and claim.value and not claim.releasing:
                    return rows.decode(claim.value)
                # A release that began may have gone through, so only the inventory can tell.
                rows.update(connection, id, value=None, releasing=False, error=None)
            assert key
            ticket = Ticket(key, request.scope, request.length, request.wanted, request.adopting)
            with self._calling(source, id):
                found = source.find(ticket)
                value = source.allocate(ticket) if found is None else found
                if value is None:
                    raise AllocationError("it gave no value")
                return self._confirm(source, request, id, value)

    def _confirm(self, source: External, request: ClaimRequest, id: int, value: Any) -> Any:
        place = {"pool": source.name, "scope": request.scope, "value": rows.encode(value)}
        try:
            with self._database.write() as connection:
                # A release that was killed just before its end has freed the value for good.
                if freed := rows.find(connection, releasing=True, **place):
                    rows.update(connection, freed.id, value=None)
                rows.update(connection, id, value=rows.encode(value))
        except sa.exc.IntegrityError:
            raise AllocationError(
                f"the allocator returned {value}, which is claimed already. {Advice.POOL_CONFLICT}"
            ) from None
        return rows.decode(rows.encode(value))

    def _release_external(self, pool: str, id: int, leaving: set[Use]) -> str | None:
        source = self._sources.get(pool)
        with exclusively(self._database, pool):
            with self._database.write() as connection:
                claim = _left_unused(connection, id, leaving)
                if claim is None:
                    rows.detach(connection, leaving)
                    return None
                rows.update(connection, id, releasing=True)
            try:
                if not isinstance(source, External):
                    raise AllocationError(f"allocator '{pool}' is no longer in the catalog")
                with self._calling(source, id):
                    source.release(Ticket(claim.key, claim.scope))
            except (AllocationError, OpenError) as error:
                return f"{rows.decode(claim.value) or claim.key} is not released yet: {error}"
            with self._database.write() as connection:
                rows.detach(connection, leaving)
                rows.delete(connection, claim)
        return None

    @contextmanager
    def _calling(self, source: External, id: int) -> Iterator[None]:
        """A failure is noted on the claim, where `pool show` finds it."""
        self._sessions.need(source, self._label)
        try:
            yield
        except Exception as error:
            log_bug(error, f"allocator '{source.name}'")
            message = f"allocator '{source.name}': {in_words(error)}".replace("\0", "")
            with self._database.write() as connection:
                rows.update(connection, id, error=message)
            raise AllocationError(message) from error


@contextmanager
def exclusively(database: Database, pool: str) -> Iterator[None]:
    """Held around the calls to an external allocator, which no transaction may span."""
    with database.lock(f"pool '{pool}'", wait=True):
        yield


def _reservation(request: ClaimRequest) -> str | None:
    """What is being adopted is live, so it must outlast an adoption that fails."""
    return "being adopted" if request.adopting and request.wanted is not None else None


def basis(source: ValueSource, request: ClaimRequest) -> str:
    return json.dumps([source.name, request.scope, request.length, request.key])


def existing(
    connection: sa.Connection, source: ValueSource, request: ClaimRequest, use: Use, had: Any
) -> sa.Row[Any] | None:
    """The claim that answers a request, if there is one already."""
    key = _key(request, use, shared_only=isinstance(source, Pool))
    keyed = rows.find(connection, pool=source.name, key=key) if key else None
    if request.wanted is not None:
        return _requested(connection, source, request, use, keyed)

    def was_had(row: sa.Row[Any]) -> bool:
        spellings = () if had is None else (str(had), str(had).partition("/")[0])
        return str(rows.decode(row.value)) in spellings

    # An older revision's value may since have been requested for another attribute.
    earlier = [
        row
        for row in rows.held_by(connection, use.instance, path=use.path)
        if row.basis == basis(source, request)
        and (was_had(row) or not _used_beside(connection, row, use))
    ]
    earlier.sort(key=lambda row: (row.revision != use.revision, not was_had(row)))
    claim = earlier[0] if earlier else keyed
    if claim and _used_beside(connection, claim, use):
        raise AllocationError(f"{rows.decode(claim.value)} is requested for another attribute")
    return claim


def check_limit(
    connection: sa.Connection,
    source: ValueSource,
    team: str,
    claim: sa.Row[Any] | None,
    pretended: int = 0,
) -> None:
    """Before a team takes `claim`, or else a new one. `pretended` are those of a dry run."""
    if source.per_team is None:
        return
    held = rows.of_team(connection, source.name, team)
    if not (claim and claim.id in held) and len(held) + pretended >= source.per_team:
        raise AllocationError(
            f"team {team} may hold at most {source.per_team} of pool '{source.name}'. "
            f"{Advice.POOL_LIMIT}"
        )


def free_span(pool: Pool, request: ClaimRequest, taken: Taken) -> Span:
    if request.wanted is None:
        return pool.choose(request.scope, request.length, taken)
    span = pool.locate(request.wanted, request.scope)
    if not request.adopting and span.size != pool.width(request.scope, request.length):
        raise AllocationError(f"{request.wanted} has the wrong prefix length for this attribute")
    run = next(taken(span.first), None)
    if run and run.first <= span.last:
        raise AllocationError(f"{request.wanted} is not free in {pool.title(request.scope)}")
    return span


def _requested(
    connection: sa.Connection,
    source: ValueSource,
    request: ClaimRequest,
    use: Use,
    keyed: sa.Row[Any] | None,
) -> sa.Row[Any] | None:
    value = request.wanted
    if isinstance(source, Pool):
        value = source.value(source.locate(value, request.scope), request.scope)
    if keyed and keyed.value not in (None, rows.encode(value)):
        shared = rows.decode(keyed.value)
        raise AllocationError(f"{value} is requested, but all with this key share {shared}")
    claim = rows.find(connection, pool=source.name, scope=request.scope, value=rows.encode(value))
    if keyed or claim is None:
        return keyed
    if request.key is not None and (claim.key or "").startswith(_SHARED):
        raise AllocationError(f"{value} belongs to another key in pool '{source.name}'")
    holders = {user.instance for user in rows.users(connection, claim.id)}
    if holders == {use.instance} and not _used_beside(connection, claim, use):
        return claim
    if not holders and request.adopting:
        return claim
    state = "not free" if holders else "reserved"
    raise AllocationError(f"{value} is {state} in pool '{source.name}'")


def _used_beside(connection: sa.Connection, claim: sa.Row[Any], use: Use) -> bool:
    """Whether another attribute of the same revision has it, without a key to share it by."""
    others = (user for user in rows.users(connection, claim.id) if user != use)
    shared = claim.key is not None and claim.key.startswith(_SHARED)
    return not shared and any(user[:2] == use[:2] for user in others)


def _use(connection: sa.Connection, use: Use, claim: int, asked: str) -> None:
    for row in rows.held_by(connection, use.instance, revision=use.revision, path=use.path):
        # An attempt that was cut short got here before. If it asked otherwise, free that later.
        rows.detach(connection, [use])
        parked = Use(use.instance, SUPERSEDED, f"{use.path}#{row.id}")
        if row.id != claim and parked not in rows.users(connection, row.id):
            rows.attach(connection, parked, row.id, row.basis)
    rows.attach(connection, use, claim, asked)


def _left_unused(connection: sa.Connection, id: int, leaving: set[Use]) -> sa.Row[Any] | None:
    claim = rows.find(connection, id=id)
    if claim is None or (claim.reserved is not None and claim.value is not None):
        return None
    return claim if leaving.issuperset(rows.users(connection, id)) else None


def _key(request: ClaimRequest, use: Use, shared_only: bool = False) -> str | None:
    """The same for the same request, so that an external allocator can be asked what it did."""
    words = {"@": request.scope or None, "/": request.length}
    if request.key is not None:
        key = f"{_SHARED}{quote(request.key, safe='')}"
    elif shared_only:
        return None
    else:
        key = f"{use.instance}:{quote(use.path, safe='[]=')}"
        words["+"] = request.wanted
    for sign, word in words.items():
        key += "" if word is None else f"{sign}{quote(str(word), safe='')}"
    if len(key) <= _LONGEST_KEY:
        return key
    return f"{key[: _LONGEST_KEY - 33]}#{hashlib.sha256(key.encode()).hexdigest()[:32]}"
