"""The provider: the code flow with PKCE through Authlib, and its signed tokens through joserfc."""

import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from typing import Any
from urllib.parse import urlsplit

import requests
from authlib.common.errors import AuthlibBaseError
from authlib.integrations.requests_client import OAuth2Session
from joserfc import jwt
from joserfc.errors import InvalidKeyIdError, JoseError
from joserfc.jwk import KeySet
from joserfc.jws import JWSRegistry

from trueup.model.errors import InputError, TemporaryError, TrueupError
from trueup.server.logs import log
from trueup.server.oidc.roles import Roles
from trueup.server.tokens import Caller

Claims = dict[str, Any]
# None with a shared key: whoever knows the client's secret could sign as anybody.
_ALGORITHMS = [f"{family}{bits}" for family in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ALGORITHMS += ["EdDSA", "Ed25519"]
_TIMEOUT_SECONDS, _LEEWAY_SECONDS = 10, 30
_KEYS_LAST_SECONDS, _KEYS_REST_SECONDS = 600, 10
_LONGEST_NAME = 200


class SignInError(TrueupError):
    """`code` says why, in a word that the console knows."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


def _secret() -> str:
    return secrets.token_urlsafe(32)


@dataclass(frozen=True)
class Handshake:
    """What ties the provider's answer to the browser that asked. That keeps it in a cookie."""

    state: str = field(default_factory=_secret)
    nonce: str = field(default_factory=_secret)
    verifier: str = field(default_factory=_secret)
    team: str = ""


@dataclass(frozen=True)
class Login:
    """What a session keeps of a sign-in, so that the provider can be asked again."""

    claims: Claims
    team: str
    access_token: str = field(repr=False)
    refresh_token: str | None = field(repr=False)
    userinfo_has_groups: bool


class IdentityProvider:
    """It is first asked at the first sign-in, so the server starts while the provider is down."""

    def __init__(
        self, issuer: str, client_id: str, client_secret: str | None, roles: Roles
    ) -> None:
        if not _is_safe(issuer):
            raise InputError("--oidc-issuer takes an https URL, or an http one on loopback")
        self._issuer, self._client_id, self._client_secret = issuer, client_id, client_secret
        self._roles = roles
        self._discovered: dict[str, Any] | None = None
        self._keys: KeySet | None = None
        self._keys_read = 0.0
        self._lock = threading.Lock()

    def authorization_url(self, handshake: Handshake, redirect_uri: str) -> str:
        with self._client(redirect_uri) as client:
            url, _ = client.create_authorization_url(
                self._metadata()["authorization_endpoint"],
                state=handshake.state,
                nonce=handshake.nonce,
                code_verifier=handshake.verifier,
            )
        return str(url)

    def sign_in(self, handshake: Handshake, redirect_uri: str, code: str) -> tuple[Caller, Login]:
        answer = self._tokens(redirect_uri, code=code, code_verifier=handshake.verifier)
        claims = self._verified(answer.get("id_token", ""), self._client_id)
        if claims.get("nonce") != handshake.nonce:
            raise SignInError("failed", "the ID token is for another sign-in")
        access_token, more = answer.get("access_token", ""), Claims()
        is_whole = self._roles.name_claim in claims and self._roles.groups_in(claims)
        with suppress(TemporaryError) if is_whole else nullcontext():
            more = self._userinfo(access_token, claims["sub"])
        claims, has_groups = more | claims, bool(self._roles.groups_in(more))
        login = Login(claims, handshake.team, access_token, answer.get("refresh_token"), has_groups)
        return self._caller(claims, handshake.team), login

    def confirm(self, login: Login, caller: Caller) -> Login:
        """Raises SignInError unless the user would still get the same role and team."""
        subject, claims = login.claims["sub"], Claims()
        if login.refresh_token:
            answer = self._tokens(grant_type="refresh_token", refresh_token=login.refresh_token)
            login = replace(
                login,
                access_token=answer.get("access_token", ""),
                refresh_token=answer.get("refresh_token") or login.refresh_token,
            )
            if "id_token" in answer:
                claims = self._verified(answer["id_token"], self._client_id)
        if login.userinfo_has_groups and not self._roles.groups_in(claims):
            claims = self._userinfo(login.access_token, subject)
        elif not claims and time.time() < login.claims["exp"]:  # there is no way to ask
            claims = login.claims
        if claims.get("sub") != subject:
            raise SignInError("failed", "the provider no longer vouches for the user")
        grant = self._roles.grant(claims, login.team)
        if grant is None or (grant.role, grant.team) != (caller.role, caller.team):
            raise SignInError("no_role", "the user's role or team has changed")
        return login

    def _tokens(self, redirect_uri: str | None = None, **grant: Any) -> dict[str, Any]:
        endpoint = self._metadata()["token_endpoint"]
        try:
            with _reaching(), self._client(redirect_uri) as client:
                client.scope = None  # those that were granted, which may be fewer than were asked
                return dict(client.fetch_token(endpoint, **grant))
        except AuthlibBaseError as error:
            raise SignInError("failed", f"the provider gave no tokens: {error}") from None

    def _userinfo(self, access_token: str, subject: str) -> Claims:
        """Empty if the provider does not tell."""
        if not (endpoint := self._metadata().get("userinfo_endpoint")):
            return {}
        with _reaching():
            headers = {"Authorization": f"Bearer {access_token}"}
            reply = requests.get(endpoint, headers=headers, timeout=_TIMEOUT_SECONDS)
            if reply.status_code == 429 or reply.status_code >= 500:
                reply.raise_for_status()
            found: Claims = reply.json() if reply.ok else {}
        return found if found.get("sub") == subject else {}

    def bearer(self, token: str, team: str | None) -> Caller:
        return self._caller(self._verified(token, self._roles.audience or self._client_id), team)

    def _caller(self, claims: Claims, team: str | None) -> Caller:
        name = claims.get(self._roles.name_claim)
        if not (isinstance(name, str) and name.isprintable() and 0 < len(name) <= _LONGEST_NAME):
            raise SignInError("failed", f"the token has no name in '{self._roles.name_claim}'")
        if (grant := self._roles.grant(claims, team)) is None:
            raise SignInError("no_role", f"{name} is in no group that has a role in trueup.")
        return Caller("oidc", name, grant.role, grant.team)

    def _verified(self, token: str, audience: str) -> Claims:
        expected = jwt.JWTClaimsRegistry(
            leeway=_LEEWAY_SECONDS,
            iss={"essential": True, "value": self._metadata()["issuer"]},
            aud={"essential": True, "value": audience},
            exp={"essential": True},
            sub={"essential": True},
        )
        registry = JWSRegistry(algorithms=_ALGORITHMS, strict_check_header=False)
        try:
            try:
                claims = jwt.decode(
                    token, self._key_set(_KEYS_LAST_SECONDS), registry=registry
                ).claims
            except InvalidKeyIdError:  # the provider may have a new key
                claims = jwt.decode(
                    token, self._key_set(_KEYS_REST_SECONDS), registry=registry
                ).claims
            expected.validate(claims)
        except (JoseError, ValueError, TypeError) as error:
            raise SignInError("failed", f"the token is not valid: {error}") from None
        return claims

    def _key_set(self, fresh_seconds: float) -> KeySet:
        with self._lock:
            if self._keys is None or time.monotonic() - self._keys_read > fresh_seconds:
                keys = _read(self._metadata()["jwks_uri"])
                self._keys, self._keys_read = KeySet.import_key_set(keys), time.monotonic()
            return self._keys

    def _metadata(self) -> dict[str, Any]:
        if self._discovered is None:
            found = _read(f"{self._issuer.rstrip('/')}/.well-known/openid-configuration")
            if str(found.get("issuer")).rstrip("/") != self._issuer.rstrip("/"):
                log.error("--oidc-issuer is wrong", extra={"expected": found.get("issuer")})
                raise TemporaryError(
                    "Single sign-on is not set up right. The server's log says why."
                )
            self._discovered = found
        return self._discovered

    def _client(self, redirect_uri: str | None) -> OAuth2Session:
        return OAuth2Session(
            self._client_id,
            self._client_secret,
            scope=list(dict.fromkeys(["openid", *self._roles.scopes])),
            redirect_uri=redirect_uri,
            code_challenge_method="S256",
            default_timeout=_TIMEOUT_SECONDS,
        )


def _is_safe(url: str) -> bool:
    try:
        parts = urlsplit(url)
        if parts.scheme != "http":
            return parts.scheme == "https" and bool(parts.hostname)
        return parts.hostname == "localhost" or ip_address(parts.hostname or "").is_loopback
    except ValueError:
        return False


def _read(url: str) -> Any:
    with _reaching():
        reply = requests.get(url, timeout=_TIMEOUT_SECONDS)
        reply.raise_for_status()
        return reply.json()


@contextmanager
def _reaching() -> Iterator[None]:
    try:
        yield
    except requests.RequestException as error:
        log.warning("cannot reach the identity provider", extra={"error": str(error)})
        raise TemporaryError("The identity provider does not answer. Try again later.") from None
