"""Shows a run on stderr: a line for each step, and on a terminal, what each host is doing now."""

import contextlib
import sys
from collections.abc import Iterator

from trueup.model.masking import printable
from trueup.upgrade.events import Listener, UpgradeEvent


def _line(event: UpgradeEvent) -> str:
    state = "" if event.state in ("busy", "note") else f" {event.state}"
    detail = event.detail.partition("\n")[0].removesuffix(":")
    return printable(": ".join(filter(None, (event.host, event.step + state, detail))))


def plain(event: UpgradeEvent) -> None:
    if event.state != "started" or event.host:
        print(_line(event), file=sys.stderr, flush=True)


@contextlib.contextmanager
def shown() -> Iterator[Listener]:
    if not sys.stderr.isatty():
        yield plain
        return

    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TaskID, TextColumn, TimeElapsedColumn
    from rich.text import Text

    columns = SpinnerColumn(), TimeElapsedColumn(), TextColumn("{task.description}", markup=False)
    rows: dict[str, TaskID] = {}

    def live(event: UpgradeEvent) -> None:
        if event.state in ("started", "busy"):
            text = _line(event._replace(state="busy"))
            if event.host not in rows:
                rows[event.host] = progress.add_task(text)
            progress.update(rows[event.host], description=text)
            return
        if event.host in rows and event.state != "note":
            progress.remove_task(rows.pop(event.host))
        progress.print(Text(_line(event), "red" if event.state == "failed" else ""))

    with Progress(*columns, console=Console(stderr=True), transient=True) as progress:
        yield live
