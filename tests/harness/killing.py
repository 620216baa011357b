"""An apply that is killed at one chosen request."""

import signal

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
