"""An update among 10,000 instances, against one among 10. The limit is 1.5 times."""

import sys
import uuid
from collections.abc import Callable

import sqlalchemy as sa

from bench.claims_race import databases, race
from trueup.services import Service
from trueup.services.catalog.catalog import Catalog
from trueup.services.client.local import LocalClient
from trueup.services.lifecycle import Lifecycle
from trueup.services.orders.order import Order
from trueup.services.reconcile.deployer import Deployer
from trueup.store.database import Database
from trueup.store.tables.instances import events, instances, revisions

FEW, MANY, ROUNDS, LIMIT = 10, 10_000, 60, 1.5


class Record(Service):
    note: str = ""


def submit(database: Database, order: Order) -> None:
    """All that a command does once it has its database."""
    with Lifecycle(Catalog(Record), Deployer(database)) as lifecycle:
        found = LocalClient(lifecycle).submit(order)
    assert (found["phase"], found["active"]) == ("active", order.set), found


def updating(database: Database, count: int) -> Callable[[int], None]:
    """One instance is ordered, and its rows are copied for the others."""
    submit(database, Order("create", "record", "r0", set={"note": ""}))
    ids = {f"r{n}": str(uuid.uuid4()) for n in range(1, count)}
    with database.write() as connection:
        first = connection.execute(sa.select(instances)).one()._asdict()
        copies = [first | {"id": id, "name": name} for name, id in ids.items()]
        connection.execute(instances.insert(), copies)
        for table in (revisions, events):
            columns = [column for column in table.c if column.name != "sequence"]
            found = [row._asdict() for row in connection.execute(sa.select(*columns))]
            copies = [row | {"instance": id} for id in ids.values() for row in found]
            connection.execute(table.insert(), copies)
    return lambda n: submit(
        database, Order("update", "record", f"r{n * 167 % count}", set={"note": f"edit {n}"})
    )


def main() -> None:
    print(f"{'An update, among this many instances':40} {FEW:10,} {MANY:10,}")
    with databases() as kinds:
        ratios = [
            race(kind, updating(empty(), FEW), updating(empty(), MANY), ROUNDS)
            for kind, empty in kinds.items()
        ]
    sys.exit(f"over the limit of {LIMIT}x" if max(ratios) > LIMIT else 0)


if __name__ == "__main__":
    main()
