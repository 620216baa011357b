"""The server on PostgreSQL: among 10,000 instances against 100, and with 1, 2 and 4 workers."""

import os
import re
import sys
import tempfile
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import sqlalchemy as sa

from bench.claims_race import race
from tests.harness.postgresql import PostgreSQL, query, temporary_server
from tests.harness.tenant import until
from tests.harness.workspace import Workspace
from tests.server.running import Client, Process, Server
from trueup.store.database import Database
from trueup.store.tables.instances import events, instances, revisions

FEW, MANY, ROUNDS, LIMIT, MOST_MEGABYTES = 100, 10_000, 60, 1.5, 300
ORDERS, CLIENTS, WORKERS = 120, 4, (1, 2, 4)
WARM_UP = 40
"""Orders that are not counted: a process's first ones import code, and compile each statement."""
MOST_MILLISECONDS = 30
CATALOG = """
from trueup.services import Service

class Record(Service):
    note: str = ""
"""


def populate(api: Client, url: str, count: int) -> None:
    """One instance is ordered, and its rows are copied for the others."""
    api.create("record", "r0")
    ids = {f"r{n}": str(uuid.uuid4()) for n in range(1, count)}
    with Database(url) as database, database.write() as connection:
        first = connection.execute(sa.select(instances)).one()._asdict()
        connection.execute(
            instances.insert(), [first | {"id": i, "name": n} for n, i in ids.items()]
        )
        for table in (revisions, events):
            columns = [column for column in table.c if column.name != "sequence"]
            found = [row._asdict() for row in connection.execute(sa.select(*columns))]
            copies = [row | {"instance": id} for id in ids.values() for row in found]
            connection.execute(table.insert(), copies)
        connection.execute(sa.text("ANALYZE"))


def at_scale(work: Workspace, postgresql: PostgreSQL) -> bool:
    with ExitStack() as stack:
        sides = []
        for count in (FEW, MANY):
            url = postgresql.new_database()
            server = stack.enter_context(Server(work, "catalog.py", db=url))
            sides.append(api := server.client("bench"))
            populate(api, url, count)
        print(f"{'Among this many instances':40} {FEW:10,} {MANY:10,}")
        pages = (lambda n, api=api: api.read("/services/record") for api in sides)
        orders = (
            lambda n, api=api: api.ok("POST", "/services/record", json={"name": f"new{n}"})
            for api in sides
        )
        ratios = [race("A page of 100", *pages, ROUNDS), race("An order", *orders, ROUNDS)]
        until(lambda: api.read("/overview")["phases"] == {"active": MANY + ROUNDS})
        api.sweep()
        status = Path(f"/proc/{server.serving.process.pid}/status").read_text()
        megabytes = int(re.findall(r"VmRSS:\s+(\d+)", status)[0]) / 1024
        print(f"The idle server, after a sweep: {megabytes:.0f} MB\n")
    return max(ratios) <= LIMIT and megabytes < MOST_MEGABYTES


def cpu_seconds(processes: list[Process]) -> float:
    stats = (Path(f"/proc/{each.process.pid}/stat").read_text().split() for each in processes)
    return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")


def throughput(work: Workspace, postgresql: PostgreSQL) -> float:
    """Returns the ms of CPU that an order costs with one worker."""
    print(
        f"Workers, orders a second to `active`, and ms of CPU an order, on {os.cpu_count()} cores"
    )
    with ExitStack() as stack:
        url = postgresql.new_database()
        server = stack.enter_context(Server(work, "catalog.py", "--no-worker", db=url))
        api, workers, totals = server.client("bench"), [], []

        def order(name: str) -> None:
            api.ok("POST", "/services/record", json={"name": name})

        def see_through(prefix: str, count: int) -> None:
            with ThreadPoolExecutor(CLIENTS) as pool:
                list(pool.map(order, (f"{prefix}-{n}" for n in range(count))))
            # Not through the API, whose CPU time is being counted.
            until(lambda: not query(url, "SELECT 1 FROM instances WHERE phase <> 'active'"))

        for count in WORKERS:
            while len(workers) < count:
                workers.append(server.worker())
                stack.callback(workers[-1].kill)
            for worker in workers:
                worker.until_working()
            see_through(f"warm{count}", WARM_UP)
            groups = {"the API": [server.serving], "the workers": workers}
            before = {name: cpu_seconds(group) for name, group in groups.items()}
            started = time.perf_counter()
            see_through(f"w{count}", ORDERS)
            rate = ORDERS / (time.perf_counter() - started)
            spent = {name: cpu_seconds(group) - before[name] for name, group in groups.items()}
            costs = ", ".join(f"{1000 * s / ORDERS:.0f} in {name}" for name, s in spent.items())
            print(f"{count:7} {rate:7.1f}   {costs}   (load {os.getloadavg()[0]:.1f})", flush=True)
            totals.append(1000 * sum(spent.values()) / ORDERS)
    return totals[0]


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, temporary_server(durable=True) as postgresql:
        work = Workspace(folder)
        work.write("catalog.py", CATALOG)
        within_limits = at_scale(work, postgresql)
        milliseconds = throughput(work, postgresql)
    if milliseconds > MOST_MILLISECONDS:
        sys.exit(f"an order costs {milliseconds:.0f} ms of CPU, which is over {MOST_MILLISECONDS}")
    sys.exit(0 if within_limits else f"over {LIMIT}x, or over {MOST_MEGABYTES} MB")


if __name__ == "__main__":
    main()
