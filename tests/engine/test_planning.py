"""The planner's rules, on a provider that the engine has never heard of."""

import re
from pathlib import Path

import pytest

import trueup.engine
from tests.engine.depot import Depot
from trueup.model.errors import InputError
from trueup.provider.connection import installed

STOCKED = {"shelves": {"s": {"width": 1}}, "crates": {"c": {"shelf": "s", "slot": 1}}}


@pytest.fixture
def depot():
    depot = Depot()
    depot.apply(**STOCKED)
    return depot


def done(outcome):
    assert outcome.complete, outcome.failed
    return [f"{step.verb} {step.decision.address}" for step in outcome.done]


def test_a_replacement_spreads_by_each_fields_own_rule(depot):
    safes = {"x": {"shelf": "s"}}
    depot.apply(**STOCKED, safes=safes)
    plan = depot.plan(**STOCKED | {"shelves": {"s": {"width": 2}}}, safes=safes)
    assert {c.address: (c.action, c.downtime, c.data_loss) for c in plan.changes} == {
        "shelves.s": ("replace", True, False),
        "crates.c": ("update", True, False),
        "safes.x": ("replace", True, True),
    }


def test_an_update_on_a_cycle_is_split_into_detach_and_update(depot):
    assert done(depot.apply(**STOCKED | {"shelves": {"s": {"width": 2}}})) == [
        "detach crates.c",
        "delete shelves.s",
        "create shelves.s",
        "update crates.c",
    ]


def test_what_only_one_can_hold_is_freed_before_it_is_taken(depot):
    outcome = depot.apply(shelves=STOCKED["shelves"], crates={"d": {"slot": 1}})
    assert done(outcome) == ["delete crates.c", "create crates.d"]


def test_what_a_stranger_holds_or_uses_is_refused_by_name(depot):
    (shelf,) = depot.all("shelves")
    stranger = depot.put("crates", name="theirs", shelf=shelf["id"], slot=2)["id"]
    assert [str(problem) for problem in depot.plan(crates={"c": {"slot": 2}}).refusals] == [
        f"shelves.s: it cannot be deleted: the crate 'theirs' ({stranger}) uses it.",
        f"stack.yaml:6:13: crates.c: slot 2 is taken by the crate 'theirs' ({stranger})",
    ]


def test_a_reference_to_what_the_plan_deletes_never_falls_back_on_a_stranger(depot):
    depot.put("shelves", name="s")
    with pytest.raises(InputError, match=r"shelves\.s has left the stack, so this plan deletes"):
        depot.plan(crates=STOCKED["crates"])


def test_a_field_that_is_left_out_or_null_is_unmanaged(depot):
    assert depot.actions(shelves={"s": {"width": None}}, crates={"c": {}}) == {}


def test_a_fact_that_is_not_known_yet_counts_as_changed(depot):
    crates = {"c": {"label": "beside ${shelves.t.id}"}}
    plan = depot.plan(shelves={"s": {}, "t": {}}, crates=crates)
    assert plan.changes[-1].as_json()["fields"] == [
        {"path": "label", "before": None, "after": "(known after apply)"}
    ]
    depot.apply(shelves={"s": {}, "t": {}}, crates=crates)
    assert depot.all("crates")[0]["label"] == f"beside {depot.all('shelves')[1]['id']}"


def test_after_adds_an_order_that_no_field_shows():
    shelves = {"a": {"after": "shelves.b"}, "b": {"after": ["shelves.c*"]}, "c1": {}}
    assert done(Depot().apply(shelves=shelves)) == [f"create shelves.{k}" for k in ("c1", "b", "a")]


def test_keep_unmarks_what_leaves_and_adopt_takes_it_back(depot):
    depot.apply(shelves={"s": {"keep": True}})
    assert depot.actions(shelves={"t": {}}) == {"shelves.t": "create", "shelves.s": "forget"}
    depot.apply(shelves={"t": {}})
    kept, _ = depot.all("shelves")
    assert kept["mark"] is None
    assert depot.actions(shelves={"s": {}})["shelves.s"] == "create"
    assert depot.actions(shelves={"u": {"adopt": kept["id"]}})["shelves.u"] == "adopt"
    (refusal,) = depot.plan(shelves={"s": {"adopt": True, "width": 9}}).refusals
    assert "differs in width, so it cannot be adopted" in refusal.message


def test_an_address_that_has_an_object_cannot_adopt_another(depot):
    other = depot.put("shelves", name="other")["id"]
    (refusal,) = depot.plan(**STOCKED | {"shelves": {"s": {"adopt": other}}}).refusals
    assert f"Give {other} a key of its own" in refusal.message


def test_a_protected_object_is_not_replaced(depot):
    (refusal,) = depot.plan(shelves={"s": {"width": 2, "protect": True}}).refusals
    assert "it is protected, and width would replace it" in refusal.message


def test_a_recorded_object_that_lost_its_mark_gets_it_back(depot):
    (shelf,) = depot.all("shelves")
    mark, shelf["mark"] = shelf["mark"], None
    assert done(depot.apply(**STOCKED)) == ["update shelves.s"]
    assert depot.things[shelf["id"]]["mark"] == mark


def test_without_a_record_the_twin_in_use_stays_and_the_other_needs_consent():
    depot, stack = Depot(), {"shelves": {"s": {}}, "safes": {"x": {"shelf": "s"}}}
    depot.apply(**stack)
    (shelf,), (safe,) = depot.all("shelves"), depot.all("safes")
    depot.put(**shelf | {"id": "an older one"})
    depot.put(**safe | {"id": None})
    depot.ledger.clear()
    assert {c.address: c.data_loss for c in depot.plan(**stack).changes} == {
        "shelves.s": True,
        "safes.x": True,
    }
    depot.apply(**stack)
    assert depot.things.keys() == {shelf["id"], safe["id"]}


@pytest.mark.parametrize(
    ("size", "left", "loss"),
    [(10, 4, True), (10, 5, False), (7, 3, True), (4, 1, False), (1, 0, True)],
)
def test_deleting_all_of_a_stack_or_over_half_and_at_least_four_needs_consent(size, left, loss):
    depot = Depot()
    depot.apply(shelves={"s${each.key}": {"for_each": size}})
    changes = depot.plan(shelves={"s${each.key}": {"for_each": left}}).changes
    assert [change.data_loss for change in changes] == [loss] * (size - left)


def test_a_batch_takes_its_members_down_in_waves():
    def stack(width):
        return {"shelves": {"s${each.key}": {"for_each": 8, "batch": "25%", "width": width}}}

    depot = Depot()
    depot.apply(**stack(1))
    down, most = 0, 0
    for step in done(depot.apply(**stack(2))):
        down += 1 if step.startswith("delete") else -1
        most = max(most, down)
    assert (down, 1 <= most <= 2) == (0, True)


def test_the_engine_names_no_provider_and_no_kind():
    providers = [installed().of(name) for name in installed().names]
    names = {name for provider in providers for name in (provider.name, *provider.kinds)}
    for file in Path(trueup.engine.__file__).parent.rglob("*.py"):
        assert not names & set(re.findall(r'"(\w+)"', file.read_text())), file.name
