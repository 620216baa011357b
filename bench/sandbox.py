"""A sandbox that only benchmarks use, since they reset it."""

from collections.abc import Iterator
from contextlib import contextmanager

from trueup.sandbox import Sandbox, control, ensure_up
from trueup.sandbox.layout import cache_dir

PORT = 15900
"""Clear of the ports that the default sandbox keeps while it is down."""


@contextmanager
def own_sandbox() -> Iterator[Sandbox]:
    sandbox = ensure_up(cache_dir() / "bench-sandbox", PORT)
    try:
        yield sandbox
    finally:
        control.down(sandbox)
