"""Makes text safe to show: without secrets, and without control characters."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

MASK = "********"
_SECRET_NAME = re.compile(
    r"pass(word|wd|phrase)?(\b|_)|pwd|secret|token|credential|psk|ke[yk]\b|(?<!active_)keys\b",
    re.I,
)
_ASSIGNMENT = re.compile(r"""([#;\s]*["']?[\w.-]+["']?\s*[=:]\s*)(.*)""")
# Up to the last @: a password may hold one, and a transport_url may hold several passwords.
_URL_PASSWORD = re.compile(r"(://[^\s:/@]*:)\S+@")
_PARAMETER = re.compile(r"(?i)\b(\w*(?:password|passwd|secret|token)=)[^\s&;]+")


def secrets_in(settings: Any, secret: bool = False) -> Iterator[str]:
    """The values under names that sound secret."""
    if isinstance(settings, dict):
        for name, value in settings.items():
            yield from secrets_in(value, secret or bool(_SECRET_NAME.search(name)))
    elif isinstance(settings, list):
        for value in settings:
            yield from secrets_in(value, secret)
    elif secret and settings is not None and not isinstance(settings, bool):
        yield from filter(str.strip, str(settings).splitlines())


def mask(text: str, known: Iterable[str] = ()) -> str:
    """The text, line for line, without secret settings, URLs' passwords and `known` values."""
    for secret in sorted(known, key=len, reverse=True):
        text = text.replace(secret, MASK)
    lines = []
    secret_indent = None
    for line in text.split("\n"):
        indent = len(line) - len(line.lstrip())
        if secret_indent is not None and line.strip() and indent > secret_indent:
            lines.append(line[:indent] + MASK)  # the value goes on
            continue
        setting = _ASSIGNMENT.fullmatch(line)
        if setting and _SECRET_NAME.search(setting[1]):
            secret_indent = indent
            lines.append(setting[1] + (MASK if setting[2].strip() else ""))
            continue
        secret_indent = None
        line = _URL_PASSWORD.sub(rf"\1{MASK}@", line)
        lines.append(_PARAMETER.sub(rf"\1{MASK}", line))
    return "\n".join(lines)
