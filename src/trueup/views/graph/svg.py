"""SVG that a page can embed: no script, style sheet, id or link, and text is only ever text."""

from collections import Counter
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from trueup.views.graph.drawing import COLOURS, UNCHANGED, Drawing
from trueup.views.graph.layout import CELL, LINE, MARGIN, PADDING, Bar, Card, Line, layout
from trueup.views.plan import LOOKS

_FONT = "ui-monospace, Menlo, Consolas, 'DejaVu Sans Mono', monospace"
_INK, _FAINT_INK, _PAPER = "#0f172a", "#475569", "#ffffff"
_RADIUS = 6


def svg(drawing: Drawing) -> str:
    page = layout(drawing)
    root = Element("svg", xmlns="http://www.w3.org/2000/svg", role="img")
    _set(root, width=page.width, height=page.height, viewBox=f"0 0 {page.width} {page.height}")
    _set(root, font_family=_FONT, font_size=12, fill=_INK)
    _add(root, "title", f"Stack {drawing.title}")
    _add(root, "rect", width=page.width, height=page.height, fill=_PAPER)
    _add(root, "text", drawing.title, x=MARGIN, y=30, font_size=16, font_weight="bold")
    _legend(root, drawing)
    for bar in page.bars.values():
        _bar(root, bar)
    for card in page.devices:
        for index, line in enumerate(card.lines):
            if line.network:
                _wire(
                    root, line, card.x + card.width, card.middle_of(index), page.bars[line.network]
                )
    for card in [*page.devices, *(bar.card for bar in page.bars.values()), *page.others]:
        _card(root, card)
    indent(root, space="")
    return tostring(root, encoding="unicode") + "\n"


def _legend(root: Element, drawing: Drawing) -> None:
    # A part is counted as its owner's change, as in the plan.
    counts = Counter(box.action for box in drawing.everything() if box.name == box.address)
    x = MARGIN
    for action, (symbol, _) in LOOKS.items():
        if counts[action]:
            text = f"{symbol} {counts[action]} to {action}"
            _add(root, "text", text, x=x, y=51, fill=COLOURS[action].line)
            x += round((len(text) + 2) * CELL)


def _bar(root: Element, bar: Bar) -> None:
    top, colour = bar.card.y + bar.card.height + 3, bar.card.box.colours.line
    element = _add(root, "line", x1=bar.x, y1=top, x2=bar.x, y2=bar.end, stroke=colour)
    _set(element, stroke_width=6, stroke_linecap="round", stroke_opacity=0.35)


def _wire(root: Element, line: Line, x: int, y: int, bar: Bar) -> None:
    colour = line.box.colours.line
    _add(root, "line", x1=x, y1=y, x2=bar.x, y2=y, stroke=colour, stroke_width=1.5)
    _add(root, "circle", cx=bar.x, cy=y, r=5, fill=colour, stroke=_PAPER, stroke_width=1.5)


def _card(root: Element, card: Card) -> None:
    box = card.box
    frame = {"x": card.x, "y": card.y, "width": card.width, "height": card.height, "rx": _RADIUS}
    groups: dict[object, Element] = {}
    for index, line in enumerate(card.lines):
        if line.box not in groups:
            groups[line.box] = _group(root, line)
        _line(groups[line.box], card, index)
    expanded = _add(root, "rect", fill="none", stroke=box.colours.line)
    _set(expanded, **frame, **({"stroke_dasharray": "4 3"} if box.outside else {}))


def _group(root: Element, line: Line) -> Element:
    box = line.box
    group = _add(root, "g", data_address=box.address, data_action=box.action or "none")
    _add(group, "title", "\n".join(filter(None, (box.address, box.caption, box.reason))))
    return group


def _line(group: Element, card: Card, index: int) -> None:
    line, y = card.lines[index], card.y + index * LINE
    box, is_heading = line.box, index == 0
    strength = 1 if is_heading else 0.5 if box.action else 0
    _add(group, "path", d=_band(card, index), fill=box.colours.fill, fill_opacity=strength)
    if line.title and not is_heading:
        rule = _add(group, "line", x1=card.x, y1=y, x2=card.x + card.width, y2=y)
        _set(rule, stroke=UNCHANGED.line, stroke_opacity=0.15)
    baseline = y + LINE // 2 + 4
    if line.title:
        title = _add(group, "text", line.title, x=card.x + line.indent, y=baseline)
        _set(title, fill=box.colours.line if box.action else _INK)
        _set(title, **({"font_weight": "bold"} if is_heading else {}))
    if line.caption:
        caption = _add(group, "text", line.caption, y=baseline, fill=_FAINT_INK)
        _set(caption, x=card.x + card.width - PADDING, text_anchor="end")


def _band(card: Card, index: int) -> str:
    """The outline of one line's background, rounded where the card is."""
    top = _RADIUS if index == 0 else 0
    bottom = _RADIUS if index == len(card.lines) - 1 else 0
    return (
        f"M{card.x} {card.y + index * LINE + top}q0 -{top} {top} -{top}"
        f"h{card.width - 2 * top}q{top} 0 {top} {top}v{LINE - top - bottom}"
        f"q0 {bottom} -{bottom} {bottom}h-{card.width - 2 * bottom}"
        f"q-{bottom} 0 -{bottom} -{bottom}z"
    )


def _add(parent: Element, tag: str, text: str | None = None, **attributes: object) -> Element:
    element = SubElement(parent, tag)
    element.text = text
    _set(element, **attributes)
    return element


def _set(element: Element, **attributes: object) -> None:
    for name, value in attributes.items():
        element.set(name.replace("_", "-"), str(value))
