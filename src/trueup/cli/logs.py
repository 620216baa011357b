"""The log of a command, on stderr. It has tracebacks only with TRUEUP_DEBUG."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager

from trueup.cli import terminal


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        text = self.format(record)
        if record.exc_text and not os.environ.get("TRUEUP_DEBUG"):
            text = f"{record.getMessage()}. Set TRUEUP_DEBUG=1 to see where."
        for line in text.splitlines():
            terminal.remark(line)


@contextmanager
def to_stderr() -> Iterator[None]:
    log, handler = logging.getLogger("trueup"), _Handler(logging.WARNING)
    log.addHandler(handler)
    try:
        yield
    finally:
        log.removeHandler(handler)
