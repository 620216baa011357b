"""Network namespaces without names, which end with the test's process. They need root."""

import ctypes
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

CLONE_NEWNET = 0x40000000
CURRENT = Path("/proc/thread-self/ns/net")
_libc = ctypes.CDLL(None, use_errno=True)


def obstacle():
    if os.geteuid() or subprocess.run(["unshare", "--net", "--mount", "true"]).returncode:
        return "needs root, to make namespaces"
    return None


def _check(result):
    if result:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


@contextmanager
def _returning():
    with CURRENT.open() as home:
        try:
            yield
        finally:
            _check(_libc.setns(home.fileno(), CLONE_NEWNET))


class Namespace:
    """It has only a loopback interface, which is down. `running` is the ExitStack that ends it."""

    def __init__(self, running):
        with _returning():
            _check(_libc.unshare(CLONE_NEWNET))
            self._file = running.enter_context(CURRENT.open())
        self.path = f"/proc/{os.getpid()}/fd/{self._file.fileno()}"

    @contextmanager
    def entered(self):
        """Sockets, threads and processes that this thread makes in the block stay inside."""
        with _returning():
            _check(_libc.setns(self._file.fileno(), CLONE_NEWNET))
            yield
