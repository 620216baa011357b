"""What a worker looks for between jobs: instances that were woken, and events to deliver."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from trueup.model.bugs import log_bug
from trueup.server.deliveries import Deliverer
from trueup.server.jobs.queue import ORDERS
from trueup.server.logs import log
from trueup.server.runtime import Runtime

_POLL_SECONDS = 1.0


def queue_woken(runtime: Runtime, finishing: str | None = None) -> None:
    """Give each a job, unless it has one. `finishing` is the subject of a job that is ending."""
    if not (woken := runtime.lifecycle.woken()):
        return
    with runtime.database.reporting_errors():
        queued = runtime.jobs.subjects_ordered() - {finishing}
    if lacking := [id for id in woken if id not in queued]:
        with runtime.database.write() as connection:
            for id in lacking:
                runtime.jobs.order(connection, "drive", id)
        runtime.jobs.wake(ORDERS)


@contextmanager
def dispatching(runtime: Runtime) -> Iterator[None]:
    stop = threading.Event()
    deliverer = Deliverer(runtime.database, runtime.lifecycle.vault, stop)

    def watch() -> None:
        while not stop.wait(_POLL_SECONDS):
            try:
                deliverer.start_due()
                queue_woken(runtime)
            except Exception as error:
                log_bug(error, "looking for what is due")
                log.warning("cannot look for what is due", extra={"error": str(error)})

    threading.Thread(target=watch, name="dispatch", daemon=True).start()
    try:
        yield
    finally:
        stop.set()
