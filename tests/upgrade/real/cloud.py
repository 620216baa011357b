"""Makes a cloud of the hosts, with the packages' own units and upstream's fake drivers."""

import configparser
import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from openstack.config import OpenStackConfig
from openstack.connection import Connection

from tests.upgrade.bed.cloud import eventually
from tests.upgrade.bed.hosts import Bed, SandboxHost
from trueup.sandbox.hosts.machine import write
from trueup.sandbox.local import ports
from trueup.sandbox.local.layout import LOOPBACK

COMPUTES = ("cmp01", "cmp02")
KEYSTONE = f"http://{LOOPBACK}:5000/v3"
AUTH = {"auth_url": KEYSTONE, "username": "admin", "password": "secret", "project_name": "admin"}
AUTH |= {"user_domain_name": "Default", "project_domain_name": "Default"}
LOGIN = AUTH | {"auth_type": "password", "region_name": "one"}
CATALOG = {
    "placement": (8778, ""),
    "image": (9292, ""),
    "volumev3": (8776, "/v3/%(project_id)s"),
    "compute": (8774, "/v2.1"),
    "network": (9696, ""),
}
DATABASES = "keystone placement glance cinder nova nova_api nova_cell0 neutron"
# By user: what makes its database, and its units.
SETUP = {
    "placement": ("placement-manage db sync", "placement-api"),
    "glance": ("glance-manage db sync", "glance-api"),
    "cinder": ("cinder-manage db sync", "cinder-scheduler cinder-volume cinder-api"),
    "neutron": ("neutron-db-manage upgrade heads", "neutron-api neutron-rpc-server"),
    "nova": (
        "nova-manage api_db sync; nova-manage cell_v2 map_cell0; "
        "nova-manage cell_v2 create_cell; nova-manage db sync",
        "nova-conductor nova-scheduler nova-api",
    ),
}
START_S = 1200


def _database(name):
    return {"connection": f"mysql+pymysql://root@{LOOPBACK}/{name}?charset=utf8"}


def _common(name):
    queue = {"transport_url": f"rabbit://guest:guest@{LOOPBACK}/", "rpc_response_timeout": 300}
    return {
        "DEFAULT": queue | {"my_ip": LOOPBACK, "service_down_time": 600},
        "database": _database(name),
        "keystone_authtoken": LOGIN,
        "service_user": LOGIN | {"send_service_user_token": True},
    }


SETTINGS = {
    "keystone/keystone.conf": {"identity": {"password_hash_rounds": 4}},
    "placement/placement.conf": {"placement_database": _database("placement")},
    "glance/glance-api.conf": {"DEFAULT": {"workers": 1}, "paste_deploy": {"flavor": "keystone"}},
    "glance/glance-manage.conf": {},
    "cinder/cinder.conf": {
        "DEFAULT": {"enabled_backends": "fake"},
        "fake": {
            "volume_driver": "cinder.tests.fake_driver.FakeLoggingVolumeDriver",
            "target_helper": "fake",
        },
    },
    "neutron/neutron.conf": {
        "DEFAULT": {"rpc_workers": 1, "rpc_state_report_workers": 0, "service_plugins": "router"},
        "nova": LOGIN,
    },
    "nova/nova.conf": {
        "api_database": _database("nova_api"),
        "conductor": {"workers": 1},
        "scheduler": {"workers": 1},
        "cinder": LOGIN | {"os_region_name": "one"},
        "neutron": LOGIN,
        "placement": LOGIN,
    },
}


def start(bed: Bed) -> Path:
    """Returns a clouds.yaml, whose cloud is `lab`."""
    controller = bed["ctl01"]
    for host in bed.hosts.values():
        _configure(host)
    _start_keystone(controller)
    clouds = {"clouds": {"lab": {"auth": AUTH, "region_name": "one"}}}
    write(file := bed.dir / "clouds.yaml", json.dumps(clouds))
    cloud = Connection(config=OpenStackConfig(config_files=[str(file)]).get_one("lab"))
    for kind, (port, path) in CATALOG.items():
        name = {"network": "neutron", "volumev3": "cinderv3"}.get(kind, kind)
        service = cloud.identity.create_service(name=name, type=kind)
        place = {"service_id": service.id, "url": f"http://{LOOPBACK}:{port}{path}"}
        for interface in ("public", "internal"):
            cloud.identity.create_endpoint(interface=interface, region_id="one", **place)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda user: _set_up(controller, user, *SETUP[user]), SETUP))
        eventually(lambda: all(ports.answers(port) for port, _ in CATALOG.values()), START_S, 1)
        list(pool.map(lambda name: _start_compute(bed[name]), COMPUTES))
    _seed(controller, Connection(config=OpenStackConfig(config_files=[str(file)]).get_one("lab")))
    return file


def _configure(host: SandboxHost) -> None:
    for name, own in SETTINGS.items():
        file = configparser.RawConfigParser(default_section="", strict=False)
        file.read(host.path(f"/etc/{name}"))
        file.read_dict(_common(name.partition("/")[0]))
        file.read_dict(own)
        with host.path(f"/etc/{name}").open("w") as out:
            file.write(out)
    write(host.path("/etc/nova/nova-compute.conf"), "[DEFAULT]\ncompute_driver = fake.FakeDriver\n")
    write(
        host.path("/etc/systemd/system/service.d/slow.conf"),
        f"[Service]\nTimeoutStartSec={START_S}",
    )
    host.sh("sed -Ei 's/^(processes|threads) = .*/\\1 = 1/' /etc/*/*-uwsgi.ini")
    # The units want these, which the root has for the controller's sake.
    others = "keystone rabbitmq-server" if host.name in COMPUTES else ""
    host.sh(f"systemctl mask --force mysql mariadb tgt libvirtd {others}")


def _start_keystone(host: SandboxHost) -> None:
    write(
        host.path("/etc/rabbitmq/rabbitmq-env.conf"),
        "SERVER_ADDITIONAL_ERL_ARGS='+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none'\n",
    )
    host.sh(
        "systemctl start --no-block rabbitmq-server\n"
        "systemd-run --unit=database -p Type=notify -p User=mysql -p RuntimeDirectory=mysqld "
        "mariadbd --skip-grant-tables --innodb-flush-log-at-trx-commit=0\n"
        f'for name in {DATABASES}; do mariadb -e "CREATE DATABASE $name CHARSET utf8"; done'
    )
    urls = f"--bootstrap-public-url {KEYSTONE} --bootstrap-internal-url {KEYSTONE}"
    host.sh("keystone-manage fernet_setup --keystone-user keystone --keystone-group keystone")
    host.sh("chown -R keystone /var/log/keystone")
    _set_up(
        host,
        "keystone",
        "keystone-manage db_sync; keystone-manage bootstrap --bootstrap-password secret "
        f"--bootstrap-region-id one {urls}",
        "keystone",
    )
    eventually(lambda: ports.answers(5000), START_S, 1)


def _set_up(host: SandboxHost, user: str, script: str, units: str) -> None:
    host.sh(f"runuser -u {user} -- sh -ec '{script}'; systemctl start {units}")


def _start_compute(host: SandboxHost) -> None:
    host.sh("systemctl start nova-compute")


def _seed(controller: SandboxHost, cloud: Connection) -> None:
    def are_mapped() -> bool:
        controller.sh("runuser -u nova -- nova-manage cell_v2 discover_hosts")
        return len(list(cloud.compute.hypervisors())) == len(COMPUTES)

    eventually(are_mapped, START_S, 5)
    cloud.compute.create_flavor(id="1", name="tiny", vcpus=1, ram=512, disk=1)
    formats = {"disk_format": "raw", "container_format": "bare"}
    cloud.image.create_image("cirros", data=b"not a real disk\n" * 64, **formats)
