"""DOT, for Graphviz: a table for each box, with a port on each row."""

import html
from collections.abc import Iterator

from trueup.views.graph.drawing import Box, Drawing


def dot(drawing: Drawing) -> str:
    ids = {box: f"n{index}" for index, box in enumerate(drawing.everything())}
    lines = [
        f"label=<{_text(drawing.title)}>",
        "labelloc=t",
        "rankdir=LR",
        "fontname=Helvetica",
        "node [shape=plain, fontname=Helvetica, fontsize=11]",
        "edge [dir=none, fontname=Helvetica, fontsize=10]",
    ]
    lines += (f"{ids[top]} [label=<{''.join(_table(top, ids))}>]" for top in drawing.boxes)
    for top in drawing.boxes:
        for box, _ in top.walk():
            for network, label in box.wires:
                looks = f'color="{box.colours.line}"' + (
                    f", label=<{_text(label)}>" if label else ""
                )
                lines.append(f"{ids[top]}:{ids[box]} -> {ids[network]} [{looks}]")
    return "".join(["digraph stack {\n", *(f"  {line};\n" for line in lines), "}\n"])


def _table(top: Box, ids: dict[Box, str]) -> Iterator[str]:
    frame = f'border="{2 if top.shape == "network" else 1}" color="{top.colours.line}"'
    dashed = ' style="dashed"' if top.outside else ""
    yield f'<table {frame}{dashed} cellborder="0" cellspacing="0" cellpadding="5">'
    for box, depth in top.walk():
        title = "&#160;" * 3 * depth + _text(box.title) if depth else f"<b>{_text(box.title)}</b>"
        caption = f"&#160;&#160;<i>{_text(box.caption)}</i>" if box.caption else ""
        cell = f'port="{ids[box]}" align="left" bgcolor="{box.colours.fill}"'
        yield f"<tr><td {cell}>{title}{caption}</td></tr>"
    yield "</table>"


def _text(text: str) -> str:
    """Graphviz expands `\\N` and its like even in a table, and trips over a bare `]`."""
    return html.escape(text, quote=False).replace("\\", "\\\\").replace("]", "&#93;")
