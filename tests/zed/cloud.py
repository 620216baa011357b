"""Starts Zed's services on MariaDB and RabbitMQ, with the users and objects of a new sandbox."""

import secrets
from contextlib import ExitStack, contextmanager

from tests.harness.namespaces import Namespace
from tests.harness.tenant import Client
from tests.zed import host, settings
from trueup.sandbox import Sandbox, config, ovn
from trueup.sandbox.local import ports
from trueup.sandbox.local.layout import COMPUTE_HOSTS, FIRST_PORT, LOOPBACK, REGION, SERVICES
from trueup.sandbox.runtime import seed

MARIADB_PORT, RABBITMQ_PORT = 3306, 5672
CATALOG = {
    "neutron": ("network", ""),
    "nova": ("compute", "/v2.1"),
    "glance": ("image", ""),
    "placement": ("placement", ""),
    "cinder": ("volumev3", "/v3/%(project_id)s"),
}


@contextmanager
def started(folder, backend):
    """Inside the block, this thread's only network is the loopback that the cloud listens on."""
    sandbox = Sandbox(folder, FIRST_PORT, secrets.token_hex(12), backend)
    for each in (sandbox.etc, sandbox.data, sandbox.run, sandbox.logs, sandbox.dead_hosts):
        each.mkdir()
    settings.write(sandbox)
    tree = host.unpack()
    with ExitStack() as running:
        if sandbox.has_ovn:
            ovn.install(sandbox)
            running.callback(ovn.stop, sandbox)
            ovn.start(sandbox)
        running.enter_context(Namespace(running).entered())
        Zed(host.Host(running, tree, sandbox), sandbox).start()
        yield sandbox


class Zed:
    def __init__(self, host, sandbox):
        self._host, self._sandbox = host, sandbox

    def start(self):
        self._start_database_and_queue()
        self._start_keystone()
        admin = Client(self._sandbox, config.credentials(self._sandbox, "admin"))
        self._fill_keystone(admin)
        admin.login()
        self._start_apis()
        self._start_workers(admin)
        seed.seed(seed.connect(self._sandbox))

    def _start_database_and_queue(self):
        self._host.spawn(
            "rabbitmq",
            "export RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS='+S 1:1 +sbwt none +sbwtdcpu none'\n"
            "RABBITMQ_LOGS=- exec rabbitmq-server",
        )
        options = "--no-defaults --user=root --datadir=/var/lib/mysql"
        self._host.sh(f"mkdir -p /run/mysqld /var/lib/mysql; mariadb-install-db {options}")
        self._host.spawn("mariadb", f"exec mariadbd {options} --skip-grant-tables")
        self._wait_for(MARIADB_PORT, RABBITMQ_PORT)
        for name in settings.DATABASES:
            self._host.sh(f"mariadb -e 'CREATE DATABASE {name} CHARACTER SET utf8'")

    def _start_keystone(self):
        manage, url = self._program("keystone-manage"), self._sandbox.url("keystone")
        self._host.spawn(
            "keystone",
            f"{manage} db_sync\n"
            f"{manage} fernet_setup --keystone-user root --keystone-group root\n"
            f"{manage} bootstrap --bootstrap-password {self._sandbox.password} "
            f"--bootstrap-region-id {REGION} "
            f"--bootstrap-public-url {url}/v3 --bootstrap-internal-url {url}/v3\n"
            + self._uwsgi("keystone", "keystone-wsgi-public"),
        )
        self._wait_for(self._sandbox.port_of("keystone"))

    def _fill_keystone(self, admin):
        for name, (kind, path) in CATALOG.items():
            body = {"service": {"name": name, "type": kind}}
            id = admin.call("identity", "POST", "/services", body)["id"]
            place = {"service_id": id, "region_id": REGION, "url": self._sandbox.url(name) + path}
            for interface in ("public", "internal"):
                body = {"endpoint": place | {"interface": interface}}
                admin.call("identity", "POST", "/endpoints", body)
        project = admin.create("projects", name="demo")["id"]
        user = admin.create("users", name="demo", password=self._sandbox.password)["id"]
        role = admin.one("roles", "member")["id"]
        admin.call("identity", "PUT", f"/projects/{project}/users/{user}/roles/{role}")

    def _start_apis(self):
        program, nova = self._program, self._program("nova-manage")
        scripts = {
            "placement": [
                f"{program('placement-manage')} db sync",
                self._uwsgi("placement", "placement-api"),
            ],
            "glance": [f"{program('glance-manage')} db sync", f"exec {program('glance-api')}"],
            "cinder": [f"{program('cinder-manage')} db sync", f"exec {program('cinder-api')}"],
            "neutron": [
                f"{program('neutron-db-manage')} upgrade heads",
                f"exec {program('neutron-server')}",
            ],
            "nova": [
                f"{nova} api_db sync",
                f"{nova} cell_v2 map_cell0",
                f"{nova} cell_v2 create_cell --name cell1",
                f"{nova} db sync",
                f"exec {program('nova-api')}",
            ],
        }
        for name, steps in scripts.items():
            self._host.spawn(name, "\n".join([f"mkdir -p /var/lib/{name}/instances", *steps]))
        self._wait_for(*map(self._sandbox.port_of, SERVICES))

    def _start_workers(self, admin):
        sandbox, spawn = self._sandbox, self._host.spawn
        for name in ("nova-conductor", "nova-scheduler", "cinder-scheduler"):
            spawn(name, f"exec {self._program(name)}")
        spawn("cinder-volume", self._standin("storage", "cinder"))
        for name in COMPUTE_HOSTS:
            spawn(name, self._standin("hypervisor", "nova", name))
        spawn("agents", self._standin("chassis" if sandbox.has_ovn else "agents", "neutron"))

        def have_registered():
            agents = {agent["host"] for agent in admin.call("network", "GET", "/agents")}
            cinder = admin.call("volume", "GET", "/os-services")
            return agents >= set(COMPUTE_HOSTS) and len(cinder) == 2

        def are_mapped():
            self._host.sh(f"{self._program('nova-manage')} cell_v2 discover_hosts")
            return len(admin.call("compute", "GET", "/os-hypervisors")) == len(COMPUTE_HOSTS)

        def has_storage():
            return admin.call("volume", "GET", "/scheduler-stats/get_pools")

        # In this order: a call to Cinder's scheduler is lost unless the scheduler is listening.
        for condition in (have_registered, are_mapped, has_storage):
            self._host.wait_until(condition, condition.__name__)

    def _program(self, name):
        return f"{name} --config-file {self._sandbox.conf(name.partition('-')[0])}"

    def _standin(self, module, *configurations):
        options = (f"--config-file {self._sandbox.conf(name)}" for name in configurations)
        return f"exec python3 -m standins.{module} {' '.join(options)}"

    def _uwsgi(self, name, script):
        return (
            f"export OS_{name.upper()}_CONFIG_DIR={self._sandbox.etc}\n"
            f"exec uwsgi_python311 --http-socket {LOOPBACK}:{self._sandbox.port_of(name)} "
            "--threads 8 --buffer-size 65535 --add-header 'Connection: close' --need-app "
            f"--wsgi-file /usr/bin/{script}"
        )

    def _wait_for(self, *numbers):
        self._host.wait_until(lambda: all(map(ports.answers, numbers)), f"the ports {numbers}")
