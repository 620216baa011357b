"""Reading one cloud: one list for each kind that is asked for, all at once."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace

from trueup.engine import hooks
from trueup.engine.observe.snapshot import Key, Snapshot
from trueup.engine.observe.target import ConnectedTarget
from trueup.model.errors import ForbiddenError, PermanentError, TemporaryError, TrueupError
from trueup.model.graph import Graph, Live, Raw
from trueup.model.ledger import OWN_OBJECT, Claim, Claims, Memory, Record
from trueup.provider.connection import ListScope
from trueup.provider.kind import AnyKind
from trueup.provider.kinds import Kinds
from trueup.provider.parallel import in_parallel
from trueup.provider.retry import optional


class Reading:
    """What a cloud has answered so far. A plan that deletes something asks for more."""

    def __init__(
        self,
        connected: ConnectedTarget,
        scope: ListScope,
        memory: Memory,
        claims: Callable[[list[str]], Claims],
        lenient: bool = False,
    ) -> None:
        """A `lenient` reading serves many stacks, so any list may fail. See `failure_among`."""
        self._connected, self._kinds = connected, connected.provider.kinds
        self._memory, self._claims, self._names = memory, claims, scope.stack_names
        self._lists: dict[str, list[Raw]] = {}
        self._denied: set[str] = set()
        self._unsearched: dict[str, TrueupError] = {}
        self._answers: dict[Key, Raw | None] = {}
        self._sought: set[Key] = set()
        self._services = self._services_of([*scope.kinds, *(memory.kinds or ())])
        marked = (kind.name for kind in self._kinds.loaded() if kind.marked)
        searched = self._with_related(self._used(marked) if memory.kinds is None else memory.kinds)
        needed = self._with_related(scope.kinds)
        scope = replace(scope, searched=frozenset(searched - needed), services=self._services)
        self._unreachable = frozenset(connected.cloud.set_scope(scope) or ())
        named = {*scope.kinds, *(self._kinds[name].listing.within or name for name in scope.kinds)}
        self._list(needed, named, searched | needed if lenient else searched - needed)
        self._unread = {name for name in needed if self.failure_among([name])}
        self.snapshot = self._snapshot()
        if memory.kinds is None and not lenient and self._forgotten():
            # The record is lost, and with it the knowledge of which services the stack has used.
            marked = (kind.name for kind in self._kinds.values() if kind.marked)
            self._list((), (), self._with_related(marked) - searched - needed)
            self.snapshot = self._snapshot()
            self._services |= self._services_of(self._forgotten())

    def _services_of(self, names: Iterable[str]) -> frozenset[str]:
        kinds = (self._kinds[name] for name in names if name in self._kinds)
        return frozenset(kind.listing.service for kind in kinds if kind.listing.service)

    def _used(self, names: Iterable[str]) -> list[str]:
        return [name for name in names if self._services_of([name]) <= self._services]

    def _forgotten(self) -> set[str]:
        """The kinds of the objects that bear the stack's mark, and that its ledger lacks."""
        snapshot = self.snapshot
        known = {*snapshot.records, *(record.id for record in snapshot.records.values())}
        lives = (live for name in self._lists for live in snapshot.all(name))
        return {
            live.kind
            for live in lives
            if live.mark and live.mark.stack in self._names and live.mark.home == snapshot.home
            if live.id not in known and live.mark.address not in known
        }

    def failure_among(self, kinds: Iterable[str]) -> TrueupError | None:
        """Why these kinds, or those that they are read with, could not all be listed."""
        failed = self._with_related(kinds) & self._unsearched.keys()
        return self._unsearched[min(failed)] if failed else None

    def widen(self, kinds: Collection[str], objects: Collection[Key]) -> bool:
        """Also read these kinds and objects. Returns whether the snapshot is a new one."""
        unlisted = self._with_related(self._used(kinds)) - self._lists.keys() - self._denied
        unseen = {key for key in objects if not self.snapshot.get(*key)} - self._sought
        if not (unlisted or unseen):
            return False
        self._list(unlisted, (), ())
        self._sought |= unseen
        self.snapshot = self._snapshot()
        return True

    def _with_related(self, names: Iterable[str]) -> set[str]:
        found, left = set(), [name for name in names if name in self._kinds]
        while left:
            if (name := left.pop()) not in found:
                found.add(name)
                left += _related(self._kinds[name], self._kinds)
        return found

    def _list(
        self, needed: Collection[str], named: Collection[str], searched: Collection[str]
    ) -> None:
        """Only a `named` kind must be allowed to this user. A `searched` one may even fail."""

        def listed(name: str) -> None:
            try:
                with optional() if name in searched else nullcontext():
                    self._lists[name] = hooks.listed(
                        self._kinds[name], self._connected.cloud, self._lists
                    )
                self._unsearched.pop(name, None)
            except (PermanentError, TemporaryError) as error:
                if isinstance(error, ForbiddenError) and name not in named:
                    self._denied.add(name)
                elif name in searched:
                    self._unsearched[name] = error
                else:
                    raise

        kinds = [self._kinds[name] for name in self._kinds if name in needed or name in searched]
        kinds.sort(key=lambda kind: not kind.listing.slow)
        in_parallel(listed, [kind.name for kind in kinds if not hooks.parent_of(kind)])
        in_parallel(listed, [kind.name for kind in kinds if hooks.parent_of(kind)])

    def _snapshot(self) -> Snapshot:
        cloud = self._connected.cloud
        graph, records = self._without_gaps()
        lives = (live for name in self._lists for live in graph.all(name) if isinstance(live, Live))
        beyond = {(live.kind, live.id) for live in lives if not cloud.in_scope(live)}
        recorded = {(record.kind, record.id) for record in records}
        unmarked = [kind.name for kind in self._kinds.loaded() if not kind.marked]
        snapshot = Snapshot(
            cloud.home,
            cloud.label,
            graph,
            {record.address: record for record in records},
            beyond - (recorded & self._answers.keys()),
            from_cloud=self._memory.from_cloud,
            unsearched=dict(self._unsearched),
            unreachable=self._unreachable,
            former_name=self._memory.former_name,
            of_other_users=self._memory.of_other_users,
        )
        claims = self._claims([name for name in unmarked if graph.all(name)])
        snapshot.claims = self._by_id(claims, snapshot)
        snapshot.stashed = {
            record.address: hooks.stashed(self._kinds[record.kind], cloud, record.inherited)
            for record in records
            if record.inherited and not snapshot.get(record.kind, record.id)
        }
        return snapshot

    def _by_id(self, claims: Claims, snapshot: Snapshot) -> Claims:
        """A create that has had no answer yet claims whatever has its natural key."""
        found: defaultdict[Key, list[Claim]] = defaultdict(list)
        for (name, key), some in claims.items():
            equal = [] if snapshot.get(name, key) else snapshot.identified(self._kinds[name], key)
            for id in [live.id for live in equal] or [key]:
                found[name, id].extend(some)
        return dict(found)

    def _without_gaps(self) -> tuple[Graph, Sequence[Record]]:
        """A gap in a list proves nothing. Only a 404 does."""
        kinds, records = self._kinds, self._memory.records
        recorded = {(record.kind, record.id) for record in records if record.id}
        known = recorded | self._sought
        known |= {key for record in records for key in carried_objects(kinds, record)}
        known = {key for key in known if key[0] not in self._unread}
        while True:
            graph = self._graph()
            missing = [key for key in known - self._answers.keys() if not graph.get(*key)]
            answers = in_parallel(lambda key: self._get(key, key in recorded), missing)
            self._answers.update(zip(missing, answers, strict=True))
            if not any(answers):
                return graph, [present(record, graph, self._names) for record in records]

    def _get(self, key: Key, required: bool) -> Raw | None:
        try:
            return self._kinds[key[0]].get(self._connected.cloud, key[1])
        except ForbiddenError:
            if required:
                raise
            return None

    def _graph(self) -> Graph:
        """What was asked for by its id joins the lists, since parts are read from those."""
        raws = {name: [*self._lists.get(name, ())] for name in self._kinds}
        answered = []
        for (name, _), raw in self._answers.items():
            if raw:
                raws[name].append(raw)
                answered.append(self._kinds[name].read(raw))
        listed = (name for name in self._kinds if name in self._lists)
        lives = [live for name in listed for live in hooks.read_all(self._kinds[name], raws)]
        return Graph([*answered, *lives], self._connected.cloud.defaults)


def _related(kind: AnyKind, kinds: Kinds) -> list[str]:
    inside = (other.name for other in kinds.loaded() if other.listing.within == kind.name)
    # A kind inside another's list costs no call, but may read lists that would.
    free = [name for name in inside if not kinds[name].listing.reads]
    return [
        *filter(None, [kind.listing.within, hooks.parent_of(kind)]),
        *kind.listing.joins,
        *kind.listing.reads,
        *free,
    ]


def carried_objects(kinds: Mapping[str, AnyKind], record: Record) -> Iterator[Key]:
    """Other people's objects that a broken-off replacement has yet to take over."""
    declared = kinds[record.kind].fields
    for name in record.inherited.keys() & kinds[record.kind].carriable:
        for id, kind, _ in declared[name].referred(record.inherited[name]):
            if not id.startswith(OWN_OBJECT):
                yield kind, id


def present(record: Record, graph: Graph, names: Collection[str] = ()) -> Record:
    """An announced replacement stands for the old object or for the new, whichever is there.

    `names` are the stack's, which differ between the two while it is being renamed.
    """
    if record.successor is None:
        return record
    old = graph.get(record.kind, record.id)
    if isinstance(old, Live) and not _is_deposed(old, record.successor, graph, names):
        return replace(record, successor=None)
    return replace(record.successor, since=record.since)


def _is_deposed(old: Live, successor: Record, graph: Graph, names: Collection[str]) -> bool:
    """Whether a replacement that is made first has landed."""
    if old.id not in successor.deposed or old.mark is None:
        return False
    known = {*successor.deposed, *successor.copies}
    others = (n for n in graph.all(old.kind) if isinstance(n, Live) and n.id not in known)
    stacks, wanted = {old.mark.stack, *names}, (old.mark.home, successor.address)
    marks = (each.mark for each in others if each.mark)
    return any(mark.stack in stacks and (mark.home, mark.address) == wanted for mark in marks)
