"""Runs Neutron's ML2/OVN driver in a single worker, on SQLite."""

import datetime
import os
from wsgiref.types import WSGIApplication

from neutron.api import wsgi
from neutron.common import config
from neutron.common.ovn.hash_ring_manager import HashRingManager
from neutron_lib.callbacks import events, registry, resources
from neutron_lib.plugins import directory
from oslo_utils import timeutils

from trueup.sandbox.local.layout import Sandbox
from trueup.sandbox.services import chassis


def load_api() -> WSGIApplication:
    """Upstream's loader also connects to OVN, with threads that the fork would lose."""
    app: WSGIApplication = config.load_paste_app("neutron")
    return app


def start(sandbox: Sandbox) -> None:
    # Outside uWSGI, the driver drops all of OVN's events unless this gives the number of workers.
    os.environ["ASGI_WORKERS"] = "1"
    HashRingManager.get_node = _only_node
    chassis.start(sandbox.dead_hosts)
    for event in (events.BEFORE_SPAWN, events.AFTER_INIT):
        registry.publish(resources.PROCESS, event, wsgi.WorkerService)


def _only_node(ring: HashRingManager, key: str) -> tuple[str, datetime.datetime]:
    """Upstream's ring writes a heartbeat from the thread that talks to OVN. On SQLite, that write
    would wait for the lock of a request that is itself waiting for OVN."""
    driver = directory.get_plugin().mechanism_manager.mech_drivers["ovn"].obj
    return driver.node_uuid, timeutils.utcnow()
