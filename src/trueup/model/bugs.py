"""Logging an error that nobody foresaw, before it is turned into a message."""

import logging
import traceback
from collections.abc import Callable

from trueup.model.errors import TrueupError

_log = logging.getLogger("trueup")


def log_bug(error: BaseException, culprit: str, mask: Callable[[str], str] = str) -> None:
    """`culprit` is what raised it. A TrueupError is no bug, and is not logged."""
    if isinstance(error, TrueupError) or not _log.isEnabledFor(logging.ERROR):
        return
    message = mask(f"{culprit} raised {type(error).__name__}")
    record = _log.makeRecord(_log.name, logging.ERROR, __file__, 0, message, (), None)
    # As text, since a handler that was given the exception would print its secrets.
    record.exc_text = mask("".join(traceback.format_exception(error))).rstrip()
    _log.handle(record)
