"""Runs of ports on the loopback interface."""

import socket

from trueup.sandbox.local.layout import LOOPBACK, SandboxError


def first_free(start: int, count: int) -> int:
    return next(port for port in range(start, 65536 - count, count) if not _taken(port, count))


def check(first: int, count: int) -> None:
    if port := _taken(first, count):
        raise SandboxError(
            f"cannot listen on port {port}. Stop what uses it, "
            "or make a sandbox in another folder with --dir."
        )


def answers(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((LOOPBACK, port)) == 0


def _taken(first: int, count: int) -> int | None:
    """A port of the run that cannot be listened on."""
    for port in range(first, first + count):
        try:
            socket.create_server((LOOPBACK, port)).close()
        except OSError:
            return port
    return None
