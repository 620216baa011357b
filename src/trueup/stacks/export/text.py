"""A stack as YAML that reads back as the same values, laid out as a person would."""

import sys
from collections.abc import Sequence
from typing import Any

import yaml

from trueup.model import facts
from trueup.model.masking import printable
from trueup.model.resource import Fields
from trueup.model.scalars import Plain

_WIDEST_INLINE = 80


def stack_text(content: Fields, source: str, skipped: Sequence[object]) -> str:
    head = _comment(f"Exported from {source}. Applying it adopts these objects as they are.")
    body = yaml_text(content)
    tail = ["\n# Skipped:\n", *(_comment(f"  {each}") for each in skipped)] if skipped else []
    return "".join([head, body, *tail])


def yaml_text(content: Fields) -> str:
    return yaml.dump(
        content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize
    )


def _comment(text: str) -> str:
    return f"# {printable(text)}\n"


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    style = None
    if not text.replace("\n", "").isprintable():
        style = '"'
    elif "\n" in text:
        style = "|"
    elif not isinstance(Plain(text).typed(), str):
        style = '"'  # PyYAML knows only the numbers of YAML 1.1
    return dumper.represent_scalar(
        "tag:yaml.org,2002:str", facts.spelled(text.replace("${", "$${")), style
    )


def _fits_a_line(collection: object, items: Sequence[object]) -> bool:
    flat = not any(isinstance(item, dict | list) or "\n" in str(item) for item in items)
    return flat and len(str(collection).replace("'", "")) <= _WIDEST_INLINE


def _map(dumper: _Dumper, value: Fields) -> yaml.Node:
    inline = _fits_a_line(value, [*value.values()])
    return dumper.represent_mapping("tag:yaml.org,2002:map", value, inline)


def _list(dumper: _Dumper, value: list[Any]) -> yaml.Node:
    return dumper.represent_sequence("tag:yaml.org,2002:seq", value, _fits_a_line(value, value))


_Dumper.add_multi_representer(str, _text)
_Dumper.add_representer(str, _text)
_Dumper.add_representer(dict, _map)
_Dumper.add_representer(list, _list)
