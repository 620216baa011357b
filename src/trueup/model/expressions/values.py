"""The values that an expression meets beside plain data, and the ways in which it can fail."""

from typing import Any, NoReturn

from trueup.model.scalars import Plain


class ExpressionError(ValueError):
    def __init__(self, message: str, line: int = 1, word: str = "") -> None:
        """`word` is what the message is about, so that a template's error gets a column."""
        super().__init__(message)
        self.line, self.word = line, word


class TooCostlyError(ExpressionError):
    """It would take too much time or memory."""


class NotYetError(Exception):
    """The evaluation needs a fact that has no value yet."""


class Lookup:
    """Gives its members only when they are asked for by name."""

    def member(self, key: Any) -> Any:
        raise NotImplementedError


class Pending(Lookup):
    """Text that holds a fact, or with no `text`, whatever is computed from one.

    The evaluation goes on as far as it can without the value, so that mistakes are found early.
    """

    def __init__(self, text: str | None = None) -> None:
        self.text = text

    def member(self, key: Any) -> Any:
        return Pending()

    def __getitem__(self, key: Any) -> Any:
        return Pending()

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        return Pending()

    def _wait(self, *arguments: Any, **options: Any) -> NoReturn:
        raise NotYetError

    __str__ = __repr__ = __format__ = __bool__ = __len__ = __iter__ = __hash__ = _wait
    __eq__ = __ne__ = __lt__ = __le__ = __gt__ = __ge__ = __contains__ = _wait
    __int__ = __float__ = __index__ = __neg__ = __pos__ = __add__ = __radd__ = _wait


def known(value: Any) -> Any:
    if isinstance(value, Pending):
        raise NotYetError
    return value


class Spelled:
    """A number that stays as it was written where it is used as text, as `1.10` or `0755` must."""

    text: str

    def __str__(self) -> str:
        return self.text


class _SpelledInteger(Spelled, int):
    pass


class _SpelledFloat(Spelled, float):
    pass


class _Ambiguous(str):
    """False to `when`, but text in YAML 1.2, and so true to Jinja."""

    def __bool__(self) -> bool:
        raise ExpressionError(f"`{self}` is text. Write `false` for a truth value, or quote it.")


def natural(scalar: Plain) -> Any:
    """What an unquoted scalar is to an expression."""
    value = scalar.typed()
    if scalar.lower() in ("no", "off"):
        return _Ambiguous(scalar)
    if isinstance(value, bool | str) or str(value) == scalar:
        return value
    number = _SpelledInteger(value) if isinstance(value, int) else _SpelledFloat(value)
    number.text = str(scalar)
    return number
