"""What a service would refuse is refused before anything is deleted to make way for it."""

import pytest
import yaml

from tests.files.reading import read
from tests.openstack.scenes import SERVER
from trueup.model.errors import InputError

V4, V6 = ({"network": "n", "cidr": cidr} for cidr in ("10.0.0.0/24", "fd00::/64"))


def pools(*ranges):
    return {"allocation_pools": [{"start": f"10.0.0.{a}", "end": f"10.0.0.{b}"} for a, b in ranges]}


def check(folder, **kinds):
    (file := folder / "s.yaml").write_text(yaml.safe_dump({"stack": "s", "openstack": kinds}))
    return read(file)


@pytest.mark.parametrize(
    ("kind", "fields", "said"),
    [
        ("servers", SERVER | {"metadata": {"example.org/role": "x"}}, "refuse 'example.org/role'"),
        ("servers", SERVER | {"tags": ["team/blue"]}, "refuse 'team/blue'"),
        ("servers", SERVER | {"tags": ["x" * 61]}, "up to 60"),
        ("servers", SERVER | {"tags": [f"t{n}" for n in range(51)]}, "at most 50"),
        ("servers", SERVER | {"name": "web "}, "no space at either end"),
        ("servers", SERVER | {"description": "two\nlines"}, "one line"),
        ("flavors", {"vcpus": 1, "ram": 1, "extra_specs": {"a/b": "c"}}, "refuse 'a/b'"),
        ("flavors", {"vcpus": 1, "ram": 1, "id": "a:b"}, "refuse 'a:b'"),
        ("keypairs", {"name": "me+you", "public_key": "ssh-rsa AAAA"}, "refuse 'me+you'"),
        ("aggregates", {"availability_zone": "a:b"}, "without `:`"),
        ("volumes", {"size": 1, "metadata": {"größe": "1"}}, "refuse 'größe'"),
        ("projects", {"tags": ["a,b"]}, "refuse 'a,b'"),
        ("networks", {"tags": [f"t{n}" for n in range(51)]}, "at most 50"),
        ("subnets", V4 | {"gateway": "10.0.0.255"}, "broadcast"),
        ("subnets", V4 | {"gateway": "10.0.0.5"} | pools((2, 9)), "must leave out the gateway"),
        ("subnets", V4 | pools((9, 2)), "ends before its start"),
        ("subnets", V4 | pools((2, 9), (9, 20)), "two pools overlap at 10.0.0.9"),
        ("subnets", V4 | {"dns": ["2001:db8::1"]}, "not IPv4"),
        ("subnets", V6 | {"cidr": "fd00::/80", "ipv6_mode": "slaac"}, "needs a /64"),
        ("subnets", V6 | {"ipv6_mode": "slaac", "dhcp": False}, "`dhcp: false`"),
    ],
)
def test_it_is_a_mistake(tmp_path, kind, fields, said):
    with pytest.raises(InputError) as raised:
        check(tmp_path, **{kind: {"x": fields}})
    assert said in str(raised.value)


@pytest.mark.parametrize(("specs", "allowed"), [({"multiattach": "<is> True"}, True), ({}, False)])
def test_a_volumes_type_says_whether_two_servers_may_have_it(tmp_path, specs, allowed):
    kinds = {
        "volume_types": {"t": {"extra_specs": specs}},
        "volumes": {"v": {"size": 1, "type": "t"}},
        "servers": {name: SERVER | {"volumes": ["v"]} for name in "ab"},
    }
    if allowed:
        assert {"servers.a", "servers.b"} <= check(tmp_path, **kinds).keys()
    else:
        with pytest.raises(InputError, match="is also taken by"):
            check(tmp_path, **kinds)
