"""Timing a small and a large database by turns, on SQLite and on PostgreSQL."""

import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from tests.harness.postgresql import temporary_server
from trueup.store.database import Database


@contextmanager
def databases() -> Iterator[dict[str, Callable[[], Database]]]:
    """For each kind, a function that gives an empty database."""
    with ExitStack() as stack:
        server = stack.enter_context(temporary_server(durable=True))

        def sqlite() -> Database:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            return stack.enter_context(Database(f"sqlite:///{folder}/trueup.db"))

        yield {
            "SQLite": sqlite,
            "PostgreSQL": lambda: stack.enter_context(Database(server.new_database())),
        }


def race(
    title: str, small: Callable[[int], object], large: Callable[[int], object], rounds: int
) -> float:
    """Prints the two medians, and returns their ratio."""
    times: tuple[list[float], list[float]] = ([], [])
    for n in range(rounds):
        for side in (0, 1) if n % 2 else (1, 0):
            start = time.perf_counter()
            (small, large)[side](n)
            times[side].append(time.perf_counter() - start)
    few, many = (statistics.median(each) * 1000 for each in times)
    print(f"{title:40} {few:7.2f} ms {many:7.2f} ms {many / few:6.2f}x", flush=True)
    return many / few
