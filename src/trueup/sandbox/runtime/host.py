"""The processes of one service: `python -m trueup.sandbox.runtime.host DIR SERVICE`.

The parent does the slow part once (importing and loading the application) and
then only forks workers. A worker serves the API and runs the project's
background services. Killing it discards every cache and all work in flight,
which is what makes `reset` both quick and complete.
"""

import gc
import importlib
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Protocol, cast
from wsgiref.types import WSGIApplication

from trueup.sandbox.local import process
from trueup.sandbox.local.layout import Sandbox
from trueup.sandbox.runtime import loopback, sqlite, web

MODULES = {
    "keystone": "identity",
    "neutron": "network",
    "nova": "compute",
    "glance": "image",
    "placement": "placement",
    "cinder": "volume",
}
NEEDS = {"nova": ("keystone", "placement")}


class Service(Protocol):
    """What each module in `trueup.sandbox.services` provides."""

    def initialise(self, sandbox: Sandbox) -> None:
        """Create the databases. Runs once per sandbox, in a process of its own."""

    def load(self, sandbox: Sandbox) -> WSGIApplication:
        """Build the API. Runs in the parent, so it must leave no thread behind.

        It also loads the policy: left to the first request, as upstream leaves it,
        concurrent requests are judged by half of the rules.
        """

    def start(self, sandbox: Sandbox) -> None:
        """Start the background services. Runs in each worker."""


def fork(function: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        function()
    except BaseException:
        traceback.print_exc()
        os._exit(1)
    os._exit(0)


def wait(pid: int) -> int:
    return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])


def _work(sandbox: Sandbox, name: str, service: Service, app: WSGIApplication) -> None:
    while not all(process.ready(sandbox, other).pid() for other in NEEDS.get(name, ())):
        time.sleep(0.02)
    service.start(sandbox)
    server = web.listen(sandbox, name, app)
    process.ready(sandbox, name).record(os.getpid())
    server.serve()


def enter(sandbox: Sandbox, name: str, module: str) -> Service:
    """Make this process the service's, and import it. The garbage collector is left off."""
    sys.argv = [name, "--config-file", str(sandbox.conf(name))]
    os.environ[f"OS_{name.upper()}_CONFIG_DIR"] = str(sandbox.etc)
    loopback.confine(sandbox)
    web.sign_requests(name)
    sqlite.register()

    gc.disable()
    return cast(Service, importlib.import_module(f"trueup.sandbox.services.{module}"))


def main(sandbox: Sandbox, name: str) -> None:
    service = enter(sandbox, name, MODULES[name])
    if not sandbox.snapshot.exists():
        with process.gate(sandbox):
            pid = fork(lambda: service.initialise(sandbox))
            process.worker(sandbox, name).record(pid)
        if wait(pid):
            sys.exit(f"{name}: could not create the database")
    app = service.load(sandbox)
    sqlite.prepare_for_fork()
    gc.collect()
    gc.freeze()
    gc.enable()

    while True:
        with process.gate(sandbox):
            pid = fork(lambda: _work(sandbox, name, service, app))
            process.worker(sandbox, name).record(pid)
        if wait(pid) != -signal.SIGKILL:
            sys.exit(f"{name}: the worker failed")


if __name__ == "__main__":
    main(Sandbox.load(Path(sys.argv[1])), sys.argv[2])
