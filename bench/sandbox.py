"""A sandbox that only benchmarks use, since they reset it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trueup.sandbox import Sandbox, control, ensure_up
from trueup.sandbox.local.layout import cache_dir

PORT = 15900
"""Clear of the ports that the default sandbox keeps while it is down."""


@contextmanager
def own_sandbox(name: str = "bench-sandbox", port: int = PORT) -> Iterator[Sandbox]:
    sandbox = ensure_up(cache_dir() / name, port)
    try:
        yield sandbox
    finally:
        control.down(sandbox)


def point_at(sandbox: Sandbox) -> None:
    """Child processes reach no other cloud or database, and can import the benchmarks."""
    for name in [name for name in os.environ if name.startswith(("OS_", "TRUEUP_"))]:
        del os.environ[name]
    os.environ.update(
        OS_CLOUD="lab",
        OS_CLIENT_CONFIG_FILE=str(sandbox.clouds_yaml),
        PYTHONPATH=os.pathsep.join(str(Path(__file__).parents[1] / each) for each in (".", "src")),
    )
