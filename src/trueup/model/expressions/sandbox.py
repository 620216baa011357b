"""Jinja's sandbox, narrowed to plain data and held to the limits."""

from collections.abc import Callable, Iterator, Mapping
from functools import wraps
from typing import Any

from jinja2 import StrictUndefined, Undefined
from jinja2.runtime import Context, LoopContext, Macro
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Cycler, Joiner, Namespace
from markupsafe import Markup

from trueup.model.errors import did_you_mean
from trueup.model.expressions import limits
from trueup.model.expressions.filters import FILTERS, data, defined
from trueup.model.expressions.values import ExpressionError, Lookup, NotYetError, Pending, known

MEASURED, COUNTED, JOINED = "(measured)", "(counted)", "(joined)"
"""Filters that `program` adds, where Jinja has no hook. No file can name them."""

_LEFT_OUT = ("random", "striptags", "urlize")
"""The first gives another plan each time. The time that the others take has no bound."""
_PASS_ON = ("d", "default", "ternary", "get")
"""They hand on an argument without looking at it."""
_METHODS = {
    str: "capitalize center count endswith find format index isalpha isdigit join ljust lower "
    "lstrip partition removeprefix removesuffix replace rfind rjust rpartition rsplit rstrip "
    "split splitlines startswith strip title upper zfill",
    dict: "get items keys values",
    list: "count index",
    tuple: "count index grouper list",
}
_STATEFUL = (LoopContext, Namespace, Cycler, Joiner, Macro)


class Missing(StrictUndefined):
    __slots__ = ()

    @property
    def _undefined_message(self) -> str:
        holder, name = self._undefined_obj, self._undefined_name
        if self._undefined_hint:
            return self._undefined_hint
        if holder is None:
            return f"a null value has no '{name}'"
        if isinstance(holder, list | tuple) and isinstance(name, int):
            return f"a list of {len(holder)} has no item {name}"
        keys = map(str, holder) if isinstance(holder, dict) else ()
        return f"'{name}' is not defined.{did_you_mean(str(name), keys)}"


class Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset({"+", "-", "*", "/", "//", "%", "**"})

    def __init__(self) -> None:
        super().__init__(
            undefined=Missing,
            finalize=_printed,
            optimized=False,
            trim_blocks=True,
            keep_trailing_newline=True,
        )
        filters = {name: each for name, each in self.filters.items() if name not in _LEFT_OUT}
        self.filters = {name: _guarded(name, each) for name, each in (filters | FILTERS).items()}
        self.filters |= {MEASURED: _measured, COUNTED: _counted, JOINED: _joined}
        self.tests = {name: _guarded(name, each) for name, each in self.tests.items()}
        del self.globals["lipsum"]
        self.globals["range"] = _range

    def getattr(self, obj: Any, attribute: str) -> Any:
        """A map's key comes before a method of that name."""
        if isinstance(obj, Lookup | Undefined) or (isinstance(obj, dict) and attribute in obj):
            return self.getitem(obj, attribute)
        allowed = (names.split() for type, names in _METHODS.items() if isinstance(obj, type))
        if isinstance(obj, _STATEFUL) or attribute in next(allowed, ()):
            return super().getattr(obj, attribute)
        return self.undefined(obj=obj, name=attribute)

    def getitem(self, obj: Any, argument: Any) -> Any:
        known(defined(argument))
        if isinstance(obj, Undefined):  # so that `a.b.c | default(1)` works without `a.b`
            return obj
        if isinstance(obj, Lookup):
            return obj.member(argument)
        if isinstance(obj, dict) and argument not in obj and isinstance(argument, int):
            argument = str(argument)  # as all of a file's keys are
        try:
            return obj[argument]
        except (TypeError, LookupError):
            return self.undefined(obj=obj, name=argument)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if isinstance(defined(left), Pending) | isinstance(defined(right), Pending):
            return Pending()
        limits.check_operator(operator, left, right)
        return _measured(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:
        if isinstance(function, Pending | Undefined):
            return function()
        limits.spend(20)
        # Jinja adds options of its own inside a loop or a block.
        given = {name: value for name, value in options.items() if not name.startswith("_")}
        if not isinstance(function, Macro):
            subject = getattr(getattr(function, "__wrapped__", function), "__self__", None)
            name = getattr(function, "__name__", "")
            if isinstance(subject, str) and name in ("format", "join"):
                name, arguments = f"str.{name}", tuple(data(arguments))
            _check(name, None if isinstance(subject, _STATEFUL) else subject, arguments, given)
        result = super().call(context, function, *arguments, **options)
        return result if isinstance(result, _STATEFUL) else _measured(result)


def _check(name: str, subject: Any, arguments: tuple[Any, ...], options: Mapping[str, Any]) -> None:
    limits.measure([known(subject), arguments, options])
    if name not in _PASS_ON:
        for each in (*arguments, *options.values()):
            known(each)
    limits.check_call(name, subject, arguments, options)


def _guarded(name: str, function: Any) -> Callable[..., Any]:
    skipped = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def guarded(*arguments: Any, **options: Any) -> Any:
        try:
            _check(name, arguments[skipped], arguments[skipped + 1 :], options)
            result = function(*arguments, **options)
            result = str.__str__(result) if isinstance(result, Markup) else result
            return _measured(list(result) if isinstance(result, Iterator) else result)
        except NotYetError:
            return Pending()
        except ExpressionError as error:
            if error.word or type(error) is not ExpressionError:
                raise
            raise ExpressionError(f"{name}: {error}", word=name) from None
        except (TypeError, AttributeError) as error:
            raise ExpressionError(f"{name}: {error}", word=name) from None

    return guarded


def _measured(value: Any) -> Any:
    limits.measure(value)
    return value


def _counted(items: Any, steps_each: int) -> Any:
    limits.spend(len(items) * steps_each)
    return items


def _joined(parts: list[Any]) -> str | Pending:
    limits.measure(parts)
    texts = [str(_printable(part)) for part in parts if not isinstance(part, Pending)]
    return "".join(texts) if len(texts) == len(parts) else Pending()


def _printed(value: Any) -> Any:
    budget = limits.budget.get()
    if isinstance(value, Pending) and budget.gaps is not None:
        budget.gaps += 1
        return ""
    return _printable(value)


def _printable(value: Any) -> Any:
    if type(value) is Undefined:  # from an `if` that has no `else`
        return ""
    if value is None:
        raise ExpressionError("a null value cannot be part of a text")
    limits.measure(known(defined(value)))
    return value if isinstance(value, str | int | float) else data(value)


def _range(*bounds: int) -> list[int]:
    numbers = range(*bounds)
    limits.check_count(len(numbers[: limits.MOST_ITEMS + 1]))
    return list(numbers)
