"""The checks of `ready_when`. Each returns what is still awaited, or None once it holds."""

import socket
from contextlib import closing

from trueup.model import patterns
from trueup.model.errors import PermanentError

SECONDS = 5


def console(log: str, pattern: str) -> str | None:
    try:
        with patterns.in_time():
            found = patterns.compiled(f"(?m){pattern}").search(
                log.replace("\r", ""), timeout=patterns.SECONDS
            )
    except ValueError as error:
        raise PermanentError(f"ready_when: {error}") from None
    return None if found else f"its console has no '{pattern}' yet"


def tcp(endpoint: str, own_address: str | None) -> str | None:
    host, _, port = endpoint.rpartition(":")
    if not (host := host.strip("[]") or own_address or ""):
        return "it has no address to connect to"
    try:
        with closing(socket.create_connection((host, int(port)), SECONDS)):
            return None
    except OSError as error:
        return f"port {port} of {host}: {error.strerror or error}"


def http(url: str) -> str | None:
    import requests  # late: `validate` has no use for it

    try:
        with requests.get(url, timeout=SECONDS, stream=True, allow_redirects=False) as answer:
            return None if answer.ok else f"its URL answers {answer.status_code}"
    except requests.RequestException as error:
        return f"its URL gives no answer ({type(error).__name__})"
