"""Barbican with simple_crypto. It finds its file as ~/barbican.conf, while it is imported."""

from wsgiref.types import WSGIApplication

from barbican.common import policy
from barbican.model import models
from paste import deploy
from sqlalchemy import create_engine

from trueup.sandbox.local.layout import Sandbox


def initialise(sandbox: Sandbox) -> None:
    models.BASE.metadata.create_all(create_engine(sandbox.database("barbican")))


def load(sandbox: Sandbox) -> WSGIApplication:
    paste = sandbox.extra_packages / "etc/barbican/barbican-api-paste.ini"
    app: WSGIApplication = deploy.loadapp(f"config:{paste}")
    policy.init()
    return app


def start(sandbox: Sandbox) -> None:
    """With the queue off, as it is by default, the API does the work of orders itself."""
