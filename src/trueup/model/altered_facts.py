"""Finds the values that Python code computed from a fact's token, such as a slice or a hash.

A token is plain text, so nothing can watch what is done to it, and a hash leaves no trace of it.
So code that asked for a fact runs again, with padding round each token. A token that was only
passed along comes back with its padding whole. Any other difference was computed from it.
That run also finds the tests of a token: see `tested_facts`.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from trueup.model import facts
from trueup.model.entry import Origin, at
from trueup.model.errors import InputError, Position, Problem
from trueup.model.spec import StackSpec
from trueup.model.tested_facts import WatchedToken

_ALTERED = (
    "this was computed from a fact, which has no value until apply. Text that holds a fact can be "
    "joined, formatted and dumped as JSON or YAML, but not cut, changed, encoded or hashed. "
    "Pass the fact on whole."
)
_TESTED = (
    "this tests a fact, which has no value until apply. To choose a value by a fact, "
    "use an expression, such as `stack.expression(\"1 if x == 'ACTIVE' else 0\", x=fact)`."
)
_RUN_AGAIN = "Code that uses a fact is run again to check that it only passes the fact on."
# Where YAML folds a long line depends on the token's length.
_FOLDING = re.compile(r"[\s\\]+")


class _Place(NamedTuple):
    subject: str
    field: str


class _Value(NamedTuple):
    value: Any
    origin: Origin


def checked(build: Callable[[], StackSpec], again: Callable[[], StackSpec]) -> StackSpec:
    """What `build` gives, with a problem for each value that would send a token to a cloud.

    `again` runs the same code afresh. It is called only if that code asked for a fact.
    """
    with facts.handing_out(padded=False) as handed:
        spec = build()
    if not handed.any:
        return spec
    values = dict(_values(spec))
    spec.problems += _misplaced(spec, values)
    tests: set[Position] = set()
    padded = _padded(again, values, tests)
    spec.problems += (Problem(_TESTED, position) for position in sorted(tests))
    if altered := _differing(values, padded):
        # What differs by itself, such as the time or a random password, proves nothing.
        altered -= _differing(values, _rerun(again, padded=False))
    altered |= {p for p, found in values.items() if facts.has_remains(_comparable(found.value))}
    known = padded | values
    for place in sorted(altered):
        if not place.field or _Place(place.subject, "") not in altered:
            spec.problems.append(_problem(place, known[place], _ALTERED))
    return spec


def _padded(
    again: Callable[[], StackSpec], values: dict[_Place, _Value], tests: set[Position]
) -> dict[_Place, _Value]:
    """The values with padded tokens. Trouble counts only if it recurs with tokens of plain text."""
    watch = partial(WatchedToken.of, tests=tests)
    with suppress(InputError), facts.handing_out(padded=True, wrap=watch):
        watched = dict(_values(again()))
        if not _differing(values, watched):
            return watched
    return _rerun(again, padded=True)


def _rerun(again: Callable[[], StackSpec], padded: bool) -> dict[_Place, _Value]:
    try:
        with facts.handing_out(padded):
            return dict(_values(again()))
    except InputError as error:
        problems = (replace(p, message=f"{p.message}. {_RUN_AGAIN}") for p in error.problems)
        raise InputError(*problems) from error


def _values(spec: StackSpec) -> Iterator[tuple[_Place, _Value]]:
    """All that reaches a plan. A resource's key and options are under the empty field."""
    yield _Place("stack", ""), _Value(spec.name, spec.origin)
    for block, settings in spec.blocks.items():
        yield _Place(block, ""), _Value(settings, spec.origin)
    for address, entry in spec.entries.items():
        yield _Place(address, ""), _Value(vars(entry.options), entry.origin)
        for name, value in entry.fields.items():
            yield _Place(address, name), _Value(value, entry.origin)
    for index, hook in enumerate(spec.hooks):
        yield _Place(f"hooks.{index}", ""), _Value([hook.of, hook.run], at(hook.position))
    for name, output in spec.outputs.items():
        yield _Place(f"outputs.{name}", ""), _Value(output.value, output.origin)


def _differing(one: dict[_Place, _Value], other: dict[_Place, _Value]) -> set[_Place]:
    places = one.keys() ^ other.keys()
    for place in one.keys() & other.keys():
        first, second = one[place].value, other[place].value
        if first != second and _comparable(first) != _comparable(second):
            places.add(place)
    return places


def _comparable(value: Any) -> str:
    """Without padding, and without order, since that of a set of tokens changes with them."""
    if isinstance(value, dict):
        return _comparable([f"{key}:{_comparable(item)}" for key, item in value.items()])
    if isinstance(value, list | tuple | set | frozenset):
        return json.dumps(sorted(map(_comparable, value)))
    return _FOLDING.sub("", facts.unpadded(str(value)))


def _misplaced(spec: StackSpec, values: dict[_Place, _Value]) -> Iterator[Problem]:
    """Whole tokens, in the places where no fact is ever filled in."""
    for place, found in values.items():
        if place.subject in spec.blocks and facts.pending(found.value):
            yield _problem(place, found, "a cloud's settings cannot hold a fact")
        elif _has_fact_in_key(found.value):
            yield _problem(place, found, "a map's key cannot hold a fact. Put the fact in a value.")


def _has_fact_in_key(value: Any) -> bool:
    if isinstance(value, dict):
        return facts.pending(list(value)) or _has_fact_in_key(list(value.values()))
    return isinstance(value, list) and any(map(_has_fact_in_key, value))


def _problem(place: _Place, found: _Value, message: str) -> Problem:
    text = f"{place.field}: {message}" if place.field else message
    return Problem(text, found.origin(()), place.subject)
