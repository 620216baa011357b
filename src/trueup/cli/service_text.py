"""Instances, previews and histories as text."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from operator import itemgetter
from typing import Any

from trueup.model.change import Change, FieldChange
from trueup.model.masking import printable
from trueup.services.catalog.shape import Data
from trueup.services.orders.order import DEFAULT_TEAM
from trueup.views import plan
from trueup.views.plan import flow


def label(about: Data) -> str:
    team = "" if about["team"] == DEFAULT_TEAM else f" of team {about['team']}"
    return f"{about['service']}/{about['name']}{team}"


def printable_lines(text: str) -> list[str]:
    return [printable(line) for line in text.splitlines() if line.strip()]


def columns(rows: Iterable[Sequence[Any]]) -> Iterator[str]:
    cells = [list(map(_cell, row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells)


def _cell(value: Any) -> str:
    return "-" if value is None else printable(str(value))


def outcome(found: Data) -> Iterator[str]:
    yield f"{label(found)} is {found['phase']}, at version {found['version']}."
    if found["pending"]:
        command = f"trueup service approve {found['service']} {found['name']}"
        yield f"Its {found['pending']['operation']} waits for: {command}"
    for awaited in found["awaiting"]:
        team = "" if awaited["team"] == DEFAULT_TEAM else f" --team {awaited['team']}"
        until = (
            f", until {awaited['deadline'][:16].replace('T', ' ')} UTC"
            if awaited["deadline"]
            else ""
        )
        words = " ".join(awaited[key] for key in ("service", "name", "signal"))
        yield f"It waits{until}{until and ','} for: trueup service signal {words}{team}"
    if found["step"] and not found["awaiting"]:
        yield f"Step: {found['step']}"
    if found["parent"]:
        yield f"It is part of {label(found['parent'])}."
    children = ([f"{each['service']}/{each['name']}", each["phase"]] for each in found["children"])
    yield from _section("Children", columns(children))
    yield from _section("Attributes", plan.table(found["active"] or {}))
    yield from _section("Candidate", _differences(found["active"], found["candidate"]))
    yield from _section("Outputs", plan.table(found["outputs"]))


def setback(found: Data) -> Iterator[str]:
    ways = (
        " Go on with `service retry`, `update` or `delete`." if found["phase"] == "failed" else ""
    )
    yield f"That did not go through. {label(found)} is {found['phase']}.{ways}"


def instance(found: Data) -> Iterator[str]:
    yield from outcome(found)
    yield from _section("Before", _differences(found["active"], found["previous"]))
    yield from _section(
        "Resources", plan.overview(found["resources"], ()) if found["resources"] else ()
    )
    yield from _section("Error", printable_lines(found["error"] or ""))
    yield from ("", f"Health: {found['health']}")


def instances(found: list[Data]) -> Iterable[str]:
    if not found:
        return ["There are none. To order one: trueup service create TYPE NAME"]
    keys = ("service", "name", "team", "phase", "health", "version")
    rows = ([*itemgetter(*keys)(each), (each["error"] or "").partition("\n")[0]] for each in found)
    return columns([[*map(str.upper, keys), "ERROR"], *rows])


def history(events: list[Data]) -> Iterator[str]:
    keys = ("version", "actor", "action", "phase")
    rows = ([event["time"][:19].replace("T", " "), *itemgetter(*keys)(event)] for event in events)
    head, *lines = columns([["TIME (UTC)", *map(str.upper, keys)], *rows])
    yield head
    for event, line in zip(events, lines, strict=True):
        yield line
        yield from (f"    {text}" for text in printable_lines(event["reason"]))
        for change in event["changes"]:
            before, after = flow(change["before"]), flow(change["after"])
            yield f"    {printable(change['path'])}: {before} -> {after}"


def preview(result: Data) -> Iterator[str]:
    yield f"Preview of {label(result)}. Nothing is changed or claimed."
    values = ([each["path"], each["value"], each["pool"]] for each in result["allocations"])
    yield from _section("Allocated", columns(values))
    yield from _section("Steps", _steps(result))
    yield from _section("Children", _children(result))
    if result["changes"] or all(child["action"] == "keep" for child in result["children"]):
        yield from ("", *_plan(result["changes"]))
    for note in result["notes"]:
        yield printable(": ".join(filter(None, ("note", note["address"], note["note"]))))


def deletions(result: Data, owner: str = "") -> Iterator[str]:
    """What the preview of a delete would take away."""
    yield from (owner + c["address"] for c in result["changes"] or () if c["action"] != "forget")
    for child in result["children"]:
        name = f"{child['service']}/{child['name']}"
        yield from (name, *deletions(child, f"{name}: "))


def _steps(result: Data) -> Iterator[str]:
    verbs = {"step": "run", "undo": "undo", "signal": "wait for"}
    return (f"{s['when']} deploy: {verbs[s['kind']]} {s['name']}" for s in result["steps"])


def _children(result: Data) -> Iterator[str]:
    for child in result["children"]:
        yield f"{child['action']} {child['service']}/{child['name']}"
        changes = (
            f"{c['action']} {printable(c['address'])}{' (loses data)' if c['data_loss'] else ''}"
            for c in child["changes"] or ()
        )
        yield from (f"  {line}" for line in (*_steps(child), *changes, *_children(child)))


def finding(found: Data) -> Iterator[str]:
    why = f": {found['error']}" if found["verdict"] == "skipped" else ""
    yield f"{label(found)}: {found['verdict']}{why}"
    if found["verdict"] == "outdated":
        lines = [*_differences(found["before"], found["after"]), *_plan(found["changes"])]
        yield from (f"    {line}" for line in lines if line)


def tally(findings: list[Data]) -> list[str]:
    counts = Counter(each["verdict"] for each in findings)
    text = ", ".join(f"{count} {verdict}" for verdict, count in sorted(counts.items()))
    return [f"{text or 'No instances'}."]


def _plan(changes: list[Data]) -> Iterator[str]:
    def change(fields: list[Data], **others: Any) -> Change:
        return Change(fields=[FieldChange(**each) for each in fields], **others)

    return plan.lines([change(**each) for each in changes])


def _differences(old: Data | None, new: Data | None) -> Iterator[str]:
    """The attributes of `new` that are not as in `old`."""
    if new is None:
        return iter(())
    old = old or {}
    return plan.table({name: new.get(name) for name in old | new if old.get(name) != new.get(name)})


def _section(title: str, lines: Iterable[str]) -> list[str]:
    indented = [f"  {line}" for line in lines]
    return ["", f"{title}:", *indented] if indented else []
