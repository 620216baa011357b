"""The objects of one cloud, as they are or as they are meant to be."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from trueup.model.mark import Mark
from trueup.model.resource import Fields, Ref

Raw = dict[str, Any]
"""An object in the words of the cloud's API."""
Id = str | Ref[Any] | Literal[False] | None
"""As a resource declares a reference. By the time that a kind sees one, it is text or nothing."""


@dataclass(eq=False, slots=True)
class Node:
    """An object, with ids in its references. One that is yet to be made has a token for an id."""

    kind: str
    id: str
    fields: Fields
    raw: Raw = field(default_factory=dict)


@dataclass(eq=False, slots=True)
class Live(Node):
    """An object that a cloud holds."""

    facts: Fields = field(default_factory=dict)
    """Facts beyond its id and its fields."""
    mark: Mark | None = None
    place: str | None = None
    shared: bool = False
    created: str = ""
    in_use: bool = False
    """It is at work, though nothing links to it."""
    incidental: bool = False
    """The cloud made it unasked, so it stands in the way of no delete."""
    declared: bool = False
    """A part with a note that some stack has an entry for it, so its owner's list leaves it."""
    blocked: str | None = None
    """Why it cannot be read in full or changed at present."""
    hidden: bool = False
    """A name finds it only if the name finds nothing else."""
    retired: Mark | None = None
    """In place of `mark`, on an object whose delete has been put off: see `DeferredError`."""

    @property
    def name(self) -> str | None:
        return self.fields.get("name")

    @property
    def title(self) -> str:
        """As a message names it."""
        return f"'{self.name}' ({self.id})" if self.name else self.id


class Graph:
    """Nodes by kind and id, and by the value of any field. Threads may share it."""

    def __init__(self, nodes: Iterable[Node] = (), defaults: Mapping[str, Any] | None = None):
        self.defaults = defaults or {}
        """What the connection supplies where a resource is silent, such as its project."""
        self._nodes: defaultdict[str, dict[str, Node]] = defaultdict(dict)
        self._indexes: defaultdict[str, dict[str, dict[Any, dict[str, Node]]]] = defaultdict(dict)
        self._lock = threading.RLock()
        for node in nodes:
            self._nodes[node.kind][node.id] = node

    def copy(self) -> "Graph":
        """It costs nothing, since it holds only its own changes. Leave this graph as it is."""
        return _Overlay(self)

    def get(self, kind: str, id: Id) -> Node | None:
        return self._nodes.get(kind, {}).get(id) if isinstance(id, str) else None

    def field(self, kind: str, id: Id, name: str) -> Any:
        """A field of an object, or None if either is not there."""
        node = self.get(kind, id)
        return node.fields.get(name) if node else None

    def all(self, kind: str) -> list[Node]:
        with self._lock:
            return list(self._nodes[kind].values())

    def find(self, kind: str, name: str, value: Any) -> list[Node]:
        """The nodes whose field has this value, or is a list that holds it."""
        with self._lock:
            if name not in self._indexes[kind]:
                index = self._indexes[kind].setdefault(name, {})
                for node in self._nodes[kind].values():
                    _index(index, node, name)
            return list(self._indexes[kind][name].get(value, {}).values())

    def put(self, node: Node) -> None:
        with self._lock:
            self.remove(node.kind, node.id)
            self._nodes[node.kind][node.id] = node
            for name, index in self._indexes[node.kind].items():
                _index(index, node, name)

    def remove(self, kind: str, id: str) -> None:
        with self._lock:
            if node := self._nodes[kind].pop(id, None):
                for name, index in self._indexes[kind].items():
                    for value in _values(node, name):
                        index[value].pop(id, None)


class _Overlay(Graph):
    def __init__(self, base: Graph) -> None:
        super().__init__((), base.defaults)
        self._base = base
        self._hidden: defaultdict[str, set[str]] = defaultdict(set)
        """By kind, the ids that it has removed or put anew."""

    def get(self, kind: str, id: Id) -> Node | None:
        with self._lock:
            is_hidden = isinstance(id, str) and id in self._hidden[kind]
            return super().get(kind, id) if is_hidden else self._base.get(kind, id)

    def all(self, kind: str) -> list[Node]:
        with self._lock:
            return self._shown(kind, self._base.all(kind)) + super().all(kind)

    def find(self, kind: str, name: str, value: Any) -> list[Node]:
        with self._lock:
            beneath = self._shown(kind, self._base.find(kind, name, value))
            return beneath + super().find(kind, name, value)

    def remove(self, kind: str, id: str) -> None:
        with self._lock:
            self._hidden[kind].add(id)
            super().remove(kind, id)

    def _shown(self, kind: str, nodes: list[Node]) -> list[Node]:
        hidden = self._hidden[kind]
        return [node for node in nodes if node.id not in hidden]


def _values(node: Node, name: str) -> list[Any]:
    value = node.fields.get(name)
    values = value if isinstance(value, list) else [value]
    return [item for item in values if item is not None and not isinstance(item, dict)]


def _index(index: dict[Any, dict[str, Node]], node: Node, name: str) -> None:
    for value in _values(node, name):
        index.setdefault(value, {})[node.id] = node
