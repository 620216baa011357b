"""Modules, renames, and stacks and blocks that use each other."""

import base64
import json
import shutil

import pytest

from tests.harness.killing import kill_at
from tests.harness.records import content_of
from tests.harness.workspace import EXAMPLES
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, SERVER, ports_open


def test_the_example_cluster_applies_from_a_saved_plan(admin, work):
    shutil.copytree(EXAMPLES / "cluster", work.folder, dirs_exist_ok=True)
    work.file = "cluster.yaml"
    planned = work.run("plan", work.file, "--out", "saved.plan").out
    assert "metadata.disk: (known after apply)" in planned
    outputs = work.run("apply", "saved.plan", "--yes", "--json").json["outputs"]

    control, disk = admin.one("servers", "control"), admin.one("volumes", "etcd")["id"][:20]
    assert control["metadata"]["disk"] == f"/dev/disk/by-id/virtio-{disk}"
    assert base64.b64decode(control["OS-EXT-SRV-ATTR:user_data"]).decode().splitlines()[2:] == [
        f"  - [/dev/disk/by-id/virtio-{disk}, /var/lib/etcd]",
        "runcmd:",
        "  - [ufw, allow, from, 198.51.100.0/24]",
        "  - [ufw, allow, from, 192.0.2.0/24]",
    ]
    ports = [admin.one("ports", f"general-node-{n}-eth0") for n in (1, 2)]
    assert outputs == {"general": [p["fixed_ips"][0]["ip_address"] for p in ports], "machines": 4}
    assert (ports_open(admin, "control"), work.plan()) == ({22, 6443}, {})

    hosts = json.loads(work.run("inventory", work.file, "--list").out)
    assert hosts["module_general"]["hosts"] == ["general-node-1", "general-node-2"]
    assert "servers.large/node-1" in work.run("graph", work.file, "--format", "dot").out
    assert {*work.destroy("--target", "modules.large")} == {
        *("servers.large/node-1", "ports.large/node-1-eth0")
    }
    assert admin.names("servers") == ["control", "general-node-1", "general-node-2"]


def test_moving_resources_into_a_module_and_renaming_that_makes_nothing_again(member, work, proxy):
    own = {
        "keypairs": {"k": {"public_key": KEYS[0]}},
        "server_groups": {"g": {"policy": "soft-affinity"}},
        "servers": {"vm": SERVER | {"keypair": "k", "server_group": "g", "networks": ["net"]}},
    }
    work.stack(**NET, **own)
    work.apply()
    before = member.one("servers", "vm")["id"]
    proxy.requests.clear()

    def use(key, entries=own, **options):
        work.write("m.yaml", {"openstack": entries})
        modules = {key: {"source": "m.yaml"} | options}
        work.write(work.file, {"stack": "test", "modules": modules, "openstack": NET})
        return set(work.apply().values())

    moved = {kind: {key: f | {"was": key} for key, f in each.items()} for kind, each in own.items()}
    assert use("app", moved) == {"update"}
    work.write(
        work.file, (work.folder / work.file).read_text().replace("app:", "web:\n    was: app")
    )
    kill_at(work, proxy, "PUT", before)
    assert use("web", was="app") == {"update"}
    assert use("web") == set()
    assert {request.method for request in proxy.writes} == {"PUT"}
    assert (member.one("servers", "web-vm")["id"], member.names("keypairs")) == (before, ["k"])
    work.destroy()
    assert member.census() == {}


@pytest.mark.parametrize("killed", [False, True])
def test_a_stack_is_renamed_without_making_anything_again(member, work, proxy, killed):
    kinds = NET | {"keypairs": {"k": {"public_key": KEYS[0]}}, "volumes": {"v": {"size": 1}}}
    work.stack("old", **kinds)
    work.apply()
    before = member.census(), member.one("volumes", "v")["id"]
    work.write(work.file, {"stack": "new", "was": "old", "openstack": kinds})
    if killed:
        kill_at(work, proxy, "PUT", member.one("networks", "net")["id"], arrives=True)
        work.stack("old", **kinds)
        assert "now bears the mark of stack 'new'" in work.refused()
        work.stack("new", **kinds)
    assert set(work.elsewhere(same_machine=True).apply().values()) == {"update"}
    assert (member.census(), member.one("volumes", "v")["id"]) == before
    assert " stack=new " in member.one("subnets", "net")["description"]
    assert [content_of(record)["stack"] for record in member.records()] == ["new"]

    other = work.elsewhere()
    other.stack("old", networks={"another": {}})
    other.apply()
    work.write(work.file, {"stack": "new", "was": "old", "openstack": kinds})
    work.destroy()
    assert (work.destroy(), member.census()) == ({}, {"networks": 1})
    assert set(work.elsewhere().plan().values()) == {"create"}

    work.stack("new", **kinds)
    work.destroy()
    assert [content_of(record)["stack"] for record in member.records()] == ["old"]


def test_a_stack_reads_the_outputs_of_another(member, work):
    outputs = {"network": "${networks.net.id}", "mtu": 1400}
    ports = {"p": {"network": "${stacks.base.network}", "description": "${stacks.base.mtu - 50}"}}
    work.stack("app", ports=ports)
    work.run("validate", work.file)
    assert "no stack 'base' has a record" in work.refused(status=2)
    base = work.elsewhere()
    base.write(base.file, {"stack": "base", "outputs": outputs, "openstack": NET})
    base.apply()
    work.apply()
    port = member.one("ports", "p")
    assert port["network_id"] == member.one("networks", "net")["id"]
    assert (port["description"].split()[0], work.plan()) == ("1350", {})
    member.delete_records()
    assert work.destroy() == {"ports.p": "delete"}


def test_a_block_logs_in_to_its_project_and_refers_to_global_objects_of_another(admin, work):
    name = f"{admin.name}-own"
    second = admin.create("projects", name=f"{admin.name}-second")["id"]
    user, role = admin.one("users", admin.name)["id"], admin.one("roles", "admin")["id"]
    admin.call("identity", "PUT", f"/projects/{second}/users/{user}/roles/{role}")
    networks = {"home": {"name": f"{name}-a"}, "guest": {"name": f"{name}-b", "project": name}}
    blocks = {
        "openstack": {"projects": {name: {}}},
        "openstack.second": {"project": f"{admin.name}-second", "networks": networks},
    }
    work.write(work.file, {"stack": "test"} | blocks)
    work.apply()

    def owners():
        found = admin.call("network", "GET", f"/networks?name={name}-a&name={name}-b")
        return {network["name"][-1]: network["project_id"] for network in found}

    assert owners() == {"a": second, "b": admin.one("projects", name)["id"]}
    assert work.plan() == {}
    work.destroy()
    assert (owners(), admin.find("projects", name)) == ({}, None)
