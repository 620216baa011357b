"""A user's file as text."""

import codecs
import json
from pathlib import Path

MAX_BYTES = 20 * 1024 * 1024


def _read_bytes(file: Path) -> bytes:
    """Raises ValueError with the reason."""
    try:
        with file.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read {file}: {error.strerror}") from None
    if len(data) > MAX_BYTES:
        raise ValueError(f"{file} is larger than {MAX_BYTES // 2**20} MB")
    return data


def read_raw(file: Path) -> str | bytes:
    """A file unchanged: as text where that loses nothing."""
    data = _read_bytes(file)
    try:
        return data.decode()
    except UnicodeDecodeError:
        return data


def read_text(file: Path) -> str:
    """A file's text, whatever its encoding and line ends. Raises ValueError with the reason."""
    data = _read_bytes(file)
    try:
        # JSON's way to tell UTF-8, -16 and -32 apart, with or without a BOM, is YAML's too.
        text = codecs.decode(data, json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} of {file} is not Unicode. Save it as UTF-8.") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")
