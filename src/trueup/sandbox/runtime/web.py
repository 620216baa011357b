"""The HTTP server in front of each API: access log and injected latency."""

import time
from collections.abc import Callable, Iterable
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

import requests.sessions
import requests.utils
from cheroot import wsgi

from trueup.sandbox.local.layout import LOOPBACK, Sandbox

THREADS = 64


def sign_requests(service: str) -> None:
    """Mark this process's own API calls, so the log can tell them from a client's."""

    def headers() -> Any:
        marked = requests.utils.default_headers()
        marked["X-Sandbox-Caller"] = service
        return marked

    vars(requests.sessions)["default_headers"] = headers


def listen(sandbox: Sandbox, service: str, app: WSGIApplication) -> wsgi.Server:
    server = wsgi.Server(
        (LOOPBACK, sandbox.port_of(service)),
        observed(sandbox, service, app),
        numthreads=THREADS,
        server_name=LOOPBACK,
        request_queue_size=512,
        timeout=3600,
    )
    server.keep_alive_conn_limit = 256
    server.prepare()
    return server


def _added_latency_s(sandbox: Sandbox) -> float:
    try:
        return max(0.0, float(sandbox.latency_file.read_text()) / 1000)
    except (FileNotFoundError, ValueError):
        return 0.0


def observed(sandbox: Sandbox, service: str, app: WSGIApplication) -> WSGIApplication:
    log = sandbox.access_log.open("ab", buffering=0)

    def logged(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        started = time.time()
        caller = environ.get("HTTP_X_SANDBOX_CALLER", "client")
        uri = environ.get("REQUEST_URI") or environ["RAW_PATH_INFO"]  # cheroot's, or eventlet's
        request = f"{environ['REQUEST_METHOD']} {uri}"
        if caller == "client":
            time.sleep(_added_latency_s(sandbox))

        # Written before the response is sent: a client that has its answer finds its line.
        def respond(status: str, *rest: Any) -> Callable[[bytes], object]:
            ms = (time.time() - started) * 1000
            line = f"{started:.3f} {caller} {service} {request} {status[:3]} {ms:.1f}\n"
            log.write(line.encode())
            return start_response(status, *rest)

        return app(environ, respond)

    return logged
