"""Browser sessions. One from single sign-on lasts only while the provider confirms its role."""

import base64
import hashlib
import json
import time
from dataclasses import asdict, dataclass

import sqlalchemy as sa
from cryptography.fernet import Fernet

from trueup.model.clock import now
from trueup.model.errors import TemporaryError
from trueup.server import audit
from trueup.server.oidc.provider import IdentityProvider, Login, SignInError
from trueup.server.tokens import Caller, Tokens, digest
from trueup.store.database import Database
from trueup.store.locks import BusyError
from trueup.store.tables.access import sessions, tokens

_CONFIRMED_SECONDS, _WAIT_SECONDS = 60, 10


@dataclass(frozen=True)
class Sessions:
    database: Database
    provider: IdentityProvider | None

    def note_login(self, secret: str, login: Login) -> None:
        """The provider has just vouched for the session's user."""
        sealed = _cipher(secret).encrypt(json.dumps(asdict(login)).encode()).decode()
        own = sessions.update().filter_by(digest=digest(secret))
        with self.database.write() as connection:
            connection.execute(own.values(login=sealed, confirmed=now()))

    def caller(self, secret: str) -> Caller | None:
        """Raises TemporaryError if the provider must be asked, and does not answer."""
        patience = time.monotonic() + _WAIT_SECONDS
        while True:
            caller = Tokens(self.database).in_session(secret)
            if not (caller and caller.is_single_sign_on and self._due(secret)):
                return caller
            try:
                # A refresh token may work only once. Sessions share a few locks, which are files.
                with self.database.lock(f"sessions {digest(secret)[:2]}"):
                    if row := self._due(secret):
                        self._confirm(secret, caller, row.login)
            except BusyError:
                if time.monotonic() > patience:
                    message = "The identity provider is slow to answer. Try again later."
                    raise TemporaryError(message) from None
                time.sleep(0.05)

    def _due(self, secret: str) -> sa.Row[tuple[str | None]] | None:
        is_old = sa.func.coalesce(sessions.c.confirmed, "") < now(-_CONFIRMED_SECONDS)
        query = sa.select(sessions.c.login).filter_by(digest=digest(secret)).where(is_old)
        with self.database.read() as connection:
            return connection.execute(query).first()

    def _confirm(self, secret: str, caller: Caller, sealed: str | None) -> None:
        try:
            if not (self.provider and sealed):
                raise SignInError("failed", "the identity provider cannot be asked about it")
            login = Login(**json.loads(_cipher(secret).decrypt(sealed)))
            self.note_login(secret, self.provider.confirm(login, caller))
        except SignInError as error:
            with self.database.write() as connection:
                connection.execute(sessions.delete().filter_by(token=caller.token))
                connection.execute(tokens.update().filter_by(id=caller.token).values(revoked=now()))
                audit.add(connection, caller.name, "session ended", f"{caller.token}: {error}")


def _cipher(secret: str) -> Fernet:
    """Only the browser has the secret, so the database alone gives nobody the provider's tokens."""
    return Fernet(base64.urlsafe_b64encode(hashlib.sha256(f"login {secret}".encode()).digest()))
