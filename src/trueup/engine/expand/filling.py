"""Putting facts in the place of their tokens, and evaluating what was waiting for them."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from pydantic import ValidationError

from trueup.engine.expand.index import AddressIndex
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.change import HIDDEN
from trueup.model.entry import Entry
from trueup.model.errors import InputError, Problem, did_you_mean
from trueup.model.expressions.deferred import Deferred, deferred_in, texts_in
from trueup.model.expressions.values import ExpressionError, TooCostlyError
from trueup.model.fields import Field, Sensitive
from trueup.model.masking import Mask
from trueup.model.resource import Fields
from trueup.model.scalars import typed
from trueup.model.spec import StackSpec
from trueup.model.validation import describe
from trueup.provider.connection import Providers

LookUp = Callable[[str], Any]
"""Gives a fact's value or UNKNOWN. Raises LookupError if the fact has none."""

_MOST_STEPS = 10_000_000


class Filler:
    """`outputs` has those of the other stacks in the home, once their records have been read."""

    def __init__(
        self,
        spec: StackSpec,
        providers: Providers,
        mask: Mask,
        outputs: Mapping[str, Fields] | None,
    ) -> None:
        self._spec, self._providers, self._mask, self._outputs = spec, providers, mask, outputs
        self.index = AddressIndex(dict(spec.entries))
        self._spent = 0

    def fill(
        self, value: Any, look_up: LookUp, check: Callable[[Any, str], None] | None = None
    ) -> Any:
        """Raises ValueError. `check` sees each value that is put in, with how it was written."""

        def plain(dotted: str) -> Any:
            if dotted.startswith(facts.STACKS):
                return self._output(dotted)
            try:
                return look_up(dotted)
            except LookupError:
                raise LookupError(f"${{{dotted}}} has no value") from None

        def any_fact(name: str) -> Any:
            deferred = deferred_in(name)
            found = self._evaluated(deferred, plain) if deferred else plain(name)
            if found is None and facts.whole(value) is None and isinstance(value, str):
                raise ValueError(f"{facts.written(name)} is null, so it cannot be part of a text")
            if check and found is not facts.UNKNOWN:
                check(found, facts.written(name))
            return found

        try:
            return facts.fill(value, any_fact)
        except LookupError as error:
            raise ValueError(error.args[0]) from None

    def filled(self, field: Field, value: Any, look_up: LookUp) -> Any:
        """A value with its known facts, checked as if it had been written so. Raises ValueError."""
        if not facts.pending(value):
            return value
        try:
            value = self.fill(value, look_up)
        except ValueError as error:
            raise ValueError(f"{field.name}: {error}") from None
        return value if field.references or facts.pending(value) else _checked(field, value)

    def settle(self) -> None:
        """Evaluate, in the stack, all that waited only for its addresses or for other stacks."""
        spec = self._spec
        for address, entry in spec.entries.items():
            if not entry.broken and facts.has_computed(entry.fields):
                spec.entries[address] = self._settled(entry)
        for name, output in spec.outputs.items():
            try:
                spec.outputs[name] = output._replace(value=typed(self._early(output.value)))
            except ValueError as error:
                spec.problems.append(Problem(str(error), output.origin(()), f"outputs.{name}"))
                spec.outputs[name] = output._replace(value=None)

    def mistake_in(self, dotted: str, entry: Entry | None = None) -> str | None:
        """What is wrong with a fact's name, if anything. `entry` is what `self` stands for."""
        if dotted.startswith(facts.STACKS) or "*" in dotted:
            return None
        address, words = Address.of_fact(dotted, self._spec.entries)
        if dotted.startswith(f"{facts.SELF}."):
            if entry is None:
                return None
            address, words = Address(entry.address), dotted.split(".")[1:]
        if (found := self._spec.entries.get(address)) is None:
            return f"${{{dotted}}}: {self.absent(address)}"
        known = self._providers.kind(found.block, found.kind).fact_names
        if words and words[0] in known:
            return None
        hint = did_you_mean("".join(words[:1]), known) or f" {address} has: {', '.join(known)}."
        return f"${{{dotted}}} is not a fact.{hint}"

    def absent(self, address: str) -> str:
        if address in self._spec.left_out:
            return f"{address} is left out by its `when`"
        others = (a for a, entry in self._spec.entries.items() if not entry.inline)
        return f"{address} is not in this stack.{did_you_mean(address, others)}"

    def _settled(self, entry: Entry) -> Entry:
        declared, fields = self._providers.kind(entry.block, entry.kind).fields, dict(entry.fields)
        for name, value in entry.fields.items():
            try:
                try:
                    fields[name] = self._early(value)
                except ValueError as error:
                    raise ValueError(f"{name}: {error}") from None
                if fields[name] != value and name in declared and not facts.whole(fields[name]):
                    fields[name] = _checked(declared[name], fields[name])
            except ValueError as error:
                self._spec.problems.append(entry.problem(str(error), name))
                entry, fields[name] = replace(entry, broken=True), None
            if self._spent > _MOST_STEPS:
                message = "the stack's expressions take too many steps"
                raise InputError(
                    *map(self._mask.problem, self._spec.problems), entry.problem(message, name)
                )
        return replace(entry, fields={n: value for n, value in fields.items() if value is not None})

    def _early(self, value: Any) -> Any:
        """An output that another stack lacks is left for the plan, since a destroy needs none."""

        def fact(name: str) -> Any:
            if deferred := deferred_in(name):
                return self._evaluated(deferred, early)
            return early(name)

        def early(dotted: str) -> Any:
            if dotted.startswith(facts.STACKS):
                with suppress(LookupError):
                    return self._output(dotted)
            return facts.UNKNOWN

        return facts.fill(value, fact)

    def _evaluated(self, deferred: Deferred, look_up: LookUp) -> Any:
        from trueup.model.expressions.evaluation import Evaluator  # late: few stacks need Jinja

        def fact(dotted: str) -> Any:
            if mistake := self.mistake_in(dotted):
                raise LookupError(mistake)
            return look_up(dotted)

        evaluator = Evaluator(fact, self._addresses, self._mask.follow, self._mask.finds)
        try:
            return evaluator.value(deferred)
        except ExpressionError as error:
            self._spent += _MOST_STEPS if isinstance(error, TooCostlyError) else 0
            where = f"line {error.line} of {deferred.template}" if deferred.template else None
            raise ValueError(f"{where or facts.written(deferred.title)}: {error}") from None
        finally:
            self._spent += evaluator.spent

    def _addresses(self, pattern: str) -> list[str] | None:
        if pattern.startswith(facts.STACKS):
            return None
        if (found := self.index.matching(pattern)) or "*" in pattern:
            return found
        raise LookupError(self.absent(pattern))

    def _output(self, dotted: str) -> Any:
        if dotted.startswith(facts.CHILDREN):
            return self._child_output(*dotted.removeprefix(facts.CHILDREN).split("."))
        if self._outputs is None:
            return facts.UNKNOWN
        words = dotted.split(".")[1:]
        try:
            value = facts.descend(dict(self._outputs), words)
        except LookupError:
            known = self._outputs.get(words[0])
            if known is None:
                hint = did_you_mean(words[0], self._outputs) or " Apply that stack first."
                why = f"no stack '{words[0]}' has a record in this project or namespace.{hint}"
            else:
                why = f"stack '{words[0]}' has no such output.{did_you_mean(words[-1], known)}"
            raise LookupError(f"${{{dotted}}}: {why}") from None
        if value is None or any(HIDDEN in text for text in texts_in(value)):
            why = "has no value" if value is None else "holds a secret, which no record stores"
            raise LookupError(f"${{{dotted}}} {why}")
        return value

    def _child_output(self, key: str, *words: str) -> Any:
        if (known := self._spec.child_outputs.get(key)) is None:
            return facts.UNKNOWN
        name = ".".join(words)
        try:
            value = facts.descend(known, list(words))
        except LookupError:
            hint = did_you_mean(name, known)
            raise LookupError(f"child '{key}' has no output '{name}'.{hint}") from None
        if any(HIDDEN in text for text in texts_in(value)):
            raise LookupError(f"output '{name}' of child '{key}' holds a secret")
        return value


def _checked(field: Field, value: Any) -> Any:
    try:
        return field.validate(value)
    except ValidationError as error:
        problem = describe(error.errors()[0], hide=field.has(Sensitive))
        raise ValueError(f"{field.name}: {problem}") from None
