"""What there is to draw, whatever the format: boxes inside boxes, and wires to networks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.change import Action
from trueup.model.graph import Graph, Node
from trueup.model.masking import printable
from trueup.provider.view import Figure, Shape
from trueup.views.plan import LOOKS


class Colours(NamedTuple):
    line: str
    fill: str


UNCHANGED = Colours("#475569", "#f1f5f9")
COLOURS: dict[Action | None, Colours] = {
    None: UNCHANGED,
    "create": Colours("#15803d", "#e7f8ec"),
    "adopt": Colours("#0e7490", "#dff7fb"),
    "update": Colours("#a16207", "#fef6d0"),
    "forget": Colours("#1d4ed8", "#e3edfe"),
    "replace": Colours("#a21caf", "#fae8ff"),
    "delete": Colours("#b91c1c", "#fee2e2"),
}


@dataclass(eq=False)
class Box:
    """One object. Its texts are masked and printable, but not escaped for any format."""

    address: str
    name: str
    shape: Shape
    caption: str = ""
    action: Action | None = None
    reason: str = ""
    outside: bool = False
    """The stack uses it, but does not own it."""
    rows: list["Box"] = field(default_factory=list)
    wires: list[tuple["Box", str]] = field(default_factory=list)
    """Each network that it is wired to, with a label."""

    @property
    def title(self) -> str:
        """With the plan's symbol, so that colour is not the only sign."""
        return f"{LOOKS[self.action][0]} {self.name}" if self.action else self.name

    @property
    def colours(self) -> Colours:
        return COLOURS[self.action]

    def walk(self, depth: int = 0) -> Iterator[tuple["Box", int]]:
        """Itself and every row below it, each with its depth."""
        yield self, depth
        for row in self.rows:
            yield from row.walk(depth + 1)


@dataclass(frozen=True)
class Drawing:
    title: str
    boxes: list[Box]
    """Those that are in no other."""

    def everything(self) -> list[Box]:
        return [box for top in self.boxes for box, _ in top.walk()]


def drawing(plan: Plan, coloured: bool = True) -> Drawing:
    return _Sketch(plan, coloured).finished()


class _Sketch:
    def __init__(self, plan: Plan, coloured: bool) -> None:
        self._plan = plan
        self._coloured = coloured
        self._changes = {change.address: change for change in plan.changes}
        self._boxes: dict[tuple[str, str, str], Box] = {}
        self._figures: list[tuple[Box, str, Graph, Figure]] = []
        self._parents: dict[Box, Box] = {}

    def finished(self) -> Drawing:
        for decision in self._plan.every:
            self._add(decision)
        for box, block, graph, figure in self._figures:  # grows, as outsiders are met
            if figure.within:
                parent = self._box_for(block, graph, figure.within.kind, figure.within.id)
                if self._top(parent) is not box:
                    self._parents[box] = parent
                    parent.rows.append(box)
            for kind, id, label in figure.wires:
                if graph.get(kind, id) or not facts.pending(id) or (block, kind, id) in self._boxes:
                    box.wires.append((self._box_for(block, graph, kind, id), self._text(label)))
        for box, *_ in self._figures:
            box.wires = [(self._top(network), label) for network, label in box.wires]
            for network, _ in box.wires:
                network.shape = "network"
        tops = [box for box, *_ in self._figures if box not in self._parents]
        return Drawing(self._text(self._plan.expanded.name), tops)

    def _add(self, decision: Decision) -> None:
        block, kind, live = decision.block, decision.kind.name, decision.live
        if decision.action == "delete" and live:
            graph, node = (
                self._plan.snapshots[block].graph,
                Node(kind, live.id, live.fields, live.raw),
            )
        else:
            graph = self._plan.graphs[block]
            written = decision.entry.fields if decision.entry else {}
            node = graph.get(kind, decision.id) or live or Node(kind, decision.id, written)
        figure = self._figure(block, node, graph)
        if decision.inline and not figure.within:
            return  # it shows as a change to its owner
        name = decision.address.removeprefix(f"{decision.subject}.")
        box = self._box(decision.address, name, figure, block, graph)
        box.outside = bool(decision.entry and decision.entry.options.existing)
        change = None if decision.duplicate else self._changes.get(decision.address)
        if self._coloured:
            box.action = change.action if change else decision.action
            box.reason = self._text(change.reason if change else "")
            if change and change.data_loss:
                box.caption = " · ".join(filter(None, ("LOSES DATA", box.caption)))
        for id in (decision.id, *([live.id] if live else [])):
            self._boxes.setdefault((block, kind, id), box)

    def _box_for(self, block: str, graph: Graph, kind: str, id: str) -> Box:
        """One that the stack does not have is drawn as an outsider."""
        if (block, kind, id) not in self._boxes:
            node = graph.get(kind, id)
            figure = self._figure(block, node, graph) if node else Figure()
            named_by = self._plan.expanded.providers.kind(block, kind).tracking.named_by
            address = Address.of(block, kind, graph.field(kind, id, named_by) or id)
            alone = Figure(figure.shape, figure.caption)
            box = self._box(address, address if node else id, alone, block, graph)
            box.outside, self._boxes[block, kind, id] = True, box
        return self._boxes[block, kind, id]

    def _figure(self, block: str, node: Node, graph: Graph) -> Figure:
        return self._plan.expanded.providers.of(block).views[node.kind].diagram(node, graph)

    def _box(self, address: str, name: str, figure: Figure, block: str, graph: Graph) -> Box:
        words = (self._text(word) for word in figure.caption if word is not None)
        caption = " · ".join(filter(None, words))
        box = Box(self._text(address), self._text(name), figure.shape, caption)
        self._figures.append((box, block, graph, figure))
        return box

    def _top(self, box: Box) -> Box:
        return self._top(self._parents[box]) if box in self._parents else box

    def _text(self, value: object) -> str:
        return "" if facts.pending(str(value)) else printable(self._plan.expanded.mask(str(value)))
