"""All that the `service` and `pool` commands ask for. Answers are JSON, as a server's are."""

from collections.abc import Iterator, Sequence
from typing import Protocol

from trueup.services.catalog.shape import Data
from trueup.services.instances.reader import Query
from trueup.services.orders.order import Order


class ServiceClient(Protocol):
    def submit(self, order: Order) -> Data:
        """The instance, once it rests or awaits a signal. After a failure, `error` says why."""

    def preview(self, order: Order) -> Data: ...

    def show(self, service: str, name: str, team: str | None, id: str | None = None) -> Data:
        """The instance, with its `resources`. `id` picks one of those that have had the name."""

    def history(
        self, service: str, name: str, team: str | None, id: str | None = None
    ) -> list[Data]: ...

    def page(self, query: Query, cursor: str | None) -> Data: ...

    def check(self, query: Query) -> Iterator[Data]:
        """For each instance, a `verdict`: `current`, `outdated`, `skipped` or `broken`."""

    def pools(self) -> Data:
        """`{"items", "problems"}`."""

    def pool(self, name: str, team: str | None = None) -> Data: ...

    def reserve(self, pool: str, values: Sequence[str], scope: str, note: str) -> None: ...

    def unreserve(self, pool: str, values: Sequence[str], scope: str) -> None: ...

    def audit(self, pool: str | None) -> Data:
        """`{"findings", "problems"}`."""

    def webhooks(self) -> list[Data]: ...

    def create_webhook(self, name: str, url: str, events: Sequence[str]) -> Data:
        """With its `secret`."""

    def delete_webhook(self, name: str) -> None: ...


def every(client: ServiceClient, query: Query) -> Iterator[Data]:
    page = client.page(query, None)
    yield from page["items"]
    while page["next"]:
        page = client.page(query, page["next"])
        yield from page["items"]
