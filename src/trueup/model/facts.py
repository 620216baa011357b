"""Facts: values of one resource that another uses, carried as tokens in text until known."""

import base64
import json
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Final
from urllib.parse import quote, unquote

from trueup.model.errors import KeyPath
from trueup.model.scalars import Plain, typed

# The nonce keeps text that users supply from passing for a fact. A token is plain ASCII without
# spaces, so that it survives json.dumps and the like in a Python stack.
_NONCE = secrets.token_hex(6)
_OPEN = f"(fact:{_NONCE}:"
_TOKEN = re.compile(re.escape(_OPEN) + r"([^()]*)\)")
_MOST_DOTS = 255
# Both cases, and what ids and addresses are split at, so that changing any of those shows.
_BEFORE, _AFTER = "Qz.zq/qz-zq_", "_qx-xq/qx.xQ"
_PADDED = re.compile(re.escape(_BEFORE) + f"({_TOKEN.pattern})" + re.escape(_AFTER))

UNKNOWN: Final = object()
"""What a look-up returns for a fact that is known only after apply."""
SELF: Final = "self"
"""Starts a fact of the resource that a probe or a hook runs for."""
STACKS: Final = "stacks."
"""Starts an output of another stack."""
CHILDREN: Final = f"{STACKS}(child)."
"""Starts an output of a service's child, whose stack is another too."""


def token(dotted: str) -> str:
    """The stand-in for a fact such as `ports.parent.mac_address`."""
    return f"{_OPEN}{quote(dotted, safe='')})"


def computed(title: str, recipe: str) -> str:
    """The name of a fact that is worked out from others. Messages show its `title`, on one line."""
    return f"={title}\n{recipe}"


def recipe(name: str) -> str | None:
    return name.rpartition("\n")[2] if name.startswith("=") else None


def has_computed(value: object) -> bool:
    """Whether it holds a fact that is not one of the stack's own objects'."""
    if isinstance(value, str):
        return _OPEN in value and (f"{_OPEN}%3D" in value or _OPEN + STACKS in value)
    if isinstance(value, dict):
        return any(map(has_computed, value.values()))
    return isinstance(value, list) and any(map(has_computed, value))


def written(name: str) -> str:
    """A fact as a file has it."""
    title = name[1:].rpartition("\n")[0] if name.startswith("=") else name
    return f"${{{title}}}"


@dataclass
class Handed:
    """The tokens that a user's code asks for. `altered_facts` says what padding is for."""

    padded: bool
    wrap: Callable[[str], str] = str
    any: bool = False


_handed: ContextVar[Handed | None] = ContextVar("handed", default=None)


@contextmanager
def handing_out(padded: bool, wrap: Callable[[str], str] = str) -> Iterator[Handed]:
    handed = Handed(padded, wrap)
    reset = _handed.set(handed)
    try:
        yield handed
    finally:
        _handed.reset(reset)


def hand_out(dotted: str) -> str:
    """The token for a user's code."""
    handed = _handed.get() or Handed(padded=False)
    handed.any = True
    return handed.wrap(f"{_BEFORE}{token(dotted)}{_AFTER}" if handed.padded else token(dotted))


def unpadded(text: str) -> str:
    return _PADDED.sub(r"\1", text)


def has_remains(text: str) -> bool:
    """Whether part of a token stands outside the whole ones: as it is, in hex or in base64."""
    nonce = _NONCE.encode()
    # Base64 takes three bytes at a time, so a text has three forms, by where it starts.
    forms = [_NONCE, nonce.hex(), *(base64.b64encode(nonce[i : i + 9]).decode() for i in range(3))]
    rest = _TOKEN.sub("", text).lower()
    return any(form.lower() in rest for form in forms)


def id_token(address: str) -> str:
    return token(f"{address}.id")


def whole(value: object) -> str | None:
    """The dotted name, if the value is exactly one token."""
    match = _TOKEN.fullmatch(value) if isinstance(value, str) else None
    return unquote(match[1]) if match else None


def shaped(value: Any) -> Any:
    """A map or a list, or None while a fact stands for the whole of it."""
    return None if isinstance(value, str) else value


def pending(value: object) -> bool:
    """Whether a token is left anywhere in the value."""
    if isinstance(value, str):
        return _OPEN in value
    if isinstance(value, dict):
        return any(map(pending, value.values()))
    return isinstance(value, list | tuple) and any(map(pending, value))


def mentioned(value: object, path: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Each fact in the value, with the place where it stands."""
    if isinstance(value, str):
        if _OPEN in value:
            yield from ((path, unquote(name)) for name in _TOKEN.findall(value))
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from mentioned(item, (*path, key))


def descend(value: Any, words: list[str]) -> Any:
    """Follow a dotted path into maps and lists. Raises LookupError where it leads nowhere."""
    if not words:
        return value
    if isinstance(value, list) and words[0].isdecimal() and len(words[0]) < 19:
        return descend(value[int(words[0])], words[1:])
    if isinstance(value, dict):
        for length in range(1, min(len(words), _MOST_DOTS) + 1):  # a map's keys may hold dots
            if (key := ".".join(words[:length])) in value:
                return descend(value[key], words[length:])
    raise LookupError(words[0])


def fill(value: Any, look_up: Callable[[str], Any]) -> Any:
    """The value with each known fact in the place of its token."""
    if isinstance(value, dict):
        return {key: fill(item, look_up) for key, item in value.items()}
    if isinstance(value, list):
        return [fill(item, look_up) for item in value]
    if not isinstance(value, str) or _OPEN not in value:
        return value
    if dotted := whole(value):
        found = look_up(dotted)
        if isinstance(found, int | float):
            return Plain(json.dumps(found))  # to be read by the field's type, as in a file
        return value if found is UNKNOWN else found

    def text(match: re.Match[str]) -> str:
        found = look_up(unquote(match[1]))
        if found is UNKNOWN:
            return match[0]
        return found if isinstance(found, str) else json.dumps(typed(found), ensure_ascii=False)

    return _TOKEN.sub(text, value)


def spelled(text: str) -> str:
    """The text with its facts written as in a file, for messages."""
    return _TOKEN.sub(lambda match: written(unquote(match[1])), text)


def pieces(text: str) -> list[str]:
    """Literal text and dotted names by turns: a form that another process can `join`."""
    return [unquote(piece) if i % 2 else piece for i, piece in enumerate(_TOKEN.split(text))]


def join(parts: list[str]) -> str:
    return "".join(token(piece) if i % 2 else piece for i, piece in enumerate(parts))
