"""Says on stderr what a slow start is busy with."""

import contextlib
import sys
import time
from collections.abc import Iterator


@contextlib.contextmanager
def stage(activity: str) -> Iterator[None]:
    """A spinner on a terminal; otherwise one plain line."""
    line = f"sandbox: {activity}"
    if not sys.stderr.isatty():
        print(line, file=sys.stderr, flush=True)
        yield
        return

    from rich.console import Console
    from rich.text import Text

    console, started = Console(stderr=True), time.monotonic()
    with console.status(Text(line)):
        yield
    console.print(Text(f"{line} ({time.monotonic() - started:.0f} s)"))
