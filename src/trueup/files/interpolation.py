"""`${var.x}`, `${env.X}`, `${each.key}`, facts, and `{file: path}`."""

import json
import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, Final, TypeGuard

from trueup.files import document
from trueup.model import facts
from trueup.model.errors import (
    MAX_PROBLEMS,
    TOO_MANY_PROBLEMS,
    InputError,
    KeyPath,
    Position,
    Problem,
    did_you_mean,
)
from trueup.model.scalars import typed
from trueup.model.stack import unset_var
from trueup.model.validation import sketch

FAILED: Final = object()
"""Stands for a value whose mistake has been reported."""

# What interpolation may add up to, so that a small file cannot fill the memory.
_MAX_NODES = 20 * document.MAX_NODES
_MAX_TEXT = 25 * document.MAX_BYTES
_TOO_MUCH_TEXT = "interpolation makes too much text"
_SYNTAX = re.compile(r"(\$\$\{|\$\{|\})")


class _Unusable(Exception):
    """An expression has no value. Without a message, that was reported before."""


class Scope:
    """The names that one file, with those that it includes, can use.

    `fact` says whether a dotted name is a fact, or raises LookupError if it looks like a misspelt
    one. Without `trusted`, nothing is read from this machine's environment or files.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        problems: list[Problem],
        fact: Callable[[list[str]], bool] = lambda words: False,
        trusted: bool = True,
    ) -> None:
        self.problems = problems
        self.declared: dict[str, document.Map] = {}
        self._given = given
        self._fact = fact
        self._trusted = trusted
        self._values: dict[str, Any] = {}
        self._evaluating: list[str] = []
        self._files: dict[tuple[Path, bool], str | bytes] = {}
        self._sizes: dict[int, tuple[Any, int, int, int]] = {}
        self._nodes = self._text = 0

    def declare(self, defaults: document.Map) -> None:
        """Add a file's `vars`."""
        for name in defaults:
            if other := self.declared.get(name):
                message = f"var '{name}' is already declared at {other.key_position(name)}"
                self.problems.append(Problem(message, defaults.key_position(name)))
            else:
                self.declared[name] = defaults

    def check_vars(self) -> dict[str, Any]:
        """The vars that have a value. The others are reported, whether or not they are used."""
        values = {name: self._var(name) for name in self.declared}
        return {name: value for name, value in values.items() if value is not FAILED}

    def render(
        self,
        value: Any,
        start: Position,
        each: Mapping[str, Any] | None = None,
        files: bool = False,
    ) -> Any:
        """A copy with every expression replaced, and with `files`, each `{file: path}` too.

        What cannot be replaced is reported, and becomes FAILED.
        """

        def walk(item: Any, path: KeyPath, key: bool = False) -> Any:
            self._spend(1, len(item) if isinstance(item, str) else 0, start)
            try:
                if isinstance(item, str):
                    return self._expand(item, each, start) if "${" in item else item
                if isinstance(item, list):
                    return [walk(inner, (*path, i)) for i, inner in enumerate(item)]
                if not isinstance(item, dict):
                    return item
                if files and path and names_a_file(item):
                    given = {name: walk(inner, (*path, name)) for name, inner in item.items()}
                    return self._content(given, item.file, each, start)
                rendered = {}
                for name, inner in item.items():
                    new = walk(name, (*path, name), key=True)
                    if not isinstance(new, str) or new in rendered or facts.pending(new):
                        raise _Unusable(new is not FAILED and f"'{name}' gives no key of its own")
                    rendered[str(new)] = walk(inner, (*path, name))
                return rendered
            except _Unusable as error:
                self._report(error, document.locate(value, path, start, key))
                return FAILED

        return walk(value, ())

    def render_document(
        self, reference: document.Map, start: Position, each: Mapping[str, Any] | None
    ) -> Any:
        """The YAML in the file that `{file: path}` names, rendered."""
        try:
            if "raw" in reference:
                raise _Unusable("raw: this file is read as YAML, so it cannot be raw")
            file = self._path(self.render(reference["file"], start, each), reference.file)
            text = self._read(file, start)
        except _Unusable as error:
            self._report(error, start)
            return FAILED
        known = len(self.problems)
        content = document.parse(text, str(file), self.problems, several=True)
        if content is None and len(self.problems) == known:
            self.problems.append(Problem(f"{file} is empty", start))
            return FAILED
        return self.render(content, Position(str(file)), each)

    def _report(self, error: _Unusable, position: Position) -> None:
        if error.args and error.args[0]:
            self.problems.append(Problem(error.args[0], position))

    def _content(
        self, given: Mapping[str, Any], beside: str, each: Mapping[str, Any] | None, start: Position
    ) -> Any:
        file, raw = self._path(given["file"], beside), typed(given.get("raw", False))
        if not isinstance(raw, bool):
            raise _Unusable(
                raw is not FAILED and f"raw: expected true or false, found {sketch(raw)}"
            )
        if raw:
            return self._read(file, start, raw=True)
        return str(self._expand(self._read(file, start), each, start, as_text=True))

    def _path(self, name: Any, beside: str) -> Path:
        if not isinstance(name, str):
            raise _Unusable(name is not FAILED and f"file: expected a path, found {sketch(name)}")
        if not self._trusted:
            raise _Unusable("a file cannot be read here; put its text in its place")
        return Path(beside).parent / os.path.expanduser(name)  # noqa: PTH111 (never raises)

    def _read(self, file: Path, start: Position, raw: bool = False) -> Any:
        if (file, raw) not in self._files:
            try:
                self._files[file, raw] = (document.read_raw if raw else document.read_text)(file)
            except ValueError as error:
                raise _Unusable(str(error)) from None
        self._spend(0, len(self._files[file, raw]), start)
        return self._files[file, raw]

    def _expand(
        self, text: str, each: Mapping[str, Any] | None, start: Position, as_text: bool = False
    ) -> Any:
        """Inner ones go first, as in `${ports.p-${each.key}.id}`. No result is read again."""
        levels: list[list[Any]] = [[]]
        for piece in filter(None, _SYNTAX.split(text)):
            if piece == "${" and len(levels) <= document.MAX_DEPTH:
                levels.append([])
            elif piece == "}" and len(levels) > 1:
                name = self._join(levels.pop(), start)
                levels[-1].append(self._measured(self._value(name, each), name, start))
            else:
                levels[-1].append("${" if piece == "$${" else piece)
        parts = levels[0] + [part for level in levels[1:] for part in ("${", *level)]
        return parts[0] if len(parts) == 1 and not as_text else self._join(parts, start)

    def _join(self, parts: list[Any], start: Position) -> str:
        if any(part is None for part in parts):
            raise _Unusable("a null value cannot be part of a text")
        texts = [
            p if isinstance(p, str) else json.dumps(typed(p), ensure_ascii=False) for p in parts
        ]
        if sum(map(len, texts)) > document.MAX_BYTES:
            raise InputError(*self.problems, Problem(_TOO_MUCH_TEXT, start))
        return "".join(texts)

    def _value(self, name: str, each: Mapping[str, Any] | None) -> Any:
        root, *words = name.split(".")
        if root == "env" and words:
            return self._env(".".join(words))
        if root == "var" and words:
            value, words = self._var(words[0]), words[1:]
        elif root == "each" and words:
            if each is None:
                raise _Unusable(f"${{{name}}} needs a `for_each` on this resource")
            value = dict(each)
        elif root in ("vars", "variables") and words and words[0] in self.declared:
            raise _Unusable(f"unknown name ${{{name}}}. Did you mean ${{var.{'.'.join(words)}}}?")
        else:
            try:
                return facts.token(name) if self._fact([root, *words]) else f"${{{name}}}"
            except LookupError as error:
                raise _Unusable(error.args[0]) from None
        if value is FAILED:
            raise _Unusable
        try:
            return facts.descend(value, words)
        except LookupError:
            raise _Unusable(f"${{{name}}} has no value.{_hint(value, words)}") from None

    def _measured(self, value: Any, name: str, start: Position) -> Any:
        nodes, depth, text = self._size(value)
        if depth > document.MAX_DEPTH:
            raise _Unusable(f"${{{name}}} is nested more than {document.MAX_DEPTH} deep")
        self._spend(nodes, text, start)
        return value

    def _env(self, name: str) -> str:
        if not self._trusted:
            raise _Unusable("the environment cannot be read here")
        if name not in os.environ:
            raise _Unusable(f"the environment variable {name} is not set")
        return os.environ[name]

    def _var(self, name: str) -> Any:
        if name not in self.declared:
            raise _Unusable(f"var '{name}' is not declared.{did_you_mean(name, self.declared)}")
        if name in self._evaluating or len(self._evaluating) > 16:
            raise _Unusable(f"vars refer to each other: {' -> '.join([*self._evaluating, name])}")
        if name not in self._values:
            value, defaults = self._given.get(name), self.declared[name]
            position = defaults.key_position(name)
            if value is None:
                value = self._default(name, document.locate(defaults, (name,), position))
            if value is None:
                self.problems.append(Problem(unset_var(name), position))
            self._values[name] = FAILED if value is None or failed(value) else value
        return self._values[name]

    def _default(self, name: str, start: Position) -> Any:
        self._evaluating.append(name)
        try:
            return self.render(self.declared[name][name], start)
        except RecursionError:  # each var is within the limit, but they stand inside each other
            message = f"with the vars in it, this is nested more than {document.MAX_DEPTH} deep"
            raise InputError(*self.problems, Problem(message, start)) from None
        finally:
            self._evaluating.pop()

    def _size(self, value: Any) -> tuple[int, int, int]:
        """The nodes, the depth and the text of a value. Shared parts are measured once."""
        if not isinstance(value, dict | list):
            return 1, 0, len(value) if isinstance(value, str) else 0
        if id(value) not in self._sizes:
            items, keys = (value.values(), value) if isinstance(value, dict) else (value, ())
            nodes, depths, texts = zip((1, 0, 0), *map(self._size, items), strict=True)
            text = sum(texts) + sum(len(str(key)) for key in keys)
            self._sizes[id(value)] = (value, sum(nodes), 1 + max(depths), text)
        return self._sizes[id(value)][1:]

    def _spend(self, nodes: int, text: int, start: Position) -> None:
        self._nodes += nodes
        self._text += text
        if self._nodes > _MAX_NODES or nodes > document.MAX_NODES:
            message = "interpolation makes too many nodes"
        elif self._text > _MAX_TEXT or text > document.MAX_BYTES:
            message = _TOO_MUCH_TEXT
        elif len(self.problems) > MAX_PROBLEMS:
            message = TOO_MANY_PROBLEMS
        else:
            return
        raise InputError(*self.problems, Problem(message, start))


def names_a_file(value: Any) -> TypeGuard[document.Map]:
    return isinstance(value, document.Map) and value.keys() - {"raw"} == {"file"}


def failed(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(failed, value.values() if isinstance(value, dict) else value))
    return value is FAILED


def _hint(value: Any, words: list[str]) -> str:
    while len(words) > 1 and isinstance(value, dict) and words[0] in value:
        value, words = value[words[0]], words[1:]
    return did_you_mean(words[0], value) if isinstance(value, dict) else ""
