"""Where everything goes: devices down the left, and networks as bars to their right.

Each wire has a height of its own and runs straight to its bar, so nothing ever overlaps. A bar
ends at its last wire and frees its lane, so a stack of many networks grows tall and not wide.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from typing import NamedTuple

from rich.cells import cell_len, set_cell_size

from trueup.views.graph.drawing import Box, Drawing

MARGIN, GAP, LINE, PADDING = 24, 14, 26, 12
CELL = 7.3
"""The width of a character. The font is monospaced, so it needs no measuring."""

_HEADER = 68
_LONGEST_TEXT = 44
_NARROWEST_PAGE = 800
_REACH = 36


class Line(NamedTuple):
    """One line of a card, and the network that a wire from it ends on."""

    box: Box
    depth: int
    title: str
    caption: str
    network: Box | None = None

    @property
    def indent(self) -> int:
        return PADDING + 14 * max(self.depth - 1, 0)

    @property
    def width(self) -> int:
        cells = cell_len(self.title) + (cell_len(self.caption) + 2 if self.caption else 0)
        return round(self.indent + cells * CELL + PADDING)


@dataclass(eq=False)
class Card:
    box: Box
    lines: list[Line]
    width: int
    x: int = MARGIN
    y: int = 0

    @property
    def height(self) -> int:
        return LINE * len(self.lines)

    def middle_of(self, line: int) -> int:
        return self.y + LINE * line + LINE // 2


@dataclass(eq=False)
class Bar:
    card: Card
    lane: int
    end: int = 0

    @property
    def x(self) -> int:
        return self.card.x + self.card.width // 2


@dataclass
class Layout:
    width: int = 0
    height: int = _HEADER
    devices: list[Card] = field(default_factory=list)
    bars: dict[Box, Bar] = field(default_factory=dict)
    others: list[Card] = field(default_factory=list)


def layout(drawing: Drawing) -> Layout:
    cards = [_card(box) for box in drawing.boxes]
    # Outsiders come first, since the way out is shared by the most.
    networks = sorted(
        (c for c in cards if c.box.shape == "network"), key=lambda c: not c.box.outside
    )
    rank = {card.box: index for index, card in enumerate(networks)}
    wired = [card for card in cards if card.box not in rank and _networks(card)]
    page = Layout(
        devices=sorted(wired, key=lambda card: max(map(rank.__getitem__, _networks(card))))
    )
    _stack_devices(page, networks)
    _spread_lanes(page)
    placed = {*page.devices, *(bar.card for bar in page.bars.values())}
    _shelve(page, [card for card in cards if card not in placed])
    return page


def _card(box: Box) -> Card:
    lines = []
    for row, depth in box.walk():
        title, caption, wires = _shortened(row.title), _shortened(row.caption), list(row.wires)
        if box.shape == "network":  # short lines keep its lane narrow
            lines.append(Line(row, depth, title, ""))
            lines += [Line(row, depth, "", caption)] if caption else []
            continue
        direct = wires.pop(0)[0] if wires and not wires[0][1] else None
        lines.append(Line(row, depth, title, caption, direct))
        for network, label in wires:
            lines.append(Line(row, depth + 1, "", _shortened(label or network.name), network))
    return Card(box, lines, max(line.width for line in lines))


def _shortened(text: str) -> str:
    fits = cell_len(text) <= _LONGEST_TEXT
    return text if fits else f"{set_cell_size(text, _LONGEST_TEXT - 1)}…"


def _networks(card: Card) -> list[Box]:
    return [line.network for line in card.lines if line.network]


def _stack_devices(page: Layout, networks: list[Card]) -> None:
    """A network's card goes just above the first device on it, where no wire runs."""
    cards = {card.box: card for card in networks}
    last_user = {network: device for device in page.devices for network in _networks(device)}
    taken: set[int] = set()
    for device in page.devices:
        own = dict.fromkeys(_networks(device))
        new = [cards[network] for network in own if network not in page.bars]
        for card in new:
            lane = next(lane for lane in count() if lane not in taken)
            taken.add(lane)
            card.y, page.bars[card.box] = page.height, Bar(card, lane)
        device.y = page.height + max((card.height + GAP for card in new), default=0)
        page.height = device.y + device.height + GAP
        for index, line in enumerate(device.lines):
            if line.network:
                page.bars[line.network].end = device.middle_of(index) + LINE // 2
        taken -= {page.bars[network].lane for network in own if last_user[network] is device}


def _spread_lanes(page: Layout) -> None:
    width = max((card.width for card in page.devices), default=0)
    for card in page.devices:
        card.width = width
    lanes: dict[int, list[Card]] = {}
    for bar in page.bars.values():
        lanes.setdefault(bar.lane, []).append(bar.card)
    x = MARGIN + width + _REACH
    for _, cards in sorted(lanes.items()):
        width = max(card.width for card in cards)
        for card in cards:
            card.x, card.width = x, width
        x += width + GAP
    page.width = max(x - GAP + MARGIN, _NARROWEST_PAGE)


def _shelve(page: Layout, cards: Iterable[Card]) -> None:
    """What has no wire goes in rows at the bottom."""
    page.others = sorted(cards, key=lambda card: (-card.height, card.box.address))
    page.width = max([page.width, *(card.width + 2 * MARGIN for card in page.others)])
    x, y = MARGIN, page.height + (GAP if page.devices else 0)
    for card in page.others:
        if x + card.width > page.width - MARGIN:
            x, y = MARGIN, page.height
        card.x, card.y = x, y
        x += card.width + GAP
        page.height = max(page.height, y + card.height + GAP)
    page.height += MARGIN - GAP
