"""The routes for those who run the server."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from trueup.server import audit
from trueup.server.api.access import Admin, CurrentRuntime, Overseer, Viewer
from trueup.server.drift import sweep
from trueup.services.catalog.shape import Data
from trueup.services.instances import pauses

router = APIRouter(tags=["operations"])
probes = APIRouter(tags=["operations"])


@router.get("/drift")
def drift_status(caller: Viewer, runtime: CurrentRuntime) -> Data:
    """Show the last sweep, the sweeps' `interval` in seconds, and whether repairs are paused."""
    with runtime.database.read() as connection:
        return sweep.status(connection) | {"interval": runtime.settings.sweep_seconds}


@router.post("/drift/sweep", status_code=202, response_class=Response)
def sweep_now(caller: Admin, runtime: CurrentRuntime) -> None:
    """Start a sweep for drift now, unless a sweep is under way."""
    runtime.jobs.suggest("sweep")


@router.put("/drift/pause", status_code=204)
def pause_every_repair(caller: Admin, runtime: CurrentRuntime) -> None:
    """Stop repairing the drift of all instances and stacks. Drift is still reported."""
    with runtime.database.write() as connection:
        pauses.pause(connection, pauses.EVERY_REPAIR)


@router.delete("/drift/pause", status_code=204)
def resume_every_repair(caller: Admin, runtime: CurrentRuntime) -> None:
    """End the pause of all repair. An instance or a stack with its own pause stays paused."""
    with runtime.database.write() as connection:
        pauses.resume(connection, pauses.EVERY_REPAIR)


@router.get("/audit")
def audit_log(
    caller: Admin,
    runtime: CurrentRuntime,
    cursor: Annotated[
        int | None, Query(ge=0, lt=2**62, description="The `next` of the page before.")
    ] = None,
    limit: Annotated[int, Query(ge=1, le=1000, description="The size of a page.")] = 100,
) -> Data:
    """List the writes that came with a valid token, the newest first."""
    with runtime.database.read() as connection:
        items = audit.entries(connection, cursor, limit + 1)
    return {"items": items[:limit], "next": items[limit - 1]["sequence"] if items[limit:] else None}


@router.get("/openapi.json", include_in_schema=False)
def openapi(caller: Viewer, request: Request) -> Data:
    document: Data = request.app.openapi()
    return document


@probes.get("/healthz")
async def alive() -> Data:
    """Answer 200 while the process is alive."""
    return {"status": "ok"}


@probes.get("/readyz")
def ready(runtime: CurrentRuntime, request: Request) -> Data:
    """Answer 200 if the server is ready, and 503 if it is stopping or cannot use its database."""
    if request.app.state.stopping.is_set() or runtime.lease.term is None:
        raise HTTPException(503, "The server is stopping, or cannot use its database.")
    return {"status": "ok"}


@probes.get("/metrics", response_class=Response)
def metrics(caller: Overseer, request: Request) -> Response:
    """Give the server's metrics in Prometheus' text format."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)
