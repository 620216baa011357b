"""Probes, hooks and replacements that come first, as Nova and Neutron see them."""

import json
import socket

import pytest

from tests.harness.killing import kill_at
from tests.openstack.scenes import NET, SERVER

LOSS = "--allow-data-loss"
BOOTED = {"console": "Cloud-init .* finished"}
NOTE = 'echo "$0 $TRUEUP_ADDRESS $TRUEUP_FACTS" >> log'


def ids(api):
    return {server["name"]: server["id"] for server in api.list("servers")}


def hook(when, event, of="servers.*"):
    return {when: event, "of": of, "run": ["sh", "-c", NOTE, f"{when}-{event}"]}


def logged(work):
    lines = (line.split(" ", 2) for line in (work.folder / "log").read_text().splitlines())
    return [(what, address, json.loads(facts).get("id")) for what, address, facts in lines]


def write(work, hooks=(), **kinds):
    work.write(work.file, {"stack": "test", "hooks": list(hooks), "openstack": kinds})


def test_a_probe_that_fails_stops_the_rollout_in_this_run_and_the_next(member, work):
    def pool(text, probe, timeout="3s"):
        options = {"for_each": 3, "batch": 1, "ready_when": probe, "timeout": timeout}
        work.stack(servers={"n${each.key}": SERVER | options | {"user_data": text}})

    pool("1", BOOTED, "2m")
    work.apply()
    before = ids(member)
    pool("2", {"run": "test -e healthy || (echo no quorum; false)"}, "20s")
    assert "not ready: exit status 1: no quorum" in work.refused(LOSS)
    stopped = ids(member)
    assert [name for name in before if stopped[name] != before[name]] == ["n0"]

    runner = work.elsewhere()
    assert "not known to be ready" in runner.changes()["servers.n0"]["reason"]
    assert "no quorum" in runner.refused(LOSS) and ids(member) == stopped
    runner.write("healthy", "")
    runner.apply(LOSS)
    after = ids(member)
    assert [name for name in sorted(after) if after[name] != stopped[name]] == ["n1", "n2"]
    assert work.plan() == {}


def test_a_resize_waits_for_its_port_and_its_url(member, work):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        probe = {"tcp": f"127.0.0.1:{listener.getsockname()[1]}", "run": ["touch", "${self.id}"]}
        probe["http"] = member.cloud["auth"]["auth_url"]
        server = SERVER | {"ready_when": probe}
        work.stack(servers={"vm": server})
        work.apply()
    assert (work.folder / ids(member)["vm"]).exists()
    work.stack(servers={"vm": server | {"metadata": {"a": "needs no probe"}}})
    work.apply()
    work.stack(servers={"vm": server | {"flavor": "m1.small", "timeout": "25s"}})
    process = work.spawn("apply", work.file, "--yes")
    assert any("Connection refused" in line for line in process.stderr)
    process.kill()
    process.communicate()
    assert member.one("servers", "vm")["flavor"]["ram"] == 2048
    assert work.plan() == {"servers.vm": "update"}


def test_a_hook_drains_a_server_whose_entry_has_left_the_file(member, work):
    around = NET | {"routers": {"r": {"external_network": "public", "subnets": ["net"]}}}
    server = SERVER | {"networks": ["net"], "floating_ip": "public"}
    write(work, [hook("after", "create")], **around, servers={"vm": server})
    work.apply()
    id = ids(member)["vm"]

    refusing = {"before": "delete", "of": "servers.*", "run": "echo ${self.name} is busy; false"}
    write(work, [refusing], **around)
    assert "hook before delete: echo ${self.name} is busy" in work.run("plan", work.file).out
    assert "exit status 1: vm is busy" in work.refused(LOSS)
    assert ids(member) == {"vm": id} and member.list("floating_ips")[0]["port_id"]

    write(work, [hook("before", "delete"), hook("after", "delete")], **around)
    work.apply(LOSS)
    assert logged(work) == [
        (what, "servers.vm", id) for what in ("after-create", "before-delete", "after-delete")
    ]
    assert (ids(member), work.plan()) == ({}, {})


@pytest.mark.parametrize(
    ("event", "method"), [("create", "POST"), ("update", "PUT"), ("delete", "DELETE")]
)
def test_a_hook_that_a_kill_cuts_off_runs_in_the_next_apply(member, work, proxy, event, method):
    hooks, others = [hook("after", event, "networks.n")], {"a": {}, "b": {}}
    stages = {"create": (None, {}), "update": ({}, {"mtu": 1300}), "delete": ({}, None)}[event]
    write(work, networks=others | ({} if stages[0] is None else {"n": stages[0]}))
    work.apply()
    old = (member.find("networks", "n") or {}).get("id")
    write(work, hooks, networks=others | ({} if stages[1] is None else {"n": stages[1]}))
    kill_at(work, proxy, method, old or "/networks", arrives=True)

    runner = work.elsewhere(same_machine=True)
    assert runner.changes()["networks.n"]["hooks"][0].startswith(f"after {event}: sh -c")
    runner.apply()
    id = old or member.one("networks", "n")["id"]
    assert (logged(runner), runner.plan()) == ([(f"after-{event}", "networks.n", id)], {})


def test_a_shrinking_pool_loses_one_member_at_a_time(member, work):
    def pool(count, *hooks):
        server = SERVER | {"for_each": count, "batch": 1, "networks": ["net"]}
        write(work, hooks, **NET, servers={"n${each.key}": server})

    pool(3)
    work.apply()
    pool(1, {"before": "delete", "of": "servers.n1", "run": "false"})
    work.elsewhere().refused(LOSS)
    assert member.names("servers") == ["n0", "n1", "n2"]
    pool(1)
    work.apply(LOSS)
    assert (member.names("servers"), work.plan()) == (["n0"], {})


def test_a_rehearsal_runs_no_command_unless_it_is_asked_to(member, work):
    name = member.name  # the sandbox's own project is shared
    network = {"name": name, "ready_when": {"run": "touch probed"}}
    hooks = [hook(*each, "networks.*") for each in (("after", "create"), ("before", "delete"))]
    work.write(
        work.file, {"stack": name, "hooks": hooks, "openstack": {"networks": {"n": network}}}
    )
    try:
        assert "pass --run-hooks" in work.run("apply", work.file, "--yes", "--sandbox").err
        work.destroy("--sandbox")
        assert not {"log", "probed"} & {file.name for file in work.folder.iterdir()}

        work.run("plan", work.file, "--sandbox", "--run-hooks", "--out", "saved.plan")
        work.run("apply", "saved.plan", "--yes")
    finally:
        work.destroy("--sandbox", "--run-hooks")
    assert [what for what, _, _ in logged(work)] == ["after-create", "before-delete"]
    assert (work.folder / "probed").exists()


def test_a_value_is_never_read_as_shell_code(member, work):
    networks = {"n": {"name": "x; touch owned"}}
    write(work, [{"after": "create", "of": "*", "run": "echo ${self.name}"}], networks=networks)
    assert "would be read as shell code" in work.refused()
    run = ["sh", "-c", 'echo "$0" > name', "${self.name}"]
    write(work, [{"after": "create", "of": "*", "run": run}], networks=networks)
    work.apply()
    assert (work.folder / "name").read_text() == "x; touch owned\n"
    assert not (work.folder / "owned").exists()


def test_create_first_never_has_fewer_ready_servers_than_before(member, work, proxy):
    def pool(text, probe=BOOTED, **more):
        options = {"for_each": 2, "batch": 1, "replace": "create_first", "ready_when": probe}
        server = SERVER | options | {"networks": ["net"], "floating_ip": "public"} | more
        routers = {"r": {"external_network": "public", "subnets": ["net"]}}
        work.stack(**NET, routers=routers, servers={"n${each.key}": server | {"user_data": text}})

    def serving():
        """The servers that have booted, and that a floating IP leads to."""
        ports = {port["id"]: port["device_id"] for port in member.list("ports")}
        behind = [ports[ip["port_id"]] for ip in member.list("floating_ips") if ip["port_id"]]
        logs = (member.act("servers", id, **{"os-getConsoleOutput": {}}) for id in behind)
        return [id for id, log in zip(behind, logs, strict=True) if "finished" in str(log)]

    def count(request):
        moves = request.method == "PUT" and "/floatingips/" in request.path
        if moves or (request.method == "DELETE" and "/servers/" in request.path):
            reply = request.forward()
            counts.append((len(serving()), len(member.list("servers")) <= 3))
            return reply
        return None

    pool("1")
    work.apply()
    before, addresses, counts = serving(), work.show()["resources"]["floating_ips.n0"], []
    proxy.rule = count
    pool("2", {"run": "kill -9 $PPID"})
    assert work.spawn("apply", work.file, "--yes", LOSS).wait() == -9
    assert (sorted(serving()), len(member.list("servers"))) == (sorted(before), 3)

    pool("2")
    work.elsewhere(same_machine=True).apply(LOSS)
    assert counts == [(2, True)] * 4 and not {*before} & {*serving()}
    assert work.show()["resources"]["floating_ips.n0"]["address"] == addresses["address"]
    assert (member.names("servers"), work.plan()) == (["n0", "n1"], {})
    assert [name for name in member.names("ports") if name] == ["n0-eth0", "n1-eth0"]


def test_create_first_is_refused_where_both_cannot_exist(member, work):
    server = SERVER | {"ports": ["p"], "replace": "create_first"}
    work.stack(**NET, ports={"p": {"network": "net"}}, servers={"vm": server})
    work.apply()
    before = ids(member)
    assert "both would need its ports" in work.refused("--replace", "servers.*", LOSS)
    assert "manages no servers.x" in work.refused("--replace", "servers.x", status=2)

    work.stack(**NET, ports={"p": {"network": "net"}}, servers={"vm": SERVER | {"ports": ["p"]}})
    work.run("plan", work.file, "--replace", "servers.v*", "--out", "saved.plan")
    assert ids(member) == before
    work.run("apply", "saved.plan", "--yes", LOSS)
    assert ids(member).keys() == {"vm"} and ids(member) != before
