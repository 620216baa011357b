"""Designate's kinds, credentials, port forwardings and volume attachments."""

from tests.harness.tenant import until
from tests.openstack.samples.ground import only
from trueup.testing.scenario import Edit, Sample

_TEXT = {"description": lambda text: text.startswith("für dich")}


def below(api, work):
    return {
        "dns_zones": {
            key: {"name": f"{key}.{api.name}.example", "email": "a@b.example"} for key in "ab"
        },
        "floating_ips": {key: {"network": "public"} for key in "ab"},
        "volumes": {key: {"size": 1} for key in "ab"},
    }


def samples(api, id, folder):
    return _designate(api) | _keystone(api) | _joins(api, id)


def _designate(api):
    def record_url(raw):
        return f"/zones/{raw['zone_id']}/recordsets/{raw['id']}"

    zone = f"b.{api.name}.example"
    return {
        "dns_zones": Sample(
            {"name": f"Sample.{api.name}.example.", "email": "a@b.example"},
            {"name": f"sample.{api.name}.example.", "status": "ACTIVE"},
            lambda: only(
                each for each in api.list("dns_zones") if each["name"].startswith("sample")
            ),
            lambda raw: api.delete("dns_zones", raw["id"]),
            [
                Edit(
                    {"name": f"sample2.{api.name}.example"},
                    {"name": f"sample2.{api.name}.example."},
                    "replace",
                ),
                Edit(
                    {"email": "c@d.example", "ttl": 60, "description": "für dich"},
                    {"email": "c@d.example", "ttl": 60} | _TEXT,
                ),
            ],
            lambda raw: api.call("dns", "PATCH", f"/zones/{raw['id']}", {"ttl": 99}),
        ),
        "dns_records": Sample(
            {"zone": "a." + zone[2:], "type": "aaaa", "values": ["2001:DB8:0::1"]},
            {"name": f"sample.a.{api.name}.example.", "records": ["2001:db8::1"]},
            lambda: only(api.recordsets()),
            lambda raw: api.remove("dns", record_url(raw)),
            [
                Edit(
                    {
                        "zone": zone,
                        "name": "@",
                        "type": "MX",
                        "values": ["10 mail", "20 mx.other.example"],
                    },
                    {"name": f"{zone}.", "records": [f"10 mail.{zone}.", "20 mx.other.example."]},
                    "replace",
                ),
                Edit(
                    {
                        "name": f"{zone.upper()}.",
                        "values": ["20 MX.other.example.", f"10 mail.{zone}"],
                    },
                    {},
                    None,
                ),
                Edit(
                    {"name": f"_dmarc.{zone}", "type": "TXT", "values": ['v=1; "a" b', "x" * 300]},
                    {"records": [r'"v=1; \"a\" b"', f'"{"x" * 253}" "{"x" * 47}"']},
                    "replace",
                ),
                Edit(
                    {"values": ["a b"], "ttl": 60, "description": "für dich"},
                    {"records": ['"a b"'], "ttl": 60} | _TEXT,
                ),
            ],
            lambda raw: api.call("dns", "PUT", record_url(raw), {"records": ["other"]}),
        ),
    }


def _keystone(api):
    rule = {"service": "compute", "method": "GET", "path": "/v2.1/servers"}
    keys = f"/users/{api.user}/credentials/OS-EC2"
    return {
        "application_credentials": Sample(
            {"secret": "first secret", "roles": ["member"]},
            {"roles": [{"name": "member"}, {"name": "reader"}]},
            lambda: only(api.credentials("application")),
            lambda raw: api.call(
                "identity", "DELETE", f"/users/{api.user}/application_credentials/{raw['id']}"
            ),
            [
                Edit({"roles": ["reader", "member"]}, {}, None),
                Edit({"roles": ["reader"]}, {"roles": [{"name": "reader"}]}, "replace"),
                Edit({"secret": "second secret"}, {}, "replace"),
                Edit(
                    {
                        "name": "é",
                        "description": "für dich",
                        "access_rules": [rule],
                        "expires_at": "2099-01-01",
                        "unrestricted": True,
                    },
                    {"name": "é", "access_rules": [rule], "unrestricted": True} | _TEXT,
                    "replace",
                ),
            ],
            never_empty=["roles"],
        ),
        "ec2_credentials": Sample(
            {},
            {"tenant_id": api.project, "secret": bool},
            lambda: only(each | {"id": each["access"]} for each in api.credentials("ec2")),
            lambda raw: api.call("identity", "DELETE", f"{keys}/{raw['id']}"),
            [
                Edit({"access": api.name}, {"access": api.name}, "replace"),
                Edit({"secret": "a secret key"}, {"secret": "a secret key"}),
            ],
        ),
    }


def _joins(api, id):
    def forwarding():
        for key in "ab":
            path = f"/floatingips/{id(f'floating_ips.{key}')}/port_forwardings"
            if raw := only(api.call("network", "GET", path)):
                return raw | {"url": f"{path}/{raw['id']}"}
        return None

    def attachment():
        held = (each for volume in api.list("volumes") for each in volume["attachments"])
        return only(each | {"id": each["attachment_id"]} for each in held)

    def detach(raw):
        api.call(
            "compute",
            "DELETE",
            f"/servers/{raw['server_id']}/os-volume_attachments/{raw['volume_id']}",
        )
        until(lambda: not api.one("servers", "b")["os-extended-volumes:volumes_attached"])
        api.available("b")

    numbers = {"protocol": "udp", "external_port": 53, "internal_port": 5353}
    return {
        "port_forwardings": Sample(
            {
                "floating_ip": id("floating_ips.a"),
                "external_port": 2222,
                "port": "a",
                "internal_port": 22,
            },
            {"protocol": "tcp", "external_port": 2222, "internal_ip_address": "10.0.2.11"},
            forwarding,
            lambda raw: api.call("network", "DELETE", raw["url"]),
            [
                Edit(
                    {"floating_ip": id("floating_ips.b"), "port": "b"},
                    {"internal_ip_address": "10.0.2.12"},
                    "replace",
                ),
                Edit({"internal_ip_address": "10.0.2.13"}, {"internal_ip_address": "10.0.2.13"}),
                Edit(numbers | {"description": "für dich"}, numbers | _TEXT),
            ],
            lambda raw: api.call(
                "network", "PUT", raw["url"], {"port_forwarding": {"internal_port": 1}}
            ),
        ),
        "volume_attachments": Sample(
            {"server": "a", "volume": "a"},
            {"server_id": id("servers.a"), "volume_id": id("volumes.a")},
            attachment,
            detach,
            [
                Edit({"server": "b"}, {"server_id": id("servers.b")}, "replace"),
                Edit({"volume": "b"}, {"volume_id": id("volumes.b")}, "replace"),
            ],
        ),
    }
