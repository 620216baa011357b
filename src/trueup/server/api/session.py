"""Signing a browser in: a token is traded for a cookie that scripts cannot read."""

from fastapi import APIRouter, Request, Response
from pydantic import BaseModel

from trueup.server.api.access import COOKIE, CurrentRuntime, Viewer, csrf_token, recognise
from trueup.server.tokens import SESSION_SECONDS, Caller, Role, Tokens

router = APIRouter(prefix="/session", tags=["session"])


class SignIn(BaseModel):
    token: str


class Session(BaseModel):
    name: str
    role: Role
    team: str | None
    csrf: str | None


def _session(caller: Caller, secret: str | None) -> Session:
    csrf = csrf_token(secret) if secret else None
    return Session(name=caller.name, role=caller.role, team=caller.team, csrf=csrf)


@router.post("")
def sign_in(body: SignIn, request: Request, response: Response, runtime: CurrentRuntime) -> Session:
    tokens = Tokens(runtime.database)
    caller = recognise(request, body.token.strip(), tokens.bearer)
    secret = tokens.open_session(caller)
    secure = request.url.scheme == "https"
    response.set_cookie(
        COOKIE, secret, SESSION_SECONDS, secure=secure, httponly=True, samesite="strict"
    )
    return _session(caller, secret)


@router.get("")
def who_is_signed_in(request: Request, runtime: CurrentRuntime) -> Session | None:
    """Null if nobody is."""
    secret = request.cookies.get(COOKIE)
    caller = Tokens(runtime.database).in_session(secret) if secret else None
    return _session(caller, secret) if caller else None


@router.delete("", status_code=204)
def sign_out(request: Request, response: Response, runtime: CurrentRuntime, caller: Viewer) -> None:
    Tokens(runtime.database).close_session(request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
