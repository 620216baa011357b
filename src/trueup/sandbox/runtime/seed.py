"""What a new sandbox contains: `python -m trueup.sandbox.runtime.seed DIR`."""

import sys
from pathlib import Path

from openstack.config import OpenStackConfig
from openstack.connection import Connection

from trueup.sandbox.local.layout import Sandbox

NETWORK_QUOTAS = (
    "floatingip network port rbac_policy router security_group security_group_rule subnet "
    "subnetpool trunk"
)
COMPUTE_QUOTAS = "cores instances key_pairs ram server_group_members server_groups"
VOLUME_QUOTAS = "gigabytes snapshots volumes"


def connect(sandbox: Sandbox) -> Connection:
    files = [str(sandbox.clouds_yaml)]
    config = OpenStackConfig(config_files=files, secure_files=files, load_envvars=False)
    return Connection(config=config.get_one("lab"))


def _unlimited(names: str) -> dict[str, int]:
    return dict.fromkeys(names.split(), -1)


def _default_rules(cloud: Connection) -> None:
    """The template rules that Neutron's migrations would have added."""
    for ethertype in ("IPv4", "IPv6"):
        for rule in (
            {"direction": "egress", "used_in_non_default_sg": True},
            {"direction": "ingress", "used_in_non_default_sg": False, "remote_group_id": "PARENT"},
        ):
            body = {"ethertype": ethertype, "used_in_default_sg": True, **rule}
            cloud.network.post(
                "/default-security-group-rules",
                json={"default_security_group_rule": body},
                raise_exc=True,
            )


def seed(cloud: Connection) -> None:
    public = cloud.network.create_network(
        name="public",
        is_router_external=True,
        provider_network_type="flat",
        provider_physical_network="public",
    )
    for version, cidr in ((4, "203.0.113.0/24"), (6, "2001:db8::/64")):
        cloud.network.create_subnet(
            name=f"public-v{version}",
            network_id=public.id,
            ip_version=version,
            cidr=cidr,
            is_dhcp_enabled=False,
        )

    image = cloud.image.post(
        "/images",
        json={
            "name": "cirros",
            "visibility": "public",
            "disk_format": "raw",
            "container_format": "bare",
        },
        raise_exc=True,
    ).json()
    cloud.image.put(
        f"/images/{image['id']}/file",
        data=b"not a real disk\n" * 64,
        headers={"Content-Type": "application/octet-stream"},
        raise_exc=True,
    )

    cloud.compute.create_flavor(id="1", name="m1.tiny", vcpus=1, ram=512, disk=1)
    cloud.compute.create_flavor(id="2", name="m1.small", vcpus=1, ram=2048, disk=20)

    project = cloud.current_project_id
    for proxy, path, body in (
        (cloud.network, "quotas", {"quota": _unlimited(NETWORK_QUOTAS)}),
        (cloud.compute, "os-quota-sets", {"quota_set": _unlimited(COMPUTE_QUOTAS)}),
        (cloud.block_storage, "os-quota-sets", {"quota_set": _unlimited(VOLUME_QUOTAS)}),
    ):
        proxy.put(f"/{path}/{project}", json=body, raise_exc=True)


if __name__ == "__main__":
    connection = connect(Sandbox.load(Path(sys.argv[1])))
    _default_rules(connection)
    seed(connection)
