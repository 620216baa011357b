"""A replacement whose create comes before its delete."""

import pytest

from tests.engine.depot import Depot


def stack(width, name="s", slot=1):
    shelves = {"s": {"width": width, "name": name}}
    return {"shelves": shelves, "crates": {"c": {"shelf": "s", "slot": slot}}}


def replaced(depot, **changed):
    depot.apply(**stack(1))
    depot.log.clear()
    assert depot.apply(**stack(**changed)).complete
    assert depot.actions(**stack(**changed)) == {}
    return depot.log


def test_by_default_the_old_object_goes_first_and_its_user_is_detached():
    assert replaced(Depot(), width=2) == ["update c", "delete s", "create s", "update c"]


def test_its_user_moves_straight_to_the_new_object():
    assert replaced(Depot(["shelves"]), width=2) == ["create s", "update c", "delete s"]


def test_the_old_object_goes_first_if_the_new_one_needs_what_it_holds():
    depot = Depot(["crates"])
    depot.apply(crates={"a": {"slot": 1}, "b": {"slot": 2}})
    assert depot.apply(crates={"a": {"slot": 2}, "b": {"slot": 1}}).complete
    assert (sorted(c["slot"] for c in depot.all("crates")), depot.broken_rules) == ([1, 2], [])


@pytest.mark.parametrize("writes", range(1, 9))
@pytest.mark.parametrize("wanted", [stack(2, "new"), stack(1), stack(3, "other")])
def test_after_a_kill_no_shelf_is_left_over_whatever_its_name(writes, wanted):
    depot = Depot(["shelves"])
    depot.apply(**stack(1))
    depot.writes_left = writes
    depot.apply(**stack(2, "new"))
    depot.writes_left = None

    assert depot.apply(**wanted).complete
    ((shelf,), (crate,)) = depot.all("shelves"), depot.all("crates")
    assert {name: shelf[name] for name in ("width", "name")} == wanted["shelves"]["s"]
    assert (crate["shelf"], depot.broken_rules) == (shelf["id"], [])
