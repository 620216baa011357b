"""A worker: it takes jobs from DBOS's queues, and hands those of dead workers back to them."""

import threading
import time
from typing import Any, Self

from dbos import DBOS, DBOSPortableJSONSerializer

from trueup.model.errors import TrueupError
from trueup.server.drift import repair
from trueup.server.drift.sweep import sweep
from trueup.server.jobs import lease, queue
from trueup.server.jobs.lease import Fence
from trueup.server.jobs.queue import BACKGROUND, ORDERS, Task
from trueup.server.logs import log
from trueup.server.managed_stacks.lifecycle import ManagedStacks
from trueup.server.runtime import Runtime
from trueup.services.reconcile.deployer import StoppedError
from trueup.store.database import DatabaseError
from trueup.store.locks import BusyError

AT_ONCE = {ORDERS: 8, BACKGROUND: 3}
GRACE_SECONDS = 30
_POLL_SECONDS = {ORDERS: 0.25, BACKGROUND: 1.0}


class Worker:
    """DBOS allows one in a process, and that process must end once the worker has stopped."""

    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stopping = threading.Event()
        self._running: set[threading.Thread] = set()
        self._watcher = threading.Thread(target=self._watch, name="recovery", daemon=True)

    def __enter__(self) -> Self:
        runtime = self._runtime
        DBOS(
            config={
                "name": queue.APPLICATION,
                "system_database_url": queue.url_of(runtime.database),
                "application_version": queue.VERSION,
                "executor_id": runtime.lease.id,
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
        def tick(time: Any, context: Any) -> None:
            DBOS.run_step({"name": "suggest"}, runtime.jobs.suggest, "sweep")

        DBOS.launch()
        for name, count in AT_ONCE.items():
            DBOS.register_queue(
                name,
                worker_concurrency=count,
                partition_concurrency=1,
                polling_interval_sec=_POLL_SECONDS[name],
            )
        schedule = cron(runtime.settings.sweep_seconds)
        DBOS.apply_schedules(
            [{"schedule_name": "sweep", "workflow_fn": tick, "schedule": schedule}]
        )
        runtime.jobs.wake = DBOS.wake_queue
        runtime.jobs.suggest("sweep")
        self._watcher.start()
        log.info("working", extra={"worker": runtime.lease.id})
        return self

    def __exit__(self, *_: object) -> None:
        """The writes in flight end. Their jobs stay unfinished, for the next worker."""
        self._runtime.jobs.wake = lambda name: None
        self._stopping.set()
        deadline = time.monotonic() + GRACE_SECONDS
        while self._running and time.monotonic() < deadline:
            time.sleep(0.05)
        log.info(
            "stopped", extra={"worker": self._runtime.lease.id, "cut_short": len(self._running)}
        )

    def _work(self, task: Task, subject: str) -> None:
        """Tries until the job has run through. If the worker stops first, it never returns."""
        about, started = {"task": task, "subject": subject}, time.monotonic()
        while not self._stopping.is_set():
            if self._attempt(task, subject):
                log.info("job", extra=about | {"seconds": round(time.monotonic() - started, 3)})
                # Later, as DBOS counts this job against the worker until it has stored its end.
                threading.Timer(0.02, self._runtime.jobs.wake, [ORDERS]).start()
                return
            self._stopping.wait(0.5)
        threading.Event().wait()

    def _attempt(self, task: Task, subject: str) -> bool:
        fence, about = (
            Fence(self._runtime.lease, self._stopping),
            {"task": task, "subject": subject},
        )
        self._running.add(threading.current_thread())
        try:
            if fence.is_set():
                return False
            self._do(task, subject, fence)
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

    def _do(self, task: Task, subject: str, fence: Fence) -> None:
        runtime = self._runtime
        lifecycle = runtime.fenced(fence)
        match task:
            case "drive":
                lifecycle.reconcile(subject, fence, wait=False)
            case "apply":
                ManagedStacks(lifecycle).reconcile(subject, fence)
            case "repair":
                repair.repair(lifecycle, subject, runtime.settings.sweep_seconds, fence)
            case "collect":
                repair.collect(lifecycle, subject, runtime.settings.sweep_seconds, fence)
            case "sweep":
                sweep(lifecycle, runtime.jobs, fence)

    def _watch(self) -> None:
        runtime = self._runtime
        while not self._stopping.is_set():
            try:
                runtime.lease.evict_expired()
                # In this order: a worker has its lease before it takes a job.
                at_work = runtime.jobs.workers_at_work()
                if dead := at_work - lease.holders(runtime.database).keys() - {runtime.lease.id}:
                    count = len(DBOS.recover_workflows(sorted(dead)))
                    log.warning("recovered jobs", extra={"workers": sorted(dead), "jobs": count})
            except Exception as error:
                log.warning("cannot look for dead workers", extra={"error": str(error)})
            self._stopping.wait(runtime.lease.beat)


def cron(seconds: float) -> str:
    """The schedule, with a field for seconds, that comes closest to an interval."""
    if seconds < 60:
        return f"*/{max(1, int(seconds))} * * * * *"
    if seconds < 3600:
        return f"0 */{int(seconds // 60)} * * * *"
    return f"0 0 */{min(23, int(seconds // 3600))} * * *"
