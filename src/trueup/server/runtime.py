"""What `serve` and `worker` both stand on: the database, a lease, the lifecycle and the queues."""

import uuid
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace

import sqlalchemy as sa

from trueup.model.errors import RefusedError
from trueup.provider.connection import Access
from trueup.server.jobs.lease import Fence, FencedDatabase, Lease, connection_name
from trueup.server.jobs.queue import JobQueue
from trueup.server.rate_limit import RateLimiter
from trueup.services.catalog.catalog import Catalog
from trueup.services.lifecycle import Lifecycle
from trueup.services.reconcile.deployer import Deployer
from trueup.store.database import Database
from trueup.store.locks import BusyError


@dataclass(frozen=True)
class Settings:
    works: bool
    sweep_seconds: float
    lease_seconds: float
    calls_a_second: float


@dataclass(frozen=True)
class Runtime:
    lifecycle: Lifecycle
    jobs: JobQueue
    lease: Lease
    settings: Settings

    @property
    def database(self) -> Database:
        return self.lifecycle.database

    def fenced(self, fence: Fence) -> Lifecycle:
        """A lifecycle that reaches no cloud, and commits nothing, once the fence has closed."""
        access = self.lifecycle.deployer.access

        def gate(cloud: str) -> None:
            access.gate(cloud)
            fence.check()

        database = FencedDatabase(self.database, fence)
        return self.lifecycle.with_deployer(Deployer(database, replace(access, gate=gate)))


@contextmanager
def open_runtime(
    catalog: Catalog, url: sa.URL, access: Access, settings: Settings
) -> Iterator[Runtime]:
    id = uuid.uuid4().hex
    if url.get_backend_name() == "postgresql":
        url = url.update_query_dict({"application_name": connection_name(id)})
    with ExitStack() as stack:
        database = stack.enter_context(Database(url.render_as_string(hide_password=False)))
        if database.is_sqlite:
            try:
                stack.enter_context(database.lock("the server"))
            except BusyError:
                message = f"a server is running on {url.database}. To run more, use PostgreSQL."
                raise RefusedError(message) from None
        jobs = stack.enter_context(closing(JobQueue(database)))
        lease = stack.enter_context(Lease(database, id, settings.works, settings.lease_seconds))
        limiter = RateLimiter(settings.calls_a_second, lambda: lease.processes)
        deployer = Deployer(database, replace(access, gate=limiter.wait))
        yield Runtime(stack.enter_context(Lifecycle(catalog, deployer)), jobs, lease, settings)
