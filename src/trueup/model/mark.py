"""The ownership mark, which an object gets in the request that creates it."""

import re
import sys
from dataclasses import dataclass
from urllib.parse import quote, unquote

VERSION = 1

_MARK = re.compile(r"\s?\[trueup/([0-9]{1,4}) ([^\[\]]*)\]")
# Besides the mark's own syntax: four-byte characters, which many clouds' databases cannot store.
_UNSAFE = re.compile(r"[\s\[\]%=\x00-\x1f\U00010000-\U0010ffff]")


@dataclass(frozen=True, slots=True)
class Mark:
    stack: str
    home: str
    address: str
    protect: bool = False
    keep: bool = False

    def __str__(self) -> str:
        pairs = {"stack": self.stack, "home": self.home, "address": self.address}
        words = [f"{key}={_escape(value)}" for key, value in pairs.items()]
        words += [flag for flag in ("protect", "keep") if getattr(self, flag)]
        return f"[trueup/{VERSION} {' '.join(words)}]"


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda match: quote(match[0], safe=""), text)


def marked(text: str | None, mark: Mark | None) -> str:
    """The user's own text, followed by the mark."""
    return " ".join(str(part) for part in (text, mark) if part)


def unmarked(description: str | None) -> tuple[str, Mark | None]:
    """The user's own text, and the mark. Text that someone added after the mark is theirs too."""
    text = description or ""
    matches = list(_MARK.finditer(text))
    if not matches:
        return text, None
    match = matches[-1]
    words = {key: unquote(value) for key, _, value in (w.partition("=") for w in match[2].split())}
    if int(match[1]) != VERSION:
        # A later release wrote it. No stack of this release may take the object for its own.
        words = {"stack": f"{words.get('stack')} (mark version {match[1]})"}
    elif not {"stack", "home", "address"} <= words.keys():
        return text, None
    mark = Mark(
        sys.intern(words["stack"]),
        sys.intern(words.get("home", "")),
        words.get("address", ""),
        protect="protect" in words,
        keep="keep" in words,
    )
    return text[: match.start()] + text[match.end() :], mark


def is_instance_id(stack: str) -> bool:
    """The stack of a service's instance is named by a UUID, and no other stack is."""
    return bool(re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", stack))
