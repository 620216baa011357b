"""Finds the places where Python code tests a fact's token, as in `if fact == "ACTIVE"`.

Such a test leaves no trace in the stack, so the token itself has to notice it. The tokens that do
are for a run whose result is only compared, since a library may refuse a subclass of `str`.
"""

import dis
import inspect
import sys
from pathlib import Path
from types import CodeType, FrameType
from typing import Any, Self

import yaml

from trueup.model.errors import Position

_LIBRARY_FOLDERS = {"site-packages", "dist-packages"}
_COMPARISONS = {dis.opmap["COMPARE_OP"], dis.opmap["CONTAINS_OP"]}


class WatchedToken(str):
    """Behaves as its text does, and adds to `tests` each place where the user's code tests it."""

    _tests: set[Position]
    _asked_at: tuple[CodeType, int] | None

    @classmethod
    def of(cls, text: str, tests: set[Position]) -> Self:
        frame: FrameType | None = sys._getframe(1)
        while frame and not _is_users(frame):
            frame = frame.f_back
        token = cls(text)
        token._tests, token._asked_at = tests, (frame.f_code, frame.f_lineno) if frame else None
        return token

    def __eq__(self, other: object) -> bool:
        self._note_comparison()
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        self._note_comparison()
        return super().__ne__(other)

    def __lt__(self, other: str) -> bool:
        self._note_comparison()
        return super().__lt__(other)

    def __le__(self, other: str) -> bool:
        self._note_comparison()
        return super().__le__(other)

    def __gt__(self, other: str) -> bool:
        self._note_comparison()
        return super().__gt__(other)

    def __ge__(self, other: str) -> bool:
        self._note_comparison()
        return super().__ge__(other)

    def __contains__(self, part: Any) -> bool:
        self._note_comparison()
        return super().__contains__(part)

    def __hash__(self) -> int:
        self._note_comparison()  # as in `fact in {"ACTIVE", "SHUTOFF"}`
        return super().__hash__()

    def __bool__(self) -> bool:
        """Away from the line that asked for the fact, `if value:` may only tell it from None."""
        frame = sys._getframe(1)
        if (frame.f_code, frame.f_lineno) == self._asked_at:
            self._note(frame)
        return True

    def startswith(self, *arguments: Any) -> bool:
        self._note(sys._getframe(1))
        return super().startswith(*arguments)

    def endswith(self, *arguments: Any) -> bool:
        self._note(sys._getframe(1))
        return super().endswith(*arguments)

    def lower(self) -> str:
        return self.of(super().lower(), self._tests)

    def upper(self) -> str:
        return self.of(super().upper(), self._tests)

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def _note_comparison(self) -> None:
        """Only an operator counts: `sorted` and `set` compare too, and just pass the fact on."""
        frame = sys._getframe(2)
        if frame.f_code.co_code[frame.f_lasti] in _COMPARISONS:
            self._note(frame)

    def _note(self, frame: FrameType) -> None:
        if _is_users(frame):
            self._tests.add(_position(frame))


def _is_users(frame: FrameType) -> bool:
    package = str(frame.f_globals.get("__name__")).partition(".")[0]
    if package == "trueup" or package in sys.stdlib_module_names:
        return False
    return _LIBRARY_FOLDERS.isdisjoint(Path(frame.f_code.co_filename).parts)


def _position(frame: FrameType) -> Position:
    span = inspect.getframeinfo(frame, context=0).positions
    column = span.col_offset if span else None
    return Position(frame.f_code.co_filename, frame.f_lineno, (column or 0) + 1)


def _represent(dumper: yaml.representer.SafeRepresenter, token: WatchedToken) -> yaml.Node:
    return dumper.represent_str(str(token))


yaml.representer.SafeRepresenter.add_representer(WatchedToken, _represent)
yaml.representer.Representer.add_representer(WatchedToken, _represent)
