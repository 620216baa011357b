"""Designate: API, central, worker, producer and mini-DNS in one process."""

import designate.cmd  # noqa: F401 (selects threads; has to come first)

# isort: split
import json
import os
import shutil
import sys
import time
from contextlib import suppress
from typing import Any
from wsgiref.types import WSGIApplication

from designate import exceptions, policy
from designate.api import wsgi
from designate.central import service as central
from designate.manage.database import DatabaseCommands
from designate.manage.pool import PoolCommands
from designate.mdns import service as mdns
from designate.producer import service as producer
from designate.worker import service as worker
from designate.worker.tasks import zone as zone_tasks
from oslo_config import cfg

from trueup.sandbox.extras import bind
from trueup.sandbox.local.layout import LOOPBACK, Sandbox


class Central(central.Service):
    def increment_zone_serial(self, context: Any, zone: Any) -> Any:
        """A serial is the time in seconds, and BIND fetches a zone only if that has grown."""
        time.sleep(max(0, min(1, zone.serial + 1 - time.time())))
        return super().increment_zone_serial(context, zone)


class Worker(worker.Service):
    def update_zone(self, context: Any, zone: Any, *more: Any, **options: Any) -> Any:
        """Upstream polls for the serial before the change, and relies on a delay of seconds."""
        zone.serial = self.storage.get_zone(context, zone.id).serial
        return super().update_zone(context, zone, *more, **options)


class ZonePoller(zone_tasks.ZonePoller):
    def is_current_action_valid(self, context: Any, action: str, zone: Any) -> bool:
        """Without that delay, an earlier change's poll can end the zone's action before this poll
        has succeeded. Upstream would then give up, and leave the records in ERROR for good."""
        with suppress(exceptions.ZoneNotFound):
            if action == "UPDATE" and self.storage.get_zone(context, zone.id).action == "NONE":
                return True
        return bool(super().is_current_action_valid(context, action, zone))


def initialise(sandbox: Sandbox) -> None:
    cfg.CONF(sys.argv[1:], project="designate")
    DatabaseCommands().sync()


def load(sandbox: Sandbox) -> WSGIApplication:
    # It wants both files in one folder, and the name of the second is Nova's and Neutron's too.
    for file in (sandbox.conf("designate"), sandbox.extra_packages / "etc/designate/api-paste.ini"):
        shutil.copy(file, sandbox.home("designate"))
    os.environ["OS_DESIGNATE_CONFIG_DIR"] = str(sandbox.home("designate"))
    app: WSGIApplication = wsgi.init_application()
    policy._ENFORCER.load_rules()
    return app


def start(sandbox: Sandbox) -> None:
    zone_tasks.ZonePoller = ZonePoller
    Central().start()
    pools = sandbox.home("designate") / "pools.yaml"
    pools.write_text(json.dumps([_pool(sandbox)]))
    PoolCommands().update(str(pools), delete=False)
    for service in (mdns.Service, Worker, producer.Service):
        service().start()


def _pool(sandbox: Sandbox) -> dict[str, Any]:
    master = {"host": LOOPBACK, "port": sandbox.port_of("mdns")}
    # Without BIND, the worker polls mini-DNS, which is always current.
    kind, options = ("bind9", bind.target(sandbox)) if bind.can_run() else ("fake", master)
    return {
        "name": "default",
        "attributes": {},
        "ns_records": [{"hostname": "ns1.sandbox.example.", "priority": 1}],
        "nameservers": [{"host": LOOPBACK, "port": options["port"]}],
        "targets": [{"type": kind, "masters": [master], "options": options}],
    }
