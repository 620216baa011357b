"""The fields that the scenario cannot edit, and those that must outlast a replacement."""

import base64
import email
import gzip

import pytest

from trueup.openstack.provider import provider

NETWORKS = {"networks": {"lan": {}}}


def addresses(tenant, port):
    return sorted(ip["ip_address"] for ip in tenant.one("ports", port)["fixed_ips"])


def test_addresses_by_subnet_outlast_a_new_subnet_and_a_new_port(member, work):
    def write(second):
        cidrs = {"a": "10.1.0.0/24", "b": second, "unused": "10.9.0.0/24"}
        subnets = {key: {"network": "lan", "cidr": cidr} for key, cidr in cidrs.items()}
        subnets["v6"] = {"network": "lan", "cidr": "fd00::/64", "ipv6_mode": "slaac"}
        fixed = [{"subnet": "b"}, {"subnet": "a"}, {"subnet": "v6"}]
        port = {"fixed_ips": fixed, "mac_address": "fa:16:3e:00:00:01"}
        note = {"note": {"description": "${ports.p.fixed_ips.1.address}"}}
        work.stack(**NETWORKS, subnets=subnets, ports={"p": port}, security_groups=note)

    write("10.2.0.0/24")
    work.apply()
    first, second, automatic = addresses(member, "p")
    assert (first[:5], second[:5], automatic[:5]) == ("10.1.", "10.2.", "fd00:")
    assert member.one("security_groups", "note")["description"].startswith(f"{second} ")

    write("10.3.0.0/24")
    updated = dict.fromkeys(("ports.p", "security_groups.note"), "update")
    assert work.apply() == {"subnets.b": "replace"} | updated
    held = addresses(member, "p")
    assert (held[0], held[1][:5], held[2]) == (first, "10.3.", automatic)

    work.apply("--replace", "ports.p")
    assert addresses(member, "p") == held
    assert work.plan() == {}


def test_a_binding_profile_keeps_the_keys_of_others(admin, work):
    (role,) = admin.request("identity", "GET", "/roles?name=service").json()["roles"]
    admin.call(
        "identity", "PUT", f"/projects/{admin.project}/users/{admin.user}/roles/{role['id']}"
    )
    admin.login()
    own = {"capabilities": ["switchdev"], "vlan": 7, "fast": True}
    work.stack(**NETWORKS, ports={"p": {"network": "lan", "binding_profile": own}})
    work.apply()
    port = admin.one("ports", "p")
    assert port["binding:profile"] == own
    admin.update("ports", port["id"], **{"binding:profile": own | {"pci_slot": "0000:0a:00.1"}})
    assert work.plan() == {}

    work.stack(**NETWORKS, ports={"p": {"network": "lan", "binding_profile": {"vlan": 8}}})
    work.apply()
    assert admin.one("ports", "p")["binding:profile"] == {"vlan": 8, "pci_slot": "0000:0a:00.1"}


def test_a_dns_name_that_neutron_drops_fails_the_apply(member, work):
    named = {"network": "public", "dns_name": "www", "dns_domain": "example.org."}
    work.stack(floating_ips={"www": named})
    assert "Neutron dropped its `dns_name`" in work.refused()
    work.stack(floating_ips={"www": {"network": "public"}})
    work.apply()
    assert (work.plan(), len(member.list("floating_ips"))) == ({}, 1)


def test_parts_are_sent_as_gzipped_mime_and_hints_reach_the_schedulers(admin, work, proxy):
    script = "#!/bin/sh\necho é ${networks.lan.id}\n"
    work.write("setup.sh", script)
    big = "#cloud-config\n" + "# more than Nova takes\n" * 4000
    config = {"content": big, "type": "text/cloud-config", "merge_type": "list(append)+dict()"}
    server = {"image": "cirros", "flavor": "m1.tiny", "user_data": [config, {"file": "setup.sh"}]}

    def write(hint, **more):
        hinted = {"scheduler_hints": {"rack": hint}}
        work.stack(
            **NETWORKS, servers={"s": server | hinted | more}, volumes={"v": {"size": 1} | hinted}
        )

    write(["a"])
    assert "over Nova's 65535 bytes" in work.refused(status=2)
    write(["a"], gzip_user_data=True)
    sent = []
    proxy.once("POST", "/volumes", lambda request: sent.append(request.body))
    work.apply()

    made = admin.one("servers", "s")
    data = gzip.decompress(base64.b64decode(made["OS-EXT-SRV-ATTR:user_data"]))
    first, second = email.message_from_bytes(data).get_payload()
    assert (first.get_content_type(), first["Merge-Type"]) == (config["type"], config["merge_type"])
    assert first.get_payload(decode=True).decode() == big
    network = admin.one("networks", "lan")["id"]
    assert second.get_payload(decode=True).decode() == f"#!/bin/sh\necho é {network}\n"
    newer = {"OpenStack-API-Version": "compute 2.100"}
    shown = admin.call("compute", "GET", f"/servers/{made['id']}", headers=newer)
    assert shown["scheduler_hints"] == {"rack": ["a"]}
    assert b'"OS-SCH-HNT:scheduler_hints": {"rack": ["a"]}' in sent[0]
    assert work.plan() == {}
    write(["b"], gzip_user_data=True)
    assert work.plan() == {"servers.s": "replace", "volumes.v": "replace"}


def test_a_role_that_a_project_inherits_lets_the_stack_make_a_volume_there(admin, work):
    grant = {"user": admin.name, "role": "member", "project": "top", "inherited": True}
    work.stack(
        projects={
            "top": {"name": f"{admin.name}-top"},
            "leaf": {"name": f"{admin.name}-leaf", "parent": "top"},
        },
        role_assignments={"me": grant},
        volumes={"v": {"size": 1, "project": "leaf"}},
    )
    work.apply()
    leaf = admin.one("projects", f"{admin.name}-leaf")["id"]
    assert len(admin.list("volumes", all_tenants=1, project_id=leaf)) == 1
    assert work.plan() == {}
    work.destroy()


def test_a_plain_grant_has_the_identity_that_stored_ledgers_hold():
    grant = {"project": "p", "user": "u", "role": "r"}
    assert provider.kinds["role_assignments"].identity(grant) == '["p", null, "u", null, "r"]'


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        ("ports", {"network": "n", "fixed_ips": [{}]}, "give a `subnet`, an `address` or both"),
        ("ports", {"subnet": "s", "fixed_ips": [{"subnet": "s"}]}, "either `subnet` or"),
        ("ports", {"network": "n", "dhcp_options": [{"name": "a", "value": "b"}] * 2}, "twice"),
        ("routers", {"external_fixed_ips": [{"address": "10.0.0.1"}]}, "`external_network`"),
        ("floating_ips", {"network": "n", "dns_name": "a"}, "give both"),
        ("images", {"url": "http://a/b", "checksum": "md5:00"}, "ALGORITHM:DIGITS"),
        (
            "images",
            {"url": "http://a/b", "sha256": "0" * 64, "import_method": "web-download"},
            "trueup never sees the data",
        ),
        ("role_assignments", {"user": "u", "role": "r", "system": False}, "give either `project`"),
        ("volume_types", {"public": True, "projects": ["p"]}, "is for every project"),
        ("servers", {"image": "i", "flavor": "f", "scheduler_hints": {"group": "g"}}, "instead"),
        ("servers", {"image": "i", "flavor": "f", "user_data": [{"contents": "x"}]}, "contents"),
        (
            "servers",
            {"image": "i", "flavor": "f", "user_data": [{"content": "x", "type": "a\nb: c"}]},
            "type",
        ),
    ],
)
def test_a_mistake_in_one_is_found_offline(work, kind, fields, message):
    work.stack(**{kind: {"a": fields}})
    assert message in work.run("validate", work.file, status=2).err
