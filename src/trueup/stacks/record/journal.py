"""What a run leaves on its own machine, so that the next run there need not wait for its lease.

The run holds a lock on the file, which the system drops when the process dies. Each line notes a
request that has been sent, or one that has been answered. Nothing is lost with the file.
"""

import fcntl
import json
import os
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple

from trueup.model.ledger import Record


def _path(run: str) -> Path:
    return Path(tempfile.gettempdir()) / f"trueup-run-{run}"


class RunJournal:
    def __init__(self, run: str) -> None:
        self._file = os.open(_path(run), os.O_WRONLY | os.O_CREAT | os.O_EXCL | os.O_APPEND, 0o600)
        fcntl.flock(self._file, fcntl.LOCK_EX)

    def note(self, block: str, sent: Iterable[Record], answered: Iterable[str]) -> None:
        lines: list[list[object]] = [[block, address, None] for address in answered]
        lines += ([block, record.address, _brief(record)] for record in sent)
        os.write(self._file, "".join(f"{json.dumps(line)}\n" for line in lines).encode())

    def close(self) -> None:
        os.close(self._file)


def _brief(record: Record) -> dict[str, object]:
    """The stack record has the rest, except of an inline part."""
    if record.inline:
        return asdict(record)
    return {"address": record.address, "kind": record.kind, "since": record.since}


class Traces(NamedTuple):
    running: bool
    unanswered: dict[str, dict[str, Record]]
    """By block and address."""


def traces_of(run: str) -> Traces | None:
    """None unless it ran on this machine, as this user."""
    try:
        with _path(run).open() as file:
            if os.fstat(file.fileno()).st_uid != os.getuid():
                return None
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            lines = [json.loads(line) for line in file]
    except BlockingIOError:
        return Traces(True, {})
    except (OSError, ValueError):
        return None
    unanswered: dict[str, dict[str, Record]] = {}
    for block, address, sent in lines:
        if sent:
            unanswered.setdefault(block, {})[address] = Record(**sent)
        else:
            unanswered.get(block, {}).pop(address, None)
    return Traces(False, unanswered)


def discard(run: str) -> None:
    with suppress(OSError):
        _path(run).unlink()
