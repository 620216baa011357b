"""Raw calls to OpenStack's services: JSON in and out, with retries and paging."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import requests
from urllib3.exceptions import NewConnectionError

from trueup.model import compact_json
from trueup.model.errors import PermanentError, TemporaryError
from trueup.model.graph import Raw
from trueup.model.resource import Fields
from trueup.openstack.client import replies
from trueup.openstack.client.login import Login
from trueup.openstack.client.services import Service
from trueup.provider.clock import CloudClock
from trueup.provider.connection import Access
from trueup.provider.errors import (
    RETRYABLE,
    UNANSWERED,
    NotFoundError,
    rejection,
    retry_after,
)
from trueup.provider.retry import PAUSES, with_retries


class OpenStackApi:
    """Logs in at once. Threads may share it.

    A call raises PermanentError or TemporaryError. It repeats a request by itself only where that
    is safe, so never a POST that may have arrived.
    """

    def __init__(self, settings: Fields, access: Access) -> None:
        self._login = Login(settings, access)
        self._trace, self._gate = access.trace, access.gate
        if self._trace:
            self._login.http.hooks["response"].append(self._report)
        self.name = self._login.name
        self.region = self._login.region
        self.clocks: defaultdict[Service, CloudClock] = defaultdict(CloudClock)
        """By service."""
        self.token = with_retries(self._login.token, pauses=PAUSES[:3])
        """The first token, which tells the user, the project, the roles and the catalog."""

    def close(self) -> None:
        self._login.http.close()

    def log_in_again(self) -> None:
        self._login.forget(self._login.token())
        self.token = self._login.token()

    def endpoint(self, service: Service) -> str:
        return replies.versioned(self._login.endpoint(service.type, self.token), service)

    def newest_version(self, service: Service) -> str | None:
        return self._login.newest_version(self.endpoint(service))

    def call(
        self,
        service: Service,
        method: str,
        path: str,
        body: Any = None,
        *,
        query: Mapping[str, Any] | None = None,
        headers: Mapping[str, str] | None = None,
        data: Callable[[], Iterator[bytes]] | None = None,
        project: str | None = None,
        read: Callable[[requests.Response], Any] | None = None,
    ) -> Any:
        """`path` follows the API's version, as in `/networks`. `project` scopes the token.

        The result is the answer's JSON, or what `read` makes of an answer that is no error.
        """
        sent = {"Accept": "application/json", "User-Agent": "trueup", **service.headers}
        if service.microversion:
            sent["OpenStack-API-Version"] = service.microversion
        sent.update(headers or {})

        def send() -> requests.Response:
            token = self._login.token(project)
            url = replies.versioned(self._login.endpoint(service.type, token), service) + path
            self._gate(self._login.address)
            try:
                response: requests.Response = self._login.http.request(
                    method,
                    url,
                    params=query,
                    json=body,
                    data=data() if data else None,
                    headers=sent | {"X-Auth-Token": token.auth_token or ""},
                    timeout=(10, self._login.timeout),
                    allow_redirects=False,
                    **self._login.tls,
                )
            except requests.RequestException as error:
                raise self._silence(service, method, url, error) from None
            self.clocks[service].set(response.headers.get("Date"))
            if response.status_code == 401:
                self._login.forget(token)
            return response

        def once() -> Any:
            response = send()
            if response.status_code == 401:
                response = send()
            if read and response.status_code < 300:
                return read(response)
            return _answer(service, response, body)

        def may_repeat(error: TemporaryError) -> bool:
            if isinstance(error, _NotSentError):
                return True
            return method != "POST" and not data and not isinstance(error, _StaleError)

        return with_retries(once, may_repeat)

    def find(self, service: Service, path: str, **options: Any) -> Any:
        """GET, with None for a 404."""
        try:
            return self.call(service, "GET", path, **options)
        except NotFoundError:
            return None

    def exists(self, service: Service, path: str) -> bool:
        try:
            self.call(service, "GET", path)
        except NotFoundError:
            return False
        return True

    def remove(self, service: Service, path: str, **options: Any) -> None:
        """DELETE what may be gone already."""
        try:
            self.call(service, "DELETE", path, **options)
        except NotFoundError:
            return

    def list(
        self,
        service: Service,
        path: str,
        key: str,
        query: Mapping[str, Any] | None = None,
        project: str | None = None,
    ) -> list[Raw]:
        """Every page of a list."""
        items: list[Raw] = []
        asked: list[Mapping[str, Any]] = []
        while True:
            body = self.call(service, "GET", path, query=query, project=project)
            if not isinstance(body, dict) or not isinstance(body.get(key), list):
                raise PermanentError(f"the {service} service did not answer {path} with a list")
            items += body[key]
            following = replies.next_page(body, key)
            if body.get("truncated") and not following:
                raise replies.TruncatedError(f"the {service} service cut its list of {key} short")
            if not following:
                return items
            if following in asked:
                raise PermanentError(f"the {service} service repeats a page of {key}")
            asked.append(following)
            query = {**(query or {}), **following}

    def _silence(self, service: Service, method: str, url: str, error: Exception) -> Exception:
        if self._trace:
            self._trace(f"{method} {url} no answer")
        if isinstance(error, requests.exceptions.SSLError):
            return PermanentError(f"cannot trust the {service} service at {url}: {error}")
        reason = getattr(error.args[0], "reason", None) if error.args else None
        if isinstance(error, requests.ConnectTimeout) or isinstance(reason, NewConnectionError):
            return _NotSentError(f"cannot reach the {service} service at {self.endpoint(service)}")
        return TemporaryError(f"the {service} service did not answer {method} {url}", None, True)

    def _report(self, response: requests.Response, **_: Any) -> None:
        request, ms = response.request, response.elapsed.total_seconds() * 1000
        if self._trace:
            line = f"{request.method} {request.url} {response.status_code} {ms:.0f} ms"
            self._trace(f"{line} {replies.request_id(response)}".rstrip())


class _NotSentError(TemporaryError):
    """The service did not take the request, so it can be sent again whatever it is."""


class _StaleError(TemporaryError):
    """If-Match failed. The same request would fail again; its caller must read anew."""


def _answer(service: Service, response: requests.Response, sent: Any) -> Any:
    status = response.status_code
    if status < 300:
        try:
            return compact_json.loads(response.content) if response.content else None
        except ValueError:
            message = f"the {service} service's answer is cut short, or not JSON"
            raise TemporaryError(message, unanswered=True) from None
    text, cause = replies.complaint(response)
    for secret in _secrets(service, sent):
        text = text.replace(secret, "***")
    if status == 406 and service.microversion:
        version = str(response.request.headers["OpenStack-API-Version"])
        text = f"trueup needs the microversion {version}. {text}"
    details = ", ".join(filter(None, (f"HTTP {status}", replies.request_id(response))))
    message = f"{service}: {text[:600]} ({details})"
    if status == 412 or status in RETRYABLE:
        temporary = {412: _StaleError, 429: _NotSentError}.get(status, TemporaryError)
        raise temporary(message, retry_after(response.headers), status in UNANSWERED)
    raise rejection(message, status, cause)


def _secrets(service: Service, body: Any) -> Iterator[str]:
    """Services quote a value that they reject."""
    if not isinstance(body, dict):
        return
    for key, value in body.items():
        if key in service.secrets and isinstance(value, str) and value:
            yield from (value, repr(value)[1:-1], " ".join(value.split()) or value)
        else:
            yield from _secrets(service, value)
