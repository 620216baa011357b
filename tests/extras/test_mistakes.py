"""The mistakes that need no cloud, and the spellings of DNS values."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trueup.openstack.dns.values import canonical

BASE = {
    "subnets": {"s": {"network": "n", "cidr": "10.0.0.0/24"}},
    "load_balancers": {"a": {"subnet": "s"}, "b": {"subnet": "s"}},
    "lb_pools": {"udp": {"load_balancer": "a", "protocol": "udp"}},
    "lb_listeners": {"web": {"load_balancer": "a", "protocol": "http", "port": 80}},
    "dns_zones": {"z": {"name": "example.org", "email": "a@b.example"}},
    "dns_records": {"www": {"zone": "z", "type": "A", "values": ["10.0.0.1"]}},
}
LISTENER = {"load_balancer": "a", "protocol": "tcp", "port": 81}
POOL = {"load_balancer": "a", "protocol": "tcp"}
RECORD = {"zone": "z", "type": "A", "values": ["10.0.0.1"]}
MISTAKES = [
    ("load_balancers", {}, "give a `subnet`"),
    (
        "load_balancers",
        {"subnet": "s", "vip_address": "10.1.0.1"},
        "outside the subnet",
    ),
    ("load_balancers", {"subnet": "s", "floating_ip": "public"}, "in a router's `subnets`"),
    ("load_balancers", {"subnet": "s", "project": "other"}, "in its block's project"),
    ("lb_listeners", LISTENER | {"port": 80}, "TCP port 80 is also taken"),
    ("lb_listeners", LISTENER | {"port": 70000}, "65535"),
    ("lb_listeners", LISTENER | {"pool": "udp"}, "cannot have a pool for `udp`"),
    ("lb_listeners", LISTENER | {"load_balancer": "b", "pool": "udp"}, "another load balancer"),
    ("lb_listeners", LISTENER | {"protocol": "terminated_https"}, "needs a `default_tls"),
    ("lb_listeners", LISTENER | {"allowed_cidrs": None}, "let anyone connect"),
    ("lb_pools", POOL | {"members": [{"port": 80}]}, "either a `server` or an `address`"),
    ("lb_pools", POOL | {"monitor": {"type": "tcp", "path": "/"}}, "is for `http`"),
    ("lb_policies", {"listener": "web", "action": "redirect_to_url"}, "needs a `redirect_url`"),
    ("dns_zones", {"name": "no dots"}, "not a domain"),
    ("dns_zones", {"name": "EXAMPLE.org."}, "is also taken"),
    ("dns_records", RECORD | {"values": ["::1"]}, "not an IPv4 address"),
    ("dns_records", RECORD | {"values": []}, "at least one"),
    ("dns_records", RECORD | {"name": "www.other.org."}, "not in the zone example.org"),
    ("dns_records", RECORD | {"name": "WWW.example.org."}, "is also taken"),
    ("dns_records", RECORD | {"name": "www", "type": "CNAME", "values": ["a"]}, "overlaps the A"),
    ("dns_records", RECORD | {"type": "MX", "values": ["mail"]}, "10 mail.example.org"),
    ("dns_records", RECORD | {"type": "CAA", "values": ["ca.example"]}, "0 issue ca.example.org"),
    ("dns_records", RECORD | {"type": "SSHFP", "values": ["4 2 xyz"]}, "4 2 FINGERPRINT"),
    ("dns_records", RECORD | {"type": "SRV", "values": ["0 5 443 a"]}, "`_sip._tcp`"),
    ("object_containers", {"metadata": {"temp-url-key": "1"}}, "would refuse 'temp-url-key'"),
    ("key_secrets", {"value": "abcd", "generate": 8}, "either a `value` or `generate`"),
    (
        "key_containers",
        {"type": "rsa", "secret_refs": [{"name": "a", "secret": "a"}]},
        "public_key",
    ),
    ("object_containers", {"metadata": {"a_b": "1"}}, "would refuse 'a_b'"),
    ("objects", {"container": "c", "file": "missing"}, "cannot read"),
    ("shares", {"protocol": "nfs", "size": 1, "access": [{"to": "10.0.0.1/24"}]}, "host bits"),
    ("shares", {"protocol": "nfs", "size": 1, "access": [{"to": "anna"}]}, "give its `type`"),
    ("application_credentials", {"roles": []}, "all of your roles"),
]


@pytest.mark.parametrize(("kind", "fields", "words"), MISTAKES, ids=[each[2] for each in MISTAKES])
def test_a_mistake_is_found_with_its_place(work, kind, fields, words):
    work.stack(**BASE | {kind: BASE.get(kind, {}) | {"wrong": fields}})
    lines = work.run("validate", work.file, status=2).err.splitlines()
    assert any(line.startswith("stack.yaml:") and words in line for line in lines), lines


@pytest.mark.parametrize("value", ['0 issue "ca.example"', "0  issue ca.example "])
def test_a_caa_value_is_spelled_as_designate_takes_it(value):
    assert canonical("CAA", value, None) == "0 issue ca.example"


@given(st.text(max_size=600))
def test_a_text_has_one_spelling_however_often_it_is_read_back(text):
    assert canonical("TXT", spelled := canonical("TXT", text, None), None) == spelled
