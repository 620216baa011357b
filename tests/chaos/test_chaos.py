"""Random stacks and edits, applied through a proxy that misbehaves, by runs that get killed."""

import itertools
import random
import signal
import time

import pytest

from tests.chaos.estate import Estate
from tests.chaos.reading import FILES, Reading, described
from tests.harness.proxy import DROP, Reply
from tests.harness.scenario import shows
from trueup.openstack.provider import provider

ROUNDS = 5
SEEDS = [0, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(1, 40))]
UNMARKED = [name for name, kind in provider.kinds.items() if not kind.marked]
FAULT_RATE = 0.12


def cut_short(request):
    reply = request.forward()
    return Reply(reply.status, reply.body[: len(reply.body) // 2], reply.headers)


FAULTS = (
    lambda request: DROP,
    lambda request: request.forward() and DROP,
    lambda request: request.forward() and Reply(500),
    lambda request: time.sleep(1),
    lambda request: Reply(429, headers={"Retry-After": "1"}),
    lambda request: Reply(500),
    lambda request: Reply(503),
    cut_short,
)


def disturbed_run(work, proxy, chance, command):
    """It may be killed, or give up. It may not crash."""
    faults, writes = random.Random(chance.random()), itertools.count()
    fatal, answered = chance.randrange(16), chance.random() < 0.7
    process = work.spawn(command, work.file, "--yes", "--allow-data-loss")

    def rule(request):
        if request.writes and next(writes) == fatal:
            if answered:
                request.forward()
            process.kill()
            return DROP
        return faults.choice(FAULTS)(request) if faults.random() < FAULT_RATE else None

    proxy.rule = rule
    _, errors = process.communicate()
    proxy.drain()
    proxy.rule = lambda request: None
    assert process.returncode in (0, 1, -signal.SIGKILL), errors
    assert "Traceback" not in errors and "internal error" not in errors, errors


def foreign_objects(api):
    """Some bear the names that the stacks use. Returns the floating IP's address."""
    api.create("networks", name="n0", mtu=1234)
    api.create("routers", name="theirs")
    api.create("security_groups", name="theirs")
    api.create("aggregates", name=f"{api.name}-theirs")
    public = api.admin.one("networks", "public")["id"]
    return api.create("floating_ips", floating_network_id=public)["floating_ip_address"]


def needs_no_ledger(earlier, stack):
    """Without it, what bears no mark is adopted only if it is whole, and is never deleted."""
    whole = earlier.get("aggregates") == stack.get("aggregates")
    only_added = all(earlier.get(kind) in (None, stack.get(kind)) for kind in UNMARKED)
    return whole and only_added and not earlier.get("floating_ip_associations")


def check(api, before, stack):
    after = Reading(api, foreign=before.ids())
    found, wanted = after.found(), described(stack)
    for kind in found.keys() | wanted.keys():
        assert shows(found.get(kind), wanted.get(kind)), (kind, wanted.get(kind), found.get(kind))
    assert all(network in after.raw["networks"] for network in before.raw["networks"])
    assert len(after.raw["floating_ips"]) == 1 + len(wanted.get("floating_ips", ()))


@pytest.mark.parametrize("seed", SEEDS)
def test_each_round_ends_with_just_the_described_objects(admin, work, proxy, seed):
    chance = random.Random(seed)
    estate, before = Estate(chance, admin.name, foreign_objects(admin)), Reading(admin)
    work.env["TRUEUP_SETTLE"] = "2s"
    for name, text in FILES.items():
        work.write(name, text)

    stack = {}
    for _ in range(ROUNDS):
        earlier, stack = stack, estate.stack()
        work.stack(**stack)
        disturbed_run(work, proxy, chance, "apply")
        if needs_no_ledger(earlier, stack):
            if chance.random() < 0.5:
                work.lose_database()
        elif chance.random() < 0.5:
            estate.edit()
            work.stack(**(stack := estate.stack()))
        work.apply("--allow-data-loss")
        check(admin, before, stack)
        assert work.plan() == {}
        estate.edit()

    disturbed_run(work, proxy, chance, "destroy")
    work.destroy()
    check(admin, before, {})


def test_the_stacks_cover_every_kind():
    estates = (Estate(random.Random(seed), "t", "192.0.2.1") for seed in range(100))
    covered = {kind for estate in estates for kind, each in estate.stack().items() if each}
    assert covered == {name for name, kind in provider.kinds.items() if not kind.inline_only}
