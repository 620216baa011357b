"""Bringing every outdated instance up to the catalog as it is now."""

from collections.abc import Iterator
from dataclasses import replace

from trueup.model.errors import TrueupError
from trueup.services.catalog.shape import Data
from trueup.services.client.protocol import ServiceClient
from trueup.services.instances.reader import Query
from trueup.services.orders.order import Order
from trueup.services.outdated import STOPPING


def migrate(client: ServiceClient, query: Query, order: Order) -> Iterator[Data]:
    """Update each outdated instance, with the actor and the consent of `order`."""
    for finding in client.check(query):
        if finding["verdict"] != "outdated":
            yield finding
            continue
        names = {key: finding[key] for key in ("service", "name", "team")}
        try:
            error = client.submit(replace(order, expected_version=finding["version"], **names))[
                "error"
            ]
        except STOPPING:
            raise
        except TrueupError as refusal:
            error = str(refusal)
        yield finding | {"verdict": "broken" if error else "migrated", "error": error}
