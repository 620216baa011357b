"""Every failure that trueup reports in its own words."""

from bisect import bisect
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from typing import NamedTuple

KeyPath = tuple[str | int, ...]
"""The way to a value inside nested maps and lists."""

MAX_PROBLEMS = 500
"""One mistake can recur in each of 100,000 resources. The search for more ends here."""
TOO_MANY_PROBLEMS = f"there are over {MAX_PROBLEMS} mistakes, so the rest was not checked"
_LONGEST_HINTED = 200
_MOST_COMPARED = 200


class Position(NamedTuple):
    file: str
    line: int = 1
    column: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Problem:
    """What is wrong, and where."""

    message: str
    position: Position | None = None
    address: str | None = None
    chain: str = ""
    """The modules that led to its file."""

    def __str__(self) -> str:
        text = ": ".join(str(part) for part in (self.position, self.address, self.message) if part)
        return f"{text} (in {self.chain})" if self.chain else text


class TrueupError(Exception):
    """A failure that is shown without a traceback."""

    exit_status = 1


class ProblemsError(TrueupError):
    """Several problems at once, in the order of the file."""

    def __init__(self, *problems: Problem | str) -> None:
        unique = dict.fromkeys(Problem(p) if isinstance(p, str) else p for p in problems)
        self.problems = sorted(unique, key=lambda problem: problem.position or Position(""))
        super().__init__("\n".join(map(str, self.problems)))


class InputError(ProblemsError):
    """A file or the command line is wrong."""

    exit_status = 2


class RefusedError(ProblemsError):
    """The input is sound, but acting on it would break a promise."""


class PermanentError(TrueupError):
    """A cloud said no, and would say so again."""


class ForbiddenError(PermanentError):
    """A cloud does not offer this, or not to this user."""


class TemporaryError(TrueupError):
    """A cloud failed in a way that may pass.

    `delay` is the pause that it asked for. `unanswered` means that the request may still land.
    """

    def __init__(self, message: str, delay: float | None = None, unanswered: bool = False) -> None:
        super().__init__(message)
        self.delay = delay
        self.unanswered = unanswered


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing if no choice is close."""
    # The cost grows with the number of choices, and with the square of their length.
    near = sorted(choices) if len(word) <= _LONGEST_HINTED else []
    start = max(0, min(bisect(near, word) - _MOST_COMPARED // 2, len(near) - _MOST_COMPARED))
    close = get_close_matches(word, near[start : start + _MOST_COMPARED], n=1)
    return f" Did you mean '{close[0]}'?" if close else ""


def in_words(error: BaseException) -> str:
    """For what an author's code raised."""
    if isinstance(error, TrueupError):
        return str(error)
    return ": ".join(filter(None, (type(error).__name__, str(error))))
