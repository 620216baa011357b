"""The rule: a value is claimed exactly while a revision or a live resource uses it."""

import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.services.shop import Killed, Shop
from trueup.allocation import AllocationError, External, IntPool
from trueup.model.errors import InputError, PermanentError
from trueup.services import Part, Service, allocated
from trueup.services.client.protocol import every
from trueup.services.errors import StateConflictError
from trueup.services.instances.reader import Query
from trueup.store.database import Database

NAMES = st.sampled_from(["undoing/u", "holding/h"])
LINKS = st.dictionaries(st.sampled_from("abc"), st.sampled_from(["ams", "fra"]), max_size=3)
FAULTS = st.lists(st.sampled_from([None, PermanentError, PermanentError, Killed]), max_size=2)


class Ipam(External):
    def __init__(self):
        super().__init__("ipam")
        self.taken = {}

    def find(self, ticket):
        return self.taken.get(ticket.key)

    def allocate(self, ticket):
        free = sorted(set(range(900, 908)) - set(self.taken.values()))
        if not free:
            raise AllocationError("full")
        return self.taken.setdefault(ticket.key, free[0])

    def release(self, ticket):
        self.taken.pop(ticket.key, None)


ipam = Ipam()
vlans = IntPool("vlans", scopes={"ams": [(100, 104)], "fra": [(200, 202)]})


class Link(Part):
    name: str
    site: str
    vlan: int = allocated(vlans, scope="site")
    port: int = allocated(ipam)


class Undoing(Service):
    links: list[Link] = []
    disk: bool = False

    def render(self, stack):
        values = [value for link in self.links for value in (link.vlan, link.port)]
        stack.output("carries", values + ["disk"] * self.disk)


class Holding(Undoing, on_failure="hold", approve={"delete", "rollback"}):
    pass


def values_in(attributes):
    links = attributes["links"] if attributes else ()
    return [link[name] for link in links for name in ("vlan", "port") if link[name]]


class Machine(RuleBasedStateMachine):
    def __init__(self):
        super().__init__()
        self.closing = ExitStack()
        folder = Path(self.closing.enter_context(tempfile.TemporaryDirectory()))
        database = self.closing.enter_context(Database(f"sqlite:///{folder}/trueup.db"))
        ipam.taken.clear()
        self.shop = Shop(database, Undoing, Holding)

    def teardown(self):
        try:
            for name in ("undoing/u", "holding/h"):
                for operation in ("delete", "approve"):
                    self.order(operation, name, [], allow_data_loss=True)
            assert not (self.shop.claimed(vlans) or self.shop.claimed(ipam) or ipam.taken)
            assert not any(self.shop.site.carried.values())
        finally:
            self.closing.close()

    def order(self, operation, name, faults, **others):
        self.shop.site.faults[:] = [fault and fault("fault") for fault in faults]
        with suppress(StateConflictError, InputError, Killed):
            self.shop.submit(operation, name, **others)

    @initialize(links=LINKS)
    def start(self, links):
        for name in ("undoing/u", "holding/h"):
            self.edit(name, links, False, [], False)

    @rule(name=NAMES, links=LINKS, disk=st.booleans(), faults=FAULTS, consent=st.booleans())
    def edit(self, name, links, disk, faults, consent):
        service = name.partition("/")[0]
        operation = "update" if list(every(self.shop.client, Query(service))) else "create"
        edits = {"links": [{"name": n, "site": s} for n, s in links.items()], "disk": disk}
        self.order(operation, name, faults, set=edits, allow_data_loss=consent)

    @rule(
        operation=st.sampled_from(["retry", "rollback", "commit", "delete", "approve", "reject"]),
        name=NAMES,
        faults=FAULTS,
        consent=st.booleans(),
    )
    def operate(self, operation, name, faults, consent):
        self.order(operation, name, faults, allow_data_loss=consent)

    @invariant()
    def a_value_is_claimed_exactly_while_it_is_used(self):
        claims = [c for pool in ("vlans", "ipam") for c in self.shop.client.pool(pool)["claims"]]
        assert sorted(ipam.taken.values()) == sorted(
            {c["value"] for c in claims if c["value"] and c["value"] >= 900}
        )
        everyone = []
        for found in every(self.shop.client, Query()):
            state = self.shop.inventory.find(found["service"], found["name"])
            claimed = {c["value"] for c in claims if c["instance"] == found["name"]} - {None}
            live = self.shop.site.carried.get(found["id"], set()) - {"disk"}
            used = {*live, *values_in(found["active"]), *values_in(found["previous"])}
            used |= set(values_in(found["candidate"]))
            assert used <= claimed
            if state.work_phase in (
                "active",
                "failed",
            ):  # otherwise it was killed before its releases
                assert claimed == used
            everyone += claimed
        assert sorted(everyone) == sorted({c["value"] for c in claims} - {None})


@pytest.mark.parametrize("runs", [25, pytest.param(300, marks=pytest.mark.campaign)])
def test_a_value_is_claimed_exactly_while_a_revision_or_a_live_resource_uses_it(runs):
    chosen = settings(
        max_examples=runs,
        stateful_step_count=20,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],  # shrinking takes minutes
    )
    run_state_machine_as_test(Machine, settings=chosen)
