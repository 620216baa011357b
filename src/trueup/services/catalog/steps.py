"""What a service does, or waits for, around its deploy."""

import inspect
from collections.abc import Callable, Collection
from functools import cache, partial
from typing import Any, Literal, TypeVar, get_args

from trueup.model.values import seconds

Trigger = Literal["create", "update", "delete"]
Anchor = Literal["deploy"]
Method = Callable[[Any], Any]
M = TypeVar("M", bound=Method)


class Stage:
    """A step or a signal. Its name is that of its attribute in the class."""

    name: str

    def __init__(self, before: Anchor | None, after: Anchor | None, on: Collection[Trigger]):
        if (before, after) not in (("deploy", None), (None, "deploy")):
            raise TypeError('give either before="deploy" or after="deploy"')
        self.on = frozenset([on] if isinstance(on, str) else on)
        if not (self.on and self.on <= set(get_args(Trigger))):
            raise TypeError(f"`on` takes a set of: {', '.join(get_args(Trigger))}")
        self.after = after is not None

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name


class Step(Stage):
    def __init__(
        self, before: Anchor | None, after: Anchor | None, on: Collection[Trigger], method: Method
    ) -> None:
        super().__init__(before, after, on)
        self.method = _plain(method)
        self.undo_method: Method | None = None

    def undo(self, method: M) -> M:
        """Decorates the method that takes this step back, even if it only began."""
        if getattr(method, "__name__", None) == getattr(self.method, "__name__", ""):
            raise TypeError(f"the undo of {method.__name__} needs a name of its own")
        self.undo_method = _plain(method)
        return method

    def __get__(self, service: Any, owner: type | None = None) -> Any:
        return self if service is None else partial(self.method, service)


def _plain(method: Method) -> Method:
    """A call of any other kind of function would return without having run its body."""
    kinds = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    if any(is_kind(method) for is_kind in kinds):
        raise TypeError(f"{method.__name__} must be a plain method, with no `async` or `yield`")
    return method


def step(
    *,
    before: Anchor | None = None,
    after: Anchor | None = None,
    on: Collection[Trigger] = ("create", "update"),
) -> Callable[[Method], Step]:
    """Decorates a method that runs at least once. What it returns is in `self.results`."""
    return partial(Step, before, after, on)


class Signal(Stage):
    """The work waits here, until `trueup service signal` or the API says to go on."""

    def __init__(
        self,
        *,
        before: Anchor | None = None,
        after: Anchor | None = None,
        on: Collection[Trigger] = ("create", "update"),
        timeout: str | float | None = None,
    ) -> None:
        super().__init__(before, after, on)
        self.timeout = None if timeout is None else seconds(str(timeout))


@cache
def stages_of(service: type) -> dict[str, Stage]:
    """In the order of their declaration, a base class's first."""
    members: dict[str, object] = {}
    for base in reversed(service.__mro__):
        members |= vars(base)
    return {name: each for name, each in members.items() if isinstance(each, Stage)}
