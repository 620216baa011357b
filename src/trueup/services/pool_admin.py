"""An operator's work on a catalog's pools. Answers are JSON."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import ip_network

from trueup.allocation import AllocationError, External, admin
from trueup.allocation.ip import nested_scope
from trueup.allocation.pools import Pool
from trueup.allocation.sessions import OpenError
from trueup.model.errors import InputError, TrueupError
from trueup.services.catalog.shape import Data
from trueup.services.lifecycle import Lifecycle
from trueup.services.names import check_text


@dataclass(frozen=True)
class PoolAdmin:
    lifecycle: Lifecycle

    def summaries(self) -> Data:
        with self.lifecycle.database.read() as connection:
            items = [admin.summary(connection, p) for p in self.lifecycle.catalog.pools.values()]
            try:
                self.lifecycle.check_pools(connection)
            except TrueupError as error:
                return {"items": items, "problems": str(error).splitlines()}
        return {"items": items, "problems": []}

    def show(self, name: str, team: str | None = None) -> Data:
        source = self.lifecycle.catalog.pool(name)
        with self.lifecycle.database.read() as connection:
            claims = admin.holders(connection, name, team)
            return admin.summary(connection, source) | {"claims": claims}

    def taken_in(self, name: str, value: str) -> list[str]:
        with self.lifecycle.database.read() as connection:
            return admin.taken_in(connection, self.lifecycle.catalog.pool(name), value)

    def reserve(self, pool: str, values: Sequence[str], scope: str, note: str) -> None:
        source = self.lifecycle.catalog.pool(pool)
        if not isinstance(source, Pool):
            raise InputError(f"pool '{pool}' is external, so reserve its values in its own system")
        if self.lifecycle.catalog.is_scoped(source) not in (None, bool(scope)):
            raise InputError(f"pool '{pool}' {'has no scopes' if scope else 'needs --scope'}")
        check_text("the scope and the reason", scope + note)
        if nestings := self.lifecycle.catalog.is_nested_in_a_scope(source):
            scope = _nested(pool, scope, nestings)
        admin.reserve(self.lifecycle.database, source, values, scope, note)

    def unreserve(self, pool: str, values: Sequence[str], scope: str) -> None:
        check_text("the scope", scope)
        source = self.lifecycle.catalog.pool(pool)
        if isinstance(source, Pool) and self.lifecycle.catalog.is_nested_in_a_scope(source):
            scope = _nested(pool, scope, {True, False})
        admin.unreserve(self.lifecycle.database, source, values, scope)

    def audit(self, pool: str | None) -> Data:
        catalog = self.lifecycle.catalog
        if pool and not isinstance(catalog.pool(pool), External):
            raise InputError(f"pool '{pool}' has no external inventory to compare with")
        findings, problems = [], []
        for name, source in catalog.pools.items():
            if isinstance(source, External) and pool in (None, name):
                try:
                    self.lifecycle.sessions.need(source)
                    findings += admin.audit(self.lifecycle.database, source)
                except (AllocationError, OpenError) as error:
                    problems.append(str(error))
        return {"findings": findings, "problems": problems}


def _nested(pool: str, scope: str, nestings: set[bool]) -> str:
    """Spelt as an allocation spells it. A reservation under any other spelling would be missed."""
    prefix, _, outer = scope.partition("@")
    with suppress(ValueError):
        if bool(outer) in nestings:
            return nested_scope(str(ip_network(prefix)), outer)
    shape = "PREFIX@SCOPE, as its prefixes have scopes" if True in nestings else "PREFIX"
    raise InputError(f"pool '{pool}' takes --scope {shape}")
