"""Serving the API on a socket, until it is asked to stop."""

import socket
import ssl
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from trueup.model.errors import InputError, TrueupError

_DRAIN_SECONDS = 10


@dataclass(frozen=True)
class Listening:
    host: str
    port: int
    certificate: Path | None
    key: Path | None
    proxies: Sequence[str]
    """Those whose X-Forwarded-For and X-Forwarded-Proto are believed."""

    def bind(self) -> socket.socket:
        """First of all, so that a mistake here starts no worker."""
        if self.key and not self.certificate:
            raise InputError("--tls-key needs --tls-cert")
        if self.certificate:
            try:
                ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(self.certificate, self.key)
            except OSError as error:
                raise InputError(f"cannot use {self.certificate} and its key: {error}") from None
        try:
            family, *_, address = socket.getaddrinfo(self.host, self.port, 0, socket.SOCK_STREAM)[0]
            if not (ip_address(address[0]).is_loopback or self.certificate or self.proxies):
                raise InputError(
                    f"on {self.host}, tokens would cross the network in the clear. "
                    "Pass --tls-cert and --tls-key, or --trust-proxy if a proxy does the TLS."
                )
            listener = socket.create_server(address, family=family, backlog=1024)
        except OSError as error:
            place = f"{self.host} port {self.port}"
            raise TrueupError(f"cannot listen on {place}: {error.strerror}") from None
        # Connections inherit it. Without it, each answer's body waits for a delayed ACK.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return listener

    def url(self, listener: socket.socket) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{listener.getsockname()[1]}"

    def serve(self, app: FastAPI, listener: socket.socket, stop: threading.Event) -> None:
        """Returns once `stop` is set, and the requests under way have been answered."""
        config = uvicorn.Config(
            app,
            ssl_certfile=self.certificate,
            ssl_keyfile=self.key,
            forwarded_allow_ips=list(self.proxies),
            log_config=None,
            access_log=False,
            server_header=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=_DRAIN_SECONDS,
        )
        server = uvicorn.Server(config)
        # Off the main thread, it leaves the signals alone.
        thread = threading.Thread(target=server.run, args=([listener],), name="http")
        thread.start()
        while not stop.wait(0.2):
            if not thread.is_alive():
                raise TrueupError("the API has stopped. The log says why.")
        server.should_exit = True
        thread.join()
