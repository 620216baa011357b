"""The client that works through the REST API of a server."""

import time
import uuid
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote, urlsplit

import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from trueup.model.errors import InputError, Problem, ProblemsError, RefusedError, TrueupError
from trueup.services.catalog.shape import Data
from trueup.services.client import wire
from trueup.services.client.protocol import every
from trueup.services.errors import StaleError, UnknownNameError
from trueup.services.instances.reader import Query
from trueup.services.instances.record import WORKING
from trueup.services.orders.order import Order

_ERRORS: dict[int, type[ProblemsError]] = {404: UnknownNameError, 412: StaleError, 422: InputError}
_RETRY = Retry(
    total=5,
    backoff_factor=0.25,
    allowed_methods=None,
    status_forcelist=(502, 503, 504),
    raise_on_status=False,
    respect_retry_after_header=False,
    other=0,  # such as a certificate that cannot be trusted
)
"""For 7.5 s, which lets a server restart."""
_TIMEOUT = (10, 300)


class HttpClient:
    def __init__(self, url: str, token: str) -> None:
        if urlsplit(url).scheme not in ("http", "https"):
            raise InputError("--server takes a URL, such as https://trueup.example.org:8420")
        if not (token.isascii() and token.isprintable()):
            raise InputError("TRUEUP_TOKEN is not a token that `trueup token create` printed")
        self._url = url.rstrip("/")
        self._retrying, self._once = _session(token, _RETRY), _session(token, 0)

    def close(self) -> None:
        self._retrying.close()
        self._once.close()

    def submit(self, order: Order) -> Data:
        instance, pause = self._send(order, preview=False), 0.05
        while instance["phase"] in WORKING and not instance["awaiting"]:
            time.sleep(pause)
            pause = min(pause * 1.5, 1)
            shown = self.show(order.service, order.name, instance["team"], instance["id"])
            instance = {key: shown[key] for key in instance}
        return instance

    def preview(self, order: Order) -> Data:
        return self._send(order, preview=True)

    def show(self, service: str, name: str, team: str | None, id: str | None = None) -> Data:
        return self._call("GET", ["services", service, name], {"team": team, "id": id})

    def history(
        self, service: str, name: str, team: str | None, id: str | None = None
    ) -> list[Data]:
        found = self._call("GET", ["services", service, name, "history"], {"team": team, "id": id})
        return list(found["items"])

    def page(self, query: Query, cursor: str | None) -> Data:
        filters = vars(query) | {
            "search": None,
            "names_only": None,
            "q": query.search,
            "cursor": cursor,
        }
        return self._call("GET", ["services"], filters)

    def check(self, query: Query) -> Iterator[Data]:
        for each in every(self, query):
            path = ["services", each["service"], each["name"], "check"]
            try:
                yield self._call("GET", path, {"team": each["team"]})
            except UnknownNameError as error:
                names = {key: each[key] for key in ("service", "name", "team", "version")}
                yield names | {"changes": [], "verdict": "skipped", "error": str(error)}

    def pools(self) -> Data:
        return self._call("GET", ["pools"])

    def pool(self, name: str, team: str | None = None) -> Data:
        return self._call("GET", ["pools", name], {"team": team})

    def reserve(self, pool: str, values: Sequence[str], scope: str, note: str) -> None:
        body = {"values": list(values), "scope": scope, "note": note}
        self._call("POST", ["pools", pool, "reserve"], body=body)

    def unreserve(self, pool: str, values: Sequence[str], scope: str) -> None:
        body = {"values": list(values), "scope": scope}
        self._call("POST", ["pools", pool, "unreserve"], body=body)

    def audit(self, pool: str | None) -> Data:
        return self._call("GET", ["pool-audit"], {"pool": pool})

    def webhooks(self) -> list[Data]:
        return list(self._call("GET", ["webhooks"])["items"])

    def create_webhook(self, name: str, url: str, events: Sequence[str]) -> Data:
        return self._call("POST", ["webhooks"], body={"name": name, "url": url, "events": events})

    def delete_webhook(self, name: str) -> None:
        self._call("DELETE", ["webhooks", name])

    def _send(self, order: Order, preview: bool) -> Data:
        terms = {
            "team": order.team,
            "reason": order.reason or None,
            "preview": preview or None,
            "allow_data_loss": order.allow_data_loss or None,
            "allow_loss_of": list(order.allow_loss_of),
        }
        headers = {"Idempotency-Key": str(uuid.uuid4())}
        if order.expected_version is not None:
            headers["If-Match"] = f'"{order.expected_version}"'
        one, values = ["services", order.service, order.name], wire.encoded(dict(order.set))
        match order.operation:
            case "create":
                body = {"name": order.name, "set": values, "adopt": order.adopt}
                return self._call("POST", one[:2], terms, body, headers)
            case "update":
                body = {"set": values, "remove": list(order.remove)}
                return self._call("PATCH", one, terms, body, headers)
            case "signal":
                terms["fail"] = order.fail or None
                return self._call("POST", [*one, "signals", order.signal], terms, None, headers)
            case "delete":
                return self._call("DELETE", one, terms, None, headers)
        return self._call("POST", [*one, order.operation], terms, None, headers)

    def _call(
        self,
        method: str,
        path: Sequence[str],
        query: Data | None = None,
        body: Any = None,
        headers: dict[str, str] | None = None,
    ) -> Data:
        url = "/".join([self._url, "api/v1", *(quote(word, safe="") for word in path)])
        repeatable = method == "GET" or "Idempotency-Key" in (headers or {})
        try:
            reply = (self._retrying if repeatable else self._once).request(
                method,
                url,
                params=query,
                json=body,
                headers=headers,
                timeout=_TIMEOUT,
                allow_redirects=False,
            )
        except requests.exceptions.SSLError:
            advice = "If its authority is your own, name it in REQUESTS_CA_BUNDLE."
            raise TrueupError(f"cannot trust the server at {self._url}. {advice}") from None
        except requests.RequestException:
            raise TrueupError(f"the server at {self._url} does not answer") from None
        return self._answer(reply)

    def _answer(self, reply: requests.Response) -> Data:
        if reply.status_code == 204:
            return {}
        try:
            content: Data = reply.json()
            if reply.status_code < 300:
                return content
            causes = [
                Problem(": ".join(filter(None, (c["position"], c["message"]))), None, c["path"])
                for c in content["problems"]
            ]
            error = _ERRORS.get(reply.status_code, RefusedError)(*causes or [content["detail"]])
        except (ValueError, LookupError, TypeError):
            status = f"HTTP {reply.status_code}"
            raise TrueupError(f"{self._url} does not answer as trueup does ({status})") from None
        raise error


def _session(token: str, retries: Retry | int) -> requests.Session:
    session = requests.Session()
    session.auth = _Bearer(token)
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retries))
    return session


class _Bearer(requests.auth.AuthBase):
    """As a header alone, it would lose to a password in .netrc."""

    def __init__(self, token: str) -> None:
        self._token = token

    def __call__(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        request.headers["Authorization"] = f"Bearer {self._token}"
        return request
