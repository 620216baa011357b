"""How a kind appears in `export`, `graph` and `inventory`, which themselves know no kind.

A provider passes `views={KIND: KindView()}` to `Provider`. A kind without one is exported
field by field and drawn as a plain item, and is no host. Every hook is pure.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from trueup.model.graph import Graph, Live, Node
from trueup.model.resource import Fields

Shape = Literal["network", "device", "item"]
"""A bar that wires end on, a card that they start from, or a label beside the drawing."""


class Wire(NamedTuple):
    """A connection to a network. One that is not in the graph is drawn with `id` for its name."""

    kind: str
    id: str
    label: str = ""


@dataclass(frozen=True)
class Figure:
    """One object in a drawing. Text that holds a fact which is not known yet is left out."""

    shape: Shape = "item"
    caption: Sequence[object] = ()
    """A few words after its name, such as a size or an address. None is passed over."""
    within: Node | None = None
    """Makes it a row in that object's figure, from which its wires then start."""
    wires: Sequence[Wire] = ()


@dataclass(frozen=True)
class InventoryHost:
    """A machine to log in to."""

    address: str | None
    """The best way to reach it from outside. None while it has no address."""
    networks: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """Its addresses by the network's name. Each network makes a group."""
    metadata: Mapping[str, str] = field(default_factory=dict)
    """Metadata or labels. Each pair makes a group."""


class Unexportable(Exception):
    """The object is skipped, and listed with this argument as the reason."""


class KindView:
    def __init__(self, exported: bool = True, **usual: Any) -> None:
        """`usual` has the values that the cloud gives to fields which a file leaves out.

        Without `exported`, the kind is not the project's own, so an export only refers to it.
        """
        self.exported = exported
        self.usual = usual

    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        """What a person would write for this object: no defaults, and nothing empty.

        Asked about each object that has a `place` which is `in_scope`. `fields` are its
        own and its lists of parts, without secrets. Leave ids in references, or put a Node
        anywhere: both become names. None passes over what goes without saying, such as an object
        that a controller made. May raise Unexportable.

        The export is then planned, and a field that would change the object is taken out again.
        """
        return {
            name: value
            for name, value in fields.items()
            if value not in (None, "", [], {}) and value != self.usual.get(name)
        }

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        """What to call an object that has no name."""
        return None

    def diagram(self, node: Node, graph: Graph) -> Figure:
        """`node` is as the plan leaves it, or if the plan deletes it, as it is now.

        If it is yet to be made, it has only the fields that the file gives, and no `raw`.
        """
        return Figure()

    def host(self, live: Live, graph: Graph) -> InventoryHost | None:
        """Only a machine returns one."""
        return None
