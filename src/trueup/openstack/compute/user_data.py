"""A server's user data, which is carried as one text, so that facts and masks work on it.

Bytes that are no text, such as gzip's, are in base64. Parts become MIME only when they are sent.
"""

import base64
import gzip
import json
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import BeforeValidator, ConfigDict, StringConstraints, TypeAdapter

from trueup.model.digest import Digest
from trueup.model.resource import Model

LIMIT = 65535
"""Nova's, in base64."""
_BINARY = "\0base64:"
_PART = "\0part:"
_BOUNDARY = "part-of-the-user-data"
"""Base64 has no `-`."""
_MOST_UNPACKED = 2**24


def _as_text(value: Any) -> Any:
    if not isinstance(value, bytes):
        return value
    try:
        return value.decode()
    except UnicodeDecodeError:
        return _BINARY + base64.b64encode(value).decode()


_Header = Annotated[str, StringConstraints(pattern=r"^[ !#-\[\]-~]+$")]


class UserDataPart(Model):
    """One part of multi-part user data."""

    content: Annotated[str, BeforeValidator(_as_text)]
    """Text, `{file: path}` or a template."""
    type: _Header | None = None
    """Such as `text/cloud-config`. By default, cloud-init goes by the part's first line."""
    filename: _Header | None = None
    """cloud-init runs scripts in the order of these names. By default, in the list's order."""
    merge_type: _Header | None = None
    """How cloud-init merges it with the parts before, such as `list(append)+dict()`."""


def _parts_as_text(value: Any) -> Any:
    if not isinstance(value, list | tuple):
        return _as_text(value)
    parts = (p if isinstance(p, Mapping | UserDataPart) else {"content": p} for p in value)
    return "".join(
        f"{_PART}{part.type or ''}\n{part.filename or ''}\n{part.merge_type or ''}\n{part.content}"
        for part in _PARTS.validate_python([*parts])
    )


_PARTS = TypeAdapter(list[UserDataPart], config=ConfigDict(defer_build=True))
if TYPE_CHECKING:
    UserData = str | bytes | Sequence[str | bytes | UserDataPart]
else:
    UserData = Annotated[
        str | bytes, BeforeValidator(_parts_as_text, str | list[str | UserDataPart])
    ]


def encoded(text: str, compress: bool | None = False) -> str:
    """As Nova takes it."""
    data = _multipart(text) if text.startswith(_PART) else _bytes(text)
    if compress and data and not data.startswith(b"\x1f\x8b"):
        data = gzip.compress(data, mtime=0)
    return base64.b64encode(data).decode()


def _bytes(text: str) -> bytes:
    is_binary = text.startswith(_BINARY)
    return base64.b64decode(text.removeprefix(_BINARY)) if is_binary else text.encode()


def _multipart(text: str) -> bytes:
    from email.mime.application import MIMEApplication  # late: few stacks have parts
    from email.mime.multipart import MIMEMultipart

    message = MIMEMultipart(boundary=_BOUNDARY)
    for number, written in enumerate(text.split(_PART)[1:], 1):
        type, filename, merge_type, content = written.split("\n", 3)
        part = MIMEApplication(_bytes(content))
        part.replace_header("Content-Type", f'{type or "text/plain"}; charset="utf-8"')
        name = filename or f"part-{number:03}"
        part.add_header("Content-Disposition", "attachment", filename=name)
        if merge_type:
            part["Merge-Type"] = merge_type
        message.attach(part)
    return message.as_bytes()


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
            data = unpacker.decompress(_bytes(text), _MOST_UNPACKED)
            if unpacker.eof and not unpacker.unused_data:
                return str(_as_text(data))
    return text
