"""The web console: static files that speak to the API, and so have its permissions."""

import hashlib
import json
from pathlib import Path

from fastapi import FastAPI, HTTPException, Request, Response

from trueup.model.advice import Advice

_STATIC = Path(__file__).with_name("static")
# Stated here because some systems' own tables call a script plain text, which browsers refuse.
_MEDIA_TYPES = {
    ".css": "text/css",
    ".html": "text/html",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types topology",
)
_HEADERS = {
    "Cache-Control": "no-cache",
    "Content-Security-Policy": "; ".join(_POLICY),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def install(app: FastAPI) -> None:
    """Serve the page at `/`, and its files under `/console/`. They hold no data, and are open."""
    files = {
        path.relative_to(_STATIC).as_posix(): path.read_bytes()
        for path in _STATIC.rglob("*")
        if path.suffix in _MEDIA_TYPES
    }
    advice = {each.code: each.pattern for each in Advice}
    files["advice.js"] = f"export default {json.dumps(advice)};".encode()

    async def serve(request: Request) -> Response:
        name = request.path_params.get("name", "index.html")
        if name not in files:
            raise HTTPException(404, "the console has no such file")
        tag = f'"{hashlib.sha256(files[name]).hexdigest()[:32]}"'
        headers = _HEADERS | {"ETag": tag}
        if request.headers.get("If-None-Match") == tag:
            return Response(status_code=304, headers=headers)
        return Response(files[name], headers=headers, media_type=_MEDIA_TYPES[Path(name).suffix])

    app.add_route("/", serve, include_in_schema=False)
    app.add_route("/console/{name:path}", serve, include_in_schema=False)
