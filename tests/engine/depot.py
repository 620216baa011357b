"""A provider of the smallest sort, written as a third party would, for testing the engine alone.

A depot has shelves, crates that take a slot on a shelf, and safes that are bolted to one.
"""

import itertools
import threading
from typing import Annotated

import yaml

from trueup.engine.apply import records
from trueup.engine.apply.execute import execute
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.clouds import observe
from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.online import plan_from
from trueup.files.yaml_stack import parse_untrusted
from trueup.model.errors import PermanentError
from trueup.model.fields import Replaces
from trueup.model.graph import Live
from trueup.model.ledger import Memory, Target
from trueup.model.resource import Connection, Named, Resource
from trueup.provider import BulkCreates, DataLoss, Excludes, Kind, Schedule
from trueup.provider.connection import Provider, Providers
from trueup.provider.relations import Exclusive


class Settings(Connection):
    provider_name = "depot"


class Thing(Resource):
    provider_name = "depot"
    name: str | None = None
    label: str | None = None


class Shelf(Thing):
    kind = "shelves"
    width: Annotated[int | None, Replaces()] = None


class Crate(Thing):
    kind = "crates"
    shelf: Named[Shelf] | None = None
    slot: Annotated[int | None, Replaces()] = None


class Safe(Thing):
    kind = "safes"
    shelf: Annotated[Named[Shelf], Replaces()]


class Things(Kind):
    def read(self, raw):
        fields = {name: raw.get(name) for name in self.fields}
        return Live(self.name, raw["id"], fields, raw, mark=raw.get("mark"), created=raw["id"])

    def list(self, cloud):
        return cloud.all(self.name)

    def get(self, cloud, id):
        return cloud.things.get(id)

    def create(self, cloud, write):
        return cloud.put(self.name, mark=write.mark, **write.fields)

    def update(self, cloud, write, live):
        changed = {name: write.fields[name] for name in write.changed & write.fields.keys()}
        return cloud.put(**live.raw | changed | {"mark": write.mark})

    def delete(self, cloud, live):
        cloud.remove(live.id)


class Shelves(Things, BulkCreates):
    resource, noun = Shelf, "shelf"

    def batch_key(self, fields):
        return None


class Crates(Things, Excludes):
    resource = Crate

    def exclusives(self, want, graph):
        if (slot := want.resource.slot) is not None:
            yield Exclusive("slot", ("slot", slot), f"slot {slot}")


class Safes(Things):
    resource, data = Safe, DataLoss()


def providers(create_first=()):
    kinds = [Shelves(), Crates(), Safes()]
    for kind in (kind for kind in kinds if kind.name in create_first):
        kind.schedule = Schedule(create_first=True)
    return Providers(Provider(Settings, kinds, connect=None))


PROVIDERS = providers()
PROVIDER = PROVIDERS.of("depot")


class Depot:
    """The cloud and the ledger in one, so that both stop at the same moment when a run dies."""

    id = label = home = "depot"
    defaults = {}

    def __init__(self, create_first=()):
        self.providers = providers(create_first) if create_first else PROVIDERS
        self.log = []
        self.things, self.ledger, self.broken_rules = {}, {}, []
        self.writes_left = None
        self._ids = (f"id{n:06}" for n in itertools.count())
        self._lock = threading.Lock()

    def all(self, kind):
        return [thing for thing in list(self.things.values()) if thing["kind"] == kind]

    def put(self, kind, id=None, **fields):
        with self._lock:
            self._spend()
            shelf, slot = fields.get("shelf"), fields.get("slot")
            self._require(not shelf or shelf in self.things, "there is no such shelf")
            others = [t.get("slot") for t in self.things.values() if t["id"] != id]
            self._require(slot is None or slot not in others, "the slot is taken")
            thing = fields | {"kind": kind, "id": id or next(self._ids)}
            self.things[thing["id"]] = thing
            self.log.append(f"{'update' if id else 'create'} {thing['name']}")
            return thing

    def remove(self, id):
        with self._lock:
            self._spend()
            self._require(all(t.get("shelf") != id for t in self.things.values()), "it is in use")
            self.log.append(f"delete {self.things.pop(id)['name']}")

    def _require(self, condition, message):
        if not condition:
            self.broken_rules.append(message)
            raise PermanentError(message)

    def _spend(self):
        if self.writes_left == 0:
            raise RuntimeError("the process is dead")
        self.writes_left = self.writes_left and self.writes_left - 1

    def set_scope(self, scope):
        pass

    def in_scope(self, live):
        return True

    def recall(self, target):
        return Memory(list(self.ledger.values()))

    def claims(self, target, kinds):
        return {}

    def announce(self, target, records):
        pass

    def write(self, target, put=(), drop=()):
        with self._lock:
            self._spend()
            for address in drop:
                self.ledger.pop(address, None)
            self.ledger |= {record.address: record for record in put}

    # Runs

    def plan(self, destroying=False, targets=None, hooks=(), **kinds):
        text = yaml.safe_dump(
            {"stack": "test", "hooks": list(hooks), "depot": kinds}, sort_keys=False
        )
        expanded = ExpandedStack(
            parse_untrusted(text, "stack.yaml", {}, self.providers), self.providers
        )
        return plan_from(expanded, observe(expanded, self._connections, self), destroying, targets)

    def actions(self, **kinds):
        return {change.address: change.action for change in self.plan(**kinds).changes}

    def apply(self, **kinds):
        plan = self.plan(**kinds)
        assert plan.refusals == []
        records.prepare(plan, self._connections, self)
        return execute(plan, self._connections, self)

    @property
    def _connections(self):
        return {
            "depot": ConnectedTarget(
                self.providers.of("depot"), self, Target("depot", self.id, self.label, {})
            )
        }
