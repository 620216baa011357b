"""Evaluating with the facts that are known so far."""

import json
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NoReturn

from jinja2 import UndefinedError

from trueup.model import facts
from trueup.model.expressions import limits
from trueup.model.expressions.deferred import Deferred, deferred_in, texts_in
from trueup.model.expressions.filters import data
from trueup.model.expressions.program import Program, parse
from trueup.model.expressions.sandbox import Missing
from trueup.model.expressions.values import (
    ExpressionError,
    Lookup,
    NotYetError,
    Pending,
    Spelled,
    TooCostlyError,
    natural,
)
from trueup.model.scalars import Plain


@dataclass
class Evaluator:
    """By default nothing is known of the stack, as while its file is being read."""

    fact: Callable[[str], Any] = lambda dotted: facts.UNKNOWN
    """Raises LookupError, whose argument says why the fact has no value."""
    addresses: Callable[[str], list[str] | None] = lambda pattern: None
    """Those of the resources that match, if that is known. Raises LookupError likewise."""
    derived: Callable[[list[str], list[str]], object] = lambda sources, results: None
    """Told of the texts that went in and came out, since one of them may be a secret."""
    is_secret: Callable[[str], bool] = lambda text: False
    spent: int = 0

    def value(self, deferred: Deferred, program: Program | None = None) -> Any:
        """As a file would give it, or UNKNOWN. A fact that is only passed on stays a token."""
        try:
            with self._budget():
                value = data(self._result(deferred, program), _as_written)
        except NotYetError:
            return facts.UNKNOWN
        except RecursionError:
            raise ExpressionError("it is nested too deeply") from None
        except (ExpressionError, UndefinedError) as error:
            raise self._told(error, deferred) from None
        # A choice among its own words, or among the keys of what it was given, hides no secret.
        given = [*texts_in(deferred.names), *_keys_in(deferred.names)]
        made = (text for text in texts_in(value) if text not in ("true", "false"))
        self.derived(given, [text for text in made if text not in deferred.source])
        return value

    def _told(self, error: Exception, deferred: Deferred) -> ExpressionError:
        """A message may quote a value, which nothing could mask if it was derived from a secret."""
        told = error if isinstance(error, ExpressionError) else ExpressionError(str(error))
        names_its_own_word = told.word and told.word in deferred.source
        has_secret = any(map(self.is_secret, texts_in(deferred.names)))
        if names_its_own_word or isinstance(told, TooCostlyError) or not has_secret:
            return told
        return ExpressionError("it fails on a value that is derived from a secret", told.line)

    @contextmanager
    def _budget(self) -> Iterator[None]:
        budget = limits.Budget()
        reset = limits.budget.set(budget)
        try:
            yield
        finally:
            limits.budget.reset(reset)
            self.spent += budget.spent

    def _result(self, deferred: Deferred, program: Program | None = None) -> Any:
        program = program or parse(deferred.source, deferred.template is not None)
        limits.measure(deferred.names)
        names = self._prepared(deferred.names) | self._lookups(deferred.roots)
        program.check_names(names)
        result = program.run(names)
        limits.measure(result)
        return result

    def _lookups(self, roots: dict[str, Any]) -> dict[str, Any]:
        lookups: dict[str, Any] = {}
        for name, prefix in roots.items():
            if isinstance(prefix, dict):
                lookups[name] = self._lookups(prefix)
            else:
                lookups[name] = (_Resource if name == facts.SELF else _Resources)(self, prefix)
        return lookups

    def _prepared(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._prepared(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._prepared(item) for item in value]
        if facts.pending(value):
            return self._with_facts(value)
        return natural(value) if isinstance(value, Plain) else value

    def _with_facts(self, text: str) -> Any:
        try:
            if inner := deferred_in(facts.whole(text) or ""):
                result = self._result(inner)
                return Pending(text) if isinstance(result, Pending) and not result.text else result
            filled = facts.fill(text, self._any_fact)
        except NotYetError:
            return Pending(text)
        except LookupError as error:
            return Missing(error.args[0])
        is_text = isinstance(filled, str) and facts.pending(filled)
        return Pending(filled) if is_text else self._prepared(filled)

    def _any_fact(self, name: str) -> Any:
        inner = deferred_in(name)
        return data(self._result(inner)) if inner else self.fact(name)


class _Resources(Lookup):
    def __init__(self, evaluator: Evaluator, prefix: str) -> None:
        self._evaluator, self.address = evaluator, prefix

    def member(self, key: Any) -> Any:
        pattern = f"{self.address}{key}"
        try:
            found = self._evaluator.addresses(pattern)
        except LookupError as error:
            return Missing(error.args[0])
        if "*" not in pattern:
            return (_Resource if found else _PerhapsResource)(self._evaluator, pattern)
        if found is None:
            raise NotYetError
        limits.spend(len(found))
        return [_Resource(self._evaluator, address) for address in found]


class _Resource(Lookup):
    def __init__(self, evaluator: Evaluator, address: str) -> None:
        self._evaluator, self.address = evaluator, address
        self.text: str | None = None

    def member(self, key: Any) -> Any:
        dotted = f"{self.address}.{key}"
        try:
            value = self._evaluator.fact(dotted)
        except LookupError as error:
            return Missing(error.args[0])
        return Pending(facts.token(dotted)) if value is facts.UNKNOWN else value

    def __repr__(self, *_: Any, **__: Any) -> NoReturn:
        raise _not_a_value(self.address)


class _PerhapsResource(_Resource, Pending):
    """It is not known yet whether the stack has it."""

    def __repr__(self, *_: Any, **__: Any) -> NoReturn:
        raise NotYetError


def _keys_in(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        yield from value
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _keys_in(item)


def _not_a_value(address: str) -> ExpressionError:
    if address.endswith((".", "/")):
        return ExpressionError(f"name a resource, or all of them as {address.split('.')[-2]}['*']")
    return ExpressionError(f"{address} is a resource. Name one of its facts, such as `id`.")


def _as_written(value: Any) -> Any:
    """A number or a truth value is read by its field's type, as an unquoted scalar is."""
    if isinstance(value, Pending):
        if value.text is None:
            raise NotYetError
        return value.text
    if isinstance(value, _Resource | _Resources):
        raise _not_a_value(value.address)
    if isinstance(value, float) and not math.isfinite(value):
        raise ExpressionError(f"{value} is not a number that a stack can hold")
    if isinstance(value, int | float):
        return Plain(value.text if isinstance(value, Spelled) else json.dumps(value))
    if isinstance(value, str) and value.encode(errors="replace").decode() != value:
        raise ExpressionError("it makes text that is not valid Unicode")
    return str.__str__(value) if isinstance(value, str) else value
