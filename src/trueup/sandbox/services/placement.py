"""Placement."""

from wsgiref.types import WSGIApplication

from oslo_config import cfg
from placement import conf, db_api, wsgi
from placement.db.sqlalchemy import migration

from trueup.sandbox.local.layout import Sandbox


def initialise(sandbox: Sandbox) -> None:
    config = cfg.ConfigOpts()
    conf.register_opts(config)
    config(["--config-file", str(sandbox.conf("placement"))])
    db_api.configure(config)
    migration.upgrade("head")


def load(sandbox: Sandbox) -> WSGIApplication:
    app: WSGIApplication = wsgi.init_application()
    return app


def start(sandbox: Sandbox) -> None:
    """Placement has no background services."""
