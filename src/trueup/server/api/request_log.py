"""What each request leaves behind: a line in the log, a sample, and its audit entry's outcome."""

import time
from contextlib import suppress
from http import HTTPMethod

from fastapi.concurrency import run_in_threadpool
from prometheus_client import CollectorRegistry, Histogram
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trueup.server import audit
from trueup.server.logs import log
from trueup.store.database import Database, DatabaseError

_PROBES = ("/healthz", "/readyz")
_HEADERS = {"Cache-Control": "no-store", "X-Content-Type-Options": "nosniff"}


class RequestLog:
    def __init__(self, app: ASGIApp, database: Database, registry: CollectorRegistry) -> None:
        self._app, self._database = app, database
        self._seconds = Histogram(
            "trueup_http_request_duration_seconds",
            "The time until a request's answer began.",
            ["method", "route", "status"],
            registry=registry,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        started, answered = time.monotonic(), False
        scope.setdefault("state", {})

        async def answering(message: Message) -> None:
            nonlocal answered
            if message["type"] == "http.response.start":
                answered, headers = True, MutableHeaders(scope=message)
                for name, value in _HEADERS.items():
                    headers.setdefault(name, value)
                await self._note(scope, message["status"], time.monotonic() - started)
            await send(message)

        try:
            await self._app(scope, receive, answering)
        except Exception:
            if not answered:
                await self._note(scope, 500, time.monotonic() - started)
            raise

    async def _note(self, scope: Scope, status: int, seconds: float) -> None:
        state, method = scope["state"], scope["method"]
        if entry := state.get("audit_entry"):
            await run_in_threadpool(self._conclude, entry, status)
        route = getattr(scope.get("route"), "name", "other")
        known = method if method in HTTPMethod.__members__ else "other"
        self._seconds.labels(known, route, status).observe(seconds)
        if status != 200 or scope["path"] not in _PROBES:
            about = {"method": method, "path": scope["path"][:200], "status": status}
            about["actor"] = state["caller"].name if "caller" in state else None
            about["address"] = (scope.get("client") or [None])[0]
            log.info("request", extra=about | {"seconds": round(seconds, 4)})

    def _conclude(self, entry: int, status: int) -> None:
        """The write itself has been decided, so a failure here must not change its answer."""
        with suppress(DatabaseError), self._database.write_once() as connection:
            audit.conclude(connection, entry, status=status)
