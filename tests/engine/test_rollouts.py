"""The order of probes, hooks and writes, over runs that break off."""

import pytest

from tests.engine.depot import Depot

FIRST = {"replace": "create_first"}
NEVER = {"ready_when": {"run": "false"}, "timeout": 0.01}


def writes(depot, **stack):
    depot.log.clear()
    depot.apply(**stack)
    return depot.log


def test_an_object_with_a_former_key_serves_until_its_replacement_is_ready():
    depot = Depot()
    depot.apply(shelves={"a": {"width": 1}})
    new = {"was": "a", "width": 2} | FIRST
    assert writes(depot, shelves={"b": new | NEVER}) == ["create b"]
    assert writes(depot, shelves={"b": new | NEVER}) == []
    assert writes(depot, shelves={"b": new}) == ["delete a"]


def test_a_delete_hook_that_fails_stops_the_batch_in_the_next_run_too():
    def pool(width):
        return {"n${each.key}": {"for_each": 3, "batch": 1, "width": width} | FIRST}

    depot, hooks = Depot(), [{"before": "delete", "of": "shelves.n0", "run": "false"}]
    depot.apply(shelves=pool(1))
    assert writes(depot, shelves=pool(2), hooks=hooks) == ["create n0"]
    assert writes(depot, shelves=pool(2), hooks=hooks) == []
    assert writes(depot, shelves=pool(2)) == [
        *("delete n0", "create n1", "delete n1", "create n2", "delete n2")
    ]


def test_a_hook_before_an_update_comes_before_the_detach():
    def stack(width):
        return {"shelves": {"s": {"width": width}}, "crates": {"c": {"shelf": "s"}}}

    depot, hooks = Depot(), [{"before": "update", "of": "crates.*", "run": "false"}]
    depot.apply(**stack(1))
    assert writes(depot, **stack(2), hooks=hooks) == []


def test_a_target_does_not_pass_a_member_that_is_not_ready():
    pool = {"for_each": 2, "batch": 1}
    depot, new = Depot(), {"n${each.key}": pool | NEVER | {"width": 2}}
    depot.apply(shelves={"n${each.key}": pool | {"width": 1}})
    assert writes(depot, shelves=new) == ["delete n0", "create n0"]
    assert writes(depot, shelves=new, targets=["shelves.n1"]) == []


def members(keys, **fields):
    return {"${each.key}": {"for_each": list(keys), "batch": 1} | fields}


@pytest.mark.parametrize("staying", [members("a"), {"other": {}}])
def test_members_that_leave_go_a_batch_at_a_time_until_one_fails(staying):
    depot, hooks = Depot(), [{"before": "delete", "of": "shelves.c", "run": "false"}]
    depot.apply(shelves=members("abcd") | {"other": {}})
    assert "delete d" not in writes(depot, shelves=staying, hooks=hooks)
    assert "delete d" not in writes(depot, shelves=staying, hooks=hooks)
    assert writes(depot, shelves=staying) == ["delete c", "delete d"]


def test_members_leave_only_once_those_that_take_their_place_are_ready():
    depot = Depot()
    depot.apply(shelves=members("ab"))
    assert writes(depot, shelves=members("c", **NEVER)) == ["create c"]
    assert writes(depot, shelves=members("c")) == ["delete a", "delete b"]


def test_a_member_leaves_first_if_a_new_one_needs_what_it_holds():
    depot = Depot()
    depot.apply(crates=members("a", slot=1))
    assert writes(depot, crates=members("b", slot=1)) == ["delete a", "create b"]


def test_a_destroy_keeps_to_no_batch():
    depot, hooks = Depot(), [{"before": "delete", "of": "shelves.a", "run": "false"}]
    depot.apply(shelves=members("ab"))
    assert writes(depot, shelves=members("ab"), hooks=hooks, destroying=True) == ["delete b"]
