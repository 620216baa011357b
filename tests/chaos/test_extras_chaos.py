"""Random stacks of load balancers, DNS, shares, objects and secrets, under faults and kills."""

import random

import pytest

from tests.chaos.extras_estate import THEMES, ExtrasEstate, described, found
from tests.chaos.faults import Faults
from tests.harness.extras import tenant_with_extras
from tests.harness.tenant import until
from trueup.testing.scenario import shows

ROUNDS = 4


@pytest.fixture
def admin(sandbox):
    with tenant_with_extras(sandbox, "admin") as tenant:
        yield tenant


def check(api, stack):
    """A request of a killed run may still be under way."""
    until(lambda: "PENDING" not in str(api.list("load_balancers") + api.list("dns_zones")))
    held, wanted = found(api), described(stack)
    for kind in held.keys() | wanted.keys():
        assert shows(held.get(kind), wanted.get(kind)), (kind, wanted.get(kind), held.get(kind))


@pytest.mark.campaign
@pytest.mark.parametrize("theme", THEMES)
@pytest.mark.parametrize("seed", range(5))
def test_each_round_ends_with_just_the_described_objects(
    sandbox, admin, work, proxy, theme, seed, request
):
    chance = random.Random(f"{sandbox.backend} {theme} {seed}")
    estate, faults = ExtrasEstate(chance, admin.name, theme), Faults(work, proxy, chance)
    work.env["TRUEUP_SETTLE"] = "2s"
    with faults.reported(request, "OpenStack's optional services"):
        for _ in range(ROUNDS):
            work.stack(**(stack := estate.stack()))
            if not faults.run("apply"):
                if chance.random() < 0.4:
                    estate.edit()
                    work.stack(**(stack := estate.stack()))
                faults.finish("apply")
            check(admin, stack)
            assert faults.fresh().plan() == {}
            faults.count("rounds")
            estate.edit()
        faults.run_to_the_end("destroy")
        check(admin, {})
        assert admin.records() == []
