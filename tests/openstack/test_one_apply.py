"""Fields that the API couples, clouds that lack something, and values that only look different."""

import base64

import pytest

from tests.harness.proxy import DROP, Reply
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import NET, SERVER, attached


def routed(work, **subnet):
    work.stack(
        networks=NET["networks"],
        subnets={"net": NET["subnets"]["net"] | subnet},
        routers={"r": {"external_network": "public", "subnets": ["net"]}},
        ports={"p": {"network": "net", "addresses": ["10.0.0.50"]}},
        floating_ips={"f": {"network": "public", "port": "p"}},
    )


def router_address(api):
    ports = api.list("ports", device_id=api.one("routers", "r")["id"])
    (floating,) = api.list("floating_ips")
    assert floating["port_id"] == api.one("ports", "p")["id"]
    return [ip["ip_address"] for port in ports for ip in port["fixed_ips"]]


def test_a_new_gateway_never_cuts_the_subnet_off(member, work, proxy):
    routed(work)
    work.apply()
    routed(work, gateway="10.0.0.50")
    assert "has 10.0.0.50, so the router cannot take it" in work.refused()

    routed(work, gateway="10.0.0.100")
    proxy.once("PUT", member.one("subnets", "net")["id"], lambda request: Reply(400))
    assert "again" not in work.refused().splitlines()[-1]
    assert router_address(member) == ["10.0.0.1"]

    work.apply()
    assert (router_address(member), work.plan()) == (["10.0.0.100"], {})


def test_a_subnet_that_cannot_be_replaced_is_put_back_on_its_router(member, work, proxy):
    routed(work)
    work.apply()
    old = member.one("subnets", "net")["id"]
    routed(work, cidr="10.0.0.0/23")
    proxy.once("DELETE", old, lambda request: Reply(403, b"policy forbids it"))
    assert "policy forbids it" in work.refused()
    assert router_address(member) == ["10.0.0.1"]
    assert member.one("ports", "p")["fixed_ips"] == [{"subnet_id": old, "ip_address": "10.0.0.50"}]

    work.elsewhere().apply()
    assert (member.one("subnets", "net")["cidr"], work.plan()) == ("10.0.0.0/23", {})
    assert router_address(member) == ["10.0.0.1"]


def test_a_volume_that_cannot_be_replaced_is_attached_again(member, work, proxy):
    servers = {"vm": SERVER | {"volumes": ["data"]}}
    work.stack(volumes={"data": {"size": 1}}, servers=servers)
    work.apply()
    work.stack(volumes={"data": {"size": 1, "image": "cirros"}}, servers=servers)
    proxy.once("DELETE", f"/volumes/{member.one('volumes', 'data')['id']}", lambda r: Reply(403))
    work.refused()
    assert attached(member, "vm") == {"data"}
    work.stack(volumes={"data": {"size": 1}}, servers=servers)
    work.apply()
    assert (attached(member, "vm"), work.plan()) == ({"data"}, {})


def test_address_pairs_follow_a_new_mac(admin, work):
    for mac in ("fa:16:3e:00:09:01", "fa:16:3e:00:09:02"):
        port = {"network": "net", "mac_address": mac, "allowed_address_pairs": ["10.0.0.200"]}
        work.stack(**NET, ports={"p": port})
        work.apply()
        (pair,) = admin.one("ports", "p")["allowed_address_pairs"]
        assert (pair["mac_address"], work.plan()) == (mac, {})


def test_a_volume_type_and_its_limits_come_and_go_together(admin, work):
    limit = f"volumes_{admin.name}"
    quota = {"project": admin.name, "volume": {"volumes": 7}}
    work.stack(volume_types={admin.name: {}}, quotas={"q": quota | {"volume": {limit: 5}}})
    work.apply()
    assert admin.call("volume", "GET", f"/os-quota-sets/{admin.project}")[limit] == 5
    work.stack(quotas={"q": quota})
    work.apply()
    assert (admin.find("volume_types", admin.name), work.plan()) == (None, {})


def test_a_keys_comment_changes_nothing(member, work):
    bare = " ".join(KEYS[0].split()[:2])
    member.create("keypairs", name="me", public_key=bare)
    for comment, expected in (("me@laptop", "adopt"), ("me@desktop", None)):
        key = {"public_key": f"{bare} {comment}", "adopt": True}
        work.stack(keypairs={"me": key}, servers={"vm": SERVER | {"keypair": "me"}})
        assert work.plan().get("keypairs.me") == expected
        assert work.apply().get("servers.vm") == (expected and "create")


def test_a_keypair_can_be_named_as_an_email_address(member, work):
    work.stack(keypairs={"k": {"name": "me@example.org", "public_key": KEYS[0]}})
    work.apply()
    assert member.names("keypairs") == ["me@example.org"]


def test_a_server_is_adopted_with_the_very_file_that_it_was_made_from(admin, work):
    content = "\ufeff#ps1\r\nhostname\r\n".encode()
    (work.folder / "boot.ps1").write_bytes(content)
    image = admin.request("image", "GET", "/images?name=cirros").json()["images"][0]
    flavors = admin.call("compute", "GET", "/flavors")
    flavor = next(each["id"] for each in flavors if each["name"] == SERVER["flavor"])
    made = {"imageRef": image["id"], "flavorRef": flavor, "networks": "none"}
    admin.create("servers", name="vm", user_data=base64.b64encode(content).decode(), **made)
    admin.settled("vm")
    work.stack(servers={"vm": SERVER | {"adopt": True, "user_data": {"file": "boot.ps1"}}})
    assert (work.apply(), work.plan()) == ({"servers.vm": "adopt"}, {})


def test_another_projects_community_image_is_found_by_its_id(admin, member, work):
    work.write("i.raw", "x" * 512)
    work.stack(images={admin.name: {"file": "i.raw", "visibility": "community"}})
    work.apply()
    (image,) = admin.request("image", "GET", f"/images?name={admin.name}&visibility=all").json()[
        "images"
    ]
    work.stack(cloud="member", volumes={"v": {"size": 1, "image": admin.name}}, name="user")
    assert "give its id" in work.refused(status=2)
    work.stack(cloud="member", volumes={"v": {"size": 1, "image": image["id"]}}, name="user")
    work.apply()
    assert member.one("volumes", "v")["volume_image_metadata"]["image_id"] == image["id"]
    admin.delete("images", image["id"])


@pytest.fixture
def as_older_ovn(proxy):
    def lacking(content):
        absent = ("extraroute-atomic", "l3-ha", "dvr")
        content["extensions"] = [e for e in content["extensions"] if e["alias"] not in absent]

    def rule(request):
        if request.path.endswith("_extraroutes") or b'"ha"' in (request.body or b""):
            return Reply(400)
        return request.matches("GET", "/extensions") and request.forward().edited(lacking)

    proxy.rule = rule


def test_a_router_needs_neither_atomic_routes_nor_ha(member, work, as_older_ovn):
    for numbers in ((1, 2), (2, 3), ()):
        routes = [{"destination": f"10.{n}.0.0/24", "nexthop": "10.0.0.9"} for n in numbers]
        work.stack(**NET, routers={"r": {"subnets": ["net"], "routes": routes, "ha": False}})
        work.apply()
        assert sorted(member.one("routers", "r")["routes"], key=str) == routes
    work.stack(**NET, routers={"r": {"subnets": ["net"]}, "other": {"ha": True}})
    assert "lacks the extension 'l3-ha'" in work.refused()


def test_a_router_that_is_found_without_its_gateway_is_finished(member, work, proxy):
    def half_made(request):
        request.forward()
        member.update("routers", member.one("routers", "r")["id"], external_gateway_info={})
        return DROP

    proxy.once("POST", "/routers", half_made)
    work.stack(routers={"r": {"external_network": "public"}})
    work.apply()
    assert member.one("routers", "r")["external_gateway_info"]
