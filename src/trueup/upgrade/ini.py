"""Reads and sets one option in the text of a configuration file, as oslo.config reads it."""

import re
from collections.abc import Iterator


def settings(text: str) -> Iterator[tuple[int, str, str]]:
    """The line's index, `section.name` and the value of each."""
    section = ""
    for index, line in enumerate(text.split("\n")):
        if header := _section(line):
            section = f"{header}."
        elif setting := re.match(r"([^\s#;=:][^=:]*?)\s*[=:](.*)", line):
            yield index, section + setting[1], setting[2].strip()


def value_of(text: str, option: str) -> str:
    """The last one counts. Empty if there is none."""
    values = [value for _, name, value in settings(text) if name == option]
    return values[-1] if values else ""


def with_default(text: str, option: str, value: str) -> str:
    """The text, with the option set unless it has a value."""
    if value_of(text, option):
        return text
    section, _, name = option.partition(".")
    lines, line = text.split("\n"), f"{name} = {value}"
    if blank := [index for index, one, _ in settings(text) if one == option]:
        lines[blank[-1]] = line
    elif headers := [index for index, one in enumerate(lines) if _section(one) == section]:
        lines.insert(headers[0] + 1, line)
    else:
        return f"{text.rstrip()}\n\n[{section}]\n{line}\n".lstrip("\n")
    return "\n".join(lines)


def _section(line: str) -> str | None:
    """oslo.config does not tell [database] from [DATABASE]."""
    if header := re.match(r"\[(.+)\]", line):
        return "DEFAULT" if header[1].upper() == "DEFAULT" else header[1].lower()
    return None
