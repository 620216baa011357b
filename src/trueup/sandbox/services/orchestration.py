"""Heat: the API and one engine in one process."""

from oslo_service import backend

backend.init_backend(backend.BackendType.THREADING)  # Has to precede the imports from heat.

import sys
from typing import Any
from wsgiref.types import WSGIApplication

from heat.api.openstack import wsgi
from heat.db import migration
from heat.rpc import api as rpc_api
from oslo_config import cfg

from trueup.sandbox.local.layout import Sandbox
from trueup.sandbox.runtime.seed import connect


def initialise(sandbox: Sandbox) -> None:
    cfg.CONF(sys.argv[1:], project="heat")
    migration.db_sync()
    identity: Any = connect(sandbox).identity
    if not identity.find_domain("heat"):
        domain = identity.create_domain(name="heat")
        user = identity.create_user(
            name="heat_admin", domain_id=domain.id, password=sandbox.password
        )
        identity.assign_domain_role_to_user(domain, user, identity.find_role("admin"))
        identity.create_role(name="heat_stack_user")


def load(sandbox: Sandbox) -> WSGIApplication:
    for folder in ("environment.d", "templates"):
        (sandbox.home("heat") / folder).mkdir(exist_ok=True)
    app: WSGIApplication = wsgi.init_application()
    return app


def start(sandbox: Sandbox) -> None:
    from heat.engine import service

    service.EngineService(cfg.CONF.host, rpc_api.ENGINE_TOPIC).start()
