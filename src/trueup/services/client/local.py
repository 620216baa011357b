"""The client that works on the database itself."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext, suppress
from dataclasses import dataclass
from ipaddress import ip_network

from trueup.allocation import AllocationError, External, admin
from trueup.allocation.ip import nested_scope
from trueup.allocation.pools import Pool
from trueup.allocation.sessions import OpenError
from trueup.model.errors import InputError, TrueupError
from trueup.services.catalog.shape import Data
from trueup.services.client.migration import STOPPING
from trueup.services.client.protocol import every
from trueup.services.instances.reader import InstanceReader, Query
from trueup.services.lifecycle import Lifecycle
from trueup.services.names import check_text
from trueup.services.orders.order import Order


def _nested(pool: str, scope: str, nestings: set[bool]) -> str:
    """Spelt as an allocation spells it. A reservation under any other spelling would be missed."""
    prefix, _, outer = scope.partition("@")
    with suppress(ValueError):
        if bool(outer) in nestings:
            return nested_scope(str(ip_network(prefix)), outer)
    shape = "PREFIX@SCOPE, as its prefixes have scopes" if True in nestings else "PREFIX"
    raise InputError(f"pool '{pool}' takes --scope {shape}")


@dataclass(frozen=True)
class LocalClient:
    """Works on the database directly, and reconciles instances in this process."""

    lifecycle: Lifecycle
    stoppable: Callable[[], AbstractContextManager[threading.Event | None]] = nullcontext
    """Entered around each reconcile. Setting the event that it gives stops that work."""

    @property
    def _reader(self) -> InstanceReader:
        return InstanceReader(self.lifecycle.database)

    def submit(self, order: Order) -> Data:
        accepted = self.lifecycle.accept(order)
        with self.stoppable() as stop:
            return self._reader.describe(self.lifecycle.reconcile(accepted.id, stop))

    def preview(self, order: Order) -> Data:
        return self.lifecycle.preview(order)

    def show(self, service: str, name: str, team: str | None) -> Data:
        self.lifecycle.catalog.service(service)
        instance = self._reader.find(service, name, team)
        return self._reader.describe(instance) | {"resources": instance.resources}

    def history(self, service: str, name: str, team: str | None) -> list[Data]:
        return self._reader.events(instance=self.show(service, name, team)["id"])

    def page(self, query: Query, cursor: str | None) -> Data:
        check_text("the team", query.team or "")
        if query.service:
            self.lifecycle.catalog.service(query.service)
        return self._reader.page(query, cursor)

    def check(self, query: Query) -> Iterator[Data]:
        with self.lifecycle.database.read() as connection:
            self.lifecycle.check_pools(connection)
        yield from map(self.judge, every(self, query))

    def judge(self, instance: Data) -> Data:
        names = {key: instance[key] for key in ("service", "name", "team", "version")}
        return names | {"changes": [], "error": None} | self._verdict(instance)

    def _verdict(self, instance: Data) -> Data:
        if instance["service"] not in self.lifecycle.catalog.services:
            return {"verdict": "skipped", "error": "its service is not in this catalog"}
        if instance["phase"] != "active":
            return {"verdict": "skipped", "error": f"it is {instance['phase']}"}
        order = Order("migrate", instance["service"], instance["name"], instance["team"])
        try:
            if self.lifecycle.is_current(order):
                return {"verdict": "current"}
            preview = self.lifecycle.preview(order)
        except STOPPING:
            raise
        except TrueupError as error:
            return {"verdict": "broken", "error": str(error)}
        refusals = "\n".join(f"{each['address']}: {each['reason']}" for each in preview["refusals"])
        found = {"before": instance["active"], "after": preview["attributes"]}
        verdict = "broken" if refusals else "outdated"
        return found | {
            "verdict": verdict,
            "changes": preview["changes"],
            "error": refusals or None,
        }

    def pools(self) -> Data:
        with self.lifecycle.database.read() as connection:
            items = [admin.summary(connection, p) for p in self.lifecycle.catalog.pools.values()]
            try:
                self.lifecycle.check_pools(connection)
            except TrueupError as error:
                return {"items": items, "problems": str(error).splitlines()}
        return {"items": items, "problems": []}

    def pool(self, name: str, team: str | None = None) -> Data:
        source = self.lifecycle.catalog.pool(name)
        with self.lifecycle.database.read() as connection:
            claims = admin.holders(connection, name, team)
            return admin.summary(connection, source) | {"claims": claims}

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
