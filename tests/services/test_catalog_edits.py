"""No edit of a catalog, and no failed order, lets a value be given out twice or a secret slip."""

from ipaddress import IPv4Address, IPv4Network

import pytest

from tests.services.shop import Shop
from trueup.allocation import AddressPool, Allocator, External, IntPool, PrefixPool
from trueup.model.errors import InputError, RefusedError
from trueup.services import Fixed, Instance, Secret, Service, allocated
from trueup.services.instances.reader import Query

vlans = IntPool("vlans", 100, 110, pick="lowest")


def service_of(source, **rules):
    class Link(Service):
        site: str = "ams"
        vlan: int = allocated(source, **rules)

    return Link


def test_a_failed_adoption_keeps_its_values_and_needs_consent_to_delete(sqlite):
    shop = Shop(sqlite, service_of(vlans))
    shop.site.break_next()
    assert shop.submit("create", "old", {"vlan": 100}, adopt=True)["phase"] == "failed"
    with pytest.raises(RefusedError, match="there before it"):
        shop.submit("delete", "old")
    shop.done("delete", "old", allow_data_loss=True)
    assert shop.done("create", "new")["vlan"] == 101


def test_a_renamed_allocator_keeps_its_claims(sqlite):
    class Old(Allocator):
        def allocate(self, context):
            return {p: context.claim(vlans, p, wanted=context.given.get(p)) for p in context.paths}

    class New(Old):
        pass

    shop = Shop(sqlite, service_of(Old()), vlans)
    shop.done("create", "a")
    shop = shop.reopened(service_of(New()), vlans)
    shop.done("update", "a", {"site": "fra"})
    assert shop.done("commit", "a")["vlan"] == 100
    assert shop.done("create", "b")["vlan"] == 101


class Elsewhere(External):
    def find(self, ticket):
        return None

    def allocate(self, ticket):
        return 100

    def release(self, ticket):
        pass

    def inventory(self):
        return []


@pytest.mark.parametrize("backwards", [False, True])
@pytest.mark.parametrize(
    "other",
    [service_of(vlans, scope="site"), service_of(Elsewhere("vlans"))],
    ids=["scope", "kind"],
)
def test_a_pool_in_use_cannot_change_its_scoping_or_its_kind(sqlite, other, backwards):
    before, after = [service_of(vlans), other][:: -1 if backwards else 1]
    shop = Shop(sqlite, before)
    shop.done("create", "a")
    with pytest.raises(RefusedError, match="another name"):
        shop.reopened(after).submit("create", "b")


def test_a_key_has_one_value_and_a_value_one_key(sqlite):
    shop = Shop(sqlite, service_of(vlans, key="site", requestable=True))
    shop.done("create", "a")
    assert "another key" in shop.submit("update", "a", {"site": "fra", "vlan": 100})["error"]
    shop.client.reserve("vlans", ["105"], "", "")
    shop.done("create", "old", {"site": "lon", "vlan": 105}, adopt=True)
    assert shop.done("create", "new", {"site": "lon"})["vlan"] == 105


def test_a_reservation_within_a_scoped_prefix_names_both(sqlite):
    prefixes = PrefixPool("prefixes", scopes={"ams": ["10.0.0.0/16"]}, length=24)
    hosts = AddressPool("hosts")

    class Lan(Service):
        site: str = "ams"
        cidr: IPv4Network = allocated(prefixes, scope="site")
        address: IPv4Address = allocated(hosts, within="cidr")

    shop = Shop(sqlite, Lan)
    with pytest.raises(InputError, match="PREFIX@SCOPE"):
        shop.client.reserve("hosts", ["10.0.0.1"], "10.0.0.0/24", "")
    with pytest.raises(InputError, match="printable"):
        shop.client.reserve("hosts", ["10.0.0.1"], "10.0.0.0/24@ams", "caf\udce9")
    shop.client.reserve("hosts", ["10.0.0.1"], "10.0.0.0/24@ams", "")
    assert shop.done("create", "a")["address"] == "10.0.0.2"


def test_what_a_fixed_value_depends_on_cannot_change(sqlite):
    class Link(Service):
        site: str = "ams"
        vlan: Fixed[int] = allocated(vlans, scope="site")

    shop = Shop(sqlite, Link)
    shop.done("create", "a")
    with pytest.raises(InputError, match="site: it cannot change"):
        shop.submit("update", "a", {"site": "fra"})


def test_consent_to_a_rollback_is_not_spent_on_going_forward(sqlite):
    class Host(Service, on_failure="hold"):
        carries: list[str]

        def render(self, stack):
            stack.output("carries", self.carries)

    shop = Shop(sqlite, Host)
    shop.done("create", "a", {"carries": ["disk"]})
    shop.site.break_next()
    shop.submit("update", "a", {"carries": []}, allow_data_loss=True)
    shop.site.faults.append(RefusedError("a port is in use"))
    assert shop.submit("rollback", "a", allow_data_loss=True)["phase"] == "failed"
    assert "data would be lost" in shop.submit("retry", "a")["error"]


def test_after_a_rolled_back_update_there_is_nothing_to_retry_and_commit_succeeds(sqlite):
    shop = Shop(sqlite, service_of(vlans))
    shop.done("create", "a")
    shop.site.break_next()
    shop.submit("update", "a", {"site": "fra"})
    with pytest.raises(RefusedError, match="nothing to retry"):
        shop.submit("retry", "a")
    assert shop.done("commit", "a")["site"] == "ams"


def test_a_masked_output_is_not_handed_to_code(sqlite):
    class Db(Service):
        def render(self, stack):
            stack.output("url", "db://u:(sensitive)@h")

    class App(Service):
        db: Instance[Db]

        def render(self, stack):
            stack.output("url", self.db.outputs["url"])

    shop = Shop(sqlite, App, Db)
    shop.done("create", "db/d")
    assert "holds a secret" in shop.submit("create", "a", {"db": "d"})["error"]


def test_a_failing_migration_masks_a_secret_that_it_renames(sqlite):
    class Old(Service, name="safe"):
        pin: Secret[str]

    class New(Service, name="safe", version=2):
        code: Secret[int]

        @classmethod
        def migrate(cls, attributes, version):
            return {"code": int(attributes["pin"])}

    shop = Shop(sqlite, Old)
    shop.done("create", "a", {"pin": "hunter22"})
    (finding,) = shop.reopened(New).client.check(Query())
    assert "invalid literal" in finding["error"] and "hunter22" not in finding["error"]


@pytest.mark.parametrize("renamed", [False, True])
def test_making_an_attribute_secret_hides_its_earlier_values(sqlite, renamed):
    class Open(Service, name="vpn"):
        key: str

        def render(self, stack):
            stack.output("login", f"me:{self.key}")

    class Closed(Service, name="vpn"):
        key: Secret[str]

    class Renamed(Service, name="vpn", version=2):
        password: Secret[str]

        @classmethod
        def migrate(cls, attributes, version):
            return {"password": attributes["key"]}

    shop = Shop(sqlite, Open)
    shop.done("create", "gone", {"key": "hunter00"})
    shop.done("delete", "gone")
    shop.done("create", "v", {"key": "hunter11"})
    shop.done("update", "v", {"key": "x"})
    shop.done("update", "v", {"key": "hunter22"}, reason="now hunter22")
    shop = shop.reopened(Renamed if renamed else Closed)
    with sqlite.read() as connection:
        assert "hunter" not in "".join(connection.connection.iterdump())
    events = shop.client.history("vpn", "v", None)
    assert {change["after"] for event in events for change in event["changes"]} == {"(sensitive)"}
    assert list(shop.done("rollback", "v").values()) == ["(sensitive)"]
