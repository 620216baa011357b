"""The client that works on the database itself."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

from trueup.services.catalog.shape import Data
from trueup.services.client.protocol import every
from trueup.services.instances.reader import InstanceReader, Query
from trueup.services.lifecycle import Lifecycle
from trueup.services.names import check_text
from trueup.services.orders.order import Order
from trueup.services.outdated import judge
from trueup.services.pool_admin import PoolAdmin
from trueup.services.webhooks import Webhooks


@dataclass(frozen=True)
class LocalClient:
    """Works on the database directly, and reconciles instances in this process."""

    lifecycle: Lifecycle
    stoppable: Callable[[], AbstractContextManager[threading.Event | None]] = nullcontext
    """Entered around each reconcile. Setting the event that it gives stops that work."""

    @property
    def _reader(self) -> InstanceReader:
        return InstanceReader(self.lifecycle.database)

    @property
    def _webhooks(self) -> Webhooks:
        return Webhooks(self.lifecycle.database, self.lifecycle.vault)

    def submit(self, order: Order) -> Data:
        accepted = self.lifecycle.accept(order)
        with self.stoppable() as stop:
            return self._reader.describe(self.lifecycle.reconcile_with_others(accepted.id, stop))

    def preview(self, order: Order) -> Data:
        return self.lifecycle.preview(order)

    def show(self, service: str, name: str, team: str | None, id: str | None = None) -> Data:
        self.lifecycle.catalog.service(service)
        instance = self._reader.find(service, name, team, id)
        return self._reader.describe(instance) | {"resources": instance.resources}

    def history(
        self, service: str, name: str, team: str | None, id: str | None = None
    ) -> list[Data]:
        return self._reader.events(instance=self.show(service, name, team, id)["id"])

    def page(self, query: Query, cursor: str | None) -> Data:
        check_text("the team and the search", (query.team or "") + query.search)
        if query.service:
            self.lifecycle.catalog.service(query.service)
        return self._reader.page(query, cursor)

    def check(self, query: Query) -> Iterator[Data]:
        with self.lifecycle.database.read() as connection:
            self.lifecycle.check_pools(connection)
        for instance in every(self, query):
            yield judge(self.lifecycle, instance)

    def pools(self) -> Data:
        return PoolAdmin(self.lifecycle).summaries()

    def pool(self, name: str, team: str | None = None) -> Data:
        return PoolAdmin(self.lifecycle).show(name, team)

    def reserve(self, pool: str, values: Sequence[str], scope: str, note: str) -> None:
        PoolAdmin(self.lifecycle).reserve(pool, values, scope, note)

    def unreserve(self, pool: str, values: Sequence[str], scope: str) -> None:
        PoolAdmin(self.lifecycle).unreserve(pool, values, scope)

    def audit(self, pool: str | None) -> Data:
        return PoolAdmin(self.lifecycle).audit(pool)

    def webhooks(self) -> list[Data]:
        return self._webhooks.all()

    def create_webhook(self, name: str, url: str, events: Sequence[str]) -> Data:
        return self._webhooks.create(name, url, events)

    def delete_webhook(self, name: str) -> None:
        self._webhooks.delete(name)
