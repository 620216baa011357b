"""Who calls, and what they may do. Every route names one of the annotations at the end."""

import hmac
from collections.abc import Callable
from functools import partial
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer

from trueup.server import audit
from trueup.server.api.throttle import WINDOW_SECONDS, Throttle
from trueup.server.logs import log
from trueup.server.oidc.provider import IdentityProvider, SignInError
from trueup.server.oidc.sessions import Sessions
from trueup.server.runtime import Runtime
from trueup.server.tokens import PREFIX, Caller, Role, Tokens, digest

COOKIE, CSRF_HEADER = "trueup_session", "X-CSRF-Token"
_CHALLENGE = {"WWW-Authenticate": "Bearer"}
_READS = ("GET", "HEAD")
_bearer = HTTPBearer(
    auto_error=False, description="From `trueup token create`, or from the identity provider."
)


async def runtime_of(request: Request) -> Runtime:
    runtime: Runtime = request.app.state.runtime
    return runtime


CurrentRuntime = Annotated[Runtime, Depends(runtime_of)]


def sessions_of(request: Request) -> Sessions:
    return Sessions(request.app.state.runtime.database, request.app.state.identity_provider)


def csrf_token(session: str) -> str:
    return digest(f"csrf {session}")


def recognise(request: Request, secret: str, look_up: Callable[[str], Caller | None]) -> Caller:
    throttle: Throttle = request.app.state.throttle
    address = request.client.host if request.client else ""
    if throttle.refuses(address, digest(secret)):
        message = "Too many logins have failed from this address. Wait a minute."
        raise HTTPException(429, message, {"Retry-After": str(WINDOW_SECONDS)})
    caller = look_up(secret)
    throttle.note(address, digest(secret), caller is not None)
    if caller is None:
        raise HTTPException(401, "The token is wrong, has expired, or was revoked.", _CHALLENGE)
    request.state.caller = caller
    request.state.still_valid = lambda: look_up(secret) is not None
    if request.method not in _READS:
        target = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        about = {"token": caller.token, "address": address}
        with request.app.state.runtime.database.write_once() as connection:
            entry = audit.add(connection, caller.name, request.method, target[:2000], **about)
        request.state.audit_entry = entry
    return caller


def _vouched_for(provider: IdentityProvider, team: str | None, token: str) -> Caller | None:
    try:
        return provider.bearer(token, team)
    except SignInError as error:
        if error.code == "no_role":
            raise HTTPException(403, str(error)) from None
        log.info("a token was refused", extra={"error": str(error)})
        return None


def authenticated(
    request: Request,
    runtime: CurrentRuntime,
    bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(_bearer)],
) -> Caller:
    tokens = Tokens(runtime.database)
    provider: IdentityProvider | None = request.app.state.identity_provider
    if bearer and provider and not bearer.credentials.startswith(PREFIX):
        look_up = partial(_vouched_for, provider, request.query_params.get("team"))
        return recognise(request, bearer.credentials, look_up)
    if bearer:
        return recognise(request, bearer.credentials, tokens.bearer)
    if not (session := request.cookies.get(COOKIE)):
        advice = "Send `Authorization: Bearer TOKEN`. `trueup token create` makes a token."
        raise HTTPException(401, advice, _CHALLENGE)
    caller = recognise(request, session, sessions_of(request).caller)
    sent = request.headers.get(CSRF_HEADER, "").encode()
    if request.method not in _READS and not hmac.compare_digest(sent, csrf_token(session).encode()):
        raise HTTPException(403, f"A write with a cookie needs the session's {CSRF_HEADER}.")
    return caller


def require(caller: Caller, role: Role, what: str = "This") -> None:
    if not caller.is_at_least(role):
        raise HTTPException(
            403, f"{what} needs the role {role}, and this token is a {caller.role}'s."
        )


def team_for(caller: Caller, asked: str | None) -> str | None:
    """The team that a request is about. None stands for any."""
    if caller.team and asked not in (None, "", caller.team):
        raise HTTPException(403, f"This token is for team {caller.team} alone.")
    return caller.team or asked or None


def _holding(role: Role, every_team: bool = False) -> Callable[[Caller], object]:
    async def check(caller: Annotated[Caller, Depends(authenticated)]) -> Caller:
        require(caller, role)
        if every_team and caller.team:
            raise HTTPException(
                403, "This shows every team's data, so it needs a token without a team."
            )
        return caller

    return check


Viewer = Annotated[Caller, Depends(_holding("viewer"))]
Overseer = Annotated[Caller, Depends(_holding("viewer", every_team=True))]
Member = Annotated[Caller, Depends(_holding("member"))]
Approver = Annotated[Caller, Depends(_holding("approver"))]
Admin = Annotated[Caller, Depends(_holding("admin"))]
