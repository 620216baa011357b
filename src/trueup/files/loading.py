"""What the files of one stack share while they are read: its mistakes, its limits, and the disk."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, Final

from trueup.files import document
from trueup.files.text import MAX_BYTES, read_raw, read_text
from trueup.model.errors import MAX_PROBLEMS, TOO_MANY_PROBLEMS, InputError, Position, Problem
from trueup.model.masking import Mask
from trueup.model.validation import sketch

FAILED: Final = object()
"""Stands for a value whose mistake has been reported."""

# What interpolation may add up to, so that a small file cannot fill the memory.
_MAX_NODES = 20 * document.MAX_NODES
_MAX_TEXT = 25 * MAX_BYTES
_MAX_STEPS = 10_000_000
TOO_MUCH_TEXT = "interpolation makes too much text"


class UnusableError(Exception):
    """Something has no value. Without a message, that was reported before."""


def failed(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(failed, value.values() if isinstance(value, dict) else value))
    return value is FAILED


class Loading:
    """Unless it is `trusted`, nothing is read from this machine's environment or files."""

    def __init__(self, problems: list[Problem], trusted: bool = True) -> None:
        self.problems, self.trusted = problems, trusted
        self.secrets: set[str] = set()
        self.mask = Mask()
        """Of the secret inputs. What is secret for standing in a sensitive field is known later."""
        self.derivations: list[tuple[list[str], list[str]]] = []
        """The texts that went into each expression, and those that came out."""
        self._files: dict[tuple[Path, bool], str | bytes] = {}
        self._documents: dict[tuple[Path, bool], tuple[Any, list[Problem]]] = {}
        self._resolved: dict[str, Path] = {}
        self._sizes: dict[int, tuple[Any, int, int, int]] = {}
        self._with_keys: dict[int, tuple[Any, bool]] = {}
        self._nodes = self._text = self._steps = 0

    def hide(self, secrets: Iterable[str]) -> None:
        new = {*secrets} - self.secrets
        self.secrets |= new
        self.mask.add(new)

    def derived(self, sources: list[str], results: list[str]) -> None:
        self.derivations.append((sources, results))
        self.secrets |= self.mask.follow(sources, results)

    def give_up(self, message: str, position: Position, chain: str = "") -> InputError:
        return InputError(*self.problems, Problem(message, position, chain=chain))

    def path(self, name: Any, beside: str, key: str = "file") -> Path:
        if not isinstance(name, str) or "\0" in name:
            message = f"{key}: expected a path, found {sketch(name)}"
            raise UnusableError(name is not FAILED and message)
        if not self.trusted:
            raise UnusableError("an uploaded stack cannot read files. Write the text in its place.")
        return Path(beside).parent / os.path.expanduser(name)  # noqa: PTH111 (never raises)

    def resolved(self, file: str) -> Path:
        if file not in self._resolved:
            self._resolved[file] = Path(file).resolve()
        return self._resolved[file]

    def read(self, file: Path, start: Position, raw: bool = False) -> Any:
        if (file, raw) not in self._files:
            try:
                self._files[file, raw] = (read_raw if raw else read_text)(file)
            except ValueError as error:
                raise UnusableError(str(error)) from None
        self.spend(0, len(self._files[file, raw]), start)
        return self._files[file, raw]

    def parsed(
        self, file: Path, start: Position, several: bool = False
    ) -> tuple[Any, list[Problem]]:
        """A YAML file's content and its mistakes. It is parsed once, however often it is used."""
        text = self.read(file, start)
        if (file, several) not in self._documents:
            problems: list[Problem] = []
            try:
                self._documents[file, several] = (
                    document.parse(text, str(file), problems, several),
                    problems,
                )
            except InputError as error:
                self._documents[file, several] = FAILED, error.problems
        return self._documents[file, several]

    def environment(self, name: str) -> str | None:
        if not self.trusted:
            raise UnusableError("an uploaded stack cannot read the environment. Use a var.")
        return os.environ.get(name)

    def size(self, value: Any) -> tuple[int, int, int]:
        """The nodes, the depth and the text of a value. Shared parts are measured once."""
        if not isinstance(value, dict | list):
            return 1, 0, len(value) if isinstance(value, str) else 0
        if id(value) not in self._sizes:
            items, keys = (value.values(), value) if isinstance(value, dict) else (value, ())
            nodes, depths, texts = zip((1, 0, 0), *map(self.size, items), strict=True)
            text = sum(texts) + sum(len(str(key)) for key in keys)
            self._sizes[id(value)] = (value, sum(nodes), 1 + max(depths), text)
        return self._sizes[id(value)][1:]

    def has_keys(self, written: Any, keys: tuple[str, ...]) -> bool:
        """Whether a map in it, at any depth, has one of them. Always asked of the same keys."""
        if not isinstance(written, dict | list):
            return False
        if id(written) not in self._with_keys:
            inner = written.values() if isinstance(written, dict) else written
            is_here = isinstance(written, dict) and not written.keys().isdisjoint(keys)
            found = is_here or any(self.has_keys(each, keys) for each in inner)
            self._with_keys[id(written)] = written, found
        return self._with_keys[id(written)][1]

    def spend(self, nodes: int, text: int, start: Position, steps: int = 0) -> None:
        self._nodes += nodes
        self._text += text
        self._steps += steps
        if self._nodes > _MAX_NODES or nodes > document.MAX_NODES:
            raise self.give_up("interpolation makes too many values", start)
        if self._text > _MAX_TEXT or text > MAX_BYTES:
            raise self.give_up(TOO_MUCH_TEXT, start)
        if self._steps > _MAX_STEPS:
            raise self.give_up("the stack's loops and expressions take too many steps", start)
        if len(self.problems) > MAX_PROBLEMS:
            raise self.give_up(TOO_MANY_PROBLEMS, start)
