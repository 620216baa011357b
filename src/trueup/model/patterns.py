"""Regular expressions that a stack file supplies. Unlike `re`, `regex` can be given a timeout."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from regex import Pattern

SECONDS = 1
_MOST_REPEATS = 100_000


def compiled(pattern: str) -> "Pattern[str]":
    """Raises ValueError."""
    import regex

    # `regex` unrolls a repeat up to its least count, so nested ones multiply.
    counts = re.findall(r"\{\s*([0-9]{1,12})", pattern)
    if math.prod(max(int(count), 1) for count in counts) > _MOST_REPEATS:
        raise ValueError("the counts in the regular expression are too large")
    try:
        return regex.compile(pattern)
    except (regex.error, RecursionError) as error:
        raise ValueError(f"it is not a regular expression: {error}") from None


class TooSlowError(ValueError):
    pass


@contextmanager
def in_time() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise TooSlowError(f"the regular expression takes more than {SECONDS} s") from None
