"""An order never makes an earlier one vanish without a word."""

import pytest

from tests.services.shop import Killed, Shop
from trueup.allocation import IntPool
from trueup.allocation.claims import Claims
from trueup.model.errors import RefusedError
from trueup.openstack import Volume
from trueup.services import Part, Service, allocated
from trueup.services.errors import StaleError, StateConflictError
from trueup.services.reconcile.transitions import after_failure

vlans = IntPool("vlans", 100, 109)


class Link(Part):
    name: str
    mtu: int = 1400
    vlan: int = allocated(vlans)


class Note(Service):
    text: str = ""
    level: int = 1
    disk: bool = False
    links: list[Link] = []

    def render(self, stack):
        stack.output("carries", ["disk"] * self.disk)

    def verify(self):
        return self.text != "bad"


class Guarded(Note, approve={"create", "update", "delete"}):
    pass


class Store(Note):
    def render(self, stack):
        stack.add("data", Volume(size=1))


BAD = {"text": "bad"}
GOOD = {"level": 2, "links[name=a].mtu": 9000, "links[name=c]": {}}


@pytest.mark.parametrize("edits", [(BAD, GOOD), (GOOD, BAD)])
def test_a_good_edit_survives_a_bad_one_that_waited_with_it(sqlite, edits):
    shop = Shop(sqlite, Note)
    shop.done("create", "n", {"links[name=a]": {}, "links[name=b]": {}})
    for edit in edits:
        more = {"actor": "bob"} if edit is BAD else {"remove": ["links[name=b]"]}
        accepted = shop.lifecycle.accept(shop.order("update", "n", edit, **more))
    shop.lifecycle.reconcile(accepted.id)
    found = shop.show("n")
    assert (found["phase"], found["active"]["text"], found["active"]["level"]) == ("active", "", 2)
    assert [tuple(link.values()) for link in found["active"]["links"]] == [
        ("a", 9000, 100),
        ("c", 1400, 102),
    ]
    assert found["error"] == "The edit of text by bob failed: verify() failed"


def test_an_edit_that_is_tried_again_does_not_overwrite_a_later_one(sqlite):
    shop = Shop(sqlite, Note)
    shop.done("create", "n")
    shop.lifecycle.accept(shop.order("update", "n", {"level": 2}))
    later = shop.order("update", "n", {"level": 3})
    shop.site.faults.extend([None, lambda: shop.lifecycle.accept(later)])  # during the rollback
    assert shop.submit("update", "n", BAD)["active"]["level"] == 3


def test_a_delete_without_its_consent_is_refused_during_a_deploy(sqlite):
    def delete():
        version = shop.show("n")["version"]
        with pytest.raises(RefusedError, match=r"data would be lost in volumes\.data"):
            shop.lifecycle.accept(shop.order("delete", "n"))
        assert shop.show("n")["version"] == version

    shop = Shop(sqlite, Store)
    shop.done("create", "n")
    shop.site.faults.append(delete)
    assert shop.done("update", "n", {"level": 2})["level"] == 2


def test_an_edit_goes_on_when_only_the_cloud_can_tell_that_a_delete_is_refused(sqlite):
    shop = Shop(sqlite, Note)
    shop.done("create", "n", {"disk": True})
    shop.lifecycle.accept(shop.order("update", "n", {"level": 2}))
    found = shop.submit("delete", "n")
    assert (found["phase"], found["active"]["level"]) == ("active", 2)
    assert "--allow-data-loss" in found["error"]


def test_a_requester_withdraws_a_pending_order_and_nobody_else_does(sqlite):
    shop = Shop(sqlite, Guarded)
    shop.submit("create", "n", actor="ann")
    with pytest.raises(StateConflictError, match="only ann can withdraw"):
        shop.submit("withdraw", "n", actor="bob", independent=True)
    assert shop.submit("withdraw", "n", actor="ann", independent=True)["phase"] == "deleted"
    shop.submit("create", "n")
    active = shop.done("approve", "n")
    shop.submit("update", "n", {"level": 2})
    assert shop.done("withdraw", "n") == active


def test_a_delete_that_needs_approval_does_not_displace_a_pending_edit(sqlite):
    shop = Shop(sqlite, Guarded)
    shop.submit("create", "n")
    shop.done("approve", "n")
    shop.submit("update", "n", {"text": "waits"})
    with pytest.raises(StateConflictError):
        shop.submit("delete", "n")
    assert shop.done("approve", "n")["text"] == "waits"


def test_a_version_of_a_deleted_namesake_is_stale(sqlite):
    shop = Shop(sqlite, Note)
    seen = shop.submit("create", "n")["version"]
    shop.done("delete", "n")
    shop.done("create", "n")
    with pytest.raises(StaleError):
        shop.submit("delete", "n", expected_version=seen)


def test_a_rollback_has_no_consent_for_what_an_edit_that_went_through_made(sqlite, monkeypatch):
    def killed(*_):
        raise Killed

    shop = Shop(sqlite, Note)
    shop.done("create", "n")
    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(Claims, "release", killed)
        shop.submit("update", "n", {"disk": True})
    assert (shop.show("n")["phase"], shop.show("n")["active"]["disk"]) == ("updating", True)
    accepted = shop.lifecycle.accept(shop.order("update", "n", BAD))
    rolling_back = after_failure(accepted, "no", refused=False, holds=False)
    assert not rolling_back.authorization.consent.covers("disk")
