"""Swift: proxy, account, container and object servers in one eventlet process, on one folder."""

import logging
import sys
from collections.abc import Callable
from typing import Any
from wsgiref.types import WSGIApplication

import eventlet.tpool
import eventlet.wsgi
from swift.common import utils
from swift.common.utils import logs

from trueup.sandbox.config import client
from trueup.sandbox.local.layout import BEHIND_EXTRAS, LOOPBACK, Sandbox
from trueup.sandbox.runtime import web

STORAGE = BEHIND_EXTRAS["swift"]

# The path is /etc/swift/swift.conf otherwise, and importing the policies or the limits reads it.
utils.SWIFT_CONF_FILE = sys.argv[-1]
# Without /dev/log, Swift logs to UDP port 514.
logs.ThreadSafeSysLogHandler = type(
    "Stderr",
    (logging.StreamHandler,),
    {"__init__": lambda self, **_: logging.StreamHandler.__init__(self)},
)
# eventlet's thread pool connects to itself on a port of its own choosing. Do without the pool.
eventlet.tpool.execute = lambda function, *args, **kwargs: function(*args, **kwargs)

from swift.common import wsgi
from swift.common.http_protocol import SwiftHttpProtocol
from swift.common.ring import RingBuilder

FILTERS = {
    "proxy-logging": "use = egg:swift#proxy_logging",
    "bulk": "use = egg:swift#bulk",
    "tempurl": "use = egg:swift#tempurl",
    "authtoken": "paste.filter_factory = keystonemiddleware.auth_token:filter_factory\n"
    "delay_auth_decision = true\n{credentials}",
    "keystoneauth": "use = egg:swift#keystoneauth\noperator_roles = admin, member",
    "staticweb": "use = egg:swift#staticweb",
    "container-quotas": "use = egg:swift#container_quotas",
    "account-quotas": "use = egg:swift#account_quotas",
    "slo": "use = egg:swift#slo",
    "versioned_writes": "use = egg:swift#versioned_writes\n"
    "allow_versioned_writes = true\nallow_object_versioning = true",
    "symlink": "use = egg:swift#symlink",
}


def initialise(sandbox: Sandbox) -> None:
    home = sandbox.home("swift")
    (home / "disks/d1").mkdir(parents=True, exist_ok=True)
    for kind in STORAGE:
        ring = RingBuilder(part_power=4, replicas=1, min_part_hours=0)
        place = {"region": 1, "zone": 1, "ip": LOOPBACK, "port": sandbox.port_of(kind)}
        ring.add_dev({**place, "device": "d1", "weight": 1})
        ring.rebalance()
        ring.get_ring().save(str(home / f"{kind}.ring.gz"))


def load(sandbox: Sandbox) -> WSGIApplication:
    home = sandbox.home("swift")
    common = (
        f"[DEFAULT]\nswift_dir = {home}\ndevices = {home}/disks\nmount_check = false\n"
        f"fallocate_reserve = 0\nrecon_cache_path = {home}\n"
    )
    for kind in STORAGE:
        (home / f"{kind}.ini").write_text(f"{common}[app:main]\nuse = egg:swift#{kind}\n")
    options = {**client(sandbox), "www_authenticate_uri": sandbox.url("keystone")}
    credentials = "\n".join(f"{key} = {value}" for key, value in options.items())
    filters = "".join(f"[filter:{name}]\n{body}\n" for name, body in FILTERS.items())
    (home / "proxy.ini").write_text(
        f"{common}[pipeline:main]\npipeline = {' '.join(FILTERS)} proxy\n"
        "[app:proxy]\nuse = egg:swift#proxy\naccount_autocreate = true\n"
        + filters.format(credentials=credentials)
    )
    utils.monkey_patch()
    return _load(sandbox, "proxy")


def start(sandbox: Sandbox) -> None:
    for kind in STORAGE:
        eventlet.spawn(_listen(sandbox, kind, _load(sandbox, kind)))


def listen(sandbox: Sandbox, app: WSGIApplication) -> Callable[[], None]:
    return _listen(sandbox, "swift", web.observed(sandbox, "swift", app))


def _load(sandbox: Sandbox, kind: str) -> WSGIApplication:
    ini = sandbox.home("swift") / f"{kind}.ini"
    app: WSGIApplication = wsgi.loadapp(str(ini), {"log_name": kind})
    return app


def _listen(sandbox: Sandbox, name: str, app: WSGIApplication) -> Callable[[], Any]:
    """Not `wsgi.run_server`: each call of it replaces eventlet's hub, and so stops the others."""
    sock = eventlet.listen((LOOPBACK, sandbox.port_of(name)), reuse_port=False)
    return lambda: eventlet.wsgi.server(
        sock, app, log_output=False, protocol=SwiftHttpProtocol, capitalize_response_headers=False
    )
