"""`trueup inventory`, as Ansible itself reads it."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from trueup.views.inventory import Inventory, Machine

TEMPLATES = ["{{ 6 * 7 }}", "{% if true %}x{% endif %}", "{# gone #}", "1.10", "no", "a\nb"]


def ansible(folder, program, *arguments):
    settings = {
        "ANSIBLE_HOME": str(folder),
        "ANSIBLE_INVENTORY_UNPARSED_FAILED": "true",
        "LC_ALL": "C.UTF-8",
    }
    done = subprocess.run(
        [Path(sys.executable).with_name(program), *arguments],
        cwd=folder,
        env=os.environ | settings,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    assert "[WARNING]" not in done.stderr
    return done.stdout


def listed(folder, source):
    def plain(value):
        return value.get("__ansible_unsafe", value)

    return json.loads(
        ansible(folder, "ansible-inventory", "-i", source, "--list"), object_hook=plain
    )


def saved(folder, inventory, form):
    if form == "script":
        (folder / "answer").write_text(inventory.as_list())
        (folder / form).write_text("#!/bin/sh\ncat answer\n")
        (folder / form).chmod(0o755)
    else:
        (folder / form).write_text(inventory.as_yaml() if "yaml" in form else inventory.as_json())
    return form


def test_servers_are_grouped_by_stack_network_and_metadata(work, member):
    server = {"image": "cirros", "flavor": "m1.tiny"}
    front = {"networks": ["dmz", "back-end"], "floating_ip": "public", "metadata": {"role": "web"}}
    back = {"name": "{{ 6 * 7 }}", "networks": ["back-end"], "metadata": {"role": "{{ db }}"}}
    work.stack(
        "shop",
        networks={"dmz": {}, "back-end": {}},
        subnets={
            "dmz": {"network": "dmz", "cidr": "10.1.0.0/24"},
            "back-end": {"network": "back-end", "cidr": "10.2.0.0/24"},
        },
        routers={"out": {"external_network": "public", "subnets": ["dmz"]}},
        servers={"front": server | front, "back[1:2]": server | back},
    )
    assert work.run("inventory", work.file, "--json").json["all"]["hosts"] == {}
    work.apply()

    work.write("hosts.yaml", work.run("inventory", work.file).out)

    inventory = listed(work.folder, "hosts.yaml")
    hosts = inventory.pop("_meta")["hostvars"]
    assert {name: group["hosts"] for name, group in inventory.items() if name != "all"} == {
        "stack_shop": ["back_1_2_", "front"],
        "network_dmz": ["front"],
        "network_back_end": ["back_1_2_", "front"],
        "meta_role_web": ["front"],
        "meta_role____db___": ["back_1_2_"],
    }
    assert hosts["front"]["ansible_host"] == member.list("floating_ips")[0]["floating_ip_address"]
    id = member.one("servers", "{{ 6 * 7 }}")["id"]
    address = member.list("ports", device_id=id)[0]["fixed_ips"][0]["ip_address"]
    assert hosts["back_1_2_"] == {
        "ansible_host": address,
        "trueup_stack": "shop",
        "trueup_address": "servers.back[1:2]",
        "trueup_id": id,
        "trueup_name": "{{ 6 * 7 }}",
        "trueup_networks": {"back-end": [address]},
        "trueup_metadata": {"role": "{{ db }}"},
    }


@pytest.mark.parametrize("form", ["hosts.yaml", "hosts.json", "script"])
def test_a_play_sees_a_template_as_text(tmp_path, form):
    values = {"list": TEMPLATES, "map": {text: text for text in TEMPLATES}}
    inventory = Inventory(
        [Machine("s", "servers.{{ 6 * 7 }}", [("stack", "s")], {"values": values})]
    )
    source = saved(tmp_path, inventory, form)

    show = json.dumps({"msg": "{{ values }}"})
    output = ansible(tmp_path, "ansible", "-i", source, "stack_s", "-m", "debug", "-a", show)

    host, _, result = output.partition(" | SUCCESS => ")
    assert (host, json.loads(result)["msg"]) == ("___6___7___", values)


def test_machines_with_one_key_stay_apart(tmp_path):
    addresses = [("a", "servers.web"), ("b", "servers.web"), ("a", "servers.db")]
    addresses += [("a", "servers.x y"), ("a", "servers.x+y"), ("a", "servers.localhost")]
    inventory = Inventory(Machine(*each, [("g",)], {}) for each in addresses)

    assert listed(tmp_path, saved(tmp_path, inventory, "hosts.yaml"))["g"]["hosts"] == [
        "db",
        "a.servers.localhost",
        "a.servers.web",
        "a.servers.x_y",
        "a.servers.x_y-2",
        "b.servers.web",
    ]


def test_groups_that_come_to_one_name_stay_apart(tmp_path):
    networks = ["a.b", "a-b", "a_b", "a_b_2"]
    groups = [*(("network", name) for name in networks), ("meta", "a_b", "c"), ("meta", "a", "b_c")]
    machines = [Machine("s", f"servers.n{i}", [group], {}) for i, group in enumerate(groups)]
    machines.append(Machine("s", "servers.network_a_b", [("stack", "s")], {}))

    found = listed(tmp_path, saved(tmp_path, Inventory(machines), "hosts.yaml"))

    assert {name: group["hosts"] for name, group in found.items() if "hosts" in group} == {
        "network_a_b": ["n2"],
        "network_a_b_2": ["n3"],
        "network_a_b_3": ["n1"],
        "network_a_b_4": ["n0"],
        "meta_a_b_c": ["n5"],
        "meta_a_b_c_2": ["n4"],
        "stack_s": ["s.servers.network_a_b"],
    }
