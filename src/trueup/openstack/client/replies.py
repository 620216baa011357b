"""Making sense of what OpenStack's services answer. Each has its own ways."""

import re
from typing import Any
from urllib.parse import parse_qs, urlsplit

from trueup.model.errors import PermanentError
from trueup.openstack.client.services import Service


class TruncatedError(PermanentError):
    """A list was cut short, with no way to the rest."""


def versioned(url: str, service: Service) -> str:
    """A catalog's URL with the API version, which saves a discovery call for each service."""
    url = url.rstrip("/")
    if re.search(r"/v[0-9.]+(/|$)", urlsplit(url).path):
        return url
    return f"{url}/{service.version}"


def unversioned(url: str) -> str:
    return re.sub(r"/v[0-9.]+(/[^/]*)?$", "/", url)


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
    if isinstance(body, dict) and isinstance(body.get("error"), dict):  # Heat's has siblings
        body = body["error"]
    message, cause = body, ""
    if isinstance(body, dict) and isinstance(body.get("errors"), dict):  # Designate's schema
        body = next(iter(body["errors"].get("errors", ())), body)
    if isinstance(body, dict):
        said = (body.get(key) for key in ("message", "faultstring", "description"))
        message, cause = next(filter(None, said), body), body.get("type", "")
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
