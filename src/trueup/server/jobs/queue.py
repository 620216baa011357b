"""Handing work to the workers, through DBOS's queues in trueup's own database."""

from collections.abc import Callable
from typing import Literal

import sqlalchemy as sa
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions

from trueup.model.clock import now
from trueup.store.database import Database

Task = Literal["drive", "apply", "repair", "collect", "sweep"]
"""Stored with each job. `drive` reconciles an instance, and `apply` a managed stack."""

APPLICATION, WORKFLOW = "trueup", "job"
VERSION = "1"
"""Of the workflow and its arguments. A worker takes only jobs of its own version."""
ORDERS, BACKGROUND = "orders", "upkeep"
"""Two queues, so that a flood of repairs holds up no order, nor the other way round."""
_KEPT_SECONDS = 600


def url_of(database: Database) -> str:
    return database.url.render_as_string(hide_password=False)


def migrate(database: Database) -> None:
    """Make DBOS's tables, or bring them up to date."""
    with database.lock("migration", wait=True):
        DBOS.migrate(url_of(database))


class JobQueue:
    """Each job can be repeated, and finds what there is to do in the database."""

    def __init__(self, database: Database) -> None:
        migrate(database)
        self._database = database
        self._client = DBOSClient(
            system_database_url=url_of(database),
            system_database_pool_size=2,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
        )
        self.wake: Callable[[str], None] = lambda queue: None
        """Has this process's worker, if it has one, look at a queue at once."""

    def close(self) -> None:
        self._client.destroy()

    def order(self, connection: sa.Connection, task: Task, subject: str) -> None:
        """Commits with the order. Never dropped as a duplicate, which could lose an edit."""
        options = _options(ORDERS, subject)
        self._client.enqueue_in_transaction(connection, options, task, subject)

    def suggest(self, task: Task, subject: str = "") -> None:
        """Unless the same is queued or running already."""
        options = _options(BACKGROUND, subject or task)
        options["deduplication_id"] = f"{task} {subject}"
        options["priority"] = 1 if task == "sweep" else 2
        options["duplication_policy"] = "return-existing"
        with self._database.reporting_errors():
            self._client.enqueue(options, task, subject)
        self.wake(BACKGROUND)

    def workers_at_work(self) -> set[str]:
        """Those that have taken a job and not finished it, whether or not they still live."""
        found = self._client.list_workflows(status="PENDING", load_input=False, load_output=False)
        return {each.executor_id for each in found if each.executor_id}

    def subjects_ordered(self) -> set[str]:
        """Those for which an order's job is queued or running."""
        found = self._client.list_queued_workflows(queue_name=ORDERS, load_input=False)
        return {each.queue_partition_key or "" for each in found}

    def forget_finished(self) -> None:
        while finished := self._client.list_workflows(
            status=["SUCCESS", "ERROR", "CANCELLED", "MAX_RECOVERY_ATTEMPTS_EXCEEDED"],
            end_time=now(-_KEPT_SECONDS),
            limit=500,
            load_input=False,
            load_output=False,
        ):
            self._client.delete_workflows([each.workflow_id for each in finished])


def _options(queue: str, partition: str) -> EnqueueOptions:
    return {
        "workflow_name": WORKFLOW,
        "queue_name": queue,
        "queue_partition_key": partition,
        "app_version": VERSION,
    }
