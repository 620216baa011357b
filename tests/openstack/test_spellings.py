"""Values that only look different replace nothing."""

import base64
import gzip

from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import SERVER


def spelled(api, other):
    def either(one, two):
        return two if other else one

    cirros, public = api.admin.one("images", "cirros"), api.admin.one("networks", "public")
    rules = [
        either({"protocol": "tcp", "port": 22}, {"protocol": 6, "port": "22-22"}),
        either({"protocol": "udp"}, {"protocol": "UDP", "port": "1-65535", "remote": "0.0.0.0/0"}),
        {"protocol": either("icmp", 1), "remote": either("10.0.0.1", "10.0.0.1/32")},
        {"remote": either("2001:db8::/32", "2001:0DB8:0::/32")} | either({}, {"ethertype": "IPv6"}),
    ]
    boot = either({"device_name": "vda"}, {"device_name": "/dev/vda", "device_type": "disk"})
    server = {
        "image": either("cirros", cirros["id"]),
        "flavor": either("m1.tiny", api.one("flavors", "m1.tiny")["id"]),
        "boot_volume": {"size": 1} | boot | either({}, {"delete_on_termination": False}),
        "keypair": "key",
        "networks": ["net"],
    }
    same_anyway = {"availability_zone": "nova", "config_drive": False, "user_data": ""}
    return {
        "networks": {
            "net": either({}, {"project": api.name, "provider": {"type": "VXLAN"}}),
        },
        "subnets": {
            "v6": {"network": "net", "cidr": either("2001:db8:1::/64", "2001:DB8:1:0::/64")}
        },
        "routers": {"r": either({}, {"ha": False, "availability_zone_hints": []})},
        "floating_ips": {"ip": {"network": either("public", public["id"])}},
        "security_groups": {"g": {"ingress": rules}},
        "keypairs": {"key": {"public_key": either(KEYS[0], KEYS[0].replace(" test", "\r\n"))}},
        "flavors": {
            api.name: {"vcpus": 1, "ram": 64}
            | either({}, {"disk": 0, "swap": 0, "ephemeral": 0, "public": True, "extra_specs": {}})
        },
        "servers": {"vm": server | either({}, same_anyway)},
    }


def test_no_other_spelling_of_a_value_is_a_change(admin, work):
    work.stack(**spelled(admin, other=False))
    work.apply()
    work.stack(**spelled(admin, other=True))
    assert work.plan() == {}


def test_a_raw_file_reaches_the_server_unchanged(admin, work):
    script = "\ufeff#ps1\r\necho $${x} ${var.y}\r\n".encode()
    files = {
        "text": script,
        "latin": "é".encode("latin-1"),
        "packed": gzip.compress(script, mtime=1),
    }
    for name, content in files.items():
        (work.folder / name).write_bytes(content)
    work.stack(servers={n: SERVER | {"user_data": {"file": n, "raw": True}} for n in files})
    work.apply()
    for name, content in files.items():
        assert base64.b64decode(admin.one("servers", name)["OS-EXT-SRV-ATTR:user_data"]) == content

    (work.folder / "packed").write_bytes(gzip.compress(script, mtime=2))
    assert work.plan() == {}
    (work.folder / "packed").write_bytes(gzip.compress(b"other"))
    (work.folder / "text").write_bytes(script.replace(b"\r", b""))
    assert work.plan() == {"servers.packed": "replace", "servers.text": "replace"}


def test_a_config_drive_that_is_forced_on_a_server_is_no_change(member, work):
    work.write("i.raw", "x" * 512)
    image = {"file": "i.raw", "properties": {"img_config_drive": "mandatory"}}
    work.stack(images={"i": image}, servers={"vm": SERVER | {"image": "i", "config_drive": False}})
    work.apply()
    assert (member.one("servers", "vm")["config_drive"], work.plan()) == ("True", {})
