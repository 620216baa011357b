"""Raw calls to an API server: JSON in and out, with retries and paging."""

import json
import time
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlencode

from urllib3 import BaseHTTPResponse, Timeout
from urllib3.exceptions import ConnectTimeoutError, HTTPError, SSLError

from trueup.kubevirt.client.errors import error_for, message_in
from trueup.kubevirt.client.login import Login
from trueup.model.errors import PermanentError, TemporaryError, TrueupError
from trueup.model.graph import Raw
from trueup.model.resource import Fields
from trueup.provider.clock import CloudClock
from trueup.provider.connection import Access
from trueup.provider.retry import with_retries

PAGE = 500
TIMEOUT = Timeout(connect=10, read=120)

Query = Mapping[str, Any]


class KubernetesApi:
    """Threads may share it. Reads and dry runs are repeated. The engine decides about writes."""

    def __init__(self, settings: Fields, access: Access) -> None:
        self.login = Login(settings, access)
        self.name = f"cluster '{self.login.name}'"
        self._trace, self._gate = access.trace, access.gate
        self.clock = CloudClock()

    def close(self) -> None:
        self.login.http.clear()

    def get(self, path: str, query: Query | None = None, accept: str = "application/json") -> Raw:
        headers = {"Accept": accept, "Accept-Encoding": "gzip"}
        return with_retries(lambda: self._content(self.open("GET", path, query, headers)))

    def list(self, path: str, query: Query | None = None) -> tuple[list[Raw], str]:
        """Every item, and the version to watch from."""
        items: list[Raw] = []
        paging: dict[str, Any] = {"limit": PAGE}
        while True:
            page = self.get(path, {**(query or {}), **paging})
            if "items" not in page:
                raise PermanentError(f"{self.name} did not answer {path} with a list")
            items += page["items"] or ()
            if not (token := page["metadata"].get("continue")):
                return items, page["metadata"].get("resourceVersion", "")
            paging["continue"] = token

    def send(
        self, method: str, path: str, body: object, query: Query | None = None, form: str = "json"
    ) -> Raw:
        headers = {"Accept": "*/*", "Content-Type": f"application/{form}"}
        # Without escapes: an apply is read as YAML, which rejects JSON's surrogate pairs.
        content = json.dumps(body, ensure_ascii=False).encode(errors="backslashreplace")

        def once() -> Raw:
            return self._content(self.open(method, path, query, headers, content))

        return with_retries(once) if "dryRun" in (query or ()) else once()

    def open(
        self,
        method: str,
        path: str,
        query: Query | None,
        headers: Mapping[str, str],
        content: bytes | None = None,
    ) -> BaseHTTPResponse:
        """A successful answer, whose body is yet to be read."""
        self._gate(self.login.url)
        target, started = f"{path}?{urlencode(query)}" if query else path, time.monotonic()
        try:
            response = self.login.http.urlopen(
                method,
                self.login.url + target,
                redirect=False,
                body=content,
                headers=self.login.headers() | {"User-Agent": "trueup", **headers},
                retries=False,
                timeout=TIMEOUT,
                preload_content=False,
            )
            refusal = response.data if response.status >= 300 else None
        except HTTPError as error:
            raise self._broken(error) from None
        self.clock.set(response.headers.get("Date"))
        if self._trace:
            took = (time.monotonic() - started) * 1000
            self._trace(f"{method} {self.login.url}{target} {response.status} {took:.0f} ms")
        if refusal is not None:
            raise self._refused(response, message_in(refusal))
        return response

    def _content(self, response: BaseHTTPResponse) -> Raw:
        try:
            content: Raw = json.loads(response.data or b"{}")
        except HTTPError as error:
            raise self._broken(error) from None
        except ValueError:
            if "json" in response.headers.get("Content-Type", ""):
                message = f"the answer of {self.name} is cut short"
                raise TemporaryError(message, unanswered=True) from None
            raise PermanentError(
                f"{self.login.url} is not a Kubernetes API server: its answer is not JSON. "
                "Check `server` in the kubeconfig."
            ) from None
        return content

    def _refused(self, response: BaseHTTPResponse, message: str) -> TrueupError:
        status, complaint = response.status, self.login.complaint
        if status in (401, 403) and complaint:
            message += f" (the kubeconfig's credential plugin failed: {complaint})"
        said = "did not accept the credentials" if status == 401 else "answered"
        return error_for(status, f"{self.name} {said}: {message} ({status})", response.headers)

    def _broken(self, error: HTTPError) -> TrueupError:
        cause = error.__cause__ or error
        message = f"cannot reach {self.name} at {self.login.url}: {cause}"
        if isinstance(error, SSLError) and "CERTIFICATE" in str(error):
            return PermanentError(message)
        return TemporaryError(message, unanswered=not isinstance(error, ConnectTimeoutError))
