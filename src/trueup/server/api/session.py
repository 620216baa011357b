"""Signing a browser in: a token, or a provider's word, is traded for a cookie."""

from dataclasses import astuple, fields

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import RedirectResponse
from pydantic import BaseModel

from trueup.model.errors import TemporaryError
from trueup.server.api.access import (
    COOKIE,
    CurrentRuntime,
    Viewer,
    csrf_token,
    recognise,
    sessions_of,
)
from trueup.server.logs import log
from trueup.server.oidc.provider import Handshake, IdentityProvider, SignInError
from trueup.server.tokens import SESSION_SECONDS, Caller, Role, Tokens, digest
from trueup.services.names import check_name

router = APIRouter(prefix="/session", tags=["session"])
_HANDSHAKE = "trueup_sign_in"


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
    """Trade a token for a browser's session cookie. The answer has the `csrf` value for writes."""
    tokens = Tokens(runtime.database)
    caller = recognise(request, body.token.strip(), tokens.bearer)
    return _session(caller, _open(tokens, caller, request, response))


def _open(tokens: Tokens, caller: Caller, request: Request, response: Response) -> str:
    secret = tokens.open_session(caller)
    secure = request.url.scheme == "https"
    response.set_cookie(
        COOKIE, secret, SESSION_SECONDS, secure=secure, httponly=True, samesite="strict"
    )
    return secret


@router.get("/methods")
def ways_to_sign_in(request: Request) -> list[str]:
    """List the ways to sign in: `token`, and `oidc` if the server has single sign-on."""
    return ["token", "oidc"] if request.app.state.identity_provider else ["token"]


@router.get("/oidc", include_in_schema=False)
def begin_single_sign_on(request: Request, team: str = "") -> Response:
    """`team` is for a person whose groups give them several."""
    if team:
        check_name("a team", team)
    handshake = Handshake(team=team)
    try:
        url = _provider(request).authorization_url(handshake, _redirect_uri(request))
    except TemporaryError:
        return _to_console(request, "unavailable")
    response, secure = RedirectResponse(url, 303), request.url.scheme == "https"
    # Lax, or the browser would not send it when it comes back from the provider.
    kept = ":".join(astuple(handshake))
    response.set_cookie(_HANDSHAKE, kept, 600, secure=secure, httponly=True, samesite="lax")
    return response


@router.get("/oidc/callback", include_in_schema=False)
def finish_single_sign_on(
    request: Request, runtime: CurrentRuntime, state: str = "", code: str = "", error: str = ""
) -> Response:
    provider, kept = _provider(request), request.cookies.get(_HANDSHAKE, "").split(":")
    try:
        if len(kept) != len(fields(Handshake)) or not state or digest(state) != digest(kept[0]):
            raise SignInError("failed", "this browser did not begin that sign-in, or took too long")
        if not code:
            raise SignInError("failed", f"the provider answered {error[:80]!r}")
        caller, login = provider.sign_in(Handshake(*kept), _redirect_uri(request), code)
    except TemporaryError:
        return _to_console(request, "unavailable")
    except SignInError as refusal:
        log.warning("a sign-in failed", extra={"error": str(refusal)})
        return _to_console(request, refusal.code)
    tokens, response = Tokens(runtime.database), _to_console(request)
    secret = _open(tokens, tokens.for_sign_in(caller), request, response)
    sessions_of(request).note_login(secret, login)
    return response


def _provider(request: Request) -> IdentityProvider:
    provider: IdentityProvider | None = request.app.state.identity_provider
    if provider is None:
        raise HTTPException(404, "This server has no single sign-on. Sign in with a token.")
    return provider


def _redirect_uri(request: Request) -> str:
    return str(request.url_for("finish_single_sign_on"))


def _to_console(request: Request, refusal: str | None = None) -> Response:
    query = f"?refused={refusal}" if refusal else ""
    response = RedirectResponse(f"{request.base_url}{query}", 303)
    response.delete_cookie(_HANDSHAKE, httponly=True)
    return response


@router.get("")
def who_is_signed_in(request: Request) -> Session | None:
    """Show the name, role and team of the cookie's session, or null if nobody is signed in."""
    secret = request.cookies.get(COOKIE)
    try:
        caller = sessions_of(request).caller(secret) if secret else None
    except TemporaryError:  # the identity provider is down, so let the browser offer a token
        return None
    return _session(caller, secret) if caller else None


@router.delete("", status_code=204)
def sign_out(request: Request, response: Response, runtime: CurrentRuntime, caller: Viewer) -> None:
    """End the cookie's session."""
    Tokens(runtime.database).close_session(request.cookies.get(COOKIE, ""))
    response.delete_cookie(COOKIE, httponly=True, samesite="strict")
