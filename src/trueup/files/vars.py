"""The `vars` and `inputs` of a file. Each gets its value when it is first used."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from trueup.files import document
from trueup.files.inputs import Input
from trueup.files.loading import FAILED, Loading, UnusableError, failed
from trueup.model.errors import Position, Problem, did_you_mean
from trueup.model.expressions.deferred import texts_in
from trueup.model.scalars import typed
from trueup.model.stack import unset_var


@dataclass(frozen=True)
class _Declaration:
    position: Position
    default: Any
    at: Position
    """Where the default is written."""
    optional: bool = False
    input: Input | None = None


class Vars:
    def __init__(
        self,
        given: Mapping[str, Any],
        loading: Loading,
        render: Callable[[Any, Position], Any],
        report: Callable[[Problem], None],
    ) -> None:
        self._given, self._loading, self._report = given, loading, report
        self.render = render
        """Gives a default its value."""
        self.unset: Callable[[str], str] = unset_var
        """The message for a required one that is not given."""
        self.refuse: Callable[[str, str], None] = self._refuse
        """Reports that the value of a name is wrong."""
        self.declared: dict[str, _Declaration] = {}
        self._values: dict[str, Any] = {}
        self._evaluating: list[str] = []

    def declare(self, defaults: document.Map) -> None:
        """Add a file's `vars`."""
        for name, default in defaults.items():
            position = defaults.key_position(name)
            at = document.locate(defaults, (name,), position)
            self._add(name, _Declaration(position, default, at))

    def declare_input(
        self, name: str, input: Input, written: document.Map, start: Position
    ) -> None:
        at = document.locate(written, ("default",), start)
        optional = "default" in written
        self._add(name, _Declaration(start, written.get("default"), at, optional, input))

    def _refuse(self, name: str, message: str) -> None:
        self._report(Problem(message, self.declared[name].position))

    def _add(self, name: str, declaration: _Declaration) -> None:
        if other := self.declared.get(name):
            message = f"var '{name}' is already declared at {other.position}"
            self._report(Problem(message, declaration.position))
        else:
            self.declared[name] = declaration

    def check(self) -> dict[str, Any]:
        """Those that have a value. The others are reported, whether or not they are used."""
        values = {name: self.value(name) for name in self.declared}
        return {name: value for name, value in values.items() if value is not FAILED}

    def value(self, name: str) -> Any:
        if name not in self.declared:
            raise UnusableError(f"var '{name}' is not declared.{did_you_mean(name, self.declared)}")
        if name in self._values:
            return self._values[name]
        if name in self._evaluating or len(self._evaluating) > 16:
            circle = " -> ".join([*self._evaluating, name])
            raise UnusableError(f"vars refer to each other: {circle}")
        self._evaluating.append(name)
        try:
            self._values[name] = self._evaluate(name, self.declared[name])
        except RecursionError:  # each var is within the limit, but they stand inside each other
            message = f"with the vars in it, this is nested more than {document.MAX_DEPTH} deep"
            raise self._loading.give_up(message, self.declared[name].at) from None
        finally:
            self._evaluating.pop()
        return self._values[name]

    def _evaluate(self, name: str, declared: _Declaration) -> Any:
        value = self._given.get(name)
        if value is None:
            value = self.render(declared.default, declared.at)
        if value is None and not declared.optional:
            self._report(Problem(self.unset(name), declared.position))
            return FAILED
        if failed(value):
            return FAILED
        if declared.input is None or value is None:
            return value
        if declared.input.secret:
            self._loading.hide(texts_in([value, typed(value)]))
        try:
            return declared.input.checked(value)
        except ValueError as error:
            self.refuse(name, f"input '{name}': {error}")
            return FAILED
