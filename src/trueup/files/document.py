"""YAML and JSON text to maps, lists and scalars that remember where they were written."""

import json
import re
import sys
import unicodedata
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import yaml

from trueup.files.text import MAX_BYTES, read_text
from trueup.model.entry import Origin
from trueup.model.errors import InputError, KeyPath, Position, Problem
from trueup.model.scalars import Plain

MAX_DEPTH = 64
MAX_NODES = 1_000_000
MAX_TEXT = 5 * MAX_BYTES

_NULLS = frozenset({"", "~", "null", "Null", "NULL"})
_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = {_TAG + name for name in ("int", "float", "bool", "null", "map", "seq")}
# The text itself is not repeated, since it may be a password.
_QUOTE = "Quote text that starts with"
_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)


class Map(dict[str, Any]):
    """`at` holds the line and column of each key, and of its value."""

    __slots__ = ("at", "file", "number", "source")
    at: dict[str, tuple[int, int, int, int]]
    file: str
    source: "_Source"
    """A map that the parser made has this, and its `number` among the file's maps."""
    number: int

    def key_position(self, key: str) -> Position:
        return Position(self.file, *self.at[key][:2])


class List(list[Any]):
    __slots__ = ("at", "file")
    at: list[tuple[int, int]]
    file: str


def locate(value: Any, path: KeyPath, start: Position, key: bool = False) -> Position:
    """Where the value at `path` is written, or its `key`; else the nearest thing around it."""
    position = start
    for depth, step in enumerate(path, 1):
        if isinstance(value, Map) and step in value.at:
            at = value.at[str(step)]
            on_key = isinstance(value[str(step)], Map) or (key and depth == len(path))
            position, value = (
                Position(value.file, *(at[:2] if on_key else at[2:])),
                value[str(step)],
            )
        elif isinstance(value, List) and isinstance(step, int) and step < len(value):
            position, value = Position(value.file, *value.at[step]), value[step]
        else:
            break
    return position


def origin_of(value: Any, start: Position) -> Origin:
    if isinstance(value, Map) and hasattr(value, "source"):
        return _Reparsed(value.source, value.number, start)
    return lambda path: locate(value, path, start)


@dataclass
class _Source:
    text: str
    file: str
    several: bool

    @cached_property
    def maps(self) -> list[Map]:
        builder = _Builder(self, [])
        builder.build()
        return builder.maps


@dataclass(slots=True)
class _Reparsed:
    """A parsed file takes twenty times the memory of its text, and only a mistake needs it."""

    source: _Source
    number: int
    start: Position

    def __call__(self, path: KeyPath) -> Position:
        return locate(self.source.maps[self.number], path, self.start) if path else self.start


def load(file: Path, problems: list[Problem]) -> Any:
    try:
        text = read_text(file)
    except ValueError as error:
        raise InputError(Problem(str(error), Position(str(file)))) from None
    return parse(text, str(file), problems)


def parse(text: str, file: str, problems: list[Problem], several: bool = False) -> Any:
    """Mistakes that leave the rest readable go to `problems`; the others are raised.

    With `several`, more than one document is no mistake, and gives a list of them.
    """
    if text.lstrip().startswith(("{", "[")):
        text = _yaml_escapes(text)
    try:
        return _Builder(_Source(text, file, several), problems).build()
    except yaml.MarkedYAMLError as error:
        raise InputError(*problems, _syntax_problem(error, text, file)) from None
    except yaml.reader.ReaderError as error:
        before = text.encode()[: error.position].decode(errors="ignore").split("\n")
        position = Position(file, len(before), len(before[-1]) + 1)
        raise InputError(Problem("a control character is not allowed here", position)) from None
    except UnicodeError:
        raise InputError(Problem("this is not valid Unicode", Position(file))) from None


def parse_argument(text: str, where: str, problems: list[Problem]) -> Any:
    """Only a list, a map, a quoted text or null is YAML, so `a: b #c` is just that text."""
    if text.startswith(("[", "{", '"', "'")) or text == "null":
        return parse(text, where, problems)
    return Plain(text)


def _yaml_escapes(text: str) -> str:
    """JSON writes a character beyond 16 bits as two escapes, which YAML's parser refuses."""

    def one(match: re.Match[str]) -> str:
        quoted = f'"{match[1]}"'
        return f"\\U{ord(json.loads(quoted)):08x}" if match[1] else match[0]

    return re.sub(r"\\\\|(\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2})", one, text)


def _syntax_problem(error: yaml.MarkedYAMLError, text: str, file: str) -> Problem:
    mark = error.problem_mark or error.context_mark
    line, column = (mark.line, mark.column) if mark else (0, 0)
    lines = text.split("\n")
    source = lines[line] if line < len(lines) else ""
    written = [number for number, each in enumerate(lines[: line + 1]) if each.strip()]
    message = " ".join(filter(None, (error.problem, error.context)))
    if "${" in source[: column + 2] and "flow" in message:
        message = 'inside [...] or {...}, a value with ${...} must be quoted: write "${...}"'
    elif "nesting depth" in message:  # the parser reads ahead, and has a limit of its own
        message = f"nested more than {MAX_DEPTH} deep"
    elif source.startswith("```"):
        message = "this is Markdown's fence around the YAML. Delete the line."
    elif unbroken := [number for number in written[-2:] if "\xa0" in lines[number]]:
        message += f". Line {unbroken[0] + 1} has a non-breaking space."
    elif "\t" in source[: column + 1]:
        message = "YAML is indented with spaces, and this line has a tab"
    return Problem(message, Position(file, line + 1, column + 1))


@dataclass(slots=True)
class _Open:
    """A map or list whose end has not come yet."""

    value: Map | List
    anchor: str | None
    at: tuple[int, int]
    nodes_before: int
    text_before: int
    height: int = 1
    key: tuple[Any, tuple[int, int]] | None = None
    merged: Any = None


class _Builder:
    def __init__(self, source: _Source, problems: list[Problem]) -> None:
        self.maps: list[Map] = []
        self._source, self._file = source, source.file
        self._problems = problems
        self._open: list[_Open] = []
        self._anchors: dict[str, tuple[Any, int, int, int]] = {}
        self._nodes = self._text = 0
        self._roots = List()
        self._roots.at, self._roots.file = [], source.file

    def build(self) -> Any:
        event: Any
        for event in yaml.parse(self._source.text, _Parser):
            at = (event.start_mark.line + 1, event.start_mark.column + 1)
            if isinstance(event, yaml.ScalarEvent):
                value = self._scalar(event, at)
                if event.anchor:
                    self._anchors[event.anchor] = (value, 1, 0, len(event.value))
                self._add(value, at, nodes=1, height=0, text=len(event.value))
            elif isinstance(event, yaml.CollectionStartEvent):
                self._begin(event, at)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end()
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in self._anchors:
                    raise self._error(f"this anchor is not defined above. {_QUOTE} `*`.", at)
                value, nodes, height, text = self._anchors[event.anchor]
                self._add(value, at, nodes, height, text)
        return self._roots if len(self._roots) > 1 else next(iter(self._roots), None)

    def _error(self, message: str, at: tuple[int, int]) -> InputError:
        return InputError(*self._problems, Problem(message, Position(self._file, *at)))

    def _report(self, message: str, at: tuple[int, int]) -> None:
        self._problems.append(Problem(message, Position(self._file, *at)))

    def _check_tag(self, tag: str | None, at: tuple[int, int]) -> None:
        if tag not in (None, "!", _TAG + "str") and tag not in _TYPED_TAGS:
            self._report(f"this tag is not supported. {_QUOTE} `!`.", at)

    def _scalar(self, event: yaml.ScalarEvent, at: tuple[int, int]) -> Any:
        self._check_tag(event.tag, at)
        text = event.value
        if not text.isascii() and event.style not in ("|", ">"):
            # Some systems write an accent as a character of its own. The name is the same.
            text = unicodedata.normalize("NFC", text)
        if event.tag in _TYPED_TAGS or (not event.style and event.tag is None):
            is_key = self._open and type(self._open[-1].value) is Map and not self._open[-1].key
            return None if text in _NULLS and not is_key else Plain(text)
        return text

    def _begin(self, event: yaml.CollectionStartEvent, at: tuple[int, int]) -> None:
        self._check_tag(event.tag, at)
        if len(self._open) >= MAX_DEPTH:
            raise self._error(f"nested more than {MAX_DEPTH} deep", at)
        value: Map | List
        if isinstance(event, yaml.MappingStartEvent):
            value = Map()
            value.at, value.source, value.number = {}, self._source, len(self.maps)
            self.maps.append(value)
        else:
            value = List()
            value.at = []
        value.file = self._file
        self._open.append(_Open(value, event.anchor, at, self._nodes, self._text))

    def _end(self) -> None:
        done = self._open.pop()
        if isinstance(done.value, Map) and done.merged:
            self._merge(done.value, *done.merged)
        if done.anchor:
            nodes = self._nodes - done.nodes_before + 1
            self._anchors[done.anchor] = (
                done.value,
                nodes,
                done.height,
                self._text - done.text_before,
            )
        self._add(done.value, done.at, nodes=1, height=done.height, text=0)

    def _merge(self, into: Map, sources: Any, at: tuple[int, int]) -> None:
        for source in sources if isinstance(sources, List) else [sources]:
            if not isinstance(source, Map):
                self._report("'<<' takes a map, or a list of maps", at)
                continue
            for key in [key for key in source if key not in into]:
                into[key], into.at[key] = source[key], source.at[key]

    def _add(self, value: Any, at: tuple[int, int], nodes: int, height: int, text: int) -> None:
        self._nodes += nodes
        self._text += text
        if self._text > MAX_TEXT:
            raise self._error(f"more than {MAX_TEXT // 2**20} MB of text, counting aliases", at)
        if self._nodes > MAX_NODES:
            raise self._error(f"more than {MAX_NODES:,} nodes, counting aliases", at)
        if len(self._open) + height > MAX_DEPTH:
            raise self._error(f"nested more than {MAX_DEPTH} deep", at)
        if not self._open:
            if self._roots and value is not None and not self._source.several:
                raise self._error("a second document starts here; a file holds one", at)
            if value is not None:
                self._roots.append(value)
                self._roots.at.append(at)
            return
        parent = self._open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.value, List):
            parent.value.append(value)
            parent.value.at.append(at)
        elif parent.key is None:
            parent.key = (value, at)
        else:
            (key, key_at), parent.key = parent.key, None
            if not isinstance(key, str):
                self._report("a key must be text", key_at)
            elif key in parent.value or (key == "<<" and parent.merged):
                line = parent.value.at.get(key, parent.at)[0]
                self._report(f"duplicate key '{key}', first on line {line}", key_at)
            elif key == "<<" and isinstance(key, Plain):
                parent.merged = (value, at)
            else:
                name = sys.intern(str(key))
                parent.value[name], parent.value.at[name] = value, (*key_at, *at)
