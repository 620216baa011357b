"""A worker: it takes jobs from DBOS's queues, and hands those of dead workers back to them."""

import threading
import time
from collections.abc import Callable
from datetime import datetime
from typing import Self

from dbos import DBOS, DBOSPortableJSONSerializer

from trueup.model.bugs import log_bug
from trueup.model.errors import TrueupError
from trueup.server.jobs import queue, schedule
from trueup.server.jobs.lease import Fence, Lease, holders
from trueup.server.jobs.queue import BACKGROUND, ORDERS, JobQueue, Task
from trueup.server.logs import log
from trueup.services.reconcile.deployer import StoppedError
from trueup.store.database import Database, DatabaseError
from trueup.store.locks import BusyError

Perform = Callable[[Task, str, Fence], None]
"""Does one job for its subject."""

AT_ONCE = {ORDERS: 8, BACKGROUND: 3}
GRACE_SECONDS = 30
_POLL_SECONDS = {ORDERS: 0.25, BACKGROUND: 1.0}


class Worker:
    """DBOS allows one in a process, and that process must end once the worker has stopped."""

    def __init__(
        self,
        database: Database,
        jobs: JobQueue,
        lease: Lease,
        sweep_seconds: float,
        perform: Perform,
    ) -> None:
        self._database, self._jobs, self._lease = database, jobs, lease
        self._interval, self._perform = max(1, round(sweep_seconds)), perform
        self._stopping = threading.Event()
        self._running: set[threading.Thread] = set()
        self._watcher = threading.Thread(target=self._watch, name="recovery", daemon=True)

    def __enter__(self) -> Self:
        DBOS(
            config={
                "name": queue.APPLICATION,
                "system_database_url": queue.url_of(self._database),
                "application_version": queue.VERSION,
                "executor_id": self._lease.id,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 6,
                "scheduler_polling_interval_sec": 2,
                "log_level": "WARNING",
            }
        )

        @DBOS.workflow(name=queue.WORKFLOW)
        def job(task: Task, subject: str) -> None:
            DBOS.run_step({"name": "work"}, self._work, task, subject)

        @DBOS.workflow(name="tick")
        def tick(time: datetime | str, interval: int | None) -> None:
            DBOS.run_step({"name": "suggest"}, self._tick, str(time), interval or self._interval)

        DBOS.launch()
        for name, count in AT_ONCE.items():
            DBOS.register_queue(
                name,
                worker_concurrency=count,
                partition_concurrency=1,
                polling_interval_sec=_POLL_SECONDS[name],
            )
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": "sweep",
                    "workflow_fn": tick,
                    "schedule": schedule.cron(self._interval),
                    "context": self._interval,
                }
            ]
        )
        self._jobs.wake = DBOS.wake_queue
        self._jobs.suggest("sweep")
        self._watcher.start()
        log.info("working", extra={"worker": self._lease.id})
        return self

    def __exit__(self, *_: object) -> None:
        """The writes in flight end. Their jobs stay unfinished, for the next worker."""
        self._jobs.wake = lambda name: None
        self._stopping.set()
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
        log.info("stopped", extra={"worker": self._lease.id, "cut_short": len(self._running)})

    def _tick(self, time: str, interval: int) -> None:
        with self._database.read() as connection:
            last = schedule.last_sweep(connection)
        if schedule.is_due(interval, datetime.fromisoformat(time), last):
            self._jobs.suggest("sweep")

    def _work(self, task: Task, subject: str) -> None:
        """Tries until the job has run through. If the worker stops first, it never returns."""
        about, started = {"task": task, "subject": subject}, time.monotonic()
        while not self._stopping.is_set():
            if self._attempt(task, subject):
                log.info("job", extra=about | {"seconds": round(time.monotonic() - started, 3)})
                # To take one job costs as much as to take several, so only the last asks for more.
                # Later, as DBOS counts this job against the worker until it has stored its end.
                if not self._running:
                    threading.Timer(0.02, self._jobs.wake, [ORDERS]).start()
                return
            self._stopping.wait(0.5)
        threading.Event().wait()

    def _attempt(self, task: Task, subject: str) -> bool:
        fence, about = (
            Fence(self._lease, self._stopping),
            {"task": task, "subject": subject},
        )
        self._running.add(threading.current_thread())
        try:
            if fence.is_set():
                return False
            self._perform(task, subject, fence)
        except (BusyError, StoppedError):
            return False
        except DatabaseError as error:
            log.warning("a job starts again", extra=about | {"error": str(error)})
            return False
        except TrueupError as error:
            log.error("a job failed", extra=about | {"error": str(error)})
        except Exception:
            log.exception("a job failed", extra=about)
        finally:
            self._running.discard(threading.current_thread())
        return not fence.is_closed

    def _watch(self) -> None:
        while not self._stopping.is_set():
            try:
                with self._database.reporting_errors():
                    self._recover()
            except Exception as error:
                log_bug(error, "looking for dead workers")
                log.warning("cannot look for dead workers", extra={"error": str(error)})
            self._stopping.wait(self._lease.beat)

    def _recover(self) -> None:
        self._lease.evict_expired()
        # In this order: a worker has its lease before it takes a job.
        at_work = self._jobs.workers_at_work()
        if dead := at_work - holders(self._database).keys() - {self._lease.id}:
            count = len(DBOS.recover_workflows(sorted(dead)))
            log.warning("recovered jobs", extra={"workers": sorted(dead), "jobs": count})
