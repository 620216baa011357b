"""Whatever the edits, and wherever a run dies, the next one ends with just what is described."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.depot import Depot

LABELS = st.sampled_from(["red", "blue"])


@st.composite
def stacks(draw):
    shelf = st.fixed_dictionaries({"width": st.integers(1, 2), "label": LABELS})
    shelves = draw(st.dictionaries(st.sampled_from("stu"), shelf, min_size=1))
    shelved = st.fixed_dictionaries({"shelf": st.sampled_from(sorted(shelves)), "label": LABELS})
    crates, safes = (draw(st.dictionaries(st.sampled_from(k), shelved)) for k in ("abc", "xy"))
    for crate, slot in zip(crates.values(), draw(st.permutations([1, 2, 3])), strict=False):
        crate["slot"] = slot
    return {"shelves": shelves, "crates": crates, "safes": safes}


def described(depot):
    """What the depot holds, in the words of a stack."""
    found = {"shelves": {}, "crates": {}, "safes": {}}
    for thing in (thing for thing in depot.things.values() if thing.get("mark")):
        fields = {name: thing[name] for name in ("width", "label", "slot") if name in thing}
        if "shelf" in thing:
            fields["shelf"] = depot.things[thing["shelf"]]["name"]
        assert found[thing["kind"]].setdefault(thing["name"], fields) is fields, "a duplicate"
    return found


ROUNDS = st.tuples(stacks(), stacks(), st.integers(0, 25), st.booleans())


@settings(max_examples=250)
@given(
    st.lists(ROUNDS, min_size=1, max_size=3),
    st.sets(st.sampled_from(["shelves", "crates", "safes"])),
)
def test_every_run_converges_without_breaking_a_rule_or_touching_a_stranger(rounds, create_first):
    depot = Depot(create_first)
    stranger = dict(depot.put("shelves", name="s", width=7))
    for interrupted, wanted, writes, loses_ledger in rounds:
        depot.writes_left = writes + 1
        depot.apply(**interrupted)
        depot.writes_left = None
        if loses_ledger:
            depot.ledger.clear()
        safes = {safe["id"]: safe["mark"].address for safe in depot.all("safes")}
        announced = {change.address for change in depot.plan(**wanted).changes if change.data_loss}

        assert depot.apply(**wanted).complete
        assert described(depot) == wanted
        assert depot.actions(**wanted) == {}
        assert {address for id, address in safes.items() if id not in depot.things} <= announced
    assert depot.apply(destroying=True).complete
    assert (list(depot.things.values()), depot.ledger, depot.broken_rules) == ([stranger], {}, [])
