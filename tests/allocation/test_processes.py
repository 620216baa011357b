from ipaddress import ip_network
from itertools import combinations

import pytest

from tests.allocation import processes
from tests.harness.postgresql import query


def test_sixteen_processes_get_no_duplicate_and_the_41st_vlan_a_clear_error(database_url):
    start, results = processes.context.Barrier(16), processes.context.Queue()
    workers = [
        processes.context.Process(
            target=processes.order_lans, args=(database_url, range(n, 41, 16), start, results)
        )
        for n in range(16)
    ]
    for worker in workers:
        worker.start()
    try:
        found = [results.get(timeout=300) for _ in range(41)]
    finally:
        for worker in workers:
            worker.kill()
            worker.join()
    active = [each["active"] for each in found if each["phase"] == "active"]
    assert sorted(each["vlan"] for each in active) == list(range(100, 140))
    networks = [ip_network(each["cidr"]) for each in active]
    assert not any(one.overlaps(other) for one, other in combinations(networks, 2))
    (error,) = (each["error"] for each in found if each["error"])
    assert error.startswith("vlan: pool 'vlans' is exhausted: its size is 40, and none is free.")


@pytest.mark.campaign
def test_sigkill_at_every_step_neither_loses_nor_doubles_an_external_value(
    database_url, postgresql
):
    url = postgresql.new_database()
    query(url, "CREATE TABLE ports AS SELECT generate_series(1, 5) AS value, NULL::text AS owner")

    def taken():
        return [value for (value,) in query(url, "SELECT value FROM ports WHERE owner IS NOT NULL")]

    assert processes.kill_at_every_step(database_url, (processes.table, url), taken) >= 24
