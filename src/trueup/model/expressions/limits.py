"""Bounds on what one evaluation may cost. Jinja's sandbox keeps code out, but bounds no work.

Every value is measured as it is made. What could grow in a single step is estimated before.
"""

import re
from collections.abc import Callable, ItemsView, KeysView, Mapping, ValuesView
from contextvars import ContextVar
from typing import Any

from jinja2 import Undefined

from trueup.model.expressions.values import ExpressionError, Lookup, TooCostlyError

MOST_STEPS = 1_000_000
LARGEST = 2_000_000
"""The characters and items in one value."""
MOST_ITEMS = 100_000
"""Of a range or a product."""
_MOST_BITS = 512
_CHARACTERS_PER_STEP = 32
_COLLECTIONS = (dict, list, tuple, KeysView, ValuesView, ItemsView)


class Budget:
    def __init__(self) -> None:
        self.spent = 0
        self.gaps: int | None = None
        """How often a template has printed what is not known yet. None if it must stop there."""


budget: ContextVar[Budget] = ContextVar("budget")


def spend(steps: int) -> None:
    current = budget.get()
    current.spent += steps
    if current.spent > MOST_STEPS:
        raise TooCostlyError(f"it takes more than {MOST_STEPS:,} steps")


def make_room(size: float) -> None:
    if size > LARGEST:
        raise TooCostlyError(f"it makes a value of more than {LARGEST:,} characters and items")


def check_count(items: int) -> None:
    if items > MOST_ITEMS:
        raise TooCostlyError(f"it makes a list of more than {MOST_ITEMS:,} items")


def _check_bits(bits: float) -> None:
    if bits > _MOST_BITS:
        raise TooCostlyError(f"it makes a number of more than {_MOST_BITS} bits")


def measure(value: Any) -> int:
    """Its characters and items, with shared parts counted each time."""
    nodes, characters = _size(value, {})
    make_room(nodes + characters)
    spend(nodes + characters // _CHARACTERS_PER_STEP)
    return nodes + characters


def _size(value: Any, seen: dict[int, tuple[int, int]]) -> tuple[int, int]:
    """A part that is shared is looked at once, so a small value that stands for much is quick."""
    if isinstance(value, str):
        return 1, len(value)
    if isinstance(value, int):
        _check_bits(value.bit_length())
    elif isinstance(value, _COLLECTIONS):
        if id(value) not in seen:
            items = [*value, *value.values()] if isinstance(value, dict) else [*value]
            sizes = [_size(item, seen) for item in items]
            size = 1 + sum(each[0] for each in sizes), sum(each[1] for each in sizes)
            make_room(sum(size))
            if not isinstance(value, dict | list):  # which may be made anew, at an id that was seen
                return size
            seen[id(value)] = size
        return seen[id(value)]
    elif not (value is None or isinstance(value, float | Lookup | Undefined)):
        raise not_data(value)
    return 1, 0


def not_data(value: object) -> ExpressionError:
    if callable(value) and (name := getattr(value, "__name__", None)):
        return ExpressionError(f"'{name}' is a function. Call it, as in {name}().", word=name)
    return ExpressionError(f"a {type(value).__name__} is not a value that a stack can hold")


def check_operator(operator: str, left: Any, right: Any) -> None:
    if operator == "**" and isinstance(left, int) and isinstance(right, int):
        _check_bits((abs(left).bit_length() - 1) * right)
    elif operator == "*":
        for count, repeated in ((left, right), (right, left)):
            if isinstance(count, int) and isinstance(repeated, str | list | tuple):
                make_room(count * (measure(repeated) - 1))
    elif operator == "%" and isinstance(left, str):
        make_room(_percent(left, right))


def check_call(
    name: str, subject: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]
) -> None:
    """Of a filter or a method."""
    if estimate := _GROWTH.get(name):
        make_room(estimate(subject, [*arguments, *options.values()]))


def _widest(given: list[Any]) -> int:
    """A number may be a width or a count, and a text may be repeated."""
    return max((abs(each) if isinstance(each, int) else measure(each) for each in given), default=4)


def _padded(subject: Any, given: list[Any]) -> int:
    return _widest(given)


def _between_items(subject: Any, given: list[Any]) -> int:
    return len(subject) * _widest(given)


def _indented(subject: Any, given: list[Any]) -> int:
    return len(str(subject).splitlines()) * _widest(given)


def _dumped(subject: Any, given: list[Any]) -> int:
    make_room(_widest(given) * 10_000)  # an indent is repeated for each level of each line
    return 0


def _replaced(subject: Any, given: list[Any]) -> int:
    texts = [str(each) for each in given]
    return max(map(str(subject).count, texts), default=0) * max(map(len, texts), default=0)


def _wrapped(subject: Any, given: list[Any]) -> int:
    """A long word is copied for each line."""
    size = len(str(subject))
    texts = [each for each in given if isinstance(each, str)]
    return max(size**2 // 10_000, size * max(map(len, texts), default=1))


def _searched(subject: Any, given: list[Any]) -> int:
    """From the right, or for a set of characters, each place is tried against all of the other."""
    return len(str(subject)) * _widest([each for each in given if isinstance(each, str)]) // 100


def _rounded(subject: Any, given: list[Any]) -> int:
    _check_bits(_widest(given))
    return 0


def _summed(subject: Any, given: list[Any]) -> int:
    """Adding lists copies all that came before."""
    copies = any(isinstance(each, list | tuple) for each in given)
    return len(subject) * measure(subject) // 100 if copies else 0


def _percent(form: Any, given: Any) -> int:
    if re.search(r"%\([^()%]*[(%]", str(form)):
        raise ExpressionError("a name in a format cannot hold ( or %")
    return _formatted(re.findall(r"%(?:\([^()%]*\))?([^a-zA-Z%]*)", str(form)), given, "*")


def _braces(form: Any, given: Any) -> int:
    return _formatted(re.findall(r"\{([^}]*)", form), given, "{")


def _formatted(fields: list[str], given: Any, indirect: str) -> int:
    if any(indirect in field for field in fields):
        raise ExpressionError("a width in a format must be a number")
    widths = re.findall("[0-9]{1,20}", " ".join(fields))
    return sum(map(int, widths)) + len(fields) * measure(given)


_GROWTH: dict[str, Callable[[Any, list[Any]], int]] = {
    **dict.fromkeys(("batch", "center", "ljust", "rjust", "slice", "zfill"), _padded),
    **dict.fromkeys(("to_json", "to_yaml", "tojson"), _dumped),
    **dict.fromkeys(
        ("lstrip", "rstrip", "strip", "trim", "rfind", "rpartition", "rsplit"), _searched
    ),
    "format": _percent,
    "indent": _indented,
    "join": _between_items,
    "replace": _replaced,
    "round": _rounded,
    "str.format": _braces,
    "str.join": lambda separator, given: sum(map(len, given)) * len(separator),
    "sum": _summed,
    "wordwrap": _wrapped,
}
