"""Making sense of what OpenStack's services answer. Each has its own ways."""

import re
import time
from email.utils import parsedate_to_datetime
from typing import Any
from urllib.parse import parse_qs, urlsplit

from trueup.model.errors import ForbiddenError, PermanentError

RETRYABLE = frozenset({408, 412, 429, 500, 502, 503, 504})
"""Statuses after which the same request may well succeed."""

_VERSIONS = {"identity": "v3", "network": "v2.0", "image": "v2", "compute": "v2.1"}


class RejectedError(PermanentError):
    """A 4xx answer. `cause` is the service's own name for it, such as `PortInUse`."""

    def __init__(self, message: str, status: int, cause: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.cause = cause


class NotFoundError(RejectedError):
    pass


class DeniedError(RejectedError, ForbiddenError):
    pass


def versioned(url: str, service: str) -> str:
    """A catalog's URL with the API version, which saves a discovery call for each service."""
    url = url.rstrip("/")
    if re.search(r"/v[0-9.]+(/|$)", urlsplit(url).path):
        return url
    return f"{url}/{_VERSIONS.get(service, 'v3')}"


def retry_after(response: Any) -> float | None:
    value = response.headers.get("Retry-After", "").strip() if response is not None else ""
    if re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return float(value)
    try:
        return max(0.0, parsedate_to_datetime(value).timestamp() - time.time())
    except ValueError:
        return None


def request_id(response: Any) -> str:
    headers = response.headers
    return str(headers.get("X-OpenStack-Request-Id") or headers.get("X-Compute-Request-Id") or "")


def complaint(response: Any) -> tuple[str, str]:
    """An error's message on one line, and the service's name for its cause."""
    try:
        body = response.json()
    except ValueError:
        body = response.text
    if isinstance(body, dict) and "message" not in body and len(body) == 1:
        (body,) = body.values()
    message, cause = body, ""
    if isinstance(body, dict):
        message, cause = body.get("message", body), body.get("type", "")
    text = re.sub(
        r"<(head|title)>.*?</\1>|</?(html|body|h1|br|p)\b[^>]*>", " ", str(message), flags=re.S
    )
    return " ".join(text.split()) or str(response.reason), cause


def next_page(body: dict[str, Any], key: str) -> dict[str, list[str]] | None:
    """The next page's query. The rest of its URL is often wrong behind a proxy, and is not used."""
    links = body.get("links")
    url = body.get("next") or (links.get("next") if isinstance(links, dict) else None)
    # Cinder's list `volume_types` has `volume_type_links`.
    for link in body.get(f"{key}_links") or body.get(f"{key[:-1]}_links") or ():
        if link.get("rel") == "next":
            url = link["href"]
    return parse_qs(urlsplit(url).query, keep_blank_values=True) if url else None
