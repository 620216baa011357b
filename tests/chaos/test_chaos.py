"""Random stacks and edits, applied through a proxy that misbehaves, by runs that get killed."""

import random

import pytest

from tests.chaos.estate import Estate, with_options
from tests.chaos.extras_estate import ExtrasEstate
from tests.chaos.faults import Faults
from tests.chaos.reading import FILES, Reading, described
from tests.harness.tenant import until
from trueup.openstack.provider import provider
from trueup.testing.scenario import shows

ROUNDS = 5
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(1, 80))]
UNMARKED = [name for name, kind in provider.kinds.items() if not kind.marked]


def foreign_objects(api):
    """Some bear the names that the stacks use. Returns the floating IP's address."""
    network = api.create("networks", name="n0", mtu=1234)["id"]
    inside = {"network_id": network, "cidr": "10.0.0.0/24", "ip_version": 4, "enable_dhcp": False}
    api.create("subnets", name="s0", **inside)
    api.create("ports", name="p0", network_id=network)
    api.create("volumes", name="data", size=1)
    api.create("images", name="i")
    shape = {"flavorRef": api.one("flavors", "m1.tiny")["id"], "networks": "none"}
    api.create("servers", name="vm0", imageRef=api.admin.one("images", "cirros")["id"], **shape)
    for kind, namesake in (("routers", "r0"), ("security_groups", "g")):
        api.create(kind, name=namesake)
        api.create(kind, name="theirs")
    aggregate = api.create("aggregates", name=f"{api.name}-theirs")["id"]
    api.act("aggregates", aggregate, set_metadata={"metadata": {"owner": "them"}})
    api.settled("vm0")
    until(lambda: api.one("volumes", "data")["status"] == "available")
    public = api.admin.one("networks", "public")["id"]
    return api.create("floating_ips", floating_network_id=public)["floating_ip_address"]


def rebuild_the_record(api, work, faults, stack):
    """Only the user can say that an object without a mark is the stack's."""
    api.delete_records()
    faults.count("records deleted")
    assert faults.fresh().plan() == {}
    work.stack(**with_options(stack, lambda kind, key: {"adopt": kind in UNMARKED}))
    faults.run_to_the_end("apply")


def let_go_and_adopt(work, faults, stack):
    """From then on, every object is one that the stack has adopted."""
    facts = faults.fresh().show()["resources"]
    work.stack(**with_options(stack, lambda kind, key: {"keep": True}))
    faults.run_to_the_end("destroy")
    work.stack(**with_options(stack, lambda kind, key: {"adopt": facts[f"{kind}.{key}"]["id"]}))
    faults.run_to_the_end("apply")
    faults.count("stacks adopted")


def check(api, before, stack):
    """Returns the addresses of the stack's objects, by id."""
    after = Reading(api, foreign=before.ids())
    found, wanted = after.found(), described(stack)
    for kind in found.keys() | wanted.keys():
        assert shows(found.get(kind), wanted.get(kind)), (kind, wanted.get(kind), found.get(kind))
    strangers = after.strangers()
    for key, raw in before.strangers().items():
        assert strangers.get(key) == raw
    return after.addresses()


@pytest.mark.parametrize("seed", SEEDS)
def test_each_round_ends_with_just_the_described_objects(
    sandbox, admin, work, proxy, seed, request
):
    chance = random.Random(f"{sandbox.backend} {seed}")
    estate, before = Estate(chance, admin.name, foreign_objects(admin)), Reading(admin)
    faults = Faults(work, proxy, chance)
    work.env["TRUEUP_SETTLE"] = "2s"
    for name, text in FILES.items():
        work.write(name, text)

    with faults.reported(request, "OpenStack"):
        held, all_marked = {}, True
        for _ in range(ROUNDS):
            work.stack(**(stack := estate.stack()))
            doomed, all_marked = faults.announced(), all_marked and not stack.keys() & UNMARKED
            if not faults.run("apply"):
                if all_marked and chance.random() < 0.5:
                    admin.delete_records()
                    faults.known = set()
                    faults.count("records deleted after a break")
                if chance.random() < 0.4:
                    estate.edit()
                    work.stack(**(stack := estate.stack()))
                    doomed |= faults.announced()
                faults.finish("apply")
            had, held = held, check(admin, before, stack)
            all_marked = not stack.keys() & UNMARKED
            assert {had[id] for id in had.keys() - held.keys()} <= doomed
            if (turn := chance.random()) < 0.35:
                faults.known = set()
                if turn < 0.2:
                    rebuild_the_record(admin, work, faults, stack)
                else:
                    let_go_and_adopt(work, faults, stack)
                work.stack(**stack)
                assert check(admin, before, stack) == held
            faults.known = set(held)
            assert faults.fresh().plan() == {}
            faults.count("rounds")
            estate.edit()

        assert faults.plan_from_lists_with_gaps() == {}
        faults.run_to_the_end("destroy")
        check(admin, before, {})
        assert admin.records() == []


def test_the_stacks_cover_every_kind():
    estates = (Estate(random.Random(seed), "t", "192.0.2.1") for seed in range(100))
    covered = {kind for estate in estates for kind, each in estate.stack().items() if each}
    estates = (ExtrasEstate(random.Random(seed), "t") for seed in range(100))
    covered |= {kind for estate in estates for kind, each in estate.stack().items() if each}
    assert covered == {
        name for name, kind in provider.kinds.items() if not kind.listing.inline_only
    }
