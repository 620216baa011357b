"""Mermaid, which code hosts and wikis draw: a box with rows becomes a subgraph."""

import re
from collections.abc import Iterator

from trueup.views.graph.drawing import COLOURS, Box, Drawing

_BRACKETS = {"network": ("{{", "}}"), "device": ("[", "]"), "item": ("(", ")")}


def mermaid(drawing: Drawing) -> str:
    ids = {box: f"n{index}" for index, box in enumerate(drawing.everything())}
    lines = [line for top in drawing.boxes for line in _box(top, ids)]
    for box, id in ids.items():
        for network, label in box.wires:
            link = f'---|"{_text(label)}"|' if label else "---"
            lines.append(f"{id} {link} {ids[network]}")
    for action, colours in COLOURS.items():
        if members := ",".join(id for box, id in ids.items() if box.action == action):
            name = action or "unchanged"
            lines.append(f"classDef {name} fill:{colours.fill},stroke:{colours.line},color:#0f172a")
            lines.append(f"class {members} {name}")
    lines += (f"style {id} stroke-dasharray:4 3" for box, id in ids.items() if box.outside)
    return "".join(["flowchart LR\n", *(f"  {line}\n" for line in lines)])


def _box(box: Box, ids: dict[Box, str]) -> Iterator[str]:
    if box.rows:
        label = " · ".join(filter(None, (box.title, box.caption)))
        yield f'subgraph {ids[box]}["{_text(label)}"]'
        yield from (f"  {line}" for row in box.rows for line in _box(row, ids))
        yield "end"
    else:
        left, right = _BRACKETS[box.shape]
        label = "<br>".join(_text(text) for text in (box.title, box.caption) if text)
        yield f'{ids[box]}{left}"{label}"{right}'


def _text(text: str) -> str:
    """Mermaid reads a label as Markdown and HTML, so all that could mean something is encoded."""
    unsafe = r"^[^a-zA-Z]|[^\w ./,·-]|(?<![^\W_])_|_(?![^\W_])"
    return re.sub(unsafe, lambda match: f"#{ord(match[0])};", text)
