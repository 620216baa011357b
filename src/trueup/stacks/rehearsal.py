"""Takes out of a run in the sandbox what could reach real systems from this machine."""

from copy import copy
from dataclasses import replace

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.entry import Entry
from trueup.model.errors import Problem
from trueup.model.mark import is_instance_id


def for_rehearsal(expanded: ExpandedStack) -> tuple[ExpandedStack, list[Problem]]:
    """The stack without its hooks and with only its `console` probes, and a note that says so."""
    probing = [entry for entry in expanded.entries.values() if _probes_from_here(entry)]
    if not (probing or expanded.hooks):
        return expanded, []
    rehearsed = copy(expanded)
    rehearsed.hooks = []
    rehearsed.entries = expanded.entries | {e.address: _with_console_only(e) for e in probing}
    note = (
        "--sandbox skips hooks and the probes `run`, `tcp` and `http`, "
        "since they can reach real systems."
    )
    advice = "" if is_instance_id(expanded.name) else " To run them, pass --run-hooks."
    return rehearsed, [Problem(note + advice)]


def _probes_from_here(entry: Entry) -> bool:
    probe = entry.options.ready_when
    return bool(probe and (probe.run or probe.tcp or probe.http))


def _with_console_only(entry: Entry) -> Entry:
    probe = entry.options.ready_when
    assert probe
    console = probe.model_copy(update={"run": None, "tcp": None, "http": None})
    options = entry.options.changed(ready_when=console if probe.console else None)
    return replace(entry, options=options)
