"""The sums that a file gives for an image, and those that Glance has of it."""

import hashlib
import re
from typing import Annotated

from trueup.model.graph import Raw
from trueup.model.resource import Fields
from trueup.model.values import Parsed

SHA256, CHECKSUM = "trueup_sha256", "trueup_checksum"
"""The properties that note what an image's source had."""
_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")


def _checksum(text: str) -> str:
    algorithm, _, digits = text.lower().partition(":")
    if algorithm not in _ALGORITHMS:
        raise ValueError(text)
    length = hashlib.new(algorithm, usedforsecurity=False).digest_size * 2
    if not re.fullmatch(f"[0-9a-f]{{{length}}}", digits):
        raise ValueError(text)
    return f"{algorithm}:{digits}"


def _sha256(text: str) -> str:
    return _checksum("sha256:" + text.lower().removeprefix("sha256:")).partition(":")[2]


Sha256 = Annotated[str, Parsed(_sha256, "a SHA-256 sum of 64 hexadecimal digits")]
Checksum = Annotated[
    str, Parsed(_checksum, f"ALGORITHM:DIGITS, with one of {', '.join(_ALGORITHMS)}")
]


def expected(fields: Fields) -> dict[str, str]:
    """By algorithm."""
    return _by_algorithm(fields.get("checksum"), sha256=fields.get("sha256"))


def measured(raw: Raw) -> dict[str, str]:
    """By Glance, of what it stores."""
    own = f"{raw.get('os_hash_algo')}:{raw.get('os_hash_value') or ''}"
    return _by_algorithm(own, md5=raw.get("checksum"))


def known(raw: Raw) -> dict[str, str]:
    """Of the image's source. A note comes first, since an import may have converted the data."""
    return measured(raw) | _by_algorithm(raw.get(CHECKSUM), sha256=raw.get(SHA256))


def _by_algorithm(checksum: str | None, **more: str | None) -> dict[str, str]:
    algorithm, _, digits = (checksum or "").partition(":")
    return {name: value for name, value in (more | {algorithm: digits}).items() if value}
