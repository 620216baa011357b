"""Paths into attributes, such as `uplinks[name=a].vlan`, and edits by path."""

import json
import re
from typing import Any, NamedTuple

from trueup.model.errors import InputError, Problem
from trueup.model.scalars import Plain


class Key(NamedTuple):
    """The item of a list whose `field` is `value`."""

    field: str
    value: str


Step = str | int | Key
AttributePath = tuple[Step, ...]

_QUOTED = r'"(?:[^"\\]|\\.)*"'
_WORD = r"[^\s.\[\]=\"]+"
_STEP = re.compile(
    rf"(?:^|(?<=.)\.)(?P<word>{_WORD})"
    rf"|\[(?P<index>[0-9]{{1,9}})\]"
    rf"|\[(?P<quoted>{_QUOTED})\]"
    rf"|\[(?P<field>{_WORD})=(?P<value>{_QUOTED}|[^\]\"]+)\]"
)
_MOST_STEPS = 64
_ADVICE = "Write it like `mtu`, `bgp.asn` or `uplinks[name=a].vlan`."


def key_text(value: Any) -> str:
    return str(value) if isinstance(value, str) else json.dumps(value, default=str)


def spell(path: AttributePath) -> str:
    text = ""
    for step in path:
        if isinstance(step, Key):
            bare = re.fullmatch(r'[^\]"]+', step.value) and step.value.isprintable()
            text += f"[{step.field}={step.value if bare else json.dumps(step.value)}]"
        elif isinstance(step, str) and re.fullmatch(_WORD, step) and step.isprintable():
            text += f".{step}" if text else step
        else:
            text += f"[{json.dumps(step)}]"
    return text


def parse(text: str) -> AttributePath:
    path, rest = parse_start(text)
    if rest or not 0 < len(path) <= _MOST_STEPS or not isinstance(path[0], str):
        raise InputError(f"{text[:80]!r} is not a path. {_ADVICE}")
    return path


def parse_start(text: str) -> tuple[AttributePath, str]:
    """The path that a text starts with, and what follows it."""
    steps: list[Step] = []
    at = 0
    while match := _STEP.match(text, at):
        try:
            if match["field"]:
                value = match["value"]
                steps.append(Key(match["field"], json.loads(value) if value[0] == '"' else value))
            else:
                steps.append(match["word"] or json.loads(match["index"] or match["quoted"]))
        except ValueError:
            break
        at = match.end()
    return tuple(steps), text[at:]


def place(container: Any, step: Step) -> Any:
    """The key or index that a step leads to. Raises LookupError if there is none."""
    if isinstance(container, list) and isinstance(step, Key):
        for index, item in enumerate(container):
            if isinstance(item, dict) and key_text(item.get(step.field)) == step.value:
                return index
    if isinstance(container, list) and isinstance(step, int) and step < len(container):
        return step
    if isinstance(container, dict) and step in container:
        return step
    raise LookupError(step)


def get(data: Any, path: AttributePath, default: Any = None) -> Any:
    try:
        for step in path:
            data = data[place(data, step)]
    except LookupError:
        return default
    return data


def put(data: Any, path: AttributePath, value: Any) -> None:
    """Makes the parts, lists and items on the way."""
    for depth, step in enumerate(path, 1):
        at = _made(data, step, path[:depth])
        if depth == len(path):
            if isinstance(step, Key) and (value is None or isinstance(value, dict)):
                value = {step.field: data[at][step.field], **(value or {})}
            data[at] = value
        else:
            if data[at] is None:
                data[at] = {} if isinstance(path[depth], str) else []
            data = data[at]


def _made(container: Any, step: Step, path: AttributePath) -> Any:
    try:
        return place(container, step)
    except LookupError:
        if isinstance(container, dict) and isinstance(step, str):
            container[step] = None
            return step
        if isinstance(container, list) and isinstance(step, Key):
            container.append({step.field: Plain(step.value)})
            return len(container) - 1
    raise InputError(
        Problem(f"this path leads to no attribute or item. {_ADVICE}", None, spell(path))
    )


def remove(data: Any, path: AttributePath) -> None:
    container = get(data, path[:-1])
    try:
        del container[place(container, path[-1])]
    except LookupError:
        raise InputError(Problem("there is nothing to remove here", None, spell(path))) from None
