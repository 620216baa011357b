"""The real lifecycle on a real database, with a note of what was deployed in place of a cloud."""

from dataclasses import dataclass, field

from trueup.engine.expand.stack import ExpandedStack
from trueup.model.errors import PermanentError
from trueup.provider.connection import installed
from trueup.services.catalog.catalog import Catalog
from trueup.services.client.local import LocalClient
from trueup.services.instances.reader import InstanceReader
from trueup.services.lifecycle import Lifecycle
from trueup.services.orders.order import Order
from trueup.services.reconcile.deployer import Deployed, Deployer
from trueup.stacks.run import check_consent


class Killed(BaseException):
    """Ends a reconcile as SIGKILL would: nothing catches it."""


@dataclass(frozen=True)
class Site(Deployer):
    """A stack's output `carries` lists what it deploys. To lose a `disk` is to lose data."""

    carried: dict = field(default_factory=dict)
    faults: list = field(default_factory=list)
    """For each coming deploy: None, or an exception or a function for its middle."""

    def deploy(self, description, destroying, consent, begin, stop):
        expanded = ExpandedStack(description, installed())
        outputs = {name: output.value for name, output in expanded.outputs.items()}
        wanted = set() if destroying else set(outputs.get("carries", ()))
        there = self.carried.setdefault(description.name, set())
        check_consent({"disk"} & there - wanted, consent)
        begin(set(), ["disk"] if "disk" in wanted - there else [])
        there |= wanted
        fault = self.faults.pop(0) if self.faults else None
        if isinstance(fault, BaseException):
            raise fault
        if fault:
            fault()
        there &= wanted
        return Deployed(outputs)

    def check_destroy(self, description, consent, with_family):
        check_consent({"disk"} & self.carried.get(description.name, set()), consent)

    def break_next(self, times=1):
        self.faults.extend(PermanentError("the cloud said no") for _ in range(times))


class Shop:
    """Orders go to the first service of the catalog, unless a name is written `service/name`."""

    def __init__(self, database, *catalog, site=None):
        self.site = site or Site(database)
        self.lifecycle = Lifecycle(Catalog(*catalog), self.site)
        self.client, self.inventory = LocalClient(self.lifecycle), InstanceReader(database)

    def reopened(self, *catalog):
        """The same database and deployments, after the catalog was edited."""
        return Shop(self.lifecycle.database, *catalog, site=self.site)

    def order(self, operation, name, set=None, **others):
        service, _, name = name.rpartition("/")
        service = service or next(iter(self.lifecycle.catalog.services))
        return Order(operation, service, name, set=set or {}, **others)

    def submit(self, *arguments, **others):
        return self.client.submit(self.order(*arguments, **others))

    def done(self, operation, name, set=None, **others):
        """The active attributes after an order that must succeed."""
        found = self.submit(operation, name, set, **others)
        assert found["error"] is None, found["error"]
        assert found["phase"] == ("deleted" if operation == "delete" else "active")
        return found["active"]

    def preview(self, *arguments, **others):
        return self.client.preview(self.order(*arguments, **others))

    def show(self, name, team=None):
        order = self.order("retry", name)
        return self.client.show(order.service, order.name, team)

    def actions(self, name):
        order = self.order("retry", name)
        return [event["action"] for event in self.client.history(order.service, order.name, None)]

    def claimed(self, pool):
        return [claim["value"] for claim in self.client.pool(pool.name)["claims"]]
