"""What is refused before any route sees it: too large, too deep, or not text."""

import math
from typing import Any
from urllib.parse import unquote

from pydantic_core import from_json
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from trueup.server.api.problems import problem

MOST_BYTES, DEEPEST = 1_000_000, 64
_TOO_LARGE = f"a body can have at most {MOST_BYTES:,} bytes"
_TOO_DEEP = f"a body can nest at most {DEEPEST} deep"


class Limits:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        try:
            _check_value(scope["path"] + unquote(scope["query_string"].decode("latin-1")))
            body = await _read(scope, receive)
        except HTTPException as error:
            return await problem(error.status_code, error.detail)(scope, receive, send)
        except ClientDisconnect:
            return None
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)


async def _read(scope: Scope, receive: Receive) -> bytes:
    headers = Headers(scope=scope)
    if int(headers.get("content-length", 0)) > MOST_BYTES:
        raise HTTPException(413, _TOO_LARGE)
    body = bytearray()
    async for chunk in Request(scope, receive).stream():
        body += chunk
        if len(body) > MOST_BYTES:
            raise HTTPException(413, _TOO_LARGE)
    if not body:
        return b""
    # No form on another site can send this type, so none can sign a browser in.
    if headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise HTTPException(415, "send the body as Content-Type: application/json")
    try:
        _check_value(from_json(body, allow_inf_nan=False))
    except ValueError as error:
        deep = "recursion" in str(error)
        raise HTTPException(400, _TOO_DEEP if deep else f"the body is not JSON: {error}") from None
    return bytes(body)


def _check_value(value: Any, depth: int = 1) -> None:
    if isinstance(value, dict | list):
        if depth > DEEPEST:
            raise HTTPException(400, _TOO_DEEP)
        items = [*value, *value.values()] if isinstance(value, dict) else value
        for item in items:
            _check_value(item, depth + 1)
    elif isinstance(value, str) and "\0" in value:
        raise HTTPException(400, "the request has a NUL character, which is not text")
    elif isinstance(value, float) and not math.isfinite(value):
        raise HTTPException(400, "the body has a number that is too large")
