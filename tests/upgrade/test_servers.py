"""Which servers can leave a host, and what `verify` boots. No servers run."""

import pytest

from trueup.model.errors import TrueupError
from trueup.upgrade.nova.servers import Server, ServerGroup, Servers
from trueup.upgrade.probes import smallest

GIB = 2**30


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({}, None),
        ({"status": "PAUSED"}, None),
        ({"status": "BUILD", "has_guest": False}, None),
        ({"status": "RESCUE"}, "it is RESCUE"),
        ({"status": "VERIFY_RESIZE"}, "it is VERIFY_RESIZE"),
        ({"extra_specs": {"accel:device_profile": "x"}}, "it has an accelerator"),
        ({"extra_specs": {"hw:mem_encryption": "True"}}, "its memory is encrypted"),
        ({"extra_specs": {"hw:mem_encryption": "false"}}, None),
        ({"extra_specs": {"hw:tpm_version": "2.0", "hw:tpm_secret_security": "host"}}, None),
    ],
)
def test_a_running_server_moves_unless_nova_would_refuse(fields, reason):
    server = Server("1", "web", "a", **fields)
    evacuation = Servers([server, Server("2", "other", "b")]).evacuate("a", {"b"})
    expected = ([], [(server, reason)]) if reason else ([server], [])
    assert (evacuation.moving, evacuation.stuck) == expected


def test_a_server_that_does_not_run_stays_even_with_nowhere_to_go():
    server = Server("1", "web", "a", "ERROR", task="deleting", has_guest=False)
    evacuation = Servers([server]).evacuate("a", ())
    assert (evacuation.staying, evacuation.stuck) == ([server], [])


@pytest.mark.parametrize(
    ("policy", "per_host", "other_host", "targets", "is_stuck"),
    [
        ("affinity", 1, "a", "b", True),
        ("soft-affinity", 1, "a", "b", False),
        ("anti-affinity", 1, "b", "b", True),
        ("anti-affinity", 1, "b", "bc", False),
        ("anti-affinity", 2, "b", "b", False),
    ],
)
def test_a_group_can_hold_a_server_back(policy, per_host, other_host, targets, is_stuck):
    servers = [Server("1", "one", "a"), Server("2", "two", other_host)]
    cloud = Servers(servers, [ServerGroup(policy, {"1", "2"}, per_host)])
    assert bool(cloud.evacuate("a", set(targets)).stuck) == is_stuck


def test_verify_takes_the_smallest_image_that_a_plain_flavor_fits():
    def flavor(id, ram, disk, **specs):
        return {"id": id, "ram": ram, "disk": disk, "vcpus": 1, "extra_specs": specs}

    images = [
        {"id": "kernel", "size": 1, "disk_format": "aki"},
        {"id": "snapshot of volumes", "size": 0},
        {"id": "greedy", "size": 2, "min_ram": 9000},
        {"id": "small", "size": 3, "virtual_size": 2 * GIB},
        {"id": "large", "size": GIB},
    ]
    flavors = [flavor("tiny", 64, 1), flavor("gpu", 64, 9, pci="x"), flavor("plain", 512, 2)]
    assert [one["id"] for one in smallest(images, flavors)] == ["small", "plain"]
    with pytest.raises(TrueupError, match="no image with a flavor that fits"):
        smallest(images[:3], flavors)
