"""Telling what `${...}` holds: a dotted name, a Jinja expression, or text such as a shell's."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_DOTTED = re.compile(r"[\w-]+(\.[\w-]+)+")
_MEMBER = re.compile(
    rf"{_QUOTED}|(?<![\w.$])(?P<root>[^\W\d][\w-]*?)"
    rf"(?:\.(?P<word>\w[\w-]*)|\[\s*(?P<key>{_QUOTED})\s*\])"
)
_OPERATOR = re.compile(r"""[|~()\[\]'"]|[=!<>]=| [-+*/<>]+ | (if|in|is|and|or|not) """)
_SHELL = re.compile(r"[{#!]|\w+[-:=+?#%/^,@]|\w+\[[^'\"]")
_EACH = re.compile(r"(?<!\$)\$\{.*?\beach[.\[]", re.DOTALL)

LONGEST = 10_000


def is_dotted(text: str) -> bool:
    return _DOTTED.fullmatch(text) is not None


def may_be_a_name(text: str) -> bool:
    """A key can hold a space or a slash, as in `ports.my port.id`."""
    return not _OPERATOR.search(text)


def may_be_a_shells(text: str) -> bool:
    """Such as `FILE:-var.log`, or the `{ env.X }` of other tools."""
    return _SHELL.match(text) is not None


class Member(NamedTuple):
    """`root.word` or `root['word']`."""

    root: str
    word: str
    in_brackets: bool
    goes_on: bool
    """More members follow, or after brackets, a filter."""


def members(text: str) -> Iterator[Member]:
    for match in _MEMBER.finditer(text[:LONGEST]):
        after = text[match.end() : match.end() + 1]
        if match["word"]:
            yield Member(match["root"], match["word"], False, after in (".", "["))
        elif match["key"]:
            yield Member(match["root"], match["key"][1:-1], True, after in (".", "[", " "))


def is_closed(text: str) -> bool:
    """Whether its quotes and braces are, so that the `}` after it can end it."""
    bare = re.sub(_QUOTED, "", text) if len(text) <= LONGEST else ""
    return not {*bare} & {"'", '"'} and bare.count("{") <= bare.count("}")


def is_word(value: object) -> bool:
    """Whether it can become part of an expression's source without changing its sense."""
    return isinstance(value, str) and re.fullmatch(r"[\w.-]*", value) is not None


def uses_each(written: object) -> bool:
    return isinstance(written, str) and "each" in written and bool(_EACH.search(written[:LONGEST]))
