"""Every error as a problem document (RFC 9457)."""

from collections.abc import Iterable, Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from trueup.allocation.sessions import OpenError
from trueup.model.errors import (
    InputError,
    PermanentError,
    Problem,
    ProblemsError,
    TemporaryError,
    TrueupError,
)
from trueup.server.logs import log
from trueup.services.errors import PoolMismatchError, StaleError, UnknownNameError
from trueup.services.instances.pauses import RestoredError
from trueup.services.instances.vault import KeyFileError
from trueup.store.database import DatabaseError

MEDIA_TYPE = "application/problem+json"
# The first that fits counts.
_STATUSES: list[tuple[type[TrueupError], int]] = [
    (UnknownNameError, 404),
    (StaleError, 412),
    (InputError, 422),
    (PermanentError, 424),
    (RestoredError, 503),
    (TemporaryError, 503),
    (OpenError, 503),
    (TrueupError, 409),
]


class Cause(BaseModel):
    path: str | None
    """That of an attribute, or the address of a resource."""
    message: str
    position: str | None = None


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str
    problems: list[Cause]


def problem(
    status: int,
    detail: str,
    causes: Iterable[Problem] = (),
    headers: Mapping[str, str] | None = None,
) -> JSONResponse:
    document = ProblemDocument(
        title=HTTPStatus(status).phrase,
        status=status,
        detail=detail,
        problems=[
            Cause(
                path=c.address or None, message=c.message, position=c.position and str(c.position)
            )
            for c in causes
        ],
    )
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)


def install(app: FastAPI) -> None:
    @app.exception_handler(TrueupError)
    async def refused(request: Request, error: TrueupError) -> JSONResponse:
        if isinstance(error, PoolMismatchError) and request.state.caller.team:
            return problem(409, "The catalog's pools do not fit the values in use. Tell an admin.")
        status = next(status for kind, status in _STATUSES if isinstance(error, kind))
        causes = error.problems if isinstance(error, ProblemsError) else ()
        return problem(status, str(error), causes, {"Retry-After": "5"} if status == 503 else None)

    @app.exception_handler(DatabaseError)
    @app.exception_handler(KeyFileError)
    async def unavailable(request: Request, error: TrueupError) -> JSONResponse:
        """Its own words name hosts and files, which are the operator's business."""
        log.error("cannot serve a request", extra={"error": str(error)})
        what = "database" if isinstance(error, DatabaseError) else "key for secrets"
        detail = f"The server cannot use its {what}. Its log says why."
        return problem(503, detail, headers={"Retry-After": "2"})

    @app.exception_handler(HTTPException)
    async def denied(request: Request, error: HTTPException) -> JSONResponse:
        return problem(error.status_code, error.detail, headers=error.headers)

    @app.exception_handler(RequestValidationError)
    async def malformed(request: Request, error: RequestValidationError) -> JSONResponse:
        causes = [
            Problem(each["msg"], None, ".".join(map(str, each["loc"][1:] or each["loc"])))
            for each in error.errors()
        ]
        return problem(422, "\n".join(map(str, causes)), causes)

    @app.exception_handler(Exception)
    async def failed(request: Request, error: Exception) -> JSONResponse:
        return problem(500, "trueup failed, which is a bug. The server's log says where.")
