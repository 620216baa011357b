import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.services.shop import Killed, Shop
from trueup.allocation import IntPool
from trueup.model.errors import InputError, PermanentError
from trueup.services import Instance, Part, Service, allocated
from trueup.services.client.protocol import every
from trueup.services.errors import StaleError, StateConflictError, UnknownNameError
from trueup.services.instances.reader import Query
from trueup.services.reconcile.deployer import StoppedError
from trueup.store.locks import BusyError

vlans = IntPool("vlans", 100, 109)


class Link(Part):
    name: str
    vlan: int = allocated(vlans)


class Net(Service):
    links: list[Link] = []
    disk: bool = False
    mtu: int = 1400

    def render(self, stack):
        stack.output("carries", [link.vlan for link in self.links] + ["disk"] * self.disk)

    def verify(self):
        assert self.mtu != 1, f"no ping over {self.outputs['carries']}"


class Held(Net, on_failure="hold"):
    pass


class Guarded(Net, approve={"create", "update", "delete"}):
    pass


class Peer(Service):
    net: Instance[Net] | None = None

    def render(self, stack):
        if self.net:
            stack.output("seen", [self.net.outputs["carries"], self.net.attributes.mtu])


A, B = {"links[name=a]": {}}, {"links[name=b]": {}}


@pytest.fixture
def shop(database):
    return Shop(database, Net, Held, Guarded, Peer)


def carried(shop):
    return set().union(*shop.site.carried.values())


def test_history_tells_who_did_what_and_why_through_each_phase(shop):
    shop.done("create", "n", A, actor="ann", reason="ticket 7")
    shop.done("update", "n", {"mtu": 9000}, actor="bob")
    shop.done("delete", "n", actor="ann")
    events = shop.client.history("net", "n", None)
    phases = [event["phase"] for event in events]
    assert [p for p, before in zip(phases, [None, *phases], strict=False) if p != before] == [
        *("allocating", "deploying", "active", "updating", "active", "deleting", "deleted")
    ]
    assert [event["version"] for event in events] == list(range(1, len(events) + 1))
    assert (events[0]["actor"], events[0]["reason"]) == ("ann", "ticket 7")
    update = next(event for event in events if event["action"] == "update")
    assert update["actor"] == "bob"
    assert update["changes"] == [{"path": "mtu", "before": 1400, "after": 9000}]
    assert shop.inventory.events(after=events[-2]["sequence"]) == events[-1:]


@pytest.mark.parametrize("cause", ["cloud", "verify"])
def test_a_failed_update_rolls_back_and_releases_only_its_own_values(shop, cause):
    before = shop.done("create", "n", A)
    shop.site.break_next(cause == "cloud")
    found = shop.submit("update", "n", B | {"mtu": 1 if cause == "verify" else 2})
    assert (found["phase"], found["active"], found["candidate"]) == ("active", before, None)
    assert ("said no" if cause == "cloud" else "no ping over [100, 101]") in found["error"]
    assert shop.claimed(vlans) == [100]
    assert carried(shop) == {100}


def test_a_held_failure_keeps_its_values_for_a_retry_or_a_rollback(shop):
    shop.done("create", "held/n", A)
    shop.site.break_next()
    found = shop.submit("update", "held/n", B)
    assert (found["phase"], shop.claimed(vlans)) == ("failed", [100, 101])
    assert shop.done("retry", "held/n") == found["candidate"]
    shop.site.break_next()
    shop.submit("update", "held/n", {"links[name=c]": {}})
    assert shop.done("rollback", "held/n") == found["candidate"]
    assert shop.claimed(vlans) == [100, 101]


def test_rollback_returns_to_the_old_values_until_commit_releases_them(shop):
    first = shop.done("create", "n", A)
    second = shop.done("update", "n", B, remove=["links[name=a]"])
    assert shop.done("create", "other", A)["links"][0]["vlan"] == 102
    assert shop.done("rollback", "n") == first
    assert (shop.show("n")["previous"], carried(shop)) == (second, {100, 102})
    shop.done("commit", "n")
    assert shop.claimed(vlans) == [100, 102]
    with pytest.raises(StateConflictError, match="no earlier revision"):
        shop.submit("rollback", "n")


@pytest.mark.parametrize("name", ["net/n", "held/n"])
def test_losing_data_needs_consent_for_that_very_order(shop, name):
    shop.done("create", name, {"disk": True}, allow_data_loss=True)
    for order in (("update", name, {"disk": False}), ("delete", name)):
        found = shop.submit(*order)
        assert (found["phase"], carried(shop)) == ("active", {"disk"})
        assert "--allow-data-loss" in found["error"]
    with pytest.raises(StateConflictError, match="nothing to retry"):
        shop.submit("retry", name, allow_data_loss=True)
    assert carried(shop) == {"disk"}
    shop.done("update", name, {"disk": False}, allow_data_loss=True)
    assert carried(shop) == set()


def test_a_rollback_deletes_the_disk_that_the_failed_edit_itself_made(shop):
    before = shop.done("create", "n")
    shop.site.break_next()
    found = shop.submit("update", "n", A | {"disk": True})
    assert (found["phase"], found["active"], found["error"]) == (
        "active",
        before,
        "the cloud said no",
    )
    assert (carried(shop), shop.claimed(vlans)) == (set(), [])


def test_an_unattended_rollback_holds_rather_than_lose_data(shop):
    def disk_turns_up():
        next(iter(shop.site.carried.values())).add("disk")
        raise PermanentError("the cloud said no")

    shop.done("create", "n")
    shop.site.faults.append(disk_turns_up)
    found = shop.submit("update", "n", A, allow_data_loss=True)
    assert (found["phase"], carried(shop), shop.claimed(vlans)) == ("failed", {100, "disk"}, [100])
    assert "said no" in found["error"] and "--allow-data-loss" in found["error"]
    assert shop.submit("rollback", "n")["phase"] == "failed"
    shop.done("rollback", "n", allow_data_loss=True)
    assert (carried(shop), shop.claimed(vlans)) == (set(), [])


def test_a_disk_of_a_held_failure_needs_consent_since_it_may_have_been_used(shop):
    shop.done("create", "held/n")
    shop.site.break_next()
    shop.submit("update", "held/n", {"disk": True})
    assert (shop.submit("rollback", "held/n")["phase"], carried(shop)) == ("failed", {"disk"})


@pytest.mark.parametrize("way_out", ["update", "retry", "delete"])
@pytest.mark.parametrize("failing", ["create", "rollback", "delete"])
def test_every_failed_state_has_three_ways_out(sqlite, failing, way_out):
    shop = Shop(sqlite, Net)
    if failing != "create":
        shop.done("create", "n", A)
    shop.site.break_next(2 if failing == "rollback" else 1)
    found = shop.submit(failing.replace("rollback", "update"), "n", B)
    assert found["phase"] == "failed"
    found = shop.submit(way_out, "n")
    deleted = way_out == "delete" or (failing, way_out) == ("delete", "retry")
    assert (found["phase"], found["error"]) == ("deleted" if deleted else "active", None)
    assert set(shop.claimed(vlans)) == carried(shop)


def test_nothing_is_allocated_before_approval_and_a_rejection_goes_back(shop):
    assert shop.submit("create", "guarded/n", A)["phase"] == "pending"
    assert shop.submit("reject", "guarded/n")["phase"] == "rejected"
    assert shop.submit("update", "guarded/n", {"mtu": 2})["phase"] == "pending"
    assert shop.claimed(vlans) == []
    active = shop.done("approve", "guarded/n")
    assert (active["mtu"], shop.claimed(vlans)) == (2, [100])
    for operation in ("update", "delete"):
        assert shop.submit(operation, "guarded/n", B)["pending"]["operation"] == operation
        assert shop.done("reject", "guarded/n") == active
    shop.submit("delete", "guarded/n")
    assert shop.submit("approve", "guarded/n")["phase"] == "deleted"


def test_an_approval_binds_to_the_revision_that_was_seen(shop):
    seen = shop.submit("create", "guarded/n", actor="ann")
    shop.submit("update", "guarded/n", {"mtu": 2}, actor="bob")
    with pytest.raises(StaleError):
        shop.submit("approve", "guarded/n", expected_version=seen["version"])
    with pytest.raises(StateConflictError, match="ann placed or edited"):
        shop.submit("approve", "guarded/n", actor="ann", independent=True)
    shop.site.break_next()
    shop.submit("approve", "guarded/n", actor="cy", independent=True)
    assert shop.submit("update", "guarded/n", {"mtu": 3})["phase"] == "pending"


def test_of_two_edits_that_expect_one_version_one_wins(shop):
    shop.done("create", "n")
    version, start, results = shop.show("n")["version"], threading.Barrier(2), []

    def edit(mtu):
        start.wait()
        try:
            shop.lifecycle.accept(shop.order("update", "n", {"mtu": mtu}, expected_version=version))
            results.append("accepted")
        except StaleError:
            results.append("stale")

    threads = [threading.Thread(target=edit, args=(mtu,)) for mtu in (2, 3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert sorted(results) == ["accepted", "stale"]


def test_an_edit_during_a_deploy_is_deployed_by_the_same_drive(shop):
    def meanwhile():
        accepted = shop.lifecycle.accept(shop.order("update", "n", B))
        with pytest.raises(BusyError):
            shop.lifecycle.reconcile(accepted.id, wait=False)

    shop.site.faults.append(meanwhile)
    assert [link["vlan"] for link in shop.done("create", "n", A)["links"]] == [100, 101]
    assert len(shop.show("n")["previous"]["links"]) == 1


def test_edits_from_many_sides_at_once_all_arrive(shop):
    shop.done("create", "n")
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda n: shop.submit("update", "n", {f"links[name={n}]": {}}), "abcdef"))
    found = shop.show("n")
    assert (found["phase"], found["error"]) == ("active", None)
    assert sorted(link["name"] for link in found["active"]["links"]) == list("abcdef")
    assert sorted(carried(shop)) == sorted(set(shop.claimed(vlans))) == list(range(100, 106))


def test_an_order_stands_or_falls_with_its_callers_transaction(shop, database):
    with pytest.raises(Killed), database.write() as connection:
        shop.lifecycle.accept(shop.order("create", "n", A), connection)
        raise Killed
    with pytest.raises(UnknownNameError):
        shop.show("n")
    with database.write() as connection:
        accepted = shop.lifecycle.accept(shop.order("create", "n", A), connection)
    assert shop.inventory.unfinished() == [accepted.id]
    stop = threading.Event()
    stop.set()
    with pytest.raises(StoppedError):
        shop.lifecycle.reconcile(accepted.id, stop)
    assert shop.lifecycle.reconcile(accepted.id) == shop.lifecycle.reconcile(accepted.id)
    assert (shop.show("n")["phase"], shop.inventory.unfinished()) == ("active", [])


def test_an_instance_that_is_referred_to_gives_its_outputs_and_stays(shop):
    shop.done("create", "n", A, team="red")
    with pytest.raises(InputError, match="net: team blue has no net called 'n'"):
        shop.submit("create", "peer/p", {"net": "n"}, team="blue")
    found = shop.submit("create", "peer/p", {"net": "n"}, team="red")
    assert found["outputs"] == {"seen": [[100], 1400]}
    with pytest.raises(StateConflictError, match="referred to by peer/p"):
        shop.submit("delete", "n")
    shop.done("update", "peer/p", {"net": None})
    shop.done("delete", "n")
    with pytest.raises(StateConflictError, match="net/n is deleted"):
        shop.submit("rollback", "peer/p")


def test_a_name_is_unique_in_its_team_and_free_after_a_delete(shop):
    shop.done("create", "n", team="red")
    with pytest.raises(StateConflictError, match="exists already"):
        shop.submit("create", "n", team="red")
    shop.done("create", "n", team="blue")
    with pytest.raises(InputError, match="have net/n: blue, red"):
        shop.show("n")
    old = shop.show("n", "red")["id"]
    shop.done("delete", "n", team="red")
    shop.done("create", "n", team="red")
    assert shop.show("n", "red")["id"] != old


def test_pages_miss_nothing_while_instances_come_and_go(shop):
    for name in "bcdef":
        shop.done("create", name)
    first = shop.inventory.page(Query("net"), limit=2)
    shop.done("delete", "b")
    shop.done("create", "a", team="red")
    rest = shop.inventory.page(Query("net"), first["next"], limit=3)
    assert "".join(item["name"] for item in first["items"] + rest["items"]) == "bcdef"
    assert rest["next"] is None
    queries = (Query(team="red"), Query(phase="deleted"), Query(search="E"), Query(search="%"))
    assert [[i["name"] for i in every(shop.client, q)] for q in queries] == [
        ["a"],
        ["b"],
        ["e"],
        [],
    ]
    with pytest.raises(InputError, match="cursor"):
        shop.inventory.page(Query(), "nonsense")
