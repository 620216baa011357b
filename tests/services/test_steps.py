"""Steps, their undo, and signals."""

import time

import pytest

from tests.services.shop import Shop
from trueup.allocation import IntPool
from trueup.services import Secret, Service, Signal, TemporaryError, allocated, step
from trueup.services.errors import StateConflictError, UnknownNameError

vlans = IntPool("vlans", scopes={"ams": [(100, 104)], "fra": [(200, 204)]})
log, firewall, faults = [], set(), {}


def note(what, service):
    log.append(f"{what} {service.vlan}")
    if faults.get(what):
        raise faults[what].pop(0)


class Line(Service):
    site: str = "ams"
    mtu: int = 1400
    vlan: int = allocated(vlans, scope="site")

    def render(self, stack):
        stack.output("carries", [self.vlan])

    @step(before="deploy", on={"create"})
    def book(self):
        note("book", self)
        return {"ticket": 7}

    @book.undo
    def cancel(self):
        note(f"cancel {self.results.get('book')}", self)

    @step(after="deploy")
    def open(self):
        assert (self.outputs["carries"], self.results["book"]) == ([self.vlan], {"ticket": 7})
        firewall.add(self.vlan)
        note("open", self)

    @open.undo
    def close(self):
        firewall.discard(self.vlan)
        note("close", self)

    @step(after="deploy", on={"update"})
    def test(self):
        note("test", self)

    @step(after="deploy", on={"delete"})
    def bill(self):
        note("bill", self)


class Cabled(Line):
    cabling = Signal(before="deploy", on={"create"}, timeout="3d")
    accepted = Signal(after="deploy", on={"update"})
    unplugged = Signal(before="deploy", on={"delete"})


class Hurried(Line):
    cabling = Signal(before="deploy", timeout=0.01)


CANCEL = "cancel {'ticket': 7}"


@pytest.fixture
def shop(sqlite):
    for state in (log, firewall, faults):
        state.clear()
    return Shop(sqlite, Line, Cabled, Hurried)


def taken():
    lines = list(log)
    log.clear()
    return lines


def test_steps_run_in_order_and_a_delete_undoes_them_in_reverse(shop):
    shop.done("create", "n")
    assert taken() == ["book 100", "open 100"]
    shop.done("update", "n", {"site": "fra"})
    assert taken() == ["open 200", "test 200"]
    shop.done("delete", "n")
    assert taken() == ["close 200", "close 100", f"{CANCEL} 100", "bill 200"]
    assert (firewall, shop.claimed(vlans)) == (set(), [])
    assert [shop.actions("n").count(action) for action in ("step_done", "step_undone")] == [5, 3]


@pytest.mark.parametrize("edit", [{"mtu": 9000}, {"site": "fra"}])
def test_a_failed_update_is_undone_and_leaves_what_the_active_revision_needs(shop, edit):
    before = shop.done("create", "n")
    faults["test"] = [ValueError("no ping")]
    found = shop.submit("update", "n", edit)
    assert (found["active"], found["error"]) == (before, "step 'test' failed: ValueError: no ping")
    new = 200 if "site" in edit else 100
    assert taken()[2:] == [f"open {new}", f"test {new}", f"close {new}", "open 100"]
    assert (firewall, shop.claimed(vlans)) == ({100}, [100])


def test_a_rollback_undoes_the_revision_that_it_leaves(shop):
    shop.done("create", "n")
    shop.done("update", "n", {"site": "fra"})
    taken()
    assert [(s["kind"], s["name"]) for s in shop.preview("rollback", "n")["steps"]] == [
        ("undo", "open"),
        ("step", "open"),
        ("step", "test"),
    ]
    shop.done("rollback", "n")
    assert (taken(), firewall) == (["close 200", "open 100", "test 100"], {100})


def test_no_value_is_released_while_a_step_that_saw_it_stands(sqlite):
    class Plain(Service):
        site: str = "ams"
        vlan: int = allocated(vlans, scope="site")

        @step(after="deploy")
        def open(self):
            firewall.add(self.vlan)

        @open.undo
        def close(self):
            assert self.vlan in shop.claimed(vlans)
            firewall.clear()

    firewall.clear()
    shop = Shop(sqlite, Plain, Line)
    for name in ("plain/p", "line/l"):
        shop.done("create", name)
        shop.done("update", name, {"site": "fra"})
        shop.done("commit", name)
    # `book` ran only for the create, so nothing has taken its place.
    assert (firewall, shop.claimed(vlans)) == ({200, 201}, [100, 200, 201])


def test_a_step_that_only_began_is_undone_and_a_retry_repeats_no_finished_one(shop):
    faults["open"] = [ValueError("down"), ValueError("down")]
    assert shop.submit("create", "n")["phase"] == shop.submit("retry", "n")["phase"] == "failed"
    assert taken() == ["book 100", "open 100", "open 100"]
    faults["close"] = [ValueError("down")]
    assert (shop.submit("delete", "n")["phase"], shop.claimed(vlans)) == ("failed", [100])
    shop.submit("retry", "n")
    assert (shop.show("n")["phase"], firewall, shop.claimed(vlans)) == ("deleted", set(), [])


def test_a_step_of_a_candidate_that_is_replaced_is_undone_before_it_runs_again(shop):
    shop.submit("create", "cabled/n")
    shop.submit("update", "cabled/n", {"site": "fra"})
    assert taken() == ["book 100", f"{CANCEL} 100", "book 200"]
    shop.done("signal", "cabled/n", signal="cabling")
    assert shop.claimed(vlans) == [200]


def test_a_temporary_error_is_tried_again(shop):
    faults["book"] = [TemporaryError("busy")]
    shop.done("create", "n")
    assert taken() == ["book 100", "book 100", "open 100"]


def test_a_delete_that_lacks_consent_undoes_nothing(shop):
    shop.done("create", "n")
    next(iter(shop.site.carried.values())).add("disk")
    found = shop.submit("delete", "n")
    assert (found["phase"], firewall, len(log)) == ("active", {100}, 2)
    assert "--allow-data-loss" in found["error"]


def test_an_undo_that_has_left_the_class_stops_the_delete(shop):
    class Bare(Service, name="line"):
        site: str = "ams"
        mtu: int = 1400
        vlan: int = allocated(vlans, scope="site")

    shop.done("create", "n")
    found = shop.reopened(Bare).submit("delete", "n")
    assert "step 'open' must be undone" in found["error"] and shop.claimed(vlans) == [100]


def test_a_preview_lists_the_steps_and_runs_none(shop):
    steps = [(s["when"], s["kind"], s["name"]) for s in shop.preview("create", "cabled/n")["steps"]]
    assert steps == [
        ("before", "step", "book"),
        ("before", "signal", "cabling"),
        ("after", "step", "open"),
    ]
    assert log == []


def test_work_waits_for_its_signals(shop):
    found = shop.submit("create", "cabled/n")
    assert (found["phase"], found["step"], taken()) == ("deploying", "cabling", ["book 100"])
    assert (shop.site.carried, shop.inventory.unfinished(), shop.lifecycle.woken()) == ({}, [], [])
    with pytest.raises(UnknownNameError, match="Did you mean 'cabling'"):
        shop.submit("signal", "cabled/n", signal="cableing")
    with pytest.raises(StateConflictError, match="does not wait for 'accepted'"):
        shop.submit("signal", "cabled/n", signal="accepted")
    before = shop.done("signal", "cabled/n", signal="cabling")
    assert taken() == ["open 100"]

    assert shop.submit("update", "cabled/n", {"site": "fra"})["step"] == "accepted"
    found = shop.submit("signal", "cabled/n", signal="accepted", fail=True, reason="too slow")
    assert (found["active"], found["error"]) == (before, "signal 'accepted' failed: too slow")
    assert firewall == {100}

    assert shop.submit("delete", "cabled/n")["step"] == "unplugged"
    found = shop.submit("signal", "cabled/n", signal="unplugged", fail=True)
    assert (found["phase"], firewall) == ("active", {100})
    shop.submit("delete", "cabled/n")
    assert shop.submit("signal", "cabled/n", signal="unplugged")["phase"] == "deleted"


def test_a_signal_may_come_before_the_wait_begins(shop):
    shop.lifecycle.accept(shop.order("create", "cabled/n"))
    assert shop.done("signal", "cabled/n", signal="cabling")["vlan"] == 100


def test_a_signal_that_does_not_come_in_time_fails_the_work_and_a_retry_waits_anew(shop):
    id = shop.lifecycle.accept(shop.order("create", "hurried/n")).id
    shop.lifecycle.reconcile(id)
    time.sleep(0.02)
    assert shop.lifecycle.woken() == [id]
    assert "signal 'cabling' did not come by" in shop.lifecycle.reconcile(id).error
    assert shop.lifecycle.woken() == []
    shop.lifecycle.accept(shop.order("retry", "hurried/n"))
    assert shop.lifecycle.reconcile(id).step == "cabling"


def test_a_steps_error_and_result_give_away_no_secret(sqlite):
    class Account(Service):
        password: Secret[str]

        @step(before="deploy")
        def enrol(self):
            return self.password.upper()

        @step(after="deploy")
        def log_in(self):
            raise ValueError(f"{self.password} is wrong")

    found = Shop(sqlite, Account).submit("create", "a", {"password": "hunter22"})
    assert "(sensitive) is wrong" in found["error"]
    with sqlite.read() as connection:
        assert "hunter22" not in "".join(connection.connection.iterdump()).lower()


def test_a_step_needs_one_anchor_and_a_name_of_its_own():
    with pytest.raises(TypeError, match="either before"):
        Signal(before="deploy", after="deploy")
    with pytest.raises(TypeError, match="`on` takes"):
        Signal(before="deploy", on={"rollback"})
    with pytest.raises(TypeError, match="every service has 'verify'"):

        class Wrong(Service):
            verify = Signal(after="deploy")


def test_a_step_whose_body_would_not_run_is_refused():
    async def later(self):
        pass

    def lazy(self):
        yield

    for method in (later, lazy):
        with pytest.raises(TypeError, match="plain method"):
            step(after="deploy")(method)
        with pytest.raises(TypeError, match="plain method"):
            step(after="deploy")(print).undo(method)


@pytest.mark.parametrize("result", [float("nan"), b"\xff"])
def test_a_step_runs_once_whatever_it_returns(database, result):
    class Odd(Service):
        @step(before="deploy")
        def ask(self):
            log.append("ask")
            return result

    log.clear()
    found = Shop(database, Odd).submit("create", "n")
    assert (found["phase"], log) == ("failed", ["ask"])
    assert found["error"].startswith("step 'ask' returned a value that cannot be stored as JSON")


def test_a_failed_rollback_leaves_what_the_active_revision_needs(sqlite):
    opened, broken = set(), set()

    class Gate(Service):
        port: int = 0

        @step(after="deploy", on={"update"})
        def open(self):
            opened.add(self.port)

        @open.undo
        def close(self):
            opened.discard(self.port)

        @step(after="deploy")
        def check(self):
            assert self.port not in broken

    shop = Shop(sqlite, Gate)
    shop.done("create", "g")
    shop.done("update", "g", {"port": 80})
    broken.add(0)
    assert (shop.submit("rollback", "g")["active"], opened) == ({"port": 80}, {80})
