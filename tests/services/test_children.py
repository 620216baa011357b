"""Services that are built from other services."""

from contextlib import contextmanager, suppress
from itertools import count

import pytest

from tests.services.shop import Killed, Shop
from trueup.allocation import IntPool
from trueup.model.errors import TrueupError
from trueup.openstack import Network, Port
from trueup.services import Instance, Secret, Service, Signal, allocated, step
from trueup.services.client.protocol import every
from trueup.services.errors import StateConflictError
from trueup.services.instances.reader import Query
from trueup.store.database import Database
from trueup.testing import Trial

numbers = IntPool("numbers", 1, 20)
firewall = set()


class Leaf(Service, approve={"create", "delete"}):
    size: int = 1
    disk: bool = False
    peer: str = ""
    key: Secret[str] | None = None
    number: int = allocated(numbers)

    def render(self, stack):
        stack.output("carries", [self.number] + ["disk"] * self.disk)
        stack.output("number", self.number)

    def verify(self):
        return self.size > 0

    @step(after="deploy")
    def open(self):
        firewall.add(self.number)

    @open.undo
    def close(self):
        firewall.discard(self.number)


class Probe(Service):
    leaf: Instance[Leaf]
    plugged = Signal(before="deploy", on={"create"})


class Tree(Service):
    leaves: int = 2
    size: int = 1
    disk: bool = False
    probed: bool = False
    sound: bool = True

    def render(self, stack):
        peer = ""
        for n in range(self.leaves):
            leaf = stack.order(
                f"l{n}", Leaf, size=self.size, disk=self.disk, peer=peer, key="hunter22"
            )
            peer = f"to {leaf.output('number')}"
            stack.output(f"l{n}", leaf.output("number"))
        if self.probed:
            stack.order("probe", Probe, leaf=leaf)

    def verify(self):
        return self.sound


class Forest(Service):
    leaves: int = 1

    def render(self, stack):
        stack.output("first", stack.order("t", Tree, leaves=self.leaves).output("l0"))


@pytest.fixture
def shop(sqlite):
    firewall.clear()
    return Shop(sqlite, Tree, Leaf, Probe, Forest)


def alive(shop):
    return {each["name"]: each["phase"] for each in every(shop.client, Query())}


def test_children_come_change_and_go_with_their_parent(database):
    shop = Shop(database, Tree, Leaf)
    assert shop.submit("create", "t", team="red")["outputs"] == {"l0": 1, "l1": 2}
    second = shop.show("leaf/t-l1", "red")
    assert (second["active"]["peer"], second["parent"]["name"]) == ("to 1", "t")
    for operation in ("update", "delete", "rollback", "forget"):
        with pytest.raises(StateConflictError, match="is part of tree/t"):
            shop.submit(operation, "leaf/t-l1")
    shop.done("update", "t", {"leaves": 1, "size": 2})
    assert (list(alive(shop)), shop.show("leaf/t-l0")["active"]["size"]) == (["t-l0", "t"], 2)
    shop.done("rollback", "t")
    assert [shop.show(f"leaf/t-l{n}")["active"]["size"] for n in (0, 1)] == [1, 1]
    shop.done("commit", "t")
    assert shop.show("leaf/t-l0")["previous"] is None
    shop.done("delete", "t")
    assert (alive(shop), shop.claimed(numbers), shop.lifecycle.woken()) == ({}, [], [])


def test_a_childs_secret_is_stored_nowhere_in_the_open(shop, sqlite):
    shop.done("create", "t")
    with sqlite.read() as connection:
        assert "hunter22" not in "".join(connection.connection.iterdump())


@pytest.mark.parametrize("edit", [{"size": 0}, {"sound": False, "size": 2, "disk": True}])
def test_a_failed_update_rolls_back_every_child(shop, edit):
    shop.done("create", "t")
    before = [shop.show(f"leaf/t-l{n}")["active"] for n in (0, 1)]
    found = shop.submit("update", "t", edit | {"leaves": 3})
    assert (found["phase"], found["outputs"]) == ("active", {"l0": 1, "l1": 2})
    assert found["error"] == (
        "verify() failed" if "sound" in edit else "child leaf/t-l0: verify() failed"
    )
    assert [shop.show(f"leaf/t-l{n}")["active"] for n in (0, 1)] == before
    assert (len(alive(shop)), firewall) == (3, {1, 2})
    assert set().union(*shop.site.carried.values()) == {1, 2}


def test_a_child_that_a_failed_update_dropped_is_still_there(shop):
    shop.done("create", "t")
    id = shop.show("leaf/t-l1")["id"]
    shop.submit("update", "t", {"leaves": 1, "sound": False})
    assert (shop.show("leaf/t-l1")["id"], shop.show("leaf/t-l1")["phase"]) == (id, "active")


def test_a_retry_goes_on_with_the_child_that_failed(shop):
    shop.site.break_next()
    assert shop.submit("create", "forest/f")["error"] == (
        "child tree/f-t: child leaf/f-t-l0: the cloud said no"
    )
    assert shop.submit("retry", "forest/f")["outputs"] == {"first": 1}


def test_a_delete_asks_for_its_childrens_consent_before_anything_goes(shop):
    shop.done("create", "t", {"disk": True})
    assert "--allow-data-loss" in shop.submit("delete", "t")["error"]
    assert (set(alive(shop).values()), firewall) == ({"active"}, {1, 2})
    shop.done("delete", "t", allow_data_loss=True)


def test_a_parent_says_which_signal_its_child_awaits(shop):
    (awaited,) = shop.submit("create", "t", {"probed": True})["awaiting"]
    assert (awaited["name"], awaited["signal"]) == ("t-probe", "plugged")
    assert shop.done("signal", "probe/t-probe", signal="plugged") == {"leaf": "t-l1"}
    assert shop.show("t")["phase"] == "active"
    shop.done("update", "t", {"leaves": 1})
    assert shop.show("probe/t-probe")["active"] == {"leaf": "t-l0"}
    shop.done("delete", "t")


def test_forgetting_reaches_no_cloud_and_reserves_the_values_of_the_children_too(shop):
    shop.done("create", "t")
    shop.site.break_next(9)
    assert shop.submit("forget", "t")["phase"] == "deleted"
    claims = shop.client.pool("numbers")["claims"]
    assert [(claim["value"], claim["state"]) for claim in claims] == [
        (1, "reserved"),
        (2, "reserved"),
    ]
    assert (alive(shop), len(shop.site.faults), firewall) == ({}, 9, {1, 2})


def test_a_name_that_is_taken_fails_the_parent_and_leaves_the_namesake(shop):
    shop.submit("create", "leaf/t-l0")
    assert "leaf/t-l0 exists already" in shop.submit("create", "t")["error"]
    shop.done("delete", "t")
    assert alive(shop) == {"t-l0": "pending"}


def test_a_preview_shows_the_children_and_orders_none(shop):
    def children(*order):
        return [(child["action"], child["name"]) for child in shop.preview(*order)["children"]]

    assert children("create", "t") == [("create", "t-l0"), ("create", "t-l1")]
    assert (alive(shop), firewall) == ({}, set())


class Hen(Service):
    def render(self, stack):
        stack.order("egg", Egg)


class Egg(Service):
    def render(self, stack):
        stack.order("hen", Hen)


def test_a_cycle_of_children_is_an_error(sqlite):
    shop, cycle = Shop(sqlite, Hen, Egg), "in a cycle: hen orders egg orders hen"
    assert cycle in shop.preview("create", "h")["refusals"][0]["reason"]
    assert cycle in shop.submit("create", "h")["error"]
    shop.done("delete", "h")
    assert alive(shop) == {}


class Plug(Service):
    network: str

    def render(self, stack):
        stack.output("port", stack.add("plug", Port(network=self.network)).fact("id"))
        stack.output("network", self.network)


class Lan(Service):
    circular: bool = False

    def render(self, stack):
        plug = stack.order("plug", Plug, network=stack.add("lan", Network()))
        stack.output("seen", plug.output("network"))
        if self.circular:
            stack.add("other", Network(description=plug.output("port")))


def test_a_child_takes_facts_of_its_parent_unless_that_makes_a_cycle():
    with Trial(Lan, Plug) as trial:
        lan = trial.create("lan", "a")
        assert lan.children["a-plug"].attributes == {"network": "${networks.lan.id}"}
        assert lan.outputs == {"seen": "${networks.lan.id}"}
        with pytest.raises(TrueupError, match="That is a cycle"):
            trial.update("lan", "a", {"circular": True})


class Mortal(Database):
    """Its process dies just before one of its commits."""

    commits_left = -1

    @contextmanager
    def write(self):
        with super().write() as connection:
            yield connection
            self.commits_left -= 1
            if self.commits_left == 0:
                raise Killed


STORY = [
    ("create", {"leaves": 1}, {1}),
    ("update", {"leaves": 2, "size": 2, "sound": False}, {1}),
    ("update", {"leaves": 2}, {1, 2}),
    ("rollback", {}, {1}),
    ("delete", {}, set()),
]


@pytest.mark.parametrize(
    "lives", [[9, 14], pytest.param(range(1, 90), marks=pytest.mark.campaign)], ids=["some", "all"]
)
def test_after_a_kill_at_any_commit_each_order_ends_as_it_would_have(tmp_path, lives):
    """Each order is killed after so many commits, and then again and again at that pace."""
    for life in lives:
        firewall.clear()
        with Mortal(f"sqlite:///{tmp_path}/{life}.db") as database:
            shop = Shop(database, Tree, Leaf)
            for operation, edit, expected in STORY:
                database.commits_left = -1
                id = shop.lifecycle.accept(shop.order(operation, "t", edit)).id
                for kills in count():
                    database.commits_left = life + kills
                    with suppress(Killed):
                        shop.lifecycle.reconcile_with_others(id)
                        break
                assert shop.show("t")["phase"] == ("active" if expected else "deleted")
                assert set(shop.claimed(numbers)) == firewall == expected, (life, operation)
                assert set().union(*shop.site.carried.values()) == expected
                assert len(alive(shop)) == len(expected) + bool(expected)


def test_a_secret_goes_only_into_a_childs_secret_attribute(sqlite):
    class Careless(Service):
        password: Secret[str]
        field: str

        def render(self, stack):
            stack.order("l", Leaf, **{self.field: f"me:{self.password}"})

    shop = Shop(sqlite, Careless, Leaf)
    found = shop.submit("create", "c", {"password": "hunter22", "field": "peer"})
    assert "child 'l' would show a secret in 'peer'" in found["error"]
    shop.done("update", "c", {"field": "key"})
    with sqlite.read() as connection:
        assert "hunter22" not in "".join(connection.connection.iterdump())


@pytest.mark.parametrize("sound", [True, False])
def test_a_step_that_saw_a_childs_value_is_undone_before_that_is_released(sqlite, sound):
    allowed, held_at_undo = set(), []

    class Fenced(Tree):
        good: bool = True

        @step(after="deploy")
        def allow(self):
            allowed.update(self.outputs.values())

        @allow.undo
        def deny(self):
            allowed.difference_update(self.outputs.values())
            held_at_undo.append(set(self.outputs.values()) <= set(shop.claimed(numbers)))

        @step(after="deploy")
        def check(self):
            assert self.good

    shop = Shop(sqlite, Fenced, Leaf)
    shop.done("create", "t")
    shop.submit("update", "t", {"leaves": 1, "good": sound})
    assert allowed == set(shop.claimed(numbers)) == ({1} if sound else {1, 2})
    shop.done("delete", "t")
    assert (allowed, set(held_at_undo)) == (set(), {True})


@pytest.mark.parametrize(("service", "ending"), [(Tree, "delete"), (Forest, "forget")])
def test_a_dropped_childs_value_is_held_for_the_undo_of_a_step_that_ran_once(
    sqlite, service, ending
):
    held_at_undo = []

    class Once(service):
        @step(after="deploy", on={"create"})
        def allow(self):
            pass

        @allow.undo
        def deny(self):
            held_at_undo.append(shop.claimed(numbers))

    shop = Shop(sqlite, Once, Tree, Leaf)
    shop.done("create", "t", {"leaves": 2})
    shop.done("update", "t", {"leaves": 1})
    shop.done("commit", "t")
    assert shop.claimed(numbers) == [1, 2]
    assert shop.submit(ending, "t")["phase"] == "deleted"
    states = [claim["state"] for claim in shop.client.pool("numbers")["claims"]]
    expected = ([[1, 2]], []) if ending == "delete" else ([], ["reserved"] * 2)
    assert (held_at_undo, states, shop.lifecycle.woken()) == (*expected, [])


@pytest.mark.parametrize("sound", [True, False])
def test_a_child_that_goes_before_the_deploy_keeps_its_value_for_the_undo(sound):
    allowed, held_at_undo = set(), []

    class Late(Service):
        plugged: bool = True
        sound: bool = True

        def render(self, stack):
            lan = stack.add("lan", Network())
            if self.plugged:
                leaf = stack.order("l", Leaf, peer=lan.fact("id"))
                stack.output("number", leaf.output("number"))

        @step(after="deploy")
        def check(self):
            assert self.sound

        @step(after="deploy")
        def allow(self):
            allowed.update(self.outputs.values())

        @allow.undo
        def deny(self):
            allowed.difference_update(self.outputs.values())
            held_at_undo.append(set(self.outputs.values()) <= set(trial.claimed("numbers")))

    with Trial(Late, Leaf) as trial:
        trial.create("late", "a")
        with suppress(TrueupError):
            trial.update("late", "a", {"plugged": False, "sound": sound})
        in_use = set(trial.show("late", "a").outputs.values())
        assert allowed == set(trial.claimed("numbers")) == in_use
        assert (len(in_use), held_at_undo) == (0 if sound else 1, [True])
