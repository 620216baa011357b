"""The CPU time of a sweep of 2,000 instances in one project, against that of 200."""

import json
import statistics
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from unittest.mock import patch

import sqlalchemy as sa

from tests.harness.tenant import Tenant
from tests.harness.workspace import Workspace
from trueup.openstack import AddressGroup
from trueup.sandbox import ensure_up
from trueup.server.drift.inspection import inspect
from trueup.services import Service
from trueup.services.catalog.catalog import Catalog
from trueup.services.lifecycle import Lifecycle
from trueup.services.orders.order import Order
from trueup.services.reconcile.deployer import Deployer
from trueup.store import ledger
from trueup.store.database import Database
from trueup.store.tables.instances import instances, revisions

FEW, MANY, ROUNDS, LIMIT = 200, 2000, 5, 12


class Group(Service):
    def render(self, stack):
        stack.add("group", AddressGroup(name="group"))


def clone(tenant: Tenant, database: Database, first: str, numbers: range) -> None:
    """Copy the rows and the object of the instance that was ordered."""
    original = next(each for each in tenant.list("address_groups") if first in each["description"])

    def make(id: str) -> str:
        mark = original["description"].replace(first, id)
        return tenant.create("address_groups", name="group", description=mark)["id"]

    ids = [str(uuid.uuid4()) for _ in numbers]
    with ThreadPoolExecutor(2) as pool:
        objects = list(pool.map(make, ids))
    keys = {
        instances: "id",
        revisions: "instance",
        ledger.targets: "stack",
        ledger.records: "stack",
    }
    with database.write() as connection:
        for table, key in keys.items():
            row = connection.execute(sa.select(table).where(table.c[key] == first)).one()
            text = json.dumps(row._asdict()).replace('"i0"', '"(name)"')
            copies = [
                text.replace(first, id).replace(original["id"], made).replace("(name)", f"i{n}")
                for n, id, made in zip(numbers, ids, objects, strict=True)
            ]
            connection.execute(table.insert(), list(map(json.loads, copies)))


def project_with(count: int, closing: ExitStack) -> Callable[[], float]:
    """Returns what sweeps the project, and gives the CPU time of that."""
    tenant = Tenant(ensure_up(), "member")
    closing.callback(tenant.purge)
    work = Workspace(closing.enter_context(tempfile.TemporaryDirectory()), lab=tenant.cloud)
    env = {name: value for name, value in work.env.items() if value is not None}
    database = closing.enter_context(Database(f"sqlite:///{work.folder}/trueup.db"))
    with patch.dict("os.environ", env):
        lifecycle = Lifecycle(Catalog(Group), Deployer(database))
        first = lifecycle.reconcile(lifecycle.accept(Order("create", "group", "i0")).id)
    clone(tenant, database, first.id, range(1, count))

    def sweep() -> float:
        with patch.dict("os.environ", env):
            started = time.process_time()
            findings = inspect(lifecycle, threading.Event()).findings
            seconds = time.process_time() - started
        assert [each.health for each in findings] == ["ok"] * count
        return seconds

    return sweep


def main() -> None:
    with ExitStack() as closing:
        small, large = (project_with(count, closing) for count in (FEW, MANY))
        # By turns, since the machine's speed varies.
        rounds = [(small(), large()) for _ in range(ROUNDS)]
        few, many = map(statistics.median, zip(*rounds, strict=True))
        for count, seconds in ((FEW, few), (MANY, many)):
            print(f"A sweep of {count:5,} instances: {seconds:6.2f} s of CPU")
        print(f"Ratio: {many / few:.1f}", flush=True)
    sys.exit(0 if many <= LIMIT * few else f"over {LIMIT}x")


if __name__ == "__main__":
    main()
