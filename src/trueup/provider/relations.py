"""What ties objects together beyond their references, and what a kind finds wrong."""

from collections.abc import Hashable, Iterable
from typing import NamedTuple

from trueup.model.errors import KeyPath
from trueup.model.graph import Node

Mistakes = Iterable[tuple[KeyPath, str]]
"""Each with the way to the value that is wrong."""


class Caution(NamedTuple):
    """Among mistakes, what may only not be what the user meant. It is shown as a note."""

    path: KeyPath
    text: str


class Dependency(NamedTuple):
    """A link that no field shows, though it comes from `field`.

    A `soft` one orders the steps that there are, and never adds or refuses one. With `of`, it
    breaks not only when the node goes, but also when an update withdraws that field's value.
    """

    field: str
    node: Node
    soft: bool = False
    of: str | None = None


class Exclusive(NamedTuple):
    """Something that only one object can have, which it takes through `field`.

    Two conflict if they have one `scope` and their spans overlap.
    """

    field: str
    scope: Hashable
    what: str
    span: tuple[int, int] = (0, 0)
