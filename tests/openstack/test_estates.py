"""The larger examples, applied as their users would."""

import json
import secrets
import shutil

import pytest

from tests.harness.workspace import EXAMPLES
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import attached, logs_in, ports_open

pytestmark = pytest.mark.campaign


def test_kubesprays_machines(member, work):
    shutil.copytree(EXAMPLES / "kubespray", work.folder, dirs_exist_ok=True)
    work.file, key = "cluster.yaml", ("--var", f"public_key={KEYS[0]}")
    work.apply(*key)
    assert member.names("servers") == [
        "bastion-1",
        "control-1",
        "storage-1",
        "worker-1",
        "worker-2",
    ]
    assert (attached(member, "control-1"), attached(member, "storage-1")) == (
        {"control-1-boot"},
        {"storage-1-data"},
    )
    assert (ports_open(member, "control"), ports_open(member, "worker")) == ({6443}, {30000})
    (public,) = member.list("floating_ips")
    assert (
        work.folder / "ssh_config"
    ).read_text() == f"ProxyJump {public['floating_ip_address']}\n"
    hosts = json.loads(work.run("inventory", work.file, "--list", *key).out)
    assert (hosts["meta_etcd_true"]["hosts"], work.plan(*key)) == (["control-1"], {})

    roles = (
        "--var",
        "roles={control: {count: 1, root_disk: 1}, etcd: {count: 1}, worker: {count: 2}}",
    )
    work.apply(*key, *roles, "--allow-data-loss")
    assert member.names("servers") == ["control-1", "etcd-1", "worker-1", "worker-2"]
    assert (
        22 in ports_open(member, "cluster")
        and "etcd" not in member.one("servers", "control-1")["metadata"]
    )
    work.destroy(*key)
    assert member.census() == {}


def test_a_clouds_own_configuration(admin, work):
    shutil.copytree(EXAMPLES / "cloud-config", work.folder, dirs_exist_ok=True)
    work.write("disk.raw", "x" * 512)
    prefix, images = f"{admin.name}-", {"tiny-1.0": {"file": "disk.raw", "distro": "cirros"}}
    vars = {"prefix": prefix, "password": "hunter22", "vlan": 1000 + secrets.randbelow(3000)}
    work.file, given = (
        "cloud.yaml",
        ("--var-file", str(work.write("vars.yaml", vars | {"images": images}))),
    )
    work.apply(*given)

    project = admin.one("projects", f"{prefix}research")["id"]
    assert logs_in(admin, f"{prefix}research-lead", "hunter22")
    assert admin.call("network", "GET", f"/quotas/{project}")["floatingip"] == -1
    (lab,) = admin.call("network", "GET", f"/subnets?project_id={project}&name=research-lab")
    assert lab["host_routes"] == [{"destination": "10.66.0.0/16", "nexthop": "10.62.0.2"}]
    assert (
        admin.one("flavors", f"{prefix}metal.a")["extra_specs"]["resources:CUSTOM_METAL_A"] == "1"
    )
    assert (admin.one("images", f"{prefix}tiny-1.0")["os_distro"], work.plan(*given)) == (
        "cirros",
        {},
    )
    work.destroy(*given)
    assert (admin.find("projects", f"{prefix}research"), admin.census()) == (None, {})
