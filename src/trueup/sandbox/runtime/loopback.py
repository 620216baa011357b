"""Keeps a service from talking to anything but its own sandbox."""

import sys
from pathlib import Path
from typing import Any

from oslo_utils import netutils

from trueup.sandbox.local.layout import LOOPBACK, PORT_OFFSETS, Sandbox


def confine(sandbox: Sandbox) -> None:
    """Call before importing a service. It guards against mistakes, not attacks."""
    # Option defaults call these on import; they aim a socket at an outside address.
    netutils.get_my_ipv4 = lambda: LOOPBACK
    netutils.get_my_ipv6 = lambda: "::1"

    allowed = [(LOOPBACK, sandbox.port_of(name)) for name in PORT_OFFSETS]

    def check(event: str, arguments: tuple[Any, ...]) -> None:
        if event == "socket.sendto" and arguments[0].getsockname() in allowed:
            return  # One of the sandbox's own listeners answers whoever asked.
        if event in ("socket.connect", "socket.sendto"):
            address = arguments[1]
        elif event == "socket.getaddrinfo":
            address = arguments[:2]
            if address == (LOOPBACK, 0):
                return  # Designate resolves its name servers' addresses, which sends nothing.
        else:
            return
        is_own_socket = isinstance(address, str) and Path(address).resolve().parent == sandbox.run
        if address not in allowed and not is_own_socket:
            raise PermissionError(f"{address} is outside the sandbox")

    sys.addaudithook(check)
