"""A module, a rollout that creates first and a rename, each killed at one write after another."""

import itertools
import re
import signal

import pytest

from tests.harness.proxy import DROP
from tests.harness.records import content_of
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, SERVER

pytestmark = pytest.mark.campaign

AROUND = NET | {"routers": {"r": {"external_network": "public", "subnets": ["net"]}}}


def write(work, stack="one", module="a", text="1", was=None, module_was=None):
    server = SERVER | {"networks": ["net"], "floating_ip": "public", "keypair": "k"}
    options = {
        "for_each": 2,
        "batch": 1,
        "replace": "create_first",
        "ready_when": {"console": "finished"},
    }
    own = {
        "keypairs": {"k": {"public_key": KEYS[0]}},
        "servers": {"n${each.key}": server | options | {"user_data": text}},
    }
    work.write("pool.yaml", {"openstack": own})
    modules = {module: {"source": "pool.yaml", "was": module_was}}
    work.write(work.file, {"stack": stack, "was": was, "modules": modules, "openstack": AROUND})


def killed_until_done(work, proxy, arrives, check):
    """Each run dies at its next write to an object, and the last ones at those to the record."""
    sent = set()
    for run in range(80):
        process = work.elsewhere(same_machine=True).spawn(
            "apply", work.file, "--yes", "--allow-data-loss"
        )
        record_writes = itertools.count()

        def rule(request, process=process, record_writes=record_writes):
            if not request.writes or b"getConsoleOutput" in request.body:
                return None
            if request.is_for_record:
                key = ("record", next(record_writes))
            else:
                key = (request.method, request.path, re.sub(rb"pbkdf2[^\"]*", b"", request.body))
            if key in sent:
                return None
            sent.add(key)
            if arrives:
                request.forward()
            process.kill()
            return DROP

        with proxy.ruled_by(rule):
            errors = process.communicate()[1]
        check()
        if process.returncode == 0:
            return run
        assert process.returncode == -signal.SIGKILL, errors
    raise AssertionError("the runs make no headway")


@pytest.mark.parametrize("arrives", [True, False], ids=["answer lost", "request lost"])
def test_every_write_of_a_rollout_and_of_a_rename_may_be_the_last(
    member, work, proxy, arrives, request
):
    def serving():
        ports = {port["id"]: port["device_id"] for port in member.list("ports")}
        active = {s["id"] for s in member.list("servers") if s["status"] == "ACTIVE"}
        return {ports.get(ip["port_id"]) for ip in member.list("floating_ips")} & active

    def two_serve():
        assert len(serving()) == 2 and len(member.list("servers")) <= 3

    work.env["TRUEUP_SETTLE"] = "1s"
    write(work)
    work.apply()
    first, census = serving(), member.census()

    write(work, text="2")
    kills = killed_until_done(work, proxy, arrives, two_serve)
    second = serving()
    assert (first & second, member.census(), work.plan()) == (set(), census, {})

    write(work, "two", "b", "2", was="one", module_was="a")
    kills += killed_until_done(work, proxy, arrives, two_serve)
    assert (serving(), member.census(), member.names("servers")) == (
        second,
        census,
        ["b-n0", "b-n1"],
    )
    assert [content_of(record)["stack"] for record in member.records()] == ["two"]

    write(work, "two", "b", "2")
    assert work.elsewhere().plan() == {}
    work.elsewhere().destroy()
    assert (member.census(), member.records()) == ({}, [])
    request.node.user_properties.append(("chaos on rollouts and renames", {"kills": kills}))
