"""Where a resource is in its stack. Blocks and addresses are taken apart here alone."""

from collections.abc import Container
from fnmatch import fnmatchcase
from typing import Self

MODULES = "modules."
"""In a pattern, `modules.KEY` stands for all that the module holds."""


def provider_of(block: str) -> str:
    """`openstack` of the block `openstack.east`."""
    return block.partition(".")[0]


def alias_of(block: str) -> str:
    """`east` of the block `openstack.east`, and nothing of `openstack`."""
    return block.partition(".")[2]


def block_of(provider: str, alias: str | None) -> str:
    return f"{provider}.{alias}" if alias else provider


def is_pattern(text: str) -> bool:
    return "*" in text or text.startswith(MODULES)


def matches(pattern: str, address: str) -> bool:
    """`*` matches any text."""
    if pattern.startswith(MODULES):
        return fnmatchcase(address, f"*.{pattern.removeprefix(MODULES)}/*")
    return pattern == address or ("*" in pattern and fnmatchcase(address, pattern))


class Address(str):
    """`[ALIAS.]KIND.[MODULE/]KEY`, such as `servers.web` or `east.servers.general/node-1`.

    It is text, since marks, records and plans hold it so. It needs no provider, because kinds
    have unique names. Text from a cloud that is no address has empty parts.
    """

    __slots__ = ()

    @classmethod
    def of(cls, block: str, kind: str, key: str) -> Self:
        alias = alias_of(block)
        return cls(f"{alias}.{kind}.{key}" if alias else f"{kind}.{key}")

    @classmethod
    def of_fact(cls, dotted: str, known: Container[str]) -> tuple[Self, list[str]]:
        """The address that a fact starts with, and the path after it."""
        words = dotted.split(".")
        length = 3 if ".".join(words[:3]) in known else 2
        return cls(".".join(words[:length])), words[length:]

    def block(self, provider: str) -> str:
        return block_of(provider, self._words[0])

    @property
    def kind(self) -> str:
        return self._words[1]

    @property
    def path(self) -> str:
        """Its key after its modules, as a reference from the top level has it."""
        return self._words[2]

    @property
    def module(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def key(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def _words(self) -> list[str]:
        return ["", "", *self.rsplit(".", 2)][-3:]
