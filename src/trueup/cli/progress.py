"""A run's progress on stderr: live in a terminal, and in plain lines elsewhere."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from click import style

from trueup.cli import terminal
from trueup.engine.apply.execute import StepEvent
from trueup.engine.plan.steps import Step
from trueup.model.masking import printable
from trueup.model.values import clock

if TYPE_CHECKING:
    from rich.text import Text

_MOST_ROWS = 12
_WORDS = {
    "create": ("creating", "created"),
    "update": ("updating", "updated"),
    "detach": ("detaching", "detached"),
    "reattach": ("reattaching", "reattached"),
    "delete": ("deleting", "deleted"),
    "adopt": ("adopting", "adopted"),
    "forget": ("forgetting", "forgot"),
    "await": ("probing", "ready"),
    "hook": ("running a hook of", "ran a hook of"),
    "refresh": ("reading", "read"),
    "conclude": ("recording", "recorded"),
}


@contextmanager
def progress(steps: list[Step], stop: threading.Event) -> Iterator[Callable[[StepEvent], None]]:
    """Gives the listener for a run of these steps."""
    board = _Board(steps, stop)
    with ExitStack() as stack:
        if sys.stderr.isatty():
            from rich.console import Console
            from rich.live import Live
            from rich.text import Text

            console = Console(
                stderr=True, no_color=not terminal.coloured(sys.stderr), soft_wrap=True
            )
            if not console.is_dumb_terminal:
                live = Live(
                    console=console,
                    get_renderable=board.render,
                    transient=True,
                    redirect_stdout=False,
                )
                stack.enter_context(live)
                board.live, board.print = True, lambda line: console.print(Text.from_ansi(line))
        yield board.note


class _Board:
    def __init__(self, steps: list[Step], stop: threading.Event) -> None:
        self.live = False
        self.print: Callable[[str], None] = lambda line: terminal.say(line, err=True)
        self._stop = stop
        self._total = sum(step.writes for step in steps)
        self._queued = {step: None for step in steps if step.writes}
        self._running: dict[Step, tuple[float, str]] = {}
        self._lock = threading.Lock()

    def note(self, event: StepEvent) -> None:
        step, detail = event.step, printable(event.detail)
        if event.state == "stopping":
            self.print(
                "Stopping: the running steps will finish. Press Ctrl-C again to leave at once."
            )
            return
        with self._lock:
            self._queued.pop(step, None)
            since, _ = self._running.get(step, (time.monotonic(), ""))
            self._running[step] = (since, detail)
            if event.state not in ("started", "waiting"):
                del self._running[step]
        doing, done = _words(step)
        if event.state == "done":
            self.print(
                f"{style(done, fg='green')} {_name(step)} ({clock(time.monotonic() - since)})"
            )
        elif event.state == "failed":
            self.print(f"{style('failed', fg='red', bold=True)} {doing} {_name(step)}: {detail}")
        elif event.state == "skipped":
            self.print(f"{style('skipped', fg='yellow')} {doing} {_name(step)}")
        elif event.state == "waiting" and not self.live:
            self.print(f"waiting for {_name(step)}: {detail}")

    def render(self) -> "Text":
        from rich.text import Text

        with self._lock:
            rows = [
                f"  {_words(step)[0]} {_name(step)} ({clock(time.monotonic() - since)})"
                + (f": {detail}" if detail else "")
                for step, (since, detail) in self._running.items()
            ][:_MOST_ROWS]
            for step in self._queued:
                if len(rows) >= _MOST_ROWS or self._stop.is_set():
                    break
                if awaited := next((other for other in step.after if other in self._running), None):
                    rows.append(f"  {_name(step)} waits for {_name(awaited)}")
            ended = self._total - len(self._queued) - len(self._running)
        return Text(
            "\n".join([f"{ended} of {self._total} steps", *rows]),
            "dim",
            no_wrap=True,
            overflow="ellipsis",
        )


def _words(step: Step) -> tuple[str, str]:
    action = step.decision.action if step.decision else None
    return _WORDS[action if action in ("adopt", "forget") and not step.is_local else step.verb]


def _name(step: Step) -> str:
    return printable(step.decision.address) if step.decision else ""
