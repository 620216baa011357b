"""Every error as a problem document (RFC 9457)."""

import re
from collections.abc import Iterable, Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from starlette.exceptions import HTTPException

from trueup.allocation import AllocationError
from trueup.allocation.sessions import OpenError
from trueup.model.advice import Advice
from trueup.model.errors import (
    InputError,
    PermanentError,
    Problem,
    ProblemsError,
    TemporaryError,
    TrueupError,
)
from trueup.server.idempotency import KeyReusedError
from trueup.server.logs import log
from trueup.services.catalog import paths
from trueup.services.errors import PoolMismatchError, StaleError, UnknownNameError
from trueup.services.instances.pauses import RestoredError
from trueup.services.instances.vault import KeyFileError
from trueup.store.database import DatabaseError
from trueup.store.locks import BusyError

MEDIA_TYPE = "application/problem+json"
# The first that fits counts.
_KINDS: list[tuple[type[TrueupError], int, str]] = [
    (UnknownNameError, 404, "not_found"),
    (StaleError, 412, "stale"),
    (KeyReusedError, 422, "key_reused"),
    (InputError, 422, "invalid"),
    (PermanentError, 424, "cloud_refused"),
    (RestoredError, 503, "restored"),
    (TemporaryError, 503, "unavailable"),
    (OpenError, 503, "unavailable"),
    (TrueupError, 409, "refused"),
]
_CODES = {401: "unauthenticated", 403: "forbidden", 404: "not_found", 429: "throttled"}
_CODES |= {500: "bug", 503: "unavailable"}


class Cause(BaseModel):
    code: str
    """One that says more than the document's, or else the same."""
    path: str | None
    """That of an attribute, or the address of a resource."""
    message: str
    position: str | None = None


class ProblemDocument(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str
    detail: str
    problems: list[Cause]


def problem(
    status: int,
    detail: str,
    causes: Iterable[Problem] = (),
    headers: Mapping[str, str] | None = None,
    code: str | None = None,
) -> JSONResponse:
    code = code or _CODES.get(status, "invalid")
    document = ProblemDocument(
        title=HTTPStatus(status).phrase,
        status=status,
        code=code,
        detail=detail,
        problems=[_cause(each, code) for each in causes],
    )
    return JSONResponse(document.model_dump(), status, headers, MEDIA_TYPE)


def _cause(problem: Problem, code: str) -> Cause:
    return Cause(
        code=next((a.code for a in Advice if re.search(a.pattern, problem.message)), code),
        path=problem.address or None,
        message=problem.message,
        position=problem.position and str(problem.position),
    )


def _problems_of(error: TrueupError) -> list[Problem]:
    if isinstance(error, ProblemsError):
        return error.problems
    if isinstance(error, AllocationError):  # that of an attribute starts with its path
        where, _, message = str(error).partition(": ")
        if message and not paths.parse_start(where)[1]:
            return [Problem(message, None, where)]
    return [Problem(str(error))]


def install(app: FastAPI) -> None:
    @app.exception_handler(TrueupError)
    async def refused(request: Request, error: TrueupError) -> JSONResponse:
        if isinstance(error, PoolMismatchError) and request.state.caller.team:
            error = TrueupError("The catalog's pools do not fit the values in use. Tell an admin.")
        if isinstance(error, BusyError):  # its own words name a lock
            return problem(409, "Other work on it is under way. Try again later.", code="busy")
        status, code = next(answer[1:] for answer in _KINDS if isinstance(error, answer[0]))
        headers = {"Retry-After": "5"} if status == 503 else None
        return problem(status, str(error), _problems_of(error), headers, code)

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
