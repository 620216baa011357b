"""Makes a cloud of the hosts, with the packages' own units and upstream's fake drivers."""

import configparser
import json
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from openstack.config import OpenStackConfig
from openstack.connection import Connection

from tests.upgrade.bed.cloud import eventually
from tests.upgrade.real.hosts import CONTROLLER
from trueup.sandbox.hosts.machine import write

KEYSTONE = f"http://{CONTROLLER}:5000/v3"
AUTH = {"auth_url": KEYSTONE, "username": "admin", "password": "secret", "project_name": "admin"}
AUTH |= {"user_domain_name": "Default", "project_domain_name": "Default"}
LOGIN = AUTH | {"auth_type": "password", "region_name": "one"}
CATALOG = {
    "placement": ("placement", 8778, ""),
    "glance": ("image", 9292, ""),
    "cinder": ("volumev3", 8776, "/v3/%(project_id)s"),
    "nova": ("compute", 8774, "/v2.1"),
    "neutron": ("network", 9696, ""),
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
    return {"connection": f"mysql+pymysql://root@{CONTROLLER}/{name}?charset=utf8"}


def _common(name, host):
    queue = {"transport_url": f"rabbit://guest:guest@{CONTROLLER}/", "rpc_response_timeout": 300}
    return {
        "DEFAULT": queue | {"my_ip": host.address, "service_down_time": 600},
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
        "DEFAULT": {"rpc_workers": 1, "rpc_state_report_workers": 0},
        "agent": {"root_helper_daemon": "sudo neutron-rootwrap-daemon /etc/neutron/rootwrap.conf"},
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


def start(bed, backend, applications=tuple(CATALOG)):
    """Keystone and these applications. The bed's clouds.yaml gets the cloud `lab`."""
    controller, others = bed["ctl01"], [*bed.named("gtw"), *bed.named("cmp")]
    for host in bed.hosts.values():
        _configure(host, backend)
    backend.start_central(controller)
    _start_keystone(controller)
    clouds = {"clouds": {"lab": {"auth": AUTH, "region_name": "one"}}}
    write(bed.dir / "clouds.yaml", json.dumps(clouds))
    identity = _connect(bed).identity
    for name in applications:
        kind, port, path = CATALOG[name]
        service = identity.create_service(name=name.replace("cinder", "cinderv3"), type=kind)
        place = {"service_id": service.id, "url": f"http://{CONTROLLER}:{port}{path}"}
        for interface in ("public", "internal"):
            identity.create_endpoint(interface=interface, region_id="one", **place)
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda user: _set_up(controller, user, *SETUP[user]), applications))
        eventually(lambda: all(_answers(CATALOG[name][1]) for name in applications), START_S, 1)
        list(pool.map(backend.start_agents, others))
    cloud = _connect(bed)
    if "nova" in applications:
        _start_computes(bed, cloud)
    eventually(lambda: len(list(cloud.network.agents())) == backend.agents, START_S, 2)
    return cloud


def _connect(bed):
    config = OpenStackConfig(config_files=[str(bed.dir / "clouds.yaml")])
    return Connection(config=config.get_one("lab"))


def _answers(port):
    with suppress(OSError), socket.create_connection((CONTROLLER, port), 5):
        return True
    return False


def _edit(host, name, *settings):
    file = configparser.RawConfigParser(default_section="", strict=False)
    file.read(host.path(f"/etc/{name}"))
    for each in settings:
        file.read_dict(each)
    with host.path(f"/etc/{name}").open("w") as out:
        file.write(out)


def _configure(host, backend):
    for name, own in SETTINGS.items():
        _edit(host, name, _common(name.partition("/")[0], host), own)
    for name, own in backend.settings(host).items():
        _edit(host, name, own)
    write(host.path("/etc/nova/nova-compute.conf"), "[DEFAULT]\ncompute_driver = fake.FakeDriver\n")
    write(
        host.path("/etc/systemd/system/service.d/slow.conf"),
        f"[Service]\nTimeoutStartSec={START_S}",
    )
    host.sh("sed -Ei 's/^(processes|threads) = .*/\\1 = 1/' /etc/*/*-uwsgi.ini")
    # The units want these, which the root has for the controller's sake.
    others = "" if host.address == CONTROLLER else "keystone rabbitmq-server"
    host.sh(f"systemctl mask --force mysql mariadb tgt libvirtd {others}")


def _start_keystone(host):
    write(host.path("/etc/rabbitmq/rabbitmq.conf"), "loopback_users = none\n")
    write(
        host.path("/etc/rabbitmq/rabbitmq-env.conf"),
        "SERVER_ADDITIONAL_ERL_ARGS='+S 1:1 +sbwt none +sbwtdcpu none +sbwtdio none'\n",
    )
    host.sh(
        "systemctl start --no-block rabbitmq-server\n"
        "systemd-run --unit=database -p Type=notify -p User=mysql -p RuntimeDirectory=mysqld "
        "mariadbd --bind-address=0.0.0.0 --skip-name-resolve --skip-grant-tables "
        "--innodb-flush-log-at-trx-commit=0\n"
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
    eventually(lambda: _answers(5000), START_S, 1)


def _set_up(host, user, script, units):
    host.sh(f"runuser -u {user} -- sh -ec '{script}'; systemctl start {units}")


def _start_computes(bed, cloud):
    for host in bed.named("cmp"):
        host.sh("systemctl start nova-compute")

    def are_mapped():
        bed["ctl01"].sh("runuser -u nova -- nova-manage cell_v2 discover_hosts")
        return len(list(cloud.compute.hypervisors())) == len(bed.named("cmp"))

    eventually(are_mapped, START_S, 5)
    cloud.compute.create_flavor(id="1", name="tiny", vcpus=1, ram=512, disk=1)
    formats = {"disk_format": "raw", "container_format": "bare"}
    cloud.image.create_image("cirros", data=b"not a real disk\n" * 64, **formats)
