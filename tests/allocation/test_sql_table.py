"""External allocation, against a table in a real PostgreSQL."""

from ipaddress import IPv4Address

import pytest

from tests.harness.postgresql import query
from tests.services.shop import Shop
from trueup.allocation.sql import SqlTable
from trueup.services import Service, allocated


class Inventory:
    def __init__(self, url):
        self.url = url

    def table(self, name, count=3):
        query(self.url, f"CREATE TABLE {name} AS SELECT generate_series(1, {count}) AS value")
        query(self.url, f"ALTER TABLE {name} ADD owner text")
        return SqlTable(name, self.url, name)

    def taken(self, name):
        rows = query(self.url, f"SELECT value FROM {name} WHERE owner IS NOT NULL ORDER BY 1")
        return [value for (value,) in rows]


@pytest.fixture
def inventory(postgresql):
    return Inventory(postgresql.new_database())


@pytest.fixture
def open_shop(sqlite):
    shops = []
    yield lambda *catalog: shops.append(Shop(sqlite, *catalog)) or shops[-1]
    for shop in shops:
        shop.lifecycle.sessions.close()


@pytest.mark.parametrize("way_out", ["retry", "update", "delete"])
def test_when_the_third_allocator_fails_the_first_two_results_are_kept(
    open_shop, inventory, way_out
):
    class Three(Service):
        a: int = allocated(inventory.table("a"))
        b: int = allocated(inventory.table("b"))
        c: int = allocated(inventory.table("c", 0))

    shop = open_shop(Three)
    assert shop.preview("create", "t")["attributes"]["a"] == "(not yet known)"
    assert inventory.taken("a") == []
    found = shop.submit("create", "t")
    assert found["candidate"] == {"a": 1, "b": 1, "c": None}
    assert "c: allocator 'c': table c is exhausted: its size is 0" in found["error"]
    query(inventory.url, "INSERT INTO c VALUES (1); INSERT INTO a VALUES (0)")
    shop.done(way_out, "t")
    assert [inventory.taken(name) for name in "abc"] == [[] if way_out == "delete" else [1]] * 3


def test_a_value_keyed_by_an_attribute_goes_with_its_last_user(open_shop, inventory):
    class Vpn(Service):
        customer: str
        target: int = allocated(inventory.table("targets"), key="customer")

    shop = open_shop(Vpn)
    orders = {"a": "acme's " * 40, "b": "bell", "c": "acme's " * 40}
    assert [shop.done("create", n, {"customer": c})["target"] for n, c in orders.items()] == [
        1,
        2,
        1,
    ]
    shop.done("delete", "a")
    assert inventory.taken("targets") == [1, 2]
    assert shop.done("update", "c", {"customer": "bell"})["target"] == 2
    shop.done("commit", "c")
    assert inventory.taken("targets") == [2]


@pytest.mark.parametrize(("operation", "phase"), [("delete", "failed"), ("commit", "active")])
def test_a_failed_release_stays_visible_until_a_retry_succeeds(
    open_shop, inventory, operation, phase
):
    class Vpn(Service):
        customer: str = "a"
        target: int = allocated(inventory.table("targets"), key="customer")

    shop = open_shop(Vpn)
    shop.done("create", "v")
    shop.done("update", "v", {"customer": "b"})
    query(inventory.url, "ALTER TABLE targets RENAME TO away")
    for order in (operation, "retry"):
        found = shop.submit(order, "v")
        assert found["phase"] == phase and "1 is not released yet" in found["error"]
    claim = shop.client.pool("targets")["claims"][0]
    assert claim["state"] == "releasing" and "does not exist" in claim["note"]
    assert shop.inventory.unfinished() == [found["id"]]
    query(inventory.url, "ALTER TABLE away RENAME TO targets")
    assert shop.submit("retry", "v")["error"] is None
    assert inventory.taken("targets") == ([] if operation == "delete" else [2])


def test_audit_finds_what_only_one_side_has(open_shop, inventory):
    class One(Service):
        value: int = allocated(inventory.table("t"))

    shop = open_shop(One)
    shop.done("create", "a")
    query(inventory.url, "UPDATE t SET owner = 'somebody else' WHERE value = 3")
    assert shop.client.audit(None) == {"findings": [], "problems": []}
    query(inventory.url, "UPDATE t SET owner = (ARRAY[NULL, 'trueup:t:lost', owner])[value]")
    findings = shop.client.audit("t")["findings"]
    assert [(f["finding"], f["value"]) for f in findings] == [("missing", 1), ("unclaimed", 2)]
    assert "allocator returned 1, which is claimed already" in shop.submit("create", "b")["error"]


def test_scopes_requests_and_adoption_work_on_any_column_type(open_shop, inventory):
    query(inventory.url, 'CREATE TABLE ips ("Ip" inet, rack int, holder text)')
    rows = "('10.0.0.1', 1, NULL), ('10.0.0.2', 2, 'legacy'), ('10.0.0.3', 2, NULL)"
    query(inventory.url, f"INSERT INTO ips VALUES {rows}")
    ips = SqlTable("ips", inventory.url, "ips", value="Ip", owner="holder", scope="rack")

    class Host(Service):
        rack: int = 2
        ip: IPv4Address = allocated(ips, scope="rack", requestable=True)

    shop = open_shop(Host)
    assert shop.done("create", "a")["ip"] == "10.0.0.3"
    assert "10.0.0.2 is not free" in shop.submit("create", "b", {"ip": "10.0.0.2"})["error"]
    shop.done("create", "c", {"ip": "10.0.0.2"}, adopt=True)
    for name in "abc":
        shop.done("delete", name)
    assert query(inventory.url, "SELECT count(holder) FROM ips") == [(0,)]
