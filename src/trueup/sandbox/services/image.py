"""Glance, with the file store."""

from wsgiref.types import WSGIApplication

from glance.common import wsgi_app
from glance.db.sqlalchemy import api, models, models_metadef
from oslo_config import cfg

from trueup.sandbox.local.layout import Sandbox


def initialise(sandbox: Sandbox) -> None:
    cfg.CONF(["--config-file", str(sandbox.conf("glance"))], project="glance")
    for base in (models.BASE, models_metadef.BASE_DICT):
        base.metadata.create_all(api.get_engine())


def load(sandbox: Sandbox) -> WSGIApplication:
    app: WSGIApplication = wsgi_app.init_app()
    return app


def start(sandbox: Sandbox) -> None:
    """Glance has no background services."""
