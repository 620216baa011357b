"""An apply that is killed, or held up, at one chosen request."""

import signal
import threading
from contextlib import contextmanager

from tests.harness.proxy import DROP


def kill_at(work, proxy, method, ending, arrives=False):
    work.env["TRUEUP_SETTLE"] = "1s"
    process = work.spawn("apply", work.file, "--yes", "--allow-data-loss")

    def kill(request):
        if arrives:
            request.forward()
        process.kill()
        return DROP

    proxy.once(method, ending, kill)
    _, errors = process.communicate()
    assert process.returncode == -signal.SIGKILL, errors
    proxy.drain()


@contextmanager
def held_at(work, proxy, method, ending):
    """The apply goes on when the block ends."""
    arrived, go_on = threading.Event(), threading.Event()

    def hold(request):
        arrived.set()
        go_on.wait(180)

    proxy.once(method, ending, hold)
    process = work.spawn("apply", work.file, "--yes")
    try:
        assert arrived.wait(180)
        yield process
    finally:
        go_on.set()
