"""Just enough of a Kubernetes client for the cluster's own programs."""

import contextlib
import json
import ssl
import threading
from collections.abc import Iterator
from http.client import HTTPException, HTTPResponse, HTTPSConnection
from typing import Any

from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.local.layout import LOOPBACK

Json = dict[str, Any]


class ApiError(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class Client:
    """`agent` becomes the field manager of what it writes. Each thread keeps one connection."""

    def __init__(self, cluster: Cluster, agent: str = "virt-controller") -> None:
        token = json.loads(cluster.own_kubeconfig.read_text())["users"][0]["user"]["token"]
        self._headers = {"Authorization": f"Bearer {token}", "User-Agent": agent}
        self._port = cluster.port
        self._tls = ssl.create_default_context(cafile=cluster.ca)
        self._local = threading.local()

    @contextlib.contextmanager
    def open(self, method: str, path: str, body: Json | None = None) -> Iterator[HTTPResponse]:
        if not hasattr(self._local, "connection"):
            self._local.connection = HTTPSConnection(
                LOOPBACK, self._port, context=self._tls, timeout=70
            )
        connection: HTTPSConnection = self._local.connection
        form = "application/merge-patch+json" if method == "PATCH" else "application/json"
        try:
            content = None if body is None else json.dumps(body)
            connection.request(method, path, content, self._headers | {"Content-Type": form})
            response = connection.getresponse()
            if response.status >= 300:
                raise ApiError(response.status, response.read().decode())
            yield response
        except (OSError, HTTPException) as error:
            connection.close()
            raise ApiError(503, str(error)) from error

    def call(self, method: str, path: str, body: Json | None = None) -> Json:
        with self.open(method, path, body) as response:
            text = response.read().decode()
        result: Json = json.loads(text) if text.startswith("{") else {"text": text}
        return result

    def close(self) -> None:
        """Ends this thread's connection."""
        if hasattr(self._local, "connection"):
            self._local.connection.close()
