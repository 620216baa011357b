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
)
from trueup.server.api.limits import Limits
from trueup.server.api.request_log import Journal
from trueup.server.api.throttle import Throttle
from trueup.server.metrics import Standing
from trueup.server.runtime import Node

PREFIX = "/api/v1"


def create_app(node: Node, stopping: threading.Event) -> FastAPI:
    """Once `stopping` is set, the event streams end."""
    app = FastAPI(openapi_url=None, generate_unique_id_function=lambda route: route.name)
    registry = CollectorRegistry()
    registry.register(Standing(node))
    ProcessCollector(registry=registry)
    app.state.node, app.state.stopping = node, stopping
    app.state.registry, app.state.throttle = registry, Throttle()
    for routes in (
        session,
        catalog,
        instances,
        orders,
        pools,
        stacks,
        upgrades,
        events,
        operations,
    ):
        app.include_router(routes.router, prefix=PREFIX)
    app.include_router(operations.probes)
    app.openapi = cache(lambda: openapi.document(app.routes, node.lifecycle.catalog))  # type: ignore[method-assign]
    app.add_middleware(Limits)
    app.add_middleware(Journal, database=node.database, registry=registry)
    problems.install(app)
    console.install(app)
    return app
