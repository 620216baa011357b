"""One use of a module: where its resources are in the stack, and where they were before."""

from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Module:
    """The top level of a stack is a module too, with no prefix."""

    prefix: str = ""
    """What its resources' keys start with, such as `general/` or `east/general/`."""
    former_prefixes: tuple[str, ...] = ()
    """What they may have started with, by its own `was` and those of the modules around it."""
    after: tuple[str, ...] = ()
    chain: str = ""
    """The modules that led here, for a message."""

    @cached_property
    def scopes(self) -> list[str]:
        """Its own prefix, and then those of the modules around it, where a reference is sought."""
        words = self.prefix.split("/")[:-1]
        return ["".join(f"{word}/" for word in words[:end]) for end in range(len(words), -1, -1)]

    def inner(self, key: str, was: str | None, after: list[str], position: object) -> "Module":
        """A `was` is a module's former key, or what the keys started with, or empty for nothing."""
        formers = [f"{prefix}{key}/" for prefix in self.former_prefixes]
        if was is not None:
            starts = [f"{was}/", f"{was}-"] if was else [""]
            for prefix in (self.prefix, *self.former_prefixes):
                formers += (prefix + start for start in starts)
        chain = f"module {key} at {position}" + (f", in {self.chain}" if self.chain else "")
        waits = (*self.after, *map(self.pattern, after))
        return Module(f"{self.prefix}{key}/", tuple(formers[:_MOST_FORMERS]), waits, chain)

    def pattern(self, own: str) -> str:
        """An address or a pattern that was written in the module, as the stack has it."""
        if not self.prefix:
            return own
        head, dot, tail = own.rpartition(".")
        return f"{head if dot else '*'}.{self.prefix}{tail}"


_MOST_FORMERS = 27
TOP = Module()


def check_key(key: str) -> str | None:
    """What is wrong with a module's key, beyond what holds for every key."""
    return "a module's key cannot contain / * ? [ or ]" if {*key} & {*"/*?[]"} else None
