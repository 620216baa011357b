"""The KubeVirt half of the campaign in tests/chaos."""

import random

import pytest

from tests.chaos.estate import with_options
from tests.chaos.faults import Faults, cut_off
from tests.harness.proxy import Reply
from tests.kubevirt.estate import Estate
from tests.kubevirt.kube import ROOTS, eventually
from trueup.kubevirt.provider import provider
from trueup.testing.scenario import shows

# The first is for CI. Each has its number of rounds.
SEEDS = [(0, 2), *(pytest.param(seed, 5, marks=pytest.mark.campaign) for seed in range(1, 11))]


def reading(kube):
    lists = {plural: kube.items(plural) for plural in ROOTS}
    return {(p, item["metadata"]["name"]): item for p, items in lists.items() for item in items}


def foreign_objects(kube, work):
    """Another stack's, and some that bear the name of one of the stack's in another type."""
    kube.create("secrets", "Secret", "settings", stringData={"a": "b"})
    kube.create("configmaps", "ConfigMap", "key", data={"a": "b"})
    kube.create("services", "Service", "vm0", spec={"ports": [{"port": 80}]})
    work.stack("other", secrets={"theirs": {"data": {"a": "b"}}}, preferences={"theirs": {}})
    work.apply()
    return reading(kube)


def let_go_and_adopt(work, faults, stack):
    """From then on, every object is one that the stack has adopted."""
    work.stack(**with_options(stack, lambda kind, key: {"keep": True}))
    faults.run_to_the_end("destroy")
    work.stack(**with_options(stack, lambda kind, key: {"adopt": True}))
    faults.run_to_the_end("apply")
    work.stack(**stack)
    faults.count("stacks adopted")


def check(kube, before, shown):
    """Returns the uid of each of the stack's objects, bar the instances that a restart renews."""
    wanted = {(plural, name): raw for plural, each in shown.items() for name, raw in each.items()}
    # A stopped machine is done before the controller has made its volumes.
    eventually(lambda: all(kube.get("datavolumes", name) for name in shown.get("datavolumes", ())))
    after = reading(kube)
    assert after.keys() == before.keys() | wanted.keys()
    assert {key: after[key] for key in before} == before
    for key, raw in wanted.items():
        assert shows(after[key], raw), (key, raw, after[key])
    renewed = {("virtualmachineinstances", name) for name in shown.get("virtualmachines", ())}
    return {key: after[key]["metadata"]["uid"] for key in wanted.keys() - renewed}


@pytest.mark.parametrize(("seed", "rounds"), SEEDS)
def test_each_round_ends_with_just_the_described_objects(kube, work, proxy, seed, rounds, request):
    chance = random.Random(seed)
    estate, before = Estate(chance), foreign_objects(kube, work)
    records = kube.records()
    faults = Faults(work, proxy, chance)
    work.env["TRUEUP_SETTLE"] = "1s"

    with faults.reported(request, "KubeVirt"):
        held = {}
        for _ in range(rounds):
            work.stack(**(stack := estate.stack()))
            doomed = faults.announced()
            done = faults.run("apply")
            if chance.random() < 0.3:
                kube.delete_records()
                records = []
                faults.count("records deleted")
            if not done:
                if chance.random() < 0.4:
                    estate.edit()
                    work.stack(**(stack := estate.stack()))
                    doomed |= faults.announced()
                faults.finish("apply")
            had, held = held, check(kube, before, estate.shown)
            keys = tuple(address.partition(".")[2] for address in doomed)
            remade = [key for key in had.keys() & held.keys() if had[key] != held[key]]
            assert all(name.startswith(keys) for _, name in remade), (remade, doomed)
            if chance.random() < 0.35:
                let_go_and_adopt(work, faults, stack)
                assert check(kube, before, estate.shown) == held
            assert faults.fresh().plan() == {}
            faults.count("rounds")
            estate.edit()

        faults.run_to_the_end("destroy")
        check(kube, before, {})
        assert (kube.records(), kube.leases()) == (records, [])


def test_a_read_or_a_dry_run_that_fails_is_tried_again(kube, work, proxy):
    work.stack(secrets={"key": {}})
    proxy.once("GET", "/secrets", cut_off)
    proxy.once("POST", "/secrets", lambda request: Reply(503))
    assert work.apply() == {"secrets.key": "create"}
    assert kube.census() == {"secrets": ["key"]}
    assert (proxy.count("POST", "/secrets"), len(proxy.writes)) == (2, 1)


def test_the_stacks_cover_every_kind():
    covered = {kind for seed in range(10) for kind in Estate(random.Random(seed)).stack()}
    assert covered == {
        name for name, kind in provider.kinds.items() if not kind.listing.inline_only
    }
