"""Salted hashes: how a secret is recognised without being kept."""

import hashlib
import hmac
import secrets
from typing import Self

_ROUNDS = 2000


class Digest(str):
    """`pbkdf2:ROUNDS:SALT:HASH`, with SHA-256."""

    __slots__ = ()

    @classmethod
    def of(cls, text: str) -> Self:
        salt = secrets.token_hex(8)
        return cls(f"pbkdf2:{_ROUNDS}:{salt}:{_hash(text, salt, _ROUNDS)}")

    @classmethod
    def parse(cls, text: str | None) -> Self | None:
        """None unless the text is well formed: it may come from a cloud, where anyone can edit."""
        words = (text or "").split(":")
        sound = len(words) == 4 and words[0] == "pbkdf2" and words[1].isdecimal()
        return cls(text) if sound and len(words[1]) <= 6 and int(words[1]) else None

    def matches(self, text: str) -> bool:
        _, rounds, salt, expected = self.split(":")
        return hmac.compare_digest(_hash(text, salt, int(rounds)).encode(), expected.encode())


def _hash(text: str, salt: str, rounds: int) -> str:
    return hashlib.pbkdf2_hmac("sha256", text.encode(), salt.encode(), rounds).hex()
