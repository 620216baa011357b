"""Nova: API, conductor, scheduler and one compute service per host, in one process."""

from nova import monkey_patch

monkey_patch.patch(backend="threading")  # Has to precede the other imports from nova.

import contextlib
import os
import sqlite3
import sys
import time
import uuid
from typing import Any
from wsgiref.types import WSGIApplication

from nova import config, context, objects, policy, service, thread_pool_factory
from nova.api.openstack import wsgi_app
from nova.compute import manager, rpcapi  # noqa: F401 (the manager is slow to import)
from nova.db import migration
from nova.objects import host_mapping
from nova.virt import fake

from trueup.sandbox.local.layout import COMPUTE_HOSTS, LOOPBACK, Sandbox

_BOOT_SECONDS = 1
_booted: dict[str, float] = {}


def _node_uuid(host: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_DNS, host))


class SandboxDriver(fake.FakeDriver):
    """Upstream's fake hypervisor, made to survive restarts and migrations."""

    capabilities = {**fake.FakeDriver.capabilities, "supports_migrate_to_same_host": True}

    def init_host(self, host: str) -> None:
        super().init_host(host)
        for server in objects.InstanceList.get_by_host(context.get_admin_context(), host):
            guest = fake.FakeInstance(server.name, server.power_state, server.uuid)
            self.instances[server.uuid] = guest

    def spawn(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        super().spawn(context, instance, *args, **kwargs)
        _booted[instance.uuid] = time.monotonic()

    def finish_migration(
        self, context: Any, migration: Any, instance: Any, *args: Any, **kwargs: Any
    ) -> None:
        super().finish_migration(context, migration, instance, *args, **kwargs)
        _booted[instance.uuid] = time.monotonic()

    def power_on(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        super().power_on(context, instance, *args, **kwargs)
        _booted[instance.uuid] = time.monotonic()

    def reboot(self, context: Any, instance: Any, *args: Any, **kwargs: Any) -> None:
        super().reboot(context, instance, *args, **kwargs)
        _booted[instance.uuid] = time.monotonic()

    def get_console_output(self, context: Any, instance: Any) -> str:
        """No guest runs, but a rollout can wait for the line with which cloud-init ends."""
        log = f"Booting {instance.hostname}\n"
        if time.monotonic() - _booted.get(instance.uuid, 0) > _BOOT_SECONDS:
            log += f"Cloud-init v. 25.1 finished. Up {_BOOT_SECONDS} seconds\n"
        return log

    def get_nodenames_by_uuid(self, refresh: bool = False) -> dict[str, str]:
        return {_node_uuid(name): name for name in self.get_available_nodes()}

    def get_available_resource(self, nodename: str) -> dict[str, Any]:
        return {**super().get_available_resource(nodename), "uuid": _node_uuid(nodename)}

    def get_host_ip_addr(self) -> str:
        return LOOPBACK

    # Upstream's list of plugged ports is wrong after a resize or a delete; keep none.
    def attach_interface(self, *args: Any, **kwargs: Any) -> None:
        pass

    def detach_interface(self, *args: Any, **kwargs: Any) -> None:
        pass


fake.SandboxDriver = SandboxDriver  # Nova looks for drivers under nova.virt only.


def _never_reuse_flavor_ids(sandbox: Sandbox) -> None:
    """SQLite reuses the newest row id, and a resize would take the new flavor for the old one."""
    with contextlib.closing(sqlite3.connect(sandbox.data / "nova_api.db")) as database:
        (table,) = database.execute(
            "SELECT sql FROM sqlite_master WHERE name = 'flavors'"
        ).fetchone()
        table = table.replace("PRIMARY KEY (id)", "PRIMARY KEY (id AUTOINCREMENT)")
        database.executescript(f"DROP TABLE flavors; {table}")


def initialise(sandbox: Sandbox) -> None:
    config.parse_args(sys.argv)
    migration.db_sync(database="api")
    _never_reuse_flavor_ids(sandbox)
    admin = context.get_admin_context()
    for name, cell_uuid, database, transport in (
        ("cell0", objects.CellMapping.CELL0_UUID, "nova_cell0", "none:///"),
        ("cell1", str(uuid.uuid4()), "nova", "fake:/"),
    ):
        cell = objects.CellMapping(
            admin,
            name=name,
            uuid=cell_uuid,
            database_connection=sandbox.database(database),
            transport_url=transport,
        )
        cell.create()
        with context.target_cell(admin, cell) as in_cell:
            migration.db_sync(context=in_cell)
    # A compute service will not start a second time without this file, whatever it holds.
    (sandbox.data / "compute_id").write_text(str(uuid.uuid4()))
    (sandbox.data / "instances").mkdir()


def load(sandbox: Sandbox) -> WSGIApplication:
    os.environ["OS_NOVA_CONFIG_FILES"] = "nova-api-paste.ini;nova.conf"
    app: WSGIApplication = wsgi_app.init_application("osapi_compute", "nova-api")
    policy.init()
    thread_pool_factory.reset_all_executors()
    return app


def start(sandbox: Sandbox) -> None:
    service.Service.create(binary="nova-conductor").start()
    for host in COMPUTE_HOSTS:
        service.Service.create(
            host=host, binary="nova-compute", topic_alt=rpcapi.RPC_TOPIC_ALT
        ).start()
    host_mapping.discover_hosts(context.get_admin_context())
    service.Service.create(binary="nova-scheduler").start()
