"""Day-two changes to servers, and to the flavors and volumes that they stand on."""

import json

from tests.harness.proxy import Reply
from tests.harness.tenant import until
from tests.openstack.samples.ground import KEYS

SERVER = {"image": "cirros", "flavor": "m1.tiny"}
SMALL = SERVER | {"flavor": "m1.small"}
NET = {
    "networks": {"net": {}},
    "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24"}},
}


def attached(tenant, volume):
    return [each["server_id"] for each in tenant.one("volumes", volume)["attachments"]]


def test_a_resize_keeps_the_power_state_and_finishes_an_interrupted_one(member, work, proxy):
    work.stack(servers={"off": SERVER | {"power": "off"}, "half": SERVER})
    work.apply()
    half, small = member.one("servers", "half")["id"], member.one("flavors", "m1.small")["id"]
    member.act("servers", half, resize={"flavorRef": small})
    member.settled("half", "VERIFY_RESIZE")

    def vanish_for_a_moment(request):
        proxy.once("GET", f"/servers/{half}", lambda request: Reply(404, b"{}"))

    proxy.once("POST", f"{half}/action", vanish_for_a_moment)
    work.stack(servers={"off": SMALL, "half": SMALL})
    assert work.changes()["servers.off"]["reason"] == "resize: reboots"
    work.apply()
    states = {s["name"]: (s["status"], s["flavor"]["ram"]) for s in member.list("servers")}
    assert states == {"off": ("SHUTOFF", 2048), "half": ("ACTIVE", 2048)}


def test_a_flavor_that_is_made_again_resizes_its_servers(admin, work):
    def stack(**flavor):
        flavors = {"f": {"name": admin.name, "vcpus": 1, "ram": 64, "disk": 2} | flavor}
        work.stack(flavors=flavors, servers={"vm": SERVER | {"flavor": "f"}})

    stack(id=admin.name)
    work.apply()
    id = admin.one("servers", "vm")["id"]
    stack(id=admin.name, ram=128)
    assert "a flavor with an explicit `id`" in work.refused(command="plan")
    stack(disk=1)
    assert "cannot shrink the server's disk from 2 to 1 GiB" in work.refused(command="plan")
    stack(extra_specs={"hw:cpu_cores": "1"})
    assert work.apply() == {"flavors.f": "replace", "servers.vm": "update"}
    server = admin.settled("vm")
    assert (server["id"], server["flavor"]["extra_specs"]) == (id, {"hw:cpu_cores": "1"})


def test_a_flavor_keeps_what_others_set_on_it_and_that_resizes_nothing(admin, work):
    def stack(ram, **flavor):
        flavors = {"f": {"name": admin.name, "vcpus": 1, "ram": ram, "disk": 1} | flavor}
        work.stack(flavors=flavors, servers={"vm": SERVER | {"flavor": "f"}})

    stack(64, projects=[admin.name], extra_specs={"a:ours": "1"})
    work.apply()
    path = f"/flavors/{admin.one('flavors', admin.name)['id']}/os-extra_specs"
    admin.call("compute", "POST", path, {"extra_specs": {"a:theirs": "2"}})
    assert work.plan() == {}
    stack(128)
    work.apply()
    flavor = admin.one("flavors", admin.name)
    (access,) = admin.call("compute", "GET", f"/flavors/{flavor['id']}/os-flavor-access")
    assert (access["tenant_id"], flavor["os-flavor-access:is_public"]) == (admin.project, False)
    assert flavor["extra_specs"] == {"a:ours": "1", "a:theirs": "2"}
    stack(128, extra_specs={})
    assert work.plan() == {}


def test_a_replacement_keeps_unmanaged_attachments_and_spares_who_has_its_address(member, work):
    def stack(groups, **db):
        app = SERVER | {"user_data": "db=${servers.db.addresses.0}"}
        ports = {"nic": {"network": "net", "security_groups": groups}}
        servers = {"db": SERVER | db, "app": app}
        work.stack(**NET, ports=ports, volumes={"data": {"size": 1}}, servers=servers)

    stack([], ports=["nic"], volumes=["data"])
    work.apply()
    stack(["default"], ports=["nic"])
    assert work.plan() == {"ports.nic": "update"}
    stack([], config_drive=True)
    assert work.apply("--allow-data-loss") == {"servers.db": "replace"}
    db = member.settled("db")["id"]
    assert (member.one("ports", "nic")["device_id"], attached(member, "data")) == (db, [db])
    stack([], ports=["nic"])
    member.delete("servers", db)
    assert work.plan() == {"servers.db": "create"}


def test_an_adopted_server_does_not_lose_the_ports_that_nova_made(member, work, proxy):
    work.stack(**NET)
    work.apply()
    nics = [{"uuid": member.one("networks", "net")["id"]}]
    boot = {"imageRef": member.admin.one("images", "cirros")["id"], "networks": nics}
    id = member.create(
        "servers", name="vm", flavorRef=member.one("flavors", "m1.tiny")["id"], **boot
    )["id"]
    member.settled("vm")
    (port,) = member.list("ports", device_id=id)

    def stack(**server):
        ports = {"nic": {"network": "net", "adopt": port["id"]}}
        work.stack(**NET, ports=ports, servers={"vm": SERVER | {"adopt": True, **server}})

    stack(ports=["nic"])
    work.apply()
    stack(ports=[])
    assert "did not plug in the port 'nic', so Nova may delete it" in work.refused()

    stack(ports=["nic"], config_drive=True)
    member.act("servers", id, lock=None)
    assert "it is locked in Nova" in work.refused("--allow-data-loss")
    member.act("servers", id, unlock=None)
    proxy.once("DELETE", id, lambda request: Reply(403, b"not now"))
    assert "not now" in work.refused("--allow-data-loss")
    assert member.one("ports", "nic")["device_id"] == id
    work.apply("--allow-data-loss")
    assert member.list("ports", device_id=member.settled("vm")["id"])[0]["id"] == port["id"]


def test_the_shorthand_of_an_adopted_server_adopts_what_the_server_has(member, work):
    routed = NET | {"routers": {"r": {"external_network": "public", "subnets": ["net"]}}}
    work.stack(**routed)
    work.apply()
    disk = {"uuid": member.admin.one("images", "cirros")["id"], "volume_size": 1, "boot_index": 0}
    id = member.create(
        "servers",
        name="vm",
        flavorRef=member.one("flavors", "m1.tiny")["id"],
        networks=[{"uuid": member.one("networks", "net")["id"]}] * 2,
        block_device_mapping_v2=[disk | {"source_type": "image", "destination_type": "volume"}],
    )["id"]
    member.settled("vm")
    first, second = (port["id"] for port in member.list("ports", device_id=id))
    (public,) = member.call("network", "GET", "/networks?name=public")
    ip = member.create("floating_ips", floating_network_id=public["id"], port_id=second)["id"]

    def stack(entries=None, **fields):
        server = SERVER | {"adopt": True, "boot_volume": {"size": 1}} | fields
        work.stack(**routed, ports=entries or {}, servers={"vm": server})

    stack(networks=["net"])
    assert "data would be lost in servers.vm" in work.refused()

    named = {"nic": {"network": "net", "adopt": first}}
    stack(named, networks=["net"], ports=["nic"], floating_ip="public")
    adopted = ("servers.vm", "ports.vm-eth0", "ports.nic", "floating_ips.vm", "volumes.vm-boot")
    assert work.apply() == dict.fromkeys(adopted, "adopt")
    ports = {port["name"]: port["id"] for port in member.list("ports", device_id=id)}
    assert ports == {"vm-eth0": second, "nic": first}
    assert [(each["id"], each["port_id"]) for each in member.list("floating_ips")] == [(ip, second)]
    assert (member.names("volumes"), work.plan()) == (["vm-boot"], {})


def test_what_nova_would_refuse_is_found_before_any_server_is_deleted(member, work):
    work.write("disk.raw", "disk")
    images = {"big": {"file": "disk.raw", "min_ram": 4096}}
    work.stack(images=images, servers={"vm": SERVER | {"image": "big", "availability_zone": "nva"}})
    message = work.refused(command="plan")
    assert "the cloud has no zone 'nva'. Did you mean 'nova'?" in message
    assert "the image 'big' has min_ram 4096, and the flavor's ram is 512" in message


def test_a_batch_of_one_takes_servers_down_one_after_the_other(member, work, proxy):
    def stack(**server):
        work.stack(servers={"s${each.key}": {"for_each": 3, "batch": 1} | SERVER | server})

    up = []

    def count_those_that_are_up(request):
        deletes = request.method == "DELETE" and "/servers/" in request.path
        if deletes or b'"resize"' in request.body:
            servers = member.list("servers")
            idle = (s for s in servers if not s["OS-EXT-STS:task_state"])
            up.append(sum(server["status"] == "ACTIVE" for server in idle))

    stack()
    work.apply()
    proxy.rule = count_those_that_are_up
    stack(flavor="m1.small")
    assert set(work.apply().values()) == {"update"}
    stack(flavor="m1.small", user_data="#!/bin/sh")
    assert set(work.apply("--allow-data-loss").values()) == {"replace"}
    assert up == [3] * 6

    refusal = Reply(400, json.dumps({"badRequest": {"message": "not today"}}).encode())
    proxy.rule = lambda request: request.writes and not request.is_for_record and refusal
    stack(flavor="m1.small", user_data="#!/bin/bash")
    assert "0 done, 1 failed, 5 not started" in work.refused("--allow-data-loss")


def test_a_replacement_keeps_ports_and_volumes_and_a_rebuild_the_id_too(member, work):
    def stack(key, **server):
        vm = SERVER | {"networks": ["net"], "volumes": ["data"], "keypair": "k"} | server
        keypairs = {"k": {"public_key": key}}
        work.stack(**NET, keypairs=keypairs, volumes={"data": {"size": 1}}, servers={"vm": vm})

    stack(KEYS[0])
    work.apply()
    first, port = member.one("servers", "vm"), member.one("ports", "vm-eth0")
    stack(KEYS[1])
    assert "data would be lost in servers.vm" in work.refused()
    assert work.apply("--allow-data-loss") == {"keypairs.k": "replace", "servers.vm": "replace"}
    second, same_port = member.settled("vm"), member.one("ports", "vm-eth0")
    assert first["id"] != second["id"] == same_port["device_id"]
    assert (same_port["id"], same_port["fixed_ips"]) == (port["id"], port["fixed_ips"])
    assert attached(member, "data") == [second["id"]]

    stack(KEYS[1], rebuild=True, user_data="echo new-secret")
    assert "new-secret" not in work.run("plan", work.file).out
    assert "data would be lost in servers.vm" in work.refused()
    assert work.apply("--allow-data-loss") == {"servers.vm": "update"}
    log = member.call("compute", "GET", f"/servers/{second['id']}/os-instance-actions")
    assert log[0]["action"] == "rebuild"
    work.lose_database()
    assert work.plan() == {}


def test_a_server_with_accents_in_its_name_boots(member, work):
    work.stack(**NET, servers={"café-網": SERVER | {"networks": ["net"]}})
    work.apply()
    assert member.one("servers", "café-網")["status"] == "ACTIVE"


def test_a_keypair_that_joins_the_stack_does_not_replace_its_servers(member, work):
    member.create("keypairs", name="k", public_key=KEYS[0])
    servers = {"vm": SERVER | {"keypair": "k"}}
    work.stack(servers=servers)
    work.apply()
    work.stack(servers=servers, keypairs={"k": {"public_key": KEYS[0], "adopt": True}})
    assert work.plan() == {"keypairs.k": "adopt"}


def test_a_volume_moves_between_servers_and_grows_in_one_apply(member, work):
    def stack(holder, size):
        servers = {name: SERVER | {"volumes": ["data"] * (name == holder)} for name in "ab"}
        work.stack(volumes={"data": {"size": size}}, servers=servers)

    stack("a", 1)
    work.apply()
    id = member.one("volumes", "data")["id"]
    stack("b", 2)
    assert set(work.apply().values()) == {"update"}
    assert attached(member, "data") == [member.one("servers", "b")["id"]]
    assert [(v["id"], v["size"]) for v in member.list("volumes")] == [(id, 2)]
    stack("b", 1)
    assert "a volume cannot shrink" in work.refused(command="plan")


def test_a_volume_from_a_snapshot_can_have_another_type(admin, work):
    work.stack(
        volume_types={"fast": {"name": admin.name}},
        volumes={"first": {"size": 1}, "copy": {"snapshot": "snap", "type": "fast"}},
        volume_snapshots={"snap": {"volume": "first"}},
    )
    work.apply()
    assert admin.one("volumes", "copy")["volume_type"] == admin.name


def test_a_server_boots_from_a_volume_that_outlives_its_replacement(member, work):
    boot = {"size": 1, "disk_bus": "virtio", "tag": "root"}
    work.stack(servers={"vm": SERVER | {"boot_volume": boot}})
    work.apply()
    volume, server = member.one("volumes", "vm-boot"), member.settled("vm")
    (disk,) = member.call("compute", "GET", f"/servers/{server['id']}/os-volume_attachments")
    assert (server["image"], disk["volumeId"], disk["tag"]) == ("", volume["id"], "root")
    work.stack(servers={"vm": SERVER | {"boot_volume": boot, "config_drive": True}})
    assert work.apply("--allow-data-loss") == {"servers.vm": "replace"}
    assert attached(member, "vm-boot") == [member.settled("vm")["id"]]
    assert member.one("volumes", "vm-boot")["id"] == volume["id"]


def test_an_image_or_flavor_that_goes_or_is_renamed_after_boot_changes_nothing(admin, work):
    def image(name):
        id = admin.create("images", name=name, disk_format="raw", container_format="bare")["id"]
        headers = {"Content-Type": "application/octet-stream"}
        admin.call("image", "PUT", f"/images/{id}/file", data=b"x" * 512, headers=headers)
        admin.update("images", id, os_distro=admin.name)
        return id

    first = image("base")
    flavor = admin.create("flavors", name=admin.name, vcpus=1, ram=77, disk=1)["id"]
    query = {"image": {"os_distro": admin.name, "latest": True}, "flavor": {"min_ram": 2000}}
    servers = {"named": {"image": "base", "flavor": admin.name}, "asked": query}
    servers["keyed"] = SERVER | {"image": "key"}
    work.stack(images={"key": {"name": "base", "existing": True}}, servers=servers)
    work.apply()
    asked = admin.one("servers", "asked")
    assert (asked["image"]["id"], asked["flavor"]["ram"]) == (first, 2048)
    admin.update("images", first, name="base-old")
    image("base")
    admin.delete("flavors", flavor)
    assert work.plan() == {}
    admin.delete("images", first)
    assert work.plan() == {}


def test_a_server_that_cannot_be_scheduled_reports_novas_fault_and_is_made_again(admin, work):
    flavors = {"f": {"name": admin.name, "vcpus": 1, "ram": 64, "disk": 2**30}}
    work.stack(flavors=flavors, servers={"vm": SERVER | {"flavor": "f"}})
    assert "servers.vm: the server is in ERROR: No valid host was found" in work.refused()
    work.stack(servers={"vm": SERVER})
    assert work.apply("--allow-data-loss") == {"servers.vm": "replace", "flavors.f": "delete"}
    assert [server["status"] for server in admin.list("servers")] == ["ACTIVE"]


def test_servers_in_odd_states_are_planned_and_destroyed(admin, work, proxy):
    actions = {"PAUSED": "pause", "SHELVED_OFFLOADED": "shelve", "VERIFY_RESIZE": "migrate"}
    work.stack(servers=dict.fromkeys([*actions, "ERROR"], SERVER))
    work.apply()
    for status, action in actions.items():
        admin.act("servers", admin.one("servers", status)["id"], **{action: None})
    admin.act(
        "servers", admin.one("servers", "ERROR")["id"], **{"os-resetState": {"state": "error"}}
    )
    for status in actions:
        admin.settled(status, status)
    assert work.plan() == {"servers.VERIFY_RESIZE": "update"}

    def migrating(content):
        for server in content["servers"]:
            server |= {"status": "MIGRATING", "OS-EXT-STS:task_state": "migrating"}

    proxy.once("GET", "/servers/detail", lambda request: request.forward().edited(migrating))
    assert work.plan() == {}

    work.stack(servers=dict.fromkeys([*actions, "ERROR"], SMALL))
    message = work.refused(command="plan")
    assert "servers.ERROR: flavor cannot change: the server is in ERROR" in message
    assert "servers.PAUSED: flavor cannot change while the server is paused" in message
    work.stack(servers=dict.fromkeys(actions, SERVER) | {"ERROR": SERVER | {"config_drive": True}})
    work.apply("--target", "servers.ERROR", "--allow-data-loss")
    assert admin.one("servers", "ERROR")["status"] == "ACTIVE"
    work.destroy()
    assert admin.census() == {}


def test_a_timeout_names_the_status_and_the_task(member, work, proxy):
    def stuck(content):
        content["server"] |= {"status": "BUILD", "OS-EXT-STS:task_state": "spawning"}

    def rule(request):
        polls = request.method == "GET" and "/servers/" in request.path
        return polls and "detail" not in request.path and request.forward().edited(stuck)

    proxy.rule = rule
    work.stack(servers={"vm": SERVER | {"timeout": "2s"}})
    assert "timed out after 2 s: status BUILD, task spawning" in work.refused()
    proxy.rule = lambda request: None
    until(lambda: member.one("servers", "vm")["status"] == "ACTIVE")
    assert work.plan() == {}


def test_a_server_in_a_down_cell_blocks_itself_and_what_it_uses(member, work, proxy):
    work.stack(**NET, servers={"vm": SERVER | {"networks": ["net"]}})
    work.apply()

    def stubs(content):
        content["servers"] = [{"id": s["id"], "status": "UNKNOWN"} for s in content["servers"]]

    proxy.rule = lambda r: r.matches("GET", "/servers/detail") and r.forward().edited(stubs)
    shown = work.run("plan", work.file, "--check")
    assert "servers.vm: left as it is: Nova cannot reach the server's cell" in shown.err
    message = work.refused("--allow-data-loss", command="destroy")
    assert "servers.vm: it cannot be changed now" in message
    assert "ports.vm-eth0: servers.vm uses it, and Nova cannot reach" in message
