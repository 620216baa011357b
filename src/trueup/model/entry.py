"""One resource in a stack: its address, its fields, and how trueup should treat it."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, NamedTuple

from trueup.model import facts
from trueup.model.address import Address
from trueup.model.errors import KeyPath, Position, Problem
from trueup.model.module import TOP, Module
from trueup.model.resource import Fields, Model
from trueup.model.rollout import ReadyWhen
from trueup.model.values import Batch, Duration, Parsed

Origin = Callable[[KeyPath], Position | None]
"""Where the value at a path was written."""


def nowhere(path: KeyPath) -> None:
    return None


def at(position: Position | None) -> Origin:
    return lambda path: position


def _true_or_id(text: str) -> bool | str:
    words = {"true": True, "yes": True, "false": False, "no": False, "": False}
    return words.get(text.lower(), text)


TrueOrId = Annotated[bool | str, Parsed(_true_or_id, "true or an id", ("boolean", "string"))]


class EntryOptions(Model):
    """The keys that every resource takes beside its fields."""

    after: Sequence[str] = ()
    """Addresses to wait for, beyond those that references imply. `*` matches any text."""
    existing: TrueOrId = False
    """True (by name) or an id: found, never written to, and gives facts."""
    protect: bool | None = None
    """Never deleted or replaced, even once its entry is gone, until `false` is applied."""
    keep: bool | None = None
    """When it leaves the stack, it is unmarked and not deleted."""
    adopt: TrueOrId = False
    """True (by name) or an id: take over an object that exists."""
    was: str | None = None
    """Its former key, so that a new key is a rename and not a replacement."""
    ignore: Sequence[str] = ()
    """Fields that are set at creation and unmanaged afterwards."""
    timeout: Duration | None = None
    """How long to wait for it, such as `10m`."""
    batch: Batch | None = None
    """How many of a `for_each` may be down at once, such as `1` or `25%`."""
    ready_when: ReadyWhen | None = None
    """A create, replacement, resize or rebuild is done only once this holds."""
    replace: Literal["create_first", "delete_first"] | None = None
    """With `create_first`, a replacement is made and ready before the old object is deleted."""

    def changed(self, **values: Any) -> "EntryOptions":
        """Itself if nothing differs, so that most entries share one."""
        is_same = all(getattr(self, name) == value for name, value in values.items())
        return self if is_same else self.model_copy(update=values)


NO_OPTIONS = EntryOptions.model_construct()


class BatchMember(NamedTuple):
    """A resource's place among those that share a `batch`."""

    group: str
    key: str


class Inline(NamedTuple):
    """The list that a part was written in."""

    owner: str
    field: str

    def address(self, label: str) -> str:
        return f"{self.owner}.{self.field}[{label}]"


def check_word(what: str, word: str) -> str | None:
    """What is wrong with a key or a cloud's name, if anything."""
    if facts.pending(word):
        return f"{what} cannot hold a fact: it must be known before the plan"
    if not word.strip() or re.search(r"[\x00-\x1f\x7f]", word):
        return f"{what} must be printable text, and not empty"
    if "." in word:
        return f"{what} cannot contain dots. Write `{word.replace('.', '-')}: {{name: {word}}}`."
    return None


@dataclass(frozen=True, slots=True)
class Entry:
    block: str
    kind: str
    key: str
    """With the prefix of its module."""
    fields: Fields
    options: EntryOptions
    origin: Origin = field(default=nowhere, compare=False)
    member: BatchMember | None = None
    inline: Inline | None = None
    parent: str | None = None
    """The address whose shorthand made this entry."""
    broken: bool = False
    """Its mistakes were reported. It stays so that references to it raise no more of them."""
    follows_name: bool = False
    """Its key was made up, so it takes over the stack's object of its name under any other key."""
    module: Module = TOP
    keeps_name: bool = False
    """Its name is only the default, so a move to another module does not make it again for that."""
    address: str = field(init=False)
    """An `Address`, or for an inline part its owner's followed by its label."""

    def __post_init__(self) -> None:
        if self.inline:
            address = self.inline.address(self.key)
        else:
            address = Address.of(self.block, self.kind, self.key)
        object.__setattr__(self, "address", address)

    @property
    def subject(self) -> str:
        """The address under which a plan shows it."""
        return self.inline.owner if self.inline else self.address

    @property
    def default_name(self) -> str:
        prefix = self.module.prefix
        return prefix.replace("/", "-") + self.key.removeprefix(prefix)

    @property
    def former_address(self) -> str | None:
        """In a module it is known only once `ExpandedStack.renamed_among` has chosen it."""
        was = self.options.was
        if was is None or "." in was:
            return was
        return None if self.module.prefix else Address.of(self.block, self.kind, was)

    @property
    def former_keys(self) -> list[str]:
        """Those that an entry in a module may have had, the likeliest first."""
        module, was = self.module, self.options.was
        if not module.prefix or self.inline or self.former_address:
            return []
        own = self.key.removeprefix(module.prefix)
        keys = [prefix + own for prefix in module.former_prefixes]
        if was:
            keys += (p + was for p in (module.prefix, *module.former_prefixes, *module.scopes[1:]))
        return keys

    def problem(self, message: str, *path: str | int) -> Problem:
        return Problem(facts.spelled(message), self.origin(path), self.subject, self.module.chain)

    def child(
        self, kind: str, suffix: str, fields: Fields, written_at: dict[str, KeyPath]
    ) -> "Entry":
        """The entry that a shorthand stands for. `written_at` maps its fields to this entry's."""

        def origin(path: KeyPath) -> Position | None:
            known = path and path[0] in written_at
            return self.origin((*written_at[str(path[0])], *path[1:]) if known else ())

        inherited: dict[str, Any] = {"adopt": False, "existing": False, "ready_when": None}
        ignored = self.options.ignore
        inherited["ignore"] = tuple(name for name, at in written_at.items() if at[0] in ignored)
        if was := self.options.was:
            whole = Address.of(self.block, kind, Address(was).path + suffix)
            inherited["was"] = whole if "." in was and self.module.prefix else whole.path
        return replace(
            self,
            kind=kind,
            key=self.key + suffix,
            fields={name: value for name, value in fields.items() if value is not None},
            options=self.options.changed(**inherited),
            origin=origin,
            parent=self.address,
        )
