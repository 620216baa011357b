"""Changes that take several requests, and are broken off between two of them."""

import pytest

from tests.harness.killing import kill_at
from tests.harness.proxy import DROP, Reply
from tests.harness.tenant import until
from tests.openstack.scenes import NET, SERVER, adopt_a_server, attach_a_volume, attached


def test_an_adopted_port_stays_plugged_in_while_another_comes_before_it(member, work, proxy):
    ports = adopt_a_server(member, work) | {"new": {"network": "net"}}
    work.stack(**NET, ports=ports, servers={"vm": SERVER | {"ports": ["new", "nic"]}})
    kill_at(work, proxy, "POST", "/os-interface")
    proxy.once("POST", "/os-interface", lambda request: Reply(503))
    work.apply()
    plugged = member.list("ports", device_id=member.one("servers", "vm")["id"])
    assert {port["id"] for port in plugged} == {
        ports["nic"]["adopt"],
        member.one("ports", "new")["id"],
    }
    assert work.plan() == {}


def test_a_delete_that_lands_after_every_try_timed_out_spares_an_adopted_port(member, work, proxy):
    work.stack(**NET, ports=adopt_a_server(member, work))
    id, held = member.one("servers", "vm")["id"], []

    def late(request):
        if request.matches("DELETE", id):
            held.append(request)
            return Reply(504)
        if request.matches("GET", id) and held:
            held.pop().forward()
            until(lambda: not member.names("servers"))
        return None

    proxy.rule = late
    work.apply("--allow-data-loss")
    assert (member.names("servers"), member.names("ports")) == ([], ["nic"])


def test_an_adopted_port_outlasts_a_delete_that_is_killed_and_taken_back(member, work, proxy):
    ports, id = adopt_a_server(member, work), member.one("servers", "vm")["id"]
    work.stack(**NET, ports=ports)
    kill_at(work, proxy, "DELETE", id)
    work.stack(**NET, ports=ports, servers={"vm": SERVER | {"ports": ["nic"]}})
    work.apply()
    assert member.one("ports", "nic")["device_id"] == id

    # A replacement that takes it over unasked, and is killed at the same point.
    work.stack(**NET, ports=ports, servers={"vm": SERVER | {"config_drive": True}})
    kill_at(work, proxy, "DELETE", id)
    work.apply("--allow-data-loss")
    port = member.one("ports", "nic")
    assert port["id"] == ports["nic"]["adopt"]
    assert port["device_id"] == member.one("servers", "vm")["id"] != id


def test_a_replacement_that_cannot_boot_passes_the_old_servers_port_on(admin, work):
    work.stack(
        **NET, ports={"nic": {"network": "net"}}, servers={"vm": SERVER | {"ports": ["nic"]}}
    )
    work.apply()
    rest = NET | {"ports": {"nic": {"network": "net"}}}
    huge = {"huge": {"name": admin.name, "vcpus": 1, "ram": 64, "disk": 2**30}}
    server = SERVER | {"config_drive": True}
    work.stack(**rest, flavors=huge, servers={"vm": server | {"flavor": "huge"}})
    assert "No valid host" in work.refused("--allow-data-loss")
    work.stack(**rest, servers={"vm": server})
    work.apply("--allow-data-loss")
    assert admin.one("ports", "nic")["device_id"] == admin.one("servers", "vm")["id"]


def test_finishing_a_replacement_takes_nothing_that_others_have_attached_since(member, work, proxy):
    volumes = {"volumes": {"data": {"size": 1}}}
    work.stack(**volumes, servers={"vm": SERVER | {"volumes": ["data"]}})
    work.apply()
    work.stack(**volumes, servers={"vm": SERVER | {"config_drive": True}})
    kill_at(work, proxy, "POST", "/servers", arrives=True)
    member.settled("vm")
    attach_a_volume(member, "vm")
    assert work.apply() == {}
    assert [volume["status"] for volume in member.list("volumes")] == ["in-use"] * 2


def test_ignored_fields_count_until_their_create_is_finished(member, work, proxy):
    rules = {"egress": [], "ingress": [{"protocol": "tcp", "port": 22}]}
    groups = {"g": rules | {"ignore": [*rules]}}
    work.stack(security_groups=groups)
    kill_at(work, proxy, "POST", "/security-groups", arrives=True)
    kill_at(work, proxy, "POST", "/security-group-rules")
    work.write("disk.raw", "disk")
    work.stack(security_groups=groups, images={"disk": {"file": "disk.raw", "ignore": ["file"]}})
    kill_at(work, proxy, "PUT", "/file")
    work.apply()
    (rule,) = member.one("security_groups", "g")["security_group_rules"]
    assert (rule["port_range_min"], member.one("images", "disk")["status"]) == (22, "active")

    member.call("network", "DELETE", f"/security-group-rules/{rule['id']}")
    work.write("disk.raw", "another")
    assert work.plan() == {}


def test_a_replacement_remembers_the_old_servers_volume_until_it_is_made(member, work, proxy):
    work.stack(servers={"vm": SERVER})
    work.apply()
    attach_a_volume(member, "vm")
    work.stack(servers={"vm": SERVER | {"user_data": "#cloud-config"}})
    kill_at(work, proxy, "DELETE", member.one("servers", "vm")["id"], arrives=True)
    until(lambda: not member.names("servers"))
    kill_at(work, proxy, "POST", "/servers")
    proxy.once("POST", "/servers", lambda request: Reply(400, b"not today"))
    assert "not today" in work.refused()
    proxy.once(
        "GET", "/volumes/detail", lambda r: r.forward().edited(lambda c: c["volumes"].clear())
    )
    work.apply()
    (attachment,) = member.one("volumes", "theirs")["attachments"]
    assert attachment["server_id"] == member.one("servers", "vm")["id"]

    member.delete("servers", attachment["server_id"])
    work.apply()
    assert member.one("volumes", "theirs")["attachments"] == []


def test_a_flavor_keeps_what_the_file_leaves_out_across_a_kill(admin, work, proxy):
    flavor = {"name": admin.name, "vcpus": 1, "ram": 64, "disk": 1}
    work.stack(flavors={"own": flavor})
    work.apply()
    specs = {"extra_specs": {"theirs": "yes"}}
    admin.call(
        "compute",
        "POST",
        f"/flavors/{admin.one('flavors', admin.name)['id']}/os-extra_specs",
        specs,
    )
    work.stack(flavors={"own": flavor | {"ram": 128}})
    kill_at(work, proxy, "POST", "/flavors")
    kill_at(work, proxy, "POST", "/os-extra_specs")
    work.apply()
    assert admin.one("flavors", admin.name).items() >= (specs | {"ram": 128}).items()
    assert work.plan() == {}


def test_a_rebuild_is_not_repeated_when_a_later_request_fails(member, work, proxy):
    work.stack(servers={"vm": SERVER | {"rebuild": True}})
    work.apply()
    edit = {"rebuild": True, "user_data": "#cloud-config", "metadata": {"a": "b"}}
    work.stack(servers={"vm": SERVER | edit})
    proxy.once("POST", "/metadata", lambda request: Reply(503))
    work.apply("--allow-data-loss")
    path = f"/servers/{member.one('servers', 'vm')['id']}/os-instance-actions"
    assert [entry["action"] for entry in member.call("compute", "GET", path)] == [
        "rebuild",
        "create",
    ]


def test_a_create_stays_in_doubt_when_the_search_for_it_fails(member, work, proxy):
    work.stack(networks={"net": {}})
    work.apply()
    work.stack(networks={"net": {}}, server_groups={"near": {"policy": "soft-affinity"}})

    def unanswered(request):
        request.forward()
        proxy.once("GET", "/os-server-groups", lambda request: Reply(403, b"closed"))
        return DROP

    proxy.once("POST", "/os-server-groups", unanswered)
    assert "cannot tell whether it was made" in work.refused()
    work.destroy()
    assert member.census() == {}


def test_a_second_try_accepts_the_image_that_the_first_one_offered(admin, work, proxy):
    other = admin.create("projects", name=f"{admin.name}-other", domain_id="default")["id"]
    work.write("disk.raw", "disk")
    work.stack(images={"disk": {"file": "disk.raw", "members": [other]}})
    proxy.once("POST", "/members", lambda request: request.forward() and Reply(500))
    work.apply()
    path = f"/images/{admin.one('images', 'disk')['id']}/members/{other}"
    assert admin.call("image", "GET", path)["status"] == "accepted"
    assert work.plan() == {}

    admin.call("image", "PUT", path, {"status": "pending"})  # as a run that is killed leaves it
    assert work.apply() == {"images.disk": "update"}
    assert admin.call("image", "GET", path)["status"] == "accepted"


def test_a_volume_whose_attachment_got_no_answer_can_move_to_another_server(member, work, proxy):
    def stack(server):
        work.stack(
            servers={"a": SERVER, "b": SERVER},
            volumes={"data": {"size": 1}},
            volume_attachments={"data": {"server": server, "volume": "data"}},
        )

    stack("a")
    kill_at(work, proxy, "POST", "/os-volume_attachments", arrives=True)
    stack("b")
    assert work.apply() == {"volume_attachments.data": "replace"}
    assert (attached(member, "a"), attached(member, "b")) == (set(), {"data"})


@pytest.mark.parametrize("then", ["another address", "no port"])
def test_an_association_that_got_no_answer_gives_up_its_port(member, work, proxy, then):
    def stack(address, **ports):
        work.stack(
            **NET,
            routers={"r": {"external_network": "public", "subnets": ["net"]}},
            floating_ips={"a": {"network": "public"}, "b": {"network": "public"}},
            ports=ports,
            floating_ip_associations={"x": {"address": address, "port": "p"}} if ports else {},
        )

    stack("a")
    work.apply()
    ids = {key: work.show()["resources"][f"floating_ips.{key}"]["id"] for key in "ab"}
    stack("a", p={"subnet": "net"})
    kill_at(work, proxy, "PUT", ids["a"], arrives=True)
    stack("b", **({"p": {"subnet": "net"}} if then == "another address" else {}))
    work.apply()
    associated = [each["id"] for each in member.list("floating_ips") if each["port_id"]]
    assert associated == ([ids["b"]] if then == "another address" else [])
    assert work.plan() == {}
