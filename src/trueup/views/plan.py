"""A plan as text: one line a change, worst news last."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from click import style

from trueup.model.address import Address
from trueup.model.change import Action, Change, FieldChange
from trueup.model.masking import printable

# In the order in which they are shown.
LOOKS: dict[Action, tuple[str, str]] = {
    "create": ("+", "green"),
    "adopt": (">", "cyan"),
    "update": ("~", "yellow"),
    "forget": ("<", "cyan"),
    "replace": ("±", "magenta"),
    "delete": ("-", "red"),
}
_WIDEST_ADDRESS, _WIDEST_FIELD = 44, 48


def lines(changes: Sequence[Change], brief: bool = False) -> Iterator[str]:
    """With colours, which the terminal may drop."""
    if not changes:
        yield "No changes."
        return
    rank = {action: index for index, action in enumerate(LOOKS)}
    ordered = sorted(changes, key=lambda c: (c.data_loss, rank[c.action], c.downtime))
    details = [_details(change, brief) for change in ordered]
    address_width = min(max(len(change.address) for change in changes), _WIDEST_ADDRESS)
    field_width = min(max((len(each[0]) for each in details if each), default=0), _WIDEST_FIELD)
    for change, (first, *rest) in zip(ordered, (each or [""] for each in details), strict=True):
        symbol, colour = LOOKS[change.action]
        head = style(f"{symbol} {printable(change.address)}", fg=colour)
        head += " " * (address_width - len(change.address))
        middle = [first.ljust(field_width)] if field_width else []
        yield "    ".join([head, *middle, _remark(change)]).rstrip()
        yield from (" " * (address_width + 6) + more for more in rest)
    yield ""
    yield summary(changes)


def last_applied(
    user: str, host: str, time: str, file: str | None, differing_vars: Sequence[str]
) -> Iterator[str]:
    yield printable(f"Last applied by {user} on {host} at {time}{f', from {file}' if file else ''}")
    if differing_vars:
        yield style(
            printable(f"Vars that differ from then: {', '.join(differing_vars)}"), bold=True
        )


def summary(changes: Sequence[Change]) -> str:
    counts = Counter(change.action for change in changes)
    text = ", ".join(f"{counts[action]} to {action}" for action in LOOKS if counts[action]) + "."
    if losses := sum(change.data_loss for change in changes):
        text += style(f" {losses} {'loses' if losses == 1 else 'lose'} data.", fg="red", bold=True)
    return text


def _remark(change: Change) -> str:
    remark = printable(change.reason) or (
        "downtime" if change.downtime and change.action == "update" else ""
    )
    if change.action in ("adopt", "forget", "replace") or (change.action == "delete" and remark):
        remark = ": ".join(filter(None, (change.action, remark)))
    return style(remark, fg="red", bold=True) if change.data_loss else remark


def _details(change: Change, brief: bool) -> list[str]:
    hooks = [f"hook {printable(hook)}" for hook in change.hooks]
    if change.action != "create":
        return [*_differences(change.fields), *hooks]
    return hooks if brief else [*_settings(change), *hooks]


def _settings(change: Change) -> Iterator[str]:
    """A new object's fields. A name that is just its key says nothing."""
    key = Address(change.address).path
    for each in change.fields:
        path, value = printable(each.path), each.after
        if isinstance(value, list) and any(isinstance(item, dict) for item in value):
            yield from (f"{path}: + {flow(item)}" for item in value)
        elif each.path != "name" or value not in (key, key.replace("/", "-")):
            yield f"{path}: {flow(value)}"


def _differences(fields: Sequence[FieldChange]) -> Iterator[str]:
    for change in fields:
        before, after, path = change.before, change.after, printable(change.path)
        if (
            isinstance(before, list)
            and isinstance(after, list)
            and any(isinstance(i, dict) for i in before + after)
        ):
            yield from (f"{path}: - {flow(item)}" for item in before if item not in after)
            yield from (f"{path}: + {flow(item)}" for item in after if item not in before)
        elif before == after:
            yield (
                f"{path}: changes"
                if after == "(sensitive)"
                else f"{path}: {flow(after)}, set again"
            )
        else:
            yield f"{path}: {flow(before)} -> {flow(after)}"


def flow(value: Any) -> str:
    """A value on one line, much as YAML would have it."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{flow(key)}: {flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(flow, value))}]"
    if isinstance(value, str):
        return printable(value) or '""'
    return "none" if value is None else json.dumps(value)


def table(values: Mapping[str, Any]) -> Iterator[str]:
    width = max(map(len, values), default=0)
    return (f"{printable(name):{width}}  {flow(value)}" for name, value in values.items())


def overview(resources: Mapping[str, Mapping[str, Any]], notes: Sequence[object]) -> Iterator[str]:
    """Each resource with its id, and the facts that people look for."""
    rows = {}
    for address, facts in resources.items():
        telling = (facts.get(name) for name in ("status", "cidr", "address", "addresses"))
        rows[address] = "  ".join(flow(value) for value in (facts["id"], *telling) if value)
    yield from table(rows) if rows else ["The stack has nothing in the cloud."]
    yield from (printable(f"note: {note}") for note in notes)
