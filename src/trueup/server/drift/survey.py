"""One reading of each cloud project, which serves the plans of all the stacks in it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial

import sqlalchemy as sa

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.reading import Reading, present
from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.plan import Plan, make_plan
from trueup.model.address import Address
from trueup.model.errors import RefusedError, TrueupError
from trueup.model.graph import Live
from trueup.model.ledger import Ledger, Memory, Record, Target
from trueup.model.mark import is_instance_id
from trueup.model.resource import Fields
from trueup.provider.connection import ListScope, installed
from trueup.services.reconcile import failures
from trueup.services.reconcile.deployer import Deployer
from trueup.stacks.instance_ledger import InstanceLedger
from trueup.stacks.record.applier import DESTROYED
from trueup.stacks.record.claims import outputs_of, readable
from trueup.stacks.record.content import StackRecord
from trueup.stacks.record.home import HomeRecords, list_records
from trueup.stacks.record.ledger import RecordLedger
from trueup.stacks.record.local import LocalState
from trueup.store.database import DatabaseError
from trueup.store.ledger import SqlLedger, targets
from trueup.store.tables.instances import instances


class UnseenError(TrueupError):
    """A cloud could not be read, so nothing is known of what is in it."""


@dataclass(eq=False)
class _Project:
    """What the stacks ask of one cloud project, and then what it answered."""

    connected: ConnectedTarget | None = None
    listing: HomeRecords | None = None
    ledger: Ledger | None = None
    """That of a managed stack, if there is one, which also knows what the others claim."""
    scopes: list[ListScope] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    reading: Reading | None = None
    error: str | None = None


class CloudSurvey:
    """`include` each stack, `read` once, and then ask for the plans."""

    def __init__(self, deployer: Deployer, closing: ExitStack) -> None:
        self._deployer, self._closing = deployer, closing
        self._by_settings: dict[str, _Project] = {}
        self._by_id: dict[str, _Project] = {}
        self._blocks: dict[str, dict[str, tuple[_Project, Memory]]] = {}
        self.unrecorded: set[str] = set()
        """The managed stacks that have no record yet."""
        self._vanished: set[str] = set()

    @property
    def errors(self) -> list[str]:
        return sorted({each.error for each in self._by_settings.values() if each.error})

    @property
    def has_read(self) -> bool:
        return any(each.reading for each in self._by_id.values())

    def include(self, expanded: ExpandedStack) -> ExpandedStack:
        """Returns it with the outputs of other stacks, if it uses any."""
        if expanded.uses_other_stacks:
            expanded = expanded.beside(outputs_of(self._stacks_beside(expanded)))
        rows = SqlLedger(self._deployer.database, expanded.name)
        known = {target.block: target for target in rows.targets()}
        blocks = self._blocks[expanded.name] = {}
        for block, settings in (
            {b: t.settings for b, t in known.items()} | expanded.blocks
        ).items():
            project, memory = self._project(block, settings), Memory()
            if (
                project.connected
                and block in known
                and known[block].id != project.connected.target.id
            ):
                reached = project.connected.target.label
                project = _Project(error=f"it lives in {known[block].label}, not in {reached}")
            elif project.connected and not is_instance_id(expanded.name):
                memory = self._recall(
                    expanded, project, replace(project.connected.target, block=block)
                )
            elif project.connected and block in known:
                memory = rows.recall(known[block])
            project.scopes.append(expanded.scope(block, memory))
            project.records += memory.records
            blocks[block] = project, memory
        return expanded

    def _stacks_beside(self, expanded: ExpandedStack) -> Iterator[StackRecord]:
        for block, settings in expanded.blocks.items():
            if (project := self._project(block, settings)).connected:
                project.listing = project.listing or list_records(project.connected)
                yield from readable(project.listing.by_key.values())

    def _recall(self, expanded: ExpandedStack, project: _Project, target: Target) -> Memory:
        """One list of a project's records serves all the managed stacks in it."""
        assert project.connected
        project.listing = project.listing or list_records(project.connected)
        local = LocalState(self._deployer.database)
        ledger = RecordLedger(expanded.name, expanded.providers, local)
        ledger.visit([project.connected], project.listing)
        ledger.migrate(target)
        if record := ledger.homes[target.id].record:
            self._deployer.applier(expanded.name).check(record)
        else:
            self.unrecorded.add(expanded.name)
            if ledger.has_vanished:
                self._vanished.add(expanded.name)
        project.ledger = ledger
        return ledger.recall(target)

    def include_former_homes(self) -> None:
        """Wherever an instance has ever been: a late worker may have left something there."""
        query = sa.select(targets.c.block, sa.cast(targets.c.settings, sa.Text)).distinct()
        with self._deployer.database.read() as connection:
            found = connection.execute(query.join(instances, instances.c.id == targets.c.stack))
            places = found.all()
        for block, settings in places:
            self._project(block, json.loads(settings))

    def include_default_cloud(self) -> None:
        """If there is one. A database from before the first deploy knows of no other."""
        known = dict(self._by_settings)
        if self._project("openstack", {}).connected is None:
            self._by_settings = known

    def read(self) -> None:
        for project in self._by_id.values():
            assert project.connected
            ledger = project.ledger or InstanceLedger(
                self._deployer.database, "", [project.connected]
            )
            claims = partial(ledger.claims, project.connected.target)
            scope, memory = _together(project.scopes), Memory(project.records)
            try:
                project.reading = Reading(project.connected, scope, memory, claims, lenient=True)
            except DatabaseError:
                raise
            except Exception as error:
                project.error = failures.reported(
                    error, f"reading {project.connected.target.label}"
                )
            else:
                project.error = next(map(str, project.reading.snapshot.unsearched.values()), None)

    def plan(self, expanded: ExpandedStack) -> Plan:
        snapshots = {}
        for block, (project, memory) in self._blocks[expanded.name].items():
            if project.reading is None:
                raise UnseenError(project.error)
            if failure := project.reading.failure_among(expanded.scope(block, memory).kinds):
                raise UnseenError(str(failure))
            whole = project.reading.snapshot
            records = {each.address: present(each, whole.graph) for each in memory.records}
            snapshots[block] = replace(
                whole,
                records=records,
                from_cloud=memory.from_cloud,
                of_other_users=memory.of_other_users,
            )
        plan = make_plan(expanded, snapshots)
        if expanded.name in self._vanished and not plan.ownership.by_address:
            self.unrecorded.discard(expanded.name)
            raise RefusedError(DESTROYED)
        return plan

    def marked(self) -> dict[str, list[Live]]:
        """Every object whose mark counts, by the name of its stack."""
        found = defaultdict(list)
        for project in self._by_id.values():
            for stack, live in _marked(project):
                found[stack].append(live)
        return found

    def _project(self, block: str, settings: Fields) -> _Project:
        provider = installed().of(block)
        key = json.dumps([provider.name, settings], sort_keys=True)
        if key not in self._by_settings:
            try:
                cloud = provider.connect(settings, self._deployer.access)
            except DatabaseError:
                raise
            except Exception as error:
                why = failures.reported(error, f"connecting to {provider.name}")
                self._by_settings[key] = _Project(error=why)
            else:
                self._closing.callback(cloud.close)
                connected = ConnectedTarget(
                    provider, cloud, Target(block, cloud.id, cloud.label, settings)
                )
                self._by_settings[key] = self._by_id.setdefault(cloud.id, _Project(connected))
        return self._by_settings[key]


def _marked(project: _Project) -> Iterator[tuple[str, Live]]:
    if not (project.connected and project.reading):
        return
    snapshot = project.reading.snapshot
    for kind in project.connected.provider.kinds:
        for live in snapshot.all(kind):
            if live.mark and live.mark.home == snapshot.home:
                # A snapshot may have copied its volume's mark.
                own = Address(live.mark.address).kind == kind
                if own and (kind, live.id) not in snapshot.beyond:
                    yield live.mark.stack, live


def _together(scopes: Sequence[ListScope]) -> ListScope:
    names: defaultdict[str, set[str]] = defaultdict(set)
    described: defaultdict[str, list[Fields]] = defaultdict(list)
    for scope in scopes:
        for kind, some in scope.names.items():
            names[kind] |= some
        for kind, entries in scope.described.items():
            described[kind] += entries
    return ListScope(
        "",
        _union(scope.kinds for scope in scopes),
        dict(names),
        _union(scope.places for scope in scopes),
        dict(described),
        {id: kind for scope in scopes for id, kind in scope.recorded.items()},
    )


def _union(sets: Iterable[frozenset[str]]) -> frozenset[str]:
    return frozenset().union(*sets)
