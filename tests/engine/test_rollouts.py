"""The order of probes, hooks and writes, over runs that break off."""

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
