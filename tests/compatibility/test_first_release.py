"""Today's trueup goes on from whatever the first release left in clouds, databases and files."""

import pytest

from tests.harness.records import content_of
from tests.harness.releases import EarlierWorkspace
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, SERVER, attached, logs_in, ports_open
from tests.server.running import Server

pytestmark = pytest.mark.xdist_group("first release")

RULE = {"security_group": "theirs", "protocol": "tcp", "port": 22}
CATALOG = """
    from ipaddress import IPv4Network

    from trueup import Stack
    from trueup.allocation import PrefixPool
    from trueup.openstack import Network, SecurityGroupRule, Subnet
    from trueup.services import Secret, Service, allocated

    prefixes = PrefixPool("prefixes", IPv4Network("10.128.0.0/12"), length=24)

    class Lan(Service):
        cidr: IPv4Network = allocated(prefixes)
        mtu: int = 1400
        password: Secret[str] | None = None

        def render(self, stack: Stack) -> None:
            network = stack.add("lan", Network(name=self.name, mtu=self.mtu))
            stack.add("lan", Subnet(name=self.name, network=network, cidr=self.cidr, dhcp=False))
            stack.add("ssh", SecurityGroupRule(security_group="theirs", protocol="tcp", port=22))
"""


@pytest.fixture
def first(first_release, work):
    work.env["TRUEUP_KEY_FILE"] = str(work.folder / "key")
    return EarlierWorkspace(work, first_release)


def kinds(name, password="first password", metadata=("stays", "goes"), **unmarked):
    return {
        "users": {f"{name}-own": {"password": password}},
        "volumes": {"data": {"size": 1, "metadata": dict.fromkeys(metadata, "1")}},
        "servers": {"vm": SERVER | {"volumes": ["data"]}},
        **NET,
        **unmarked,
    }


def unmarked(**options):
    return {
        "security_group_rules": {"ssh": RULE | options},
        "keypairs": {"k": {"public_key": KEYS[0]} | options},
    }


@pytest.fixture
def old_stack(admin, work, first):
    admin.create("security_groups", name="theirs")
    work.stack(**kinds(admin.name, **unmarked()))
    first.apply()
    assert admin.records() == [] and attached(admin, "vm") == {"data"}


def test_a_stack_goes_on_from_its_database_and_then_from_any_folder(admin, work, proxy, old_stack):
    proxy.requests.clear()
    assert "from the database and its marks" in work.run("plan", work.file, "--check").err
    assert work.apply() == {} and proxy.writes == []

    runner, user = work.elsewhere(), f"{admin.name}-own"
    assert runner.run("plan", runner.file, "--check").err == ""
    changed = kinds(admin.name, "second password", ["stays"])
    runner.stack(**changed | {"servers": {"vm": SERVER | {"volumes": []}}})
    runner.apply()
    assert (ports_open(admin, "theirs"), admin.list("keypairs")) == (set(), [])
    assert (admin.one("volumes", "data")["metadata"], attached(admin, "vm")) == (
        {"stays": "1"},
        set(),
    )
    assert logs_in(admin, user, "second password") and not logs_in(admin, user, "first password")
    work.destroy()
    assert (admin.census(), admin.records()) == ({"security_groups": 1}, [])


def test_a_stack_goes_on_without_its_database_and_says_what_it_cannot_know(
    admin, work, proxy, old_stack
):
    work.lose_database()
    proxy.requests.clear()
    applied = work.run("apply", work.file, "--yes")
    assert "rebuilds it from the marks" in applied.err
    assert applied.err.count("set `adopt: true`") == 2
    assert "sets the password" in applied.out
    assert all("/users/" in request.path for request in proxy.writes)
    assert attached(admin, "vm") == {"data"}

    work.stack(**kinds(admin.name, "second password", **unmarked(adopt=True)))
    assert work.elsewhere().apply() == {
        f"users.{admin.name}-own": "update",
        "security_group_rules.ssh": "adopt",
        "keypairs.k": "adopt",
    }
    assert logs_in(admin, f"{admin.name}-own", "second password")
    work.elsewhere().destroy()
    assert (ports_open(admin, "theirs"), admin.list("keypairs")) == (set(), [])
    assert (admin.census(), admin.records()) == ({"security_groups": 1}, [])


def test_the_database_adds_to_a_record_that_a_colleague_made_without_it(admin, work, old_stack):
    work.elsewhere().apply()
    work.stack(**kinds(admin.name, metadata=["stays"]))
    work.apply()
    assert (ports_open(admin, "theirs"), admin.list("keypairs")) == (set(), [])
    assert admin.one("volumes", "data")["metadata"] == {"stays": "1"}
    assert work.elsewhere().plan() == {}


def test_a_saved_plan_applies(member, work, first):
    staying = {"networks": {"a": {"mtu": 1400}, "b": {}, "c": {}}}
    work.stack(**staying, keypairs={"k": {"public_key": KEYS[0]}}, address_groups={"goes": {}})
    first.apply()
    staying["networks"]["a"]["mtu"] = 1300
    work.stack(**staying, security_groups={"g": {"ingress": [{"protocol": "tcp", "port": 22}]}})
    first.run("plan", work.file, "--out", "saved.plan")

    work.run("apply", "saved.plan", "--yes")
    assert (member.one("networks", "a")["mtu"], ports_open(member, "g")) == (1300, {22})
    assert (member.list("keypairs"), member.list("address_groups")) == ([], [])
    assert work.elsewhere().plan() == {}


def test_instances_go_on_from_their_database_and_from_its_backup(member, work, first):
    def trueup(workspace, database, command, status=0):
        place = ("--catalog", "catalog.py", "--db", f"sqlite:///{work.folder / database}")
        return workspace.run(*command.split(), *place, status=status)

    work.write("catalog.py", CATALOG)
    member.create("security_groups", name="theirs")
    made = trueup(first, "old", "service create lan a --set password=hunter22 --json").json
    trueup(first, "old", "service create lan b")
    trueup(first, "old", "db backup b.gz")
    ids = {name: member.one("subnets", name)["id"] for name in "ab"}

    assert trueup(work, "old", "service show lan a --json").json["active"] == made["active"]
    trueup(work, "old", "service update lan a")
    trueup(work, "new", "db restore b.gz")
    trueup(work, "new", "db check")
    trueup(work, "new", "service update lan a --set mtu=1300")
    trueup(work, "new", "service create lan c")
    assert member.one("networks", "a")["mtu"] == 1300
    assert {name: member.one("subnets", name)["id"] for name in "ab"} == ids
    assert len({subnet["cidr"] for subnet in member.list("subnets")}) == 3
    question = trueup(work, "new", "service delete lan a", status=1).err
    assert "- networks.lan" in question and "security_group_rules" not in question
    for name in "abc":
        assert ports_open(member, "theirs") == {22}
        trueup(work, "new", f"service delete lan {name} --yes")
    assert (ports_open(member, "theirs"), member.names("networks")) == (set(), [])


def test_a_server_goes_on_with_its_stacks_and_its_queued_jobs(member, work, first, postgresql):
    def upload(api, name, **more):
        work.stack(name, networks={name: {}}, **more)
        api.ok("PUT", f"/stacks/{name}", 202, json={"yaml": (work.folder / work.file).read_text()})

    catalog, database = work.write("catalog.py", CATALOG), postgresql.new_database()
    member.create("security_groups", name="theirs")
    with Server(first, catalog, "--sweep", "23h", db=database) as server:
        api = server.client("root")
        upload(api, "active", keypairs={"k": {"public_key": KEYS[0]}})
        assert api.rested("/stacks/active")["phase"] == "active"
        server.serving.stop()
    with Server(first, catalog, "--no-worker", db=database) as server:
        token, api = api.token, server.client()
        api.headers["Authorization"] = f"Bearer {token}"
        upload(api, "queued")
        api.ok("POST", "/services/lan", 202, json={"name": "ordered"})
    assert (member.names("networks"), member.records()) == (["active"], [])

    work.run("db", "upgrade", "--db", database)
    with Server(work, catalog, "--sweep", "23h", db=database) as server:
        api = server.client()
        api.headers["Authorization"] = f"Bearer {token}"
        for path in ("/stacks/queued", "/services/lan/ordered"):
            assert api.rested(path)["phase"] == "active"
        api.sweep()
        assert member.names("networks") == ["active", "ordered", "queued"]
        managed = [content_of(record) for record in member.records()]
        assert {each["stack"] for each in managed if each["server"]} == {"active", "queued"}
        assert api.read("/stacks/active")["health"] == "ok"
        upload(api, "active")
        assert api.rested("/stacks/active")["phase"] == "active"
    assert member.list("keypairs") == []
    assert "is managed by the trueup server" in work.refused()


REFERRING = """
    from trueup.allocation import IntPool
    from trueup.services import Instance, Secret, Service, allocated

    addresses = IntPool("addresses", scopes={"ams": [(10, 11)], "fra": [(20, 21)]})

    class Customer(Service):
        site: str = "ams"
        key: str = "hunter22"
        address: int = allocated(addresses, scope="site")

    class Rule(Service):
        customer: Instance[Customer]

        def render(self, stack):
            stack.output("allows", self.customer.attributes.address)
"""


def test_a_reference_that_was_left_behind_is_followed_before_its_value_is_released(work, first):
    def trueup(workspace, database, command):
        place = ("--catalog", "catalog.py", "--db", f"sqlite:///{work.folder / database}")
        return workspace.run(*command.split(), *place)

    work.write("catalog.py", REFERRING)
    trueup(first, "old", "service create customer c")
    trueup(first, "old", "service create rule r --set customer=c")
    trueup(first, "old", "service update customer c --set site=fra")
    trueup(first, "old", "db backup b.gz")
    work.write("catalog.py", REFERRING.replace("key: str", "key: Secret[str]"))
    trueup(work, "new", "db restore b.gz")
    trueup(work, "new", "db check")
    for database in ("old", "new"):
        trueup(work, database, "service commit customer c")
        assert trueup(work, database, "service show rule r --json").json["outputs"] == {
            "allows": 20
        }
        assert trueup(work, database, "pool show addresses --json").json["used"] == 1
        assert "hunter22" not in trueup(work, database, "service history customer c").out
