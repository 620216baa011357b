"""Talking to the person at the terminal, or to the script that stands in for one."""

import json
import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

import click

from trueup.model.errors import RefusedError
from trueup.model.masking import printable


def coloured(stream: TextIO) -> bool:
    return stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"


def say(text: str, err: bool = False) -> None:
    """Print a result, or with `err`, a remark. Colours are dropped where they are not wanted."""
    click.echo(text, err=err, color=coloured(sys.stderr if err else sys.stdout))


def remark(text: str) -> None:
    """A line on stderr, whose words may come from a cloud or from another user."""
    say(printable(text), err=True)


def say_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2))


def confirm(question: str, yes: bool) -> None:
    """Return if the answer is yes. No terminal means no answer."""
    if yes:
        return
    if not sys.stdin.isatty():
        raise RefusedError("Nothing was changed: there is no terminal to ask. Pass --yes.")
    click.echo(f"{question} [y/N] ", err=True, nl=False)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise RefusedError("Nothing was changed.")


@contextmanager
def interruptible() -> Iterator[threading.Event]:
    """The first Ctrl-C or SIGTERM sets the event; the second leaves at once."""
    stop = threading.Event()

    def interrupted(*_: object) -> None:
        # Unbuffered writes: the signal may arrive while this thread holds a stream's lock.
        if stop.is_set():
            cursor = "\x1b[?25h" if os.isatty(2) else ""
            os.write(2, f"{cursor}\nStopped. The next run finishes what is left.\n".encode())
            os._exit(1)
        stop.set()

    before = {s: signal.signal(s, interrupted) for s in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
