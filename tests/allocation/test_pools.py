from ipaddress import IPv4Address, IPv4Interface, IPv4Network, IPv6Address, IPv6Network, ip_network

import pytest
import sqlalchemy as sa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.services.shop import Shop
from trueup.allocation import (
    AddressPool,
    AllocationError,
    IntPool,
    MacPool,
    PrefixPool,
    ValuePool,
)
from trueup.allocation.occupancy import Occupancy
from trueup.model.errors import InputError, RefusedError
from trueup.services import Part, Service, allocated


def service_of(pool, hint=int, **options):
    class Thing(Service):
        site: str = "ams"
        size: int = 24
        value: hint = allocated(pool, **options)

    return Thing


def values(shop, count):
    return [shop.done("create", f"n{n}")["value"] for n in range(count)]


@pytest.mark.parametrize(
    ("pool", "hint", "expected"),
    [
        (IntPool("p", 7, 9), int, [7, 8, 9]),
        (IntPool("p", ranges=[(20, 22), 5, range(21, 24)], exclude=[(21, 22)]), int, [5, 20, 23]),
        (IntPool("p", 1, 3, pick=lambda free: [*free][-1][-1]), int, [3, 2, 1]),
        (AddressPool("p", "10.0.0.0/29", skip=2, exclude=["10.0.0.4/31"]), IPv4Address,
         ["10.0.0.3", "10.0.0.6"]),
        (AddressPool("p", "10.0.0.0/31"), IPv4Interface, ["10.0.0.0/31", "10.0.0.1/31"]),
        (AddressPool("p", "fd00::/126"), IPv6Address, ["fd00::1", "fd00::2", "fd00::3"]),
        (PrefixPool("p", "ffff:ffff::/32", length=33), IPv6Network,
         ["ffff:ffff::/33", "ffff:ffff:8000::/33"]),
        (PrefixPool("p", "10.0.0.0/22", length=24, exclude=["10.0.1.9", "10.0.2.0/25"]), str,
         ["10.0.0.0/24", "10.0.3.0/24"]),
        (MacPool("p", "02-00-5E-00-00-0a"), str, ["02:00:5e:00:00:0a"]),
        (ValuePool("p", ["red", "green", "blue"]), str, ["red", "green", "blue"]),
    ],
)  # fmt: skip
def test_a_pool_gives_each_value_once_and_then_names_its_size(sqlite, pool, hint, expected):
    shop = Shop(sqlite, service_of(pool, hint))
    assert values(shop, len(expected)) == expected
    error = shop.submit("create", "late")["error"]
    assert f"value: pool 'p' is exhausted: its size is {len(expected)}," in error
    shop.done("delete", "n0")
    assert shop.done("retry", "late")["value"] == expected[0]


def test_a_random_pool_fills_to_the_last_value(database):
    found = values(Shop(database, service_of(IntPool("p", 1, 16, pick="random"))), 16)
    assert sorted(found) == list(range(1, 17)) != found


def test_an_authors_pick_cannot_double_a_value(sqlite):
    shop = Shop(sqlite, service_of(IntPool("p", 1, 3, pick=lambda free: 2)))
    shop.done("create", "a")
    assert "pick chose 2, which is not free" in shop.submit("create", "b")["error"]


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.integers(25, 29) | st.integers(-9, -1), max_size=30))
def test_prefixes_of_mixed_lengths_take_the_lowest_room_and_never_overlap(database, steps):
    whole, held = ip_network("10.0.0.0/24"), []
    pool = PrefixPool("p", whole, length=26)
    with database.engine.connect() as connection:  # never committed
        occupancy = Occupancy(connection, "p", "")
        for step in steps:
            if step < 0:
                if held:
                    occupancy.free(pool.parse(held.pop(step % len(held)), ""))
                continue
            room = [n for n in whole.subnets(new_prefix=step) if not any(map(n.overlaps, held))]
            if not room:
                with pytest.raises(AllocationError, match="exhausted"):
                    pool.choose("", step, occupancy.onward)
                continue
            span = pool.choose("", step, occupancy.onward)
            assert pool.value(span, "") == str(room[0])
            occupancy.take(span)
            held.append(room[0])


def test_a_claim_takes_as_many_statements_in_a_full_pool_as_in_an_empty_one(sqlite):
    shop, statements = Shop(sqlite, service_of(IntPool("p", 1, 5000))), []
    sa.event.listen(sqlite.engine, "before_cursor_execute", lambda *_: statements.append(1))
    counts = []
    for name, taken in (("a", range(1, 3)), ("b", range(4, 300))):
        shop.client.reserve("p", list(map(str, taken)), "", "")
        statements.clear()
        assert shop.done("create", name)["value"] == taken.stop
        counts.append(len(statements))
    assert counts[0] == counts[1]


def test_a_value_is_stable_until_its_scope_or_length_changes(database):
    pool = PrefixPool("p", scopes={"ams": ["10.0.0.0/16"], "fra": ["10.1.0.0/16"]}, length=24)
    shop = Shop(database, service_of(pool, str, scope="site", length="size"))
    assert values(shop, 2) == ["10.0.0.0/24", "10.0.1.0/24"]
    shop.done("delete", "n0")
    assert shop.done("update", "n1", {"value": None})["value"] == "10.0.1.0/24"
    assert shop.done("update", "n1", {"size": 23})["value"] == "10.0.2.0/23"
    assert shop.done("update", "n1", {"site": "fra"})["value"] == "10.1.0.0/23"
    assert (
        "no scope 'fr'. Did you mean 'fra'?" in shop.submit("update", "n1", {"site": "fr"})["error"]
    )


def test_each_scope_has_the_whole_range_and_services_share_a_pool(sqlite):
    pool = IntPool("p", 1, 9)

    class Other(service_of(pool, scope="site")):
        pass

    shop = Shop(sqlite, Other.__base__, Other)
    orders = (("thing/a", "ams"), ("other/a", "ams"), ("thing/b", "fra"))
    assert [shop.done("create", n, {"site": site})["value"] for n, site in orders] == [1, 2, 1]


def test_addresses_come_from_the_instances_own_prefix(sqlite):
    hosts = AddressPool("hosts", skip=1)
    prefixes = PrefixPool("prefixes", "10.0.0.0/16", length=24)

    class Host(Part):
        name: str
        address: IPv4Interface = allocated(hosts, within="cidr")

    class Lan(Service):
        cidr: IPv4Network = allocated(prefixes)
        members: list[Host] = [Host(name="x"), Host(name="y")]

    shop = Shop(sqlite, Lan)
    shop.done("create", "a")
    foretold = shop.preview("create", "b")["attributes"]
    assert [each["address"] for each in foretold["members"]] == ["10.0.1.2/24", "10.0.1.3/24"]
    assert len(shop.claimed(hosts)) == 2
    assert shop.done("create", "b") == foretold


def test_a_free_value_can_be_requested_and_a_reserved_one_only_adopted(database):
    pool = IntPool("p", 1, 9)
    shop = Shop(database, service_of(pool, requestable=True))
    shop.client.reserve("p", ["1", "2"], "", "the old switch")
    assert shop.done("create", "a")["value"] == 3
    assert shop.done("create", "b", {"value": 7})["value"] == 7
    assert shop.done("update", "b", {"size": 1})["value"] == 7
    for wanted, why in {3: "3 is not free", 2: "2 is reserved", 10: "10 is not in pool"}.items():
        assert why in shop.submit("update", "b", {"value": wanted})["error"]
    with pytest.raises(AllocationError, match="3 is not free"):
        shop.client.reserve("p", ["4", "3"], "", "")
    with pytest.raises(InputError, match="has no scopes"):
        shop.client.reserve("p", ["4"], "ams", "")
    shop.site.break_next()
    shop.submit("create", "failing", {"value": 2}, adopt=True)
    shop.done("delete", "failing", allow_data_loss=True)
    assert shop.claimed(pool) == [1, 2, 3, 7]
    shop.done("create", "old", {"value": 2}, adopt=True)
    shop.done("delete", "old")
    shop.client.unreserve("p", ["1"], "")
    assert shop.claimed(pool) == [3, 7]


@pytest.mark.parametrize(("taker", "giver"), [("one", "two"), ("two", "one")])
def test_two_attributes_can_swap_values_but_never_share_one(sqlite, taker, giver):
    pool = IntPool("p", 1, 9)

    class Pair(Service):
        one: int = allocated(pool, requestable=True)
        two: int = allocated(pool, requestable=True)

    shop = Shop(sqlite, Pair)
    had = shop.done("create", "a")
    found = shop.submit("update", "a", {taker: had[giver]})
    assert found["error"] and found["active"] == had
    assert shop.done("update", "a", {"one": 2, "two": 1}) == {"one": 2, "two": 1}


@pytest.mark.parametrize(
    ("pool", "message"),
    [
        (IntPool("p", 2, 9), r"pool 'p' cannot shrink: it no longer has 1 \(thing/n0\)"),
        (IntPool("p", 1, 9, exclude=[1]), "cannot shrink"),
        (IntPool("renamed", 1, 9), "pool 'p' is no longer in the catalog"),
    ],
)
def test_a_pool_cannot_lose_a_value_that_is_in_use(database, pool, message):
    shop = Shop(database, service_of(IntPool("p", 1, 9)))
    values(shop, 1)
    shop = shop.reopened(service_of(pool))
    with pytest.raises(RefusedError, match=message):
        shop.submit("create", "new")
    shop.done("delete", "n0")
    assert shop.done("create", "new")["value"] in (1, 2)


def test_a_request_can_be_withdrawn_or_taken_along_to_another_scope(sqlite):
    shop = Shop(sqlite, service_of(IntPool("p", 1, 9), scope="site", requestable=True))
    assert shop.submit("create", "a", {"value": 10})["phase"] == "failed"
    assert shop.done("update", "a", {"value": None})["value"] == 1
    shop.done("update", "a", {"value": 7})
    assert shop.done("update", "a", {"site": "fra", "value": 7})["value"] == 7
    assert shop.done("update", "a", {"site": "lon"})["value"] == 1


def test_a_list_of_values_can_be_reordered_under_its_claims(sqlite):
    values(Shop(sqlite, service_of(ValuePool("p", ["a", "b"]), str)), 1)
    shop = Shop(sqlite, service_of(ValuePool("p", ["c", "b", "a"]), str))
    assert [shop.done("create", name)["value"] for name in "xy"] == ["c", "b"]
