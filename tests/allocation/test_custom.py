import pytest

from tests.services.shop import Shop
from trueup.allocation import Allocator, IntPool
from trueup.allocation.sessions import OpenError
from trueup.model.errors import ProblemsError
from trueup.services import Part, Service, allocated
from trueup.services.client.migration import migrate
from trueup.services.instances.reader import Query

numbers = IntPool("numbers", 1, 99)


class Labels(Allocator):
    def __init__(self, name="labels"):
        super().__init__(name)
        self.calls, self.failing = [], set()

    def _note(self, call):
        self.calls.append(call)
        if call in self.failing:
            raise RuntimeError(f"no {call}")

    def open(self):
        self._note("open")

    def close(self):
        self._note("close")

    def stale(self, context):
        return context.changed("site")

    def allocate(self, context):
        self._note(context.candidate.name)
        revisions = (context.candidate, context.active, context.previous)
        sites = ">".join(each.site for each in revisions if each)
        return {
            path: f"{sites}/{context.candidate.number}/{context.claim(numbers, path)}"
            for path in context.paths
        }


def service_with(labels):
    class Port(Part):
        name: str
        label: str = allocated(labels)

    class Switch(Service):
        site: str = "ams"
        note: str = ""
        number: int = allocated(numbers)
        label: str = allocated(labels)
        ports: list[Port] = []

    return Switch


def test_an_allocator_fills_any_depth_and_runs_again_only_when_it_says_so(database):
    labels = Labels()
    shop = Shop(database, service_with(labels))
    first = shop.done("create", "s", {"ports[name=a]": {}})
    assert (first["label"], first["ports"][0]["label"]) == ("ams/1/2", "ams/1/3")
    for note in "xy":
        assert shop.done("update", "s", {"note": note}) == first | {"note": note}
    assert (labels.calls, shop.claimed(numbers)) == (["open", "s"], [1, 2, 3])
    assert shop.done("update", "s", {"site": "fra"})["label"] == "fra>ams>ams/1/2"
    shop.done("update", "s", remove=["ports"])
    shop.done("commit", "s")
    assert shop.claimed(numbers) == [1, 2]


def test_one_opening_serves_a_command_and_errors_come_together_by_instance(sqlite):
    class Plain(Service, name="switch"):
        site: str = "ams"

    for name in "abc":
        Shop(sqlite, Plain).done("create", name)
    labels = Labels()
    labels.failing = {"b", "close"}
    shop = Shop(sqlite, service_with(labels))
    with pytest.raises(ProblemsError) as caught, shop.lifecycle:
        found = list(migrate(shop.client, Query(), shop.order("migrate", "any")))
        raise ProblemsError(*(f"{f['name']}: {f['error']}" for f in found if f["error"]))
    assert [each["verdict"] for each in found] == ["migrated", "broken", "migrated"]
    assert (labels.calls.count("open"), labels.calls.count("close")) == (1, 1)
    assert str(caught.value).splitlines() == [
        "b: allocator 'labels': RuntimeError: no b",
        *(f"switch/{n}: allocator 'labels' failed to close: RuntimeError: no close" for n in "abc"),
    ]


def test_a_failed_open_stops_the_command_and_what_was_opened_is_closed(sqlite):
    good, bad = Labels("good"), Labels("bad")
    bad.failing = {"open"}

    class Two(service_with(good)):
        other: str = allocated(bad)

    shop = Shop(sqlite, Two)
    with pytest.raises(OpenError, match="'bad' cannot be opened"), shop.lifecycle:
        shop.submit("create", "s")
    assert (good.calls, bad.calls) == (["open", "s", "close"], ["open"])
    bad.failing = set()
    assert shop.done("retry", "s")["label"] == "ams/1/2"
    assert good.calls.count("s") == 1


@pytest.mark.parametrize(
    ("result", "message"),
    [({}, "must return a value for size"), ({"size": "big"}, "size: expected a whole number")],
)
def test_a_wrong_result_is_blamed_on_its_allocator(sqlite, result, message):
    class Wrong(Allocator):
        def allocate(self, context):
            return result

    class Box(Service):
        size: int = allocated(Wrong())

    error = Shop(sqlite, Box).submit("create", "b")["error"]
    assert error.startswith("allocator 'Wrong': ") and message in error
