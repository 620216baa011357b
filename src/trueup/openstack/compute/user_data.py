"""A server's user data. Bytes that are no text, such as gzip's, are carried in base64."""

import base64
import json
import zlib
from contextlib import suppress
from typing import Annotated, Any

from pydantic import BeforeValidator

from trueup.model.digest import Digest

LIMIT = 65535
"""Nova's, in base64."""
_BINARY = "\0base64:"
_MOST_UNPACKED = 2**24


def _as_text(value: Any) -> Any:
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _BINARY + base64.b64encode(value).decode()


UserData = Annotated[str | bytes, BeforeValidator(_as_text)]


def encoded(text: str) -> str:
    """As Nova takes it."""
    if text.startswith(_BINARY):
        return text.removeprefix(_BINARY)
    return base64.b64encode(text.encode()).decode()


def decoded(sent: str) -> str:
    """Raises ValueError."""
    return str(_as_text(base64.b64decode(sent)))


def digest(text: str) -> Digest:
    return Digest.of(_unpacked(text))


def matches(known: Digest, text: str) -> bool:
    return known.matches(_unpacked(text))


def is_same_file(sent: str, text: str) -> bool:
    """Whether `{file: path}` reads the text from a file with the bytes that were sent."""
    with suppress(ValueError):
        data = base64.b64decode(sent)
        return data.decode(json.detect_encoding(data)).replace("\r\n", "\n") == text
    return False


def _unpacked(text: str) -> str:
    """gzip writes the time into its header, so one text is packed differently each time."""
    if text.startswith(_BINARY):
        with suppress(zlib.error, ValueError):
            unpacker = zlib.decompressobj(16 + zlib.MAX_WBITS)
            data = unpacker.decompress(base64.b64decode(encoded(text)), _MOST_UNPACKED)
            if unpacker.eof and not unpacker.unused_data:
                return str(_as_text(data))
    return text
