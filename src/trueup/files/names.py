"""The names that a file's `${...}` can use, and what each stands for."""

from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, Protocol

from trueup.files import forms
from trueup.files.loading import FAILED, Loading, UnusableError
from trueup.model import facts
from trueup.model.errors import did_you_mean

Each = Mapping[str, Any] | None
"""The current item of a `for_each`."""

_OWN = ("var", "env", "each")


class ModuleOutputs(Protocol):
    def keys(self) -> Iterable[str]:
        """Of the modules that a file holds."""

    def names(self, key: str) -> Iterable[str] | None:
        """Of one's outputs. None if there is no such module."""

    def value(self, key: str, name: str) -> Any: ...


@dataclass
class Resources:
    """What a stack's file has beside vars."""

    prefix: str = ""
    """That of its module."""
    kinds: set[str] = field(default_factory=set)
    aliases: set[str] = field(default_factory=set)
    keys: set[tuple[str, str]] = field(default_factory=set)
    """Each kind and key, as written."""
    modules: ModuleOutputs | None = None

    def fact(self, words: list[str]) -> str | None:
        """A dotted name as the stack has it, if it is a fact."""
        at = 1 if len(words) > 2 and words[0] in self.aliases else 0
        if len(words) < at + 2:
            return None
        if words[at] in self.kinds:
            return ".".join([*words[: at + 1], self.prefix + words[at + 1], *words[at + 2 :]])
        for kind in get_close_matches(words[at], self.kinds, n=1, cutoff=0.8):
            if (kind, words[at + 1]) in self.keys:
                raise UnusableError(f"unknown kind '{words[at]}' in a fact. Did you mean '{kind}'?")
        return None


@dataclass
class Names:
    loading: Loading
    declared: Mapping[str, object]
    var: Callable[[str], Any]
    resources: Resources | None = None
    has_self: bool = False

    def is_root(self, root: str, word: str) -> bool:
        """Whether `root.word` is one of ours, and not some script's."""
        if root in _OWN or (root == facts.SELF and self.has_self):
            return True
        if (resources := self.resources) is None:
            return False
        if root in resources.aliases and word in resources.kinds:
            return True
        is_module = root == "modules" and resources.modules is not None
        return is_module or root in resources.kinds or root == "stacks"

    def is_use(self, member: forms.Member, source: str) -> bool:
        """Not `ports["http"]` of a shell, nor the `1 + ports.length` of some other language."""
        root, word = member.root, member.word
        if not self.is_root(root, word):
            return False
        if member.goes_on or "*" in word:
            return True
        if member.in_brackets:
            return root == "var" and word in self.declared
        is_kind = self.resources and root in self.resources.kinds
        return not is_kind or source.startswith(root) or self.is_certain(root, word)

    def is_certain(self, root: str, word: str) -> bool:
        """Whether no other language is likely to have this name by chance."""
        if root == "var":
            return word in self.declared
        if root == "each":
            return word in ("key", "value")
        return "*" in word or bool(self.resources and (root, word) in self.resources.keys)

    def dotted(self, name: str, each: Each) -> Any:
        """The value of a dotted name. One that is not ours stays text."""
        root, *words = name.split(".")
        if not words:
            return f"${{{name}}}"
        if root == "env":
            if (text := self.environment(".".join(words))) is None:
                raise UnusableError(f"the environment variable {'.'.join(words)} is not set")
            return text
        if root == "var":
            value, words = self.var(words[0]), words[1:]
        elif root == "each":
            value = dict(self.each(each, name))
        elif root == "modules" and self.is_root(root, words[0]):
            value, words = self._output(words), words[2:]
        else:
            fact = self._fact(root, words)
            return facts.token(fact) if fact else f"${{{name}}}"
        if value is FAILED:
            raise UnusableError
        try:
            return facts.descend(value, words)
        except LookupError:
            if facts.pending(value):
                raise PartOfFactError from None
            raise UnusableError(f"${{{name}}} has no value.{_hint(value, words)}") from None

    def oddly_dotted(self, name: str, each: Each) -> list[Any]:
        """The value of a name whose keys hold signs, as `var.nets.10.0.0.0/24`, if it is one."""
        root, *words = name.split(".")
        is_fact = self.resources and words[1:] and (root, words[0]) in self.resources.keys
        if is_fact and not forms.is_word(words[0]) and forms.is_word(".".join(words[1:])):
            return [self.dotted(name, each)]
        if root in _OWN:
            with suppress(UnusableError):
                return [self.dotted(name, each)]
        return []

    def environment(self, name: str) -> str | None:
        self.check_top("env")
        return self.loading.environment(name)

    def each(self, each: Each, name: str) -> Mapping[str, Any]:
        if each is None:
            raise UnusableError(f"${{{name}}} needs a `for_each` on this resource")
        return each

    def check_top(self, root: str) -> None:
        if self.resources and self.resources.prefix:
            raise UnusableError(f"a module sees only its inputs, not `{root}`. Pass it in `vars`.")

    def _fact(self, root: str, words: list[str]) -> str | None:
        if root in ("vars", "variables", "inputs", "input") and words[0] in self.declared:
            name = ".".join(words)
            raise UnusableError(f"unknown name ${{{root}.{name}}}. Did you mean ${{var.{name}}}?")
        if root == "stacks" and self.resources and words[1:]:
            self.check_top(root)
        elif not (root == facts.SELF and self.has_self):
            return self.resources.fact([root, *words]) if self.resources else None
        return ".".join([root, *words])

    def _output(self, words: list[str]) -> Any:
        assert self.resources and self.resources.modules
        modules, key = self.resources.modules, words[0]
        if (names := modules.names(key)) is None:
            hint = did_you_mean(key, modules.keys())
            raise UnusableError(f"there is no module '{key}', or its `when` leaves it out.{hint}")
        if not words[1:]:
            return {name: modules.value(key, name) for name in names}
        if words[1] not in names:
            hint = did_you_mean(words[1], names)
            raise UnusableError(f"module '{key}' has no output '{words[1]}'.{hint}")
        return modules.value(key, words[1])


class PartOfFactError(UnusableError):
    """A dotted name leads into a value that is not known yet, so it must wait as an expression."""


def _hint(value: Any, words: list[str]) -> str:
    while len(words) > 1 and isinstance(value, dict) and words[0] in value:
        value, words = value[words[0]], words[1:]
    return did_you_mean(words[0], value) if isinstance(value, dict) else ""
