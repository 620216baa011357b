"""The application: every route, behind the limits."""

import threading
from functools import cache

from fastapi import FastAPI
from prometheus_client import CollectorRegistry, ProcessCollector

from trueup.server import console
from trueup.server.api import (
    catalog,
    events,
    instances,
    openapi,
    operations,
    orders,
    pools,
    problems,
    session,
    stacks,
    upgrades,
    webhooks,
)
from trueup.server.api.file_paths import FolderMask, MaskedFolders
from trueup.server.api.limits import Limits
from trueup.server.api.request_log import RequestLog
from trueup.server.api.throttle import Throttle
from trueup.server.metrics import DatabaseCollector
from trueup.server.oidc.provider import IdentityProvider
from trueup.server.runtime import Runtime

PREFIX = "/api/v1"
ROUTERS = [
    session.router,
    catalog.router,
    instances.router,
    orders.router,
    pools.router,
    stacks.router,
    upgrades.router,
    webhooks.router,
    events.router,
    operations.router,
]


def create_app(
    runtime: Runtime, stopping: threading.Event, identity_provider: IdentityProvider | None = None
) -> FastAPI:
    """Once `stopping` is set, the event streams end."""
    app = FastAPI(openapi_url=None, generate_unique_id_function=lambda route: route.name)
    registry = CollectorRegistry()
    registry.register(DatabaseCollector(runtime))
    ProcessCollector(registry=registry)
    app.state.runtime, app.state.stopping = runtime, stopping
    app.state.registry, app.state.throttle = registry, Throttle()
    app.state.identity_provider = identity_provider
    for router in ROUTERS:
        app.include_router(router, prefix=PREFIX)
    app.include_router(operations.probes)
    app.openapi = cache(lambda: openapi.document(app.routes, runtime.lifecycle.catalog))  # type: ignore[method-assign]
    app.state.folder_mask = FolderMask(runtime.lifecycle.catalog.file)
    app.add_middleware(MaskedFolders, mask=app.state.folder_mask)
    app.add_middleware(Limits)
    app.add_middleware(RequestLog, database=runtime.database, registry=registry)
    problems.install(app)
    console.install(app)
    return app
