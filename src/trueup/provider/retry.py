"""The one retry loop of the providers' clients."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from trueup.model.errors import PermanentError, TemporaryError

PAUSES = (0.1, 0.3, 1.0, 2.0, 4.0)
"""Between the tries of one call, unless the cloud asks for another."""
LONGEST_WAIT = 300
"""For how many seconds one call keeps honouring Retry-After."""

T = TypeVar("T")

_optional: ContextVar[bool] = ContextVar("optional", default=False)


@contextmanager
def optional() -> Iterator[None]:
    """Around calls whose answers the run can do without, and so does not wait for."""
    token = _optional.set(True)
    try:
        yield
    finally:
        _optional.reset(token)


def with_retries(
    call: Callable[[], T],
    may_repeat: Callable[[TemporaryError], bool] = lambda error: True,
    pauses: tuple[float, ...] = PAUSES,
) -> T:
    left = list(pauses[:2] if _optional.get() else pauses)
    deadline = time.monotonic() + LONGEST_WAIT
    while True:
        try:
            return call()
        except TemporaryError as error:
            asked = None if _optional.get() else error.delay
            if asked and may_repeat(error) and time.monotonic() + asked > deadline:
                raise PermanentError(f"{error}; it asks to wait {asked:.0f} s more") from None
            if not (left and may_repeat(error)) or time.monotonic() > deadline:
                raise
            time.sleep(asked or left.pop(0))
