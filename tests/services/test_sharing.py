"""References that are followed, shared services, and each team's limits."""

from ipaddress import IPv4Address, IPv4Network
from types import SimpleNamespace

import pytest

from tests.harness.workspace import EXAMPLES
from tests.services.shop import Shop
from trueup.allocation import AddressPool, IntPool, PrefixPool
from trueup.model.errors import InputError, TrueupError
from trueup.server.metrics import DatabaseCollector
from trueup.services import Instance, Service, allocated, step
from trueup.services.errors import StateConflictError
from trueup.testing import Trial

addresses = IntPool("addresses", scopes={"ams": [(10, 11)], "fra": [(20, 21)]})
allowed = set()


class Customer(Service):
    site: str = "ams"
    address: int = allocated(addresses, scope="site")


class Rule(Service):
    customer: Instance[Customer]
    port: int = 22

    def render(self, stack):
        stack.output("carries", [self.customer.attributes.address])


class Stepped(Service):
    customer: Instance[Customer]

    @step(after="deploy")
    def allow(self):
        allowed.add(self.customer.attributes.address)

    @allow.undo
    def deny(self):
        allowed.discard(self.customer.attributes.address)


class Audit(Service, approve={"update"}):
    rule: Instance[Rule]
    text: str = ""

    def render(self, stack):
        stack.output("address", self.rule.attributes.customer.attributes.address)


@pytest.fixture
def shop(database):
    allowed.clear()
    shop = Shop(database, Customer, Rule, Stepped, Audit)
    shop.done("create", "c")
    shop.done("create", "rule/r", {"customer": "c"})
    return shop


def test_those_that_refer_to_an_instance_follow_it(shop):
    shop.done("create", "stepped/s", {"customer": "c"})
    shop.done("create", "audit/a", {"rule": "r"})
    shop.submit("update", "audit/a", {"text": "waits"})
    shop.done("update", "rule/r", {"port": 80})
    shop.done("update", "c", {"site": "fra"})
    shop.done("commit", "c")
    assert (shop.show("rule/r")["outputs"], allowed) == ({"carries": [20]}, {20})
    assert (shop.show("audit/a")["outputs"], shop.show("audit/a")["phase"]) == (
        {"address": 20},
        "pending",
    )
    assert shop.claimed(addresses) == [20]
    # What it goes back to is its own last edit, but never the address that has been released.
    found = shop.submit("rollback", "rule/r")
    assert (found["active"]["port"], found["outputs"]) == (22, {"carries": [20]})
    assert shop.done("approve", "audit/a")["text"] == "waits"


def test_an_address_is_not_given_away_while_a_rule_that_failed_to_follow_allows_it(shop):
    shop.site.faults.append(None)
    shop.site.break_next()
    shop.done("update", "c", {"site": "fra"})
    shop.done("commit", "c")
    found = shop.show("rule/r")
    assert (found["outputs"], found["error"]) == ({"carries": [10]}, "the cloud said no")
    assert shop.done("create", "other")["address"] == 11
    shop.done("update", "rule/r")
    assert shop.done("create", "third")["address"] == 10


@pytest.mark.parametrize(
    "orders", [[("delete", {})], [("update", {"site": "fra"}), ("commit", {})]]
)
def test_a_step_that_saw_a_former_reference_is_undone_when_that_gives_up_its_value(shop, orders):
    shop.done("create", "old")
    shop.done("create", "stepped/s", {"customer": "old"})
    shop.done("update", "stepped/s", {"customer": "c"})
    for operation, edit in orders:
        shop.done(operation, "old", edit)
    assert allowed == {10}
    assert 11 not in shop.claimed(addresses)


prefixes = PrefixPool("prefixes", "10.0.0.0/22", length=24)
hosts = AddressPool("hosts")
seats = IntPool("seats", 1, 9, per_team=2)


class Backbone(Service, shared=True, per_team=2):
    length: int = 24
    cidr: IPv4Network = allocated(prefixes, length="length")
    gateway: IPv4Address = allocated(hosts, within="cidr")


class Tap(Service):
    backbone: Instance[Backbone]
    address: IPv4Address = allocated(hosts, within="backbone.cidr")


class Desk(Service):
    seat: int = allocated(seats)


def test_any_team_takes_addresses_within_a_shared_instances_prefix(database):
    shop = Shop(database, Backbone, Tap)
    assert shop.done("create", "b", team="platform")["gateway"] == "10.0.0.1"
    assert shop.preview("create", "tap/t", {"backbone": "b"})["attributes"]["address"] == "10.0.0.2"
    taps = [shop.done("create", "tap/t", {"backbone": "b"}, team=team) for team in ("red", "blue")]
    assert [tap["address"] for tap in taps] == ["10.0.0.2", "10.0.0.3"]
    with pytest.raises(StateConflictError, match="team platform has backbone/b"):
        shop.submit("create", "b", team="red")
    with pytest.raises(StateConflictError, match=r"referred to by 2 of other teams' instances$"):
        shop.submit("delete", "b")
    shop.done("update", "b", {"length": 25})
    assert shop.show("tap/t", "red")["active"]["address"].startswith("10.0.1.")


def test_a_path_through_a_reference_is_checked_when_the_catalog_loads(sqlite):
    class Wrong(Service):
        backbone: Instance[Backbone]
        address: IPv4Address = allocated(hosts, within="backbone.prefix")

    with pytest.raises(InputError, match=r"'backbone\.prefix' is not a single attribute"):
        Shop(sqlite, Wrong)


def test_a_team_holds_no_more_than_its_share(database):
    shop = Shop(database, Desk, Backbone)
    for name in "ab":
        shop.done("create", name, team="red")
        shop.done("create", f"backbone/{name}", team="red")
    with pytest.raises(TrueupError, match="team red may hold at most 2 of pool 'seats'"):
        shop.preview("create", "c", team="red")
    assert "at most 2 of pool 'seats'" in shop.submit("create", "c", team="red")["error"]
    with pytest.raises(StateConflictError, match="at most 2 of backbone"):
        shop.submit("create", "backbone/c", team="red")
    shop.done("update", "a", team="red")
    shop.done("create", "d", team="blue")
    shop.done("delete", "a", team="red")
    assert shop.done("retry", "c", team="red") == {"seat": 1}


def test_a_pool_of_prefixes_counts_space(sqlite):
    shop, used = Shop(sqlite, Backbone), []
    for team, length in enumerate((23, 24, 25, 25)):
        shop.done("create", f"b{team}", {"length": length}, team=str(team))
        used.append(shop.client.pool("prefixes")["used"])
    assert (used, shop.client.pool("prefixes")["size"]) == ([2, 3, 3.5, 4], 4)
    metrics = DatabaseCollector(SimpleNamespace(database=sqlite, lifecycle=shop.lifecycle))
    (gauge,) = (each for each in metrics.collect() if each.name == "trueup_pool_used")
    assert {sample.labels["pool"]: sample.value for sample in gauge.samples}["prefixes"] == 4


def test_the_offerings_run_in_a_trial(tmp_path, monkeypatch):
    monkeypatch.setenv("FIREWALL_RULES", str(rules := tmp_path / "rules"))
    with Trial(EXAMPLES / "offerings.py") as trial:
        trial.team("platform").create("backbone", "core")
        red = trial.team("red")
        assert red.create("office", "hq", backbone="core", taps=2).awaiting == ["cabling"]
        office = red.signal("office", "hq", "cabling")
        assert office.outputs == {"tap-0": "10.96.0.10", "tap-1": "10.96.0.11"}
        assert office.children["hq-tap-1"].resources["ports.tap"]["addresses"] == ["10.96.0.11"]
        assert (rules / "300").read_text() == "hq"
        red.delete("office", "hq")
        assert (list(rules.iterdir()), trial.claimed("backbone-hosts")) == ([], [])
