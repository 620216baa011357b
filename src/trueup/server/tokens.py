"""Bearer tokens, and the browser sessions that are opened with them. Only hashes are stored."""

import hashlib
import secrets
from dataclasses import dataclass, replace
from typing import Any, Literal, get_args

import sqlalchemy as sa

from trueup.model.clock import now
from trueup.model.errors import InputError
from trueup.server import audit
from trueup.services.errors import UnknownNameError
from trueup.services.names import check_name, check_text
from trueup.services.orders.order import DEFAULT_TEAM
from trueup.store.database import Database
from trueup.store.tables.access import sessions, tokens

Role = Literal["viewer", "member", "approver", "admin"]
ROLES: tuple[Role, ...] = get_args(Role)
"""Each may do all that the one before it may."""
SESSION_SECONDS = 12 * 3600
PREFIX = "trueup1_"
_SIGNED_IN = "oidc-"
_DIGEST, _NOW = sa.bindparam("digest", type_=sa.Text), sa.bindparam("now", type_=sa.Text)
_CALLERS = sa.select(tokens.c.id, tokens.c.name, tokens.c.role, tokens.c.team).where(
    tokens.c.revoked.is_(None), tokens.c.expires > _NOW
)
_BEARER = _CALLERS.where(tokens.c.digest == _DIGEST)
_IN_SESSION = _CALLERS.join(sessions, sessions.c.token == tokens.c.id).where(
    sessions.c.digest == _DIGEST, sessions.c.expires > _NOW
)


@dataclass(frozen=True)
class Caller:
    token: str
    """The token's id, which is no secret."""
    name: str
    role: Role
    team: str | None
    """None stands for every team."""

    @property
    def is_single_sign_on(self) -> bool:
        """Whether its token stands for one session, which an identity provider vouched for."""
        return self.token.startswith(_SIGNED_IN)

    def is_at_least(self, role: Role) -> bool:
        return ROLES.index(self.role) >= ROLES.index(role)


def digest(secret: str) -> str:
    """A secret here has 256 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


@dataclass(frozen=True)
class Tokens:
    database: Database

    def create(self, name: str, role: Role, team: str | None, seconds: float, actor: str) -> str:
        check_name("a token's name", name)
        if team is not None:
            check_name("a team", team)
            if role == "admin":
                raise InputError("an admin sees every team, so leave --team out")
        elif role == "member":
            team = DEFAULT_TEAM
        id, secret = secrets.token_hex(6), PREFIX + secrets.token_urlsafe(32)
        row = {"id": id, "digest": digest(secret), "name": name, "role": role, "team": team}
        with self.database.write() as connection:
            connection.execute(tokens.insert(), row | {"created": now(), "expires": now(seconds)})
            audit.add(connection, actor, "token create", f"{id}: {name}, {role} of {team or 'all'}")
        return secret

    def revoke(self, name_or_id: str, actor: str) -> int:
        """Returns how many there were. Their sessions end with them."""
        check_text("a token's name", name_or_id)
        meant = sa.or_(tokens.c.id == name_or_id, tokens.c.name == name_or_id)
        revoking = tokens.update().where(meant, tokens.c.revoked.is_(None)).values(revoked=now())
        with self.database.write() as connection:
            if not (count := connection.execute(revoking).rowcount):
                raise UnknownNameError(f"no token in use has the name or id '{name_or_id}'")
            audit.add(connection, actor, "token revoke", name_or_id)
        return count

    def all(self) -> list[dict[str, Any]]:
        shown = sa.select(*(column for column in tokens.c if column is not tokens.c.digest))
        with self.database.read() as connection:
            return [row._asdict() for row in connection.execute(shown.order_by(tokens.c.created))]

    def bearer(self, secret: str) -> Caller | None:
        return self._caller(_BEARER, secret)

    def open_session(self, caller: Caller) -> str:
        secret = secrets.token_urlsafe(32)
        row = {"digest": digest(secret), "token": caller.token, "expires": now(SESSION_SECONDS)}
        with self.database.write() as connection:
            connection.execute(sessions.delete().where(sessions.c.expires < now()))
            connection.execute(sessions.insert(), row)
        return secret

    def for_sign_in(self, caller: Caller) -> Caller:
        """A token for one session of a person whom a provider vouches for. It has no secret."""
        caller = replace(caller, token=_SIGNED_IN + secrets.token_hex(6))
        row = {"id": caller.token, "name": caller.name, "role": caller.role, "team": caller.team}
        row |= {"digest": secrets.token_hex(32), "created": now(), "expires": now(SESSION_SECONDS)}
        over = tokens.c.id.startswith(_SIGNED_IN) & (tokens.c.expires < now())
        with self.database.write() as connection:
            ended = sessions.c.token.in_(sa.select(tokens.c.id).where(over))
            connection.execute(sessions.delete().where(ended))
            connection.execute(tokens.delete().where(over))
            connection.execute(tokens.insert(), row)
            about = f"{caller.token}: {caller.role} of {caller.team or 'all'}"
            audit.add(connection, caller.name, "sign in", about)
        return caller

    def in_session(self, secret: str) -> Caller | None:
        return self._caller(_IN_SESSION, secret)

    def close_session(self, secret: str) -> None:
        with self.database.write() as connection:
            connection.execute(sessions.delete().filter_by(digest=digest(secret)))

    def _caller(self, query: sa.Executable, secret: str) -> Caller | None:
        with self.database.read() as connection:
            row = connection.execute(query, {"digest": digest(secret), "now": now()}).first()
        return Caller(*row) if row else None
