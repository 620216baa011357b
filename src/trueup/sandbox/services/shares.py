"""Manila: API, scheduler, and two dummy back ends, with and without share servers."""

import manila.cmd  # noqa: F401 (selects threads; has to come first)

# isort: split

import sys

from oslo_db.sqlalchemy import enginefacade

# Deleting a share writes in a second transaction inside the first, and SQLite has one write lock.
# Manila's decorators read this while they are imported.
type(enginefacade.writer).independent = property(lambda self: self)

from wsgiref.types import WSGIApplication

from manila import context, db, policy, service
from manila.common import config  # noqa: F401 (registers options)
from manila.db.sqlalchemy import api, models
from manila.share import manager
from manila.wsgi import wsgi
from oslo_config import cfg

from trueup.sandbox.local.layout import Sandbox


def initialise(sandbox: Sandbox) -> None:
    cfg.CONF(sys.argv[1:], project="manila")
    models.BASE.metadata.create_all(api.get_engine())
    for name, servers in (("default", "False"), ("servers", "True")):
        specs = {
            "driver_handles_share_servers": servers,
            "snapshot_support": "True",
            "create_share_from_snapshot_support": "True",
        }
        db.share_type_create(context.get_admin_context(), {"name": name, "extra_specs": specs})


def load(sandbox: Sandbox) -> WSGIApplication:
    # The share manager and keystonemiddleware each define [keystone_authtoken] auth_url.
    cfg.CONF.unregister_opts(manager.ks_opts, "keystone_authtoken")
    app: WSGIApplication = wsgi.initialize_application()
    policy.init()
    return app


def start(sandbox: Sandbox) -> None:
    service.Service.create(binary="manila-scheduler", coordination=True).start()
    for backend in cfg.CONF.enabled_share_backends:
        service.Service.create(
            host=f"{cfg.CONF.host}@{backend}", service_name=backend, binary="manila-share"
        ).start()
