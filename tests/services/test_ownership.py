"""What instances share with each other, with stacks and with people, in a real cloud."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, ports_open, routed
from tests.services.shop import Shop
from trueup import Stack
from trueup.openstack import (
    Keypair,
    Network,
    RoleAssignment,
    Router,
    RouterInterface,
    Rule,
    SecurityGroup,
    SecurityGroupRule,
    Subnet,
)
from trueup.services import Service
from trueup.services.reconcile.deployer import Deployer


class Access(Service):
    """All of it can bear no mark."""

    who: str
    port: int = 22

    def render(self, stack: Stack) -> None:
        stack.add("in", SecurityGroupRule(security_group="g", protocol="tcp", port=self.port))
        stack.add("key", Keypair(name="k", public_key=KEYS[0]))
        stack.add("grant", RoleAssignment(user=self.who, project=self.who, role="reader"))


class Hub(Service):
    def render(self, stack: Stack) -> None:
        stack.add("g", SecurityGroup(name="g", ingress=[Rule(protocol="tcp", port=22)]))
        stack.add("r", Router(name="r", subnets=[]))


class Spoke(Service):
    def render(self, stack: Stack) -> None:
        network = stack.add("lan", Network(name=self.name))
        subnet = stack.add("lan", Subnet(name=self.name, network=network, cidr="10.1.0.0/24"))
        stack.add("up", RouterInterface(router="r", subnet=subnet))
        stack.add("in", SecurityGroupRule(security_group="g", protocol="tcp", port=443))


@pytest.fixture
def catalog(work, sqlite, monkeypatch):
    """Opens it, in the cloud of `work`. `before_writing` is called between plan and apply."""
    for name, value in work.env.items():
        if value is None:
            monkeypatch.delenv(name, raising=False)
        else:
            monkeypatch.setenv(name, value)

    def opened(before_writing=lambda: None):
        def watch(steps, stop):
            before_writing()
            return nullcontext(lambda event: None)

        return Shop(sqlite, Access, Hub, Spoke, site=Deployer(sqlite, watch=watch))

    return opened


def access_of(api):
    """The open ports, the keypairs, and whether the grant is there."""
    reader = api.admin.one("roles", "reader")["id"]
    grants = api.admin.call("identity", "GET", f"/projects/{api.project}/users/{api.user}/roles")
    granted = reader in [role["id"] for role in grants["roles"]]
    return ports_open(api, "g"), api.names("keypairs"), granted


ALL, NONE = ({22}, ["k"], True), (set(), [], False)


def add_rule(api, port):
    rule = {"direction": "ingress", "protocol": "tcp"}
    rule |= {"port_range_min": port, "port_range_max": port}
    rule |= {"security_group_id": api.one("security_groups", "g")["id"]}
    api.call("network", "POST", "/security-group-rules", {"security_group_rule": rule})


def test_an_order_uses_what_somebody_else_made_and_never_deletes_it(admin, proxy, catalog):
    admin.create("security_groups", name="g")
    add_rule(admin, 22)
    admin.create("keypairs", name="k", public_key=KEYS[0])
    reader = admin.one("roles", "reader")["id"]
    admin.call("identity", "PUT", f"/projects/{admin.project}/users/{admin.user}/roles/{reader}")
    shop = catalog()
    for name in "ab":
        shop.done("create", name, {"who": admin.name})
    shop.done("delete", "a")
    assert proxy.writes == []
    shop.done("update", "b", {"port": 80})
    assert ports_open(admin, "g") == {22, 80}
    shop.done("delete", "b")
    assert access_of(admin) == ALL


def test_what_instances_share_goes_with_its_last_user(admin, catalog):
    admin.create("security_groups", name="g")
    shop = catalog()
    for name in "abc":
        shop.done("create", name, {"who": admin.name})
    shop.done("delete", "a")
    assert access_of(admin) == ALL
    shop.done("update", "b", {"port": 80})
    assert ports_open(admin, "g") == {22, 80}
    shop.done("update", "c", {"port": 80})
    assert ports_open(admin, "g") == {80}
    shop.done("delete", "b")
    assert access_of(admin) == ({80}, ["k"], True)
    shop.done("delete", "c")
    assert access_of(admin) == NONE


def at_once(catalog, *orders):
    """Each is planned before any writes."""
    planned = threading.Event()
    barrier = threading.Barrier(len(orders), planned.set, timeout=120)
    shop = catalog(lambda: planned.is_set() or barrier.wait())  # a rollback does not wait
    with ThreadPoolExecutor(len(orders)) as pool:
        list(pool.map(lambda order: shop.done(*order), orders))


def test_instances_that_are_made_and_deleted_at_once_share_too(admin, catalog):
    admin.create("security_groups", name="g")
    at_once(catalog, *(("create", name, {"who": admin.name}) for name in "abc"))
    catalog().done("delete", "a")
    assert access_of(admin) == ALL
    at_once(catalog, ("update", "b", {"port": 80}), ("update", "c", {"port": 81}))
    assert ports_open(admin, "g") == {80, 81}
    at_once(catalog, ("delete", "b"), ("delete", "c"))
    assert access_of(admin) == NONE


def test_an_instance_shares_an_object_whose_maker_has_had_no_answer_yet(admin, proxy, catalog):
    admin.create("security_groups", name="g")
    shop = catalog()

    def second_order_comes_first(request):
        reply = request.forward()
        shop.done("create", "b", {"who": admin.name})
        return reply

    proxy.once("POST", "/security-group-rules", second_order_comes_first)
    shop.done("create", "a", {"who": admin.name})
    shop.done("delete", "a")
    assert access_of(admin) == ALL
    shop.done("delete", "b")
    assert access_of(admin) == NONE


def test_a_stacks_whole_list_leaves_an_instances_parts_without_its_database(member, work, catalog):
    ssh = {"protocol": "tcp", "port": 22}
    work.stack(security_groups={"g": {"ingress": [ssh]}}, routers={"r": {"subnets": []}})
    work.apply()
    shop = catalog()
    shop.done("create", "spoke/a")
    add_rule(member, 23)
    assert work.elsewhere().apply() == {"security_groups.g": "update"}
    assert (ports_open(member, "g"), routed(member, "r")) == ({22, 443}, {"a"})
    assert "cannot be deleted" in work.refused(command="destroy")
    shop.done("delete", "spoke/a")
    assert (ports_open(member, "g"), routed(member, "r")) == ({22}, set())


def test_an_instances_whole_list_leaves_the_parts_of_instances_and_stacks(member, work, catalog):
    shop = catalog()
    shop.done("create", "hub/h")
    shop.done("create", "spoke/a")
    network = member.create("networks", name="bare")["id"]
    member.create("subnets", name="bare", network_id=network, cidr="10.2.0.0/24", ip_version=4)
    work.stack(
        **NET,
        security_group_rules={"web": {"security_group": "g", "protocol": "tcp", "port": 80}},
        router_interfaces={name: {"router": "r", "subnet": name} for name in ("net", "bare")},
    )
    work.apply()
    add_rule(member, 23)
    shop.done("update", "hub/h")
    assert (ports_open(member, "g"), routed(member, "r")) == ({22, 80, 443}, {"a", "net", "bare"})
    assert "cannot be deleted" in shop.submit("delete", "hub/h")["error"]
