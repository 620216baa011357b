"""Encryption at rest, with a key that is kept outside the database."""

import base64
import hashlib
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path

import sqlalchemy as sa
from cryptography.fernet import Fernet, InvalidToken

from trueup.model.errors import TrueupError
from trueup.store.database import Database
from trueup.store.tables.instances import secret_key

VARIABLE = "TRUEUP_KEY_FILE"
_SHORTEST = 32


class KeyFileError(TrueupError):
    """The key is missing, or is not the one that this database's secrets need."""


class Vault:
    """The key is read when the first secret is met, and made if the database has had none."""

    def __init__(self, database: Database, file: Path | None = None) -> None:
        beside = f"{database.url.database}.key" if database.is_sqlite else None
        chosen = file or os.environ.get(VARIABLE) or beside
        self._file = Path(chosen).expanduser().absolute() if chosen else None
        self._cipher: Fernet | None = None

    def seal(self, connection: sa.Connection, text: str) -> str:
        # The proof keeps a machine with another key from storing what no other machine can read.
        proof = connection.scalar(sa.select(secret_key.c.proof))
        if proof is None:
            self._make_key()
            row = {"id": 1, "proof": self._key().encrypt(b"trueup").decode()}
            with suppress(sa.exc.IntegrityError), connection.begin_nested():
                connection.execute(secret_key.insert().values(row))
            proof = connection.execute(sa.select(secret_key.c.proof)).scalar_one()
        self.unseal(proof)
        return self._key().encrypt(text.encode()).decode()

    def unseal(self, token: str) -> str:
        try:
            return self._key().decrypt(token).decode()
        except InvalidToken:
            self._cipher = None
            message = f"{self._file} is not the key that this database's secrets were sealed with"
            raise KeyFileError(f"{message}. Set {VARIABLE} to that one.") from None

    def _key(self) -> Fernet:
        if self._cipher is None:
            if self._file is None:
                raise KeyFileError(f"Secrets need a key. Set {VARIABLE} to a file to keep it in.")
            try:
                text = self._file.read_bytes().strip()
            except OSError as error:
                message = f"cannot read the key for secrets, {self._file}: {error.strerror}"
                raise KeyFileError(f"{message}. Restore it, or set {VARIABLE}.") from None
            if len(text) < _SHORTEST:
                raise KeyFileError(f"{self._file}: a key has at least {_SHORTEST} characters")
            self._cipher = Fernet(base64.urlsafe_b64encode(hashlib.sha256(text).digest()))
        return self._cipher

    def _make_key(self) -> None:
        if self._file is None or self._file.exists():
            return
        try:
            self._file.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
            with tempfile.NamedTemporaryFile("w", dir=self._file.parent) as next_revision:
                print(secrets.token_urlsafe(32), file=next_revision, flush=True)
                os.fsync(next_revision.fileno())
                with suppress(FileExistsError):  # a link appears whole, and never replaces a key
                    os.link(next_revision.name, self._file)
        except OSError as error:
            raise KeyFileError(f"cannot make the key {self._file}: {error.strerror}") from None
