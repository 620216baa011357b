"""A failure as text that can be stored, and shown to whoever may see the instance or stack."""

from collections.abc import Callable

from trueup.model.bugs import log_bug
from trueup.model.errors import in_words

LONGEST = 10_000


def storable(text: str) -> str:
    """PostgreSQL takes neither NUL nor a lone surrogate. Mask first: this may cut a secret."""
    return text.replace("\0", "").encode(errors="replace").decode()[:LONGEST]


def reported(error: Exception, culprit: str, mask: Callable[[str], str] = str) -> str:
    """The text to store. If the error is a bug, its traceback goes to the log."""
    log_bug(error, culprit, mask)
    return storable(mask(in_words(error)))
