"""The `modules` of a YAML file. Each is opened when first needed, so they can use each other."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from trueup.files import repeats
from trueup.files.checking import check
from trueup.files.document import Map
from trueup.files.interpolation import Scope
from trueup.files.loading import FAILED, UnusableError
from trueup.files.names import Each
from trueup.files.unrolling import rendered, value_at
from trueup.files.yaml_blocks import Assembly, instances, map_in
from trueup.model.address import MODULES
from trueup.model.entry import check_word
from trueup.model.errors import Position, Problem
from trueup.model.module import Module, check_key
from trueup.model.resource import Model
from trueup.model.validation import sketch


class ModuleUse(Model):
    """A file of resources, which sees only the `vars` that it is given."""

    source: str
    """The module's file, relative to this one."""
    vars: Mapping[str, Any] | None = None
    """Values for its inputs."""
    after: Sequence[str] = ()
    """Addresses that all of its resources wait for."""
    was: str | None = None
    """Its former key. If its resources were here, what their keys started with, or `""`."""


class Opened(Protocol):
    @property
    def output_names(self) -> Iterable[str]: ...

    def output(self, name: str) -> Any: ...

    def read(self) -> None: ...


Open = Callable[[Path, Position, "Given", Module], Opened | None]
"""Gives None after reporting why the module cannot be used."""


class Given(Mapping[str, Any]):
    """A module's `vars`, each rendered in the file that gives it once the module uses it."""

    def __init__(self, scope: Scope, use: Map, each: Each) -> None:
        self._scope, self._each = scope, each
        self._written: Any = use.get("vars")
        self._start = value_at(use, "vars")
        if not isinstance(self._written, Map):
            self._written = rendered(scope, self._written, self._start, each) or {}
        self.is_sound = isinstance(self._written, dict)
        if not (self.is_sound or self._written is FAILED):
            scope.report(
                Problem(f"vars: expected a map, found {sketch(self._written)}", self._start)
            )

    def __getitem__(self, name: str) -> Any:
        if not isinstance(self._written, Map):
            return self._written[name]
        return rendered(self._scope, self._written[name], value_at(self._written, name), self._each)

    def __iter__(self) -> Iterator[str]:
        return iter(list(self._written))

    def __len__(self) -> int:
        return len(self._written)

    @property
    def names(self) -> list[str]:
        """Asking for one of these renders nothing."""
        return list(self._written)

    def refuse(self, name: str, message: str) -> None:
        is_written = isinstance(self._written, Map)
        self._scope.report(
            Problem(message, self._written.key_position(name) if is_written else self._start)
        )


class Modules:
    def __init__(self, assembly: Assembly, module: Module, open: Open) -> None:
        self._assembly, self._module, self._open = assembly, module, open
        self._unopened: list[tuple[Scope, Map, str]] = []
        self._opened: dict[str, Opened | None] = {}
        self._keys: dict[tuple[str, str], list[str]] = {}
        """What each key in each file has come to, in the order in which they are written."""

    def declare(self, scope: Scope, uses: Map) -> None:
        self._unopened += ((scope, uses, key) for key in uses)
        self._keys |= {(uses.file, key): [] for key in uses}

    def read(self) -> None:
        for key in self.keys():
            if opened := self._opened[key]:
                opened.read()

    def keys(self) -> list[str]:
        while self._unopened:
            self._open_all(*self._unopened.pop(0))
        return [key for some in self._keys.values() for key in some]

    def names(self, key: str) -> Iterable[str] | None:
        while key not in self._opened and self._unopened:
            exact = (i for i, (_, _, written) in enumerate(self._unopened) if written == key)
            self._open_all(*self._unopened.pop(next(exact, 0)))
        if key not in self._opened:
            return None
        if (opened := self._opened[key]) is None:
            raise UnusableError
        return opened.output_names

    def value(self, key: str, name: str) -> Any:
        opened = self._opened[key]
        assert opened
        return opened.output(name)

    def _open_all(self, scope: Scope, uses: Map, key: str) -> None:
        start, use = uses.key_position(key), map_in(scope, uses, key)
        prefix = MODULES + self._module.prefix
        for name, each, wanted in instances(self._assembly, scope, use, key, start, prefix + key):
            self._assembly.spec.left_out.add(prefix + name)
            if not wanted:
                continue
            mistake = check_word("a module's key", name) or check_key(name)
            if mistake or name in self._opened:
                scope.report(Problem(mistake or "already defined", start, prefix + name))
            else:
                self._opened[name] = self._open_one(scope, use, name, each, start)
                self._keys[uses.file, key].append(name)

    def _open_one(
        self, scope: Scope, use: Map, key: str, each: Each, start: Position
    ) -> Opened | None:
        values = {
            name: rendered(scope, value, value_at(use, name), each)
            for name, value in use.items()
            if name not in ("vars", *repeats.KEYS)
        }
        if isinstance(values.get("after"), str):
            values["after"] = [values["after"]]
        address = f"{MODULES}{self._module.prefix}{key}"
        checked = check(ModuleUse, values, use, start, scope.report, address, repeats.KEYS)
        given = Given(scope, use, each)
        if checked is None or not given.is_sound:
            return None
        at = value_at(use, "source")
        try:
            file = scope.loading.path(checked.source, use.file, "source")
            module = self._module.inner(key, checked.was, list(checked.after), start)
            return self._open(file, at, given, module)
        except UnusableError as error:
            scope.report(Problem(error.args[0], at, address))
            return None
