"""The instances that a service's `render` orders."""

from trueup.model import facts

ORDER = "(child) "
"""Starts the name of an output that holds a child's order. There, it is checked and stored."""
NAME = "(name)"
"""Stands among a child's outputs, for its name."""


class Child:
    """Given as an attribute of another child, it refers to this one."""

    def __init__(self, key: str) -> None:
        self._key = key

    def output(self, name: str) -> str:
        """Text that stands for one of its outputs."""
        return facts.hand_out(f"{facts.CHILDREN}{self._key}.{name}")

    def __str__(self) -> str:
        return self.output(NAME)
