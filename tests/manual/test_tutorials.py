"""The tutorials and the README, followed to the letter and checked through the cloud's APIs."""

import asyncio
import json
import socket

import asyncssh
import pytest

from tests.harness.tenant import Client, until
from tests.manual.reader import ROOT, blocks
from trueup.sandbox import control, ensure_up
from trueup.sandbox.hosts import machine
from trueup.sandbox.hosts.repository import VERSIONS
from trueup.sandbox.local import ports


def test_the_readme_shows_the_plan_of_its_stack(admin, read_as_admin):
    reader = read_as_admin("README.md")
    page = blocks((ROOT / "README.md").read_text())
    heading, _, _, stack = next(block for block in page if block[1] == "yaml")
    (reader.folder / "shop.yaml").write_text(stack)
    reader.skip_to(heading)
    reader.follow(heading)
    assert admin.census() == {}


def test_the_sandbox_is_reached_past_a_proxy(admin, read_as_admin, proxy):
    reader = read_as_admin("docs/tutorials/stacks.md")
    reader.follow("Write it")
    status, said = reader.run(f"no_proxy= http_proxy={proxy.url} trueup plan notes.yaml --sandbox")
    assert (status, proxy.requests) == (0, []), said


def test_the_stack_is_built_resized_repaired_and_destroyed(admin, read_as_admin):
    def open_ports():
        rules = admin.one("security_groups", "https")["security_group_rules"]
        return {rule["port_range_min"] for rule in rules if rule["direction"] == "ingress"}

    reader = read_as_admin("docs/tutorials/stacks.md")
    reader.follow("Write it", "Plan and apply")
    first = admin.settled("app")
    assert first["addresses"]["notes"][0]["addr"].startswith("10.20.0.")
    assert [file.name for file in reader.folder.iterdir()] == ["notes.yaml"]

    reader.follow("Change it")
    second = admin.settled("app")
    assert (second["id"], second["flavor"]["original_name"]) == (first["id"], "m1.small")

    reader.follow("Cause drift")
    assert open_ports() == {22, 443}
    reader.follow("Repair it")
    assert open_ports() == {443}

    reader.follow("Try to lose data")
    assert admin.one("volumes", "data")["attachments"][0]["server_id"] == first["id"]

    reader.follow("Clean up")
    assert reader.finished
    assert admin.census() == {}


def test_the_service_gives_out_prefixes_and_takes_them_back(admin, read_as_admin):
    def prefixes():
        return {subnet["name"]: subnet["cidr"] for subnet in admin.list("subnets")}

    with socket.socket() as held:  # bound but not listening, so no other test is given it
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind(("127.0.0.1", 0))
        reader = read_as_admin("docs/tutorials/services.md", {"8420": str(held.getsockname()[1])})
        reader.follow("Write a catalog")
        assert admin.census() == {}
        reader.follow("Order")
        assert prefixes() == {"red": "10.30.0.0/24", "blue": "10.30.1.0/24"}
        reader.follow("Update")
        assert admin.one("networks", "red")["mtu"] == 1300
        reader.follow("Delete", "Let others order")
        assert prefixes() == {"green": "10.30.0.0/24", "blue": "10.30.1.0/24"}
        reader.follow("Clean up")
    assert reader.finished
    assert admin.census() == {}


@pytest.fixture
def own_sandbox(sandbox, tmp_path):
    """Since upgrades kill agents. The shared one takes its ports first."""
    if obstacle := machine.obstacle("sysvinit"):
        pytest.skip(obstacle)
    own = ensure_up(tmp_path / "sandbox")
    yield own
    control.down(own)


def running(sandbox, *hosts):
    """The versions that each host's daemons run."""

    async def look(host):
        async with asyncssh.connect(host, config=[sandbox.ssh_config]) as connection:
            return set((await connection.run("cat /run/neutron-*.version")).stdout.split())

    return [asyncio.run(look(host)) for host in hosts]


def test_the_upgrade_stops_at_a_broken_release_and_is_resumed(own_sandbox, read):
    old, fixed = {VERSIONS["old"]}, {VERSIONS["fixed"]}
    fleet = ("ctl01", "gtw01", "gtw02", "gtw03")
    login = json.loads(own_sandbox.clouds_yaml.read_text())["clouds"]["lab"]["auth"]
    cloud = Client(own_sandbox, login)

    def carriers():
        paths = (f"/routers/{router['id']}/l3-agents" for router in cloud.list("routers"))
        agents = [agent for path in paths for agent in cloud.call("network", "GET", path)]
        return [agent["host"] for agent in agents if agent["alive"] and agent["admin_state_up"]]

    reader = read("docs/tutorials/upgrades.md", TRUEUP_SANDBOX_DIR=str(own_sandbox.dir))
    reader.follow("Set the scene", "Describe the fleet", "Run into a failure")
    assert running(own_sandbox, *fleet) == [set(), old, old, old]

    reader.follow("Resume")
    assert running(own_sandbox, *fleet) == [fixed, fixed, old, old]
    assert len(carriers()) == 3 and "gtw01" not in carriers()

    reader.follow("Finish")
    assert running(own_sandbox, *fleet, "cmp01") == [fixed, fixed, fixed, fixed, old]
    assert len(carriers()) == 3

    # A fleet file for real hosts reaches none of them, and its `ssh` is not even read.
    text = (reader.folder / "fleet.yaml").read_text() + "ssh: {config: missing}\n"
    (reader.folder / "real.yaml").write_text(text.replace("ctl01", "ctl07"))
    status, said = reader.run("trueup upgrade run real.yaml --sandbox --yes")
    assert status == 2 and "'ctl07' is not one of them" in said

    # Nor does a check of its own get the real cloud's login.
    check = "checks: [{run: [sh, -c, 'echo $OS_CLOUD $OS_PASSWORD > seen']}]\n"
    (reader.folder / "real.yaml").write_text(text + check)
    status, said = reader.run(
        "OS_CLOUD=a OS_PASSWORD=b trueup upgrade verify real.yaml --sandbox --run-hooks"
    )
    assert status == 0 and (reader.folder / "seen").read_text() == "lab\n", said

    port = asyncssh.SSHClientConnectionOptions(host="gtw01", config=[own_sandbox.ssh_config]).port
    assert ports.answers(port)
    reader.follow("Clean up")
    assert reader.finished
    until(lambda: not ports.answers(port), "the hosts to end")
    assert cloud.list("routers") == []
