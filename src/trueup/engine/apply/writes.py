"""What each step does: record the intent, write, wait, read back, record the outcome."""

import time
from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeVar

from trueup.engine import hooks
from trueup.engine.apply import records
from trueup.engine.observe.target import ConnectedTarget, settle_seconds
from trueup.engine.plan.compare import compare, replaces
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.engine.plan.steps import Step
from trueup.model import facts
from trueup.model.address import Address
from trueup.model.errors import PermanentError, TemporaryError
from trueup.model.fields import Sensitive
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.ledger import Ledger, Record
from trueup.model.mark import is_instance_id
from trueup.model.resource import Fields
from trueup.provider.abilities import CreatesTree, Stashes, WritesTogether, has
from trueup.provider.diff import MARK, Diff
from trueup.provider.errors import DeferredError
from trueup.provider.kind import AnyKind
from trueup.provider.writes import Pause, Waiting, Write, waiting

PAUSES = (0.1, 0.5, 1.0, 2.0, 4.0, 8.0, 8.0, 8.0)
"""Between the tries of a step that meets temporary errors."""

T = TypeVar("T")
Work = Waiting[Mapping[Step, "Work"] | None]
"""Ends with nothing once its steps are done, or with what is left to do for each."""


class _Tree(NamedTuple):
    """The objects that one request is about to make. Their ids are still tokens."""

    addresses: Container[str]
    graph: Graph


class Writer:
    def __init__(
        self,
        plan: Plan,
        connections: Mapping[str, ConnectedTarget],
        ledger: Ledger,
        report: Callable[[Step, str], None],
    ) -> None:
        self._plan = plan
        self._connections = connections
        self._ledger = ledger
        self._report = report
        self._found: set[str] = set()
        """The addresses whose creates got no answer, but had landed."""
        self._written: dict[Step, Raw | None] = {}
        """What another step's request has already done for these. None is a delete."""
        self._maybe_made: set[str] = set()
        """The addresses whose objects were part of a request that got no answer."""
        self._amended: dict[Decision, Decision] = {}
        self.graphs = {block: s.graph.copy() for block, s in plan.snapshots.items()}
        decisions = plan.decisions
        self.lives = {address: d.live for address, d in decisions.items() if d.live}
        """The object at each address, as this run has left it so far."""

    def _decision(self, step: Step) -> Decision:
        assert step.decision
        return self._amended.get(step.decision, step.decision)

    def _amend(self, step: Step, **learnt: Any) -> None:
        """For the later steps of the same object. The plan itself stays as it is."""
        assert step.decision
        self._amended[step.decision] = replace(self._decision(step), **learnt)

    def fact(self, dotted: str) -> Any:
        address, words = Address.of_fact(dotted, self._plan.decisions)
        return self._plan.decisions[address].fact(self.lives[address], words)

    def fields(self, decision: Decision, tree: _Tree | None = None) -> Fields:
        """The wanted fields, now that the steps which give their facts are done."""
        declared, filled = decision.kind.fields, self._plan.expanded.filler.filled

        def fact(dotted: str) -> Any:
            is_unmade = tree and dotted.removesuffix(".id") in tree.addresses
            return facts.UNKNOWN if is_unmade else self.fact(dotted)

        try:
            fields = {n: filled(declared[n], v, fact) for n, v in decision.fields.items()}
        except ValueError as error:
            raise PermanentError(str(error)) from None
        fields = {n: v for n, v in fields.items() if v is not None or decision.fields[n] is None}
        return hooks.normalize(
            decision.kind, fields, tree.graph if tree else self.graphs[decision.block]
        )

    def work(self, steps: list[Step]) -> Work:
        """Several steps are of one kind: creates, or any writes if it `WritesTogether`."""
        step = steps[0]
        if len(steps) > 1 and has(self._decision(step).kind, WritesTogether):
            return self._together(steps)
        if step.verb == "create":
            return self._create(steps)
        others = {
            "delete": self._delete,
            "reattach": self._reattach,
            "refresh": self._refresh,
            "conclude": self._conclude,
        }
        if self._decision(step).shared and self._decision(step).action == "forget":
            return self._delete(step)  # the others may have let go of it since the plan
        return others.get(step.verb, self._update)(step)

    def can_join(self, step: Step) -> bool:
        """Whether the step is a plain write, which can be made together with others."""
        decision = self._decision(step)
        if not has(decision.kind, WritesTogether):
            return False
        if step.verb == "delete" and decision.live:
            return not self._stays_for_others(decision, decision.live)
        return step.verb == "create" or (step.verb == "update" and decision.action == "update")

    def _together(self, steps: list[Step]) -> Work:
        """One request for all. Each step then goes its usual way, but for its own request."""
        first = self._decision(steps[0])
        kind, connected = first.kind, self._connections[first.block]
        assert has(kind, WritesTogether)
        left = [s for s in steps if s not in self._written]
        writes = {step: self._write(step) for step in left if step.verb != "delete"}
        going = {step: self._decision(step) for step in left if step not in writes}
        intents = [records.announced(self._decision(s), w.fields) for s, w in writes.items()]
        intents += (records.intent(records.before_delete(d), "delete") for d in going.values())
        gone = [decision.live for decision in going.values() if decision.live]
        for pause in PAUSES if len(left) > 1 else ():
            self._ledger.write(connected.target, (r for r in intents if not r.inline))
            try:
                raws = yield from kind.write_together(
                    connected.cloud, [*writes.values()], gone, self.graphs[first.block]
                )
            except TemporaryError as error:
                self._maybe_made.update(w.address for w in writes.values())
                yield Pause(error.delay or pause, str(error))
                continue
            except PermanentError:
                break  # each is tried singly, so that only the culprit fails
            self._written |= dict.fromkeys(going) | dict(zip(writes, raws, strict=True))
            break
        return {step: self.work([step]) for step in steps}

    def announce(self, step: Step) -> None:
        """Called once a step is ready, so that its intent is saved with those of the others."""
        decision = self._decision(step)
        if step.verb not in ("create", "update") or decision.inline or decision.duplicate:
            return
        if records.is_announced_late(decision):
            record = records.announced(decision, self.fields(decision))
            self._ledger.announce(self._connections[decision.block].target, [record])

    def _write(self, step: Step, tree: _Tree | None = None) -> Write[Any]:
        decision = self._decision(step)
        written = decision.entry.fields if decision.entry else {}
        fields = self.fields(decision, tree)
        if decision.unchecked:
            for _, mistake in hooks.mistakes(decision.kind, fields, self.graphs[decision.block]):
                raise PermanentError(mistake)
        return Write(
            decision.kind.resource,
            decision.address,
            fields,
            None if decision.inline or decision.markless else decision.mark,
            self.graphs[decision.block],
            frozenset(decision.changed),
            {name: self._plan.expanded.named(value) for name, value in written.items()},
            frozenset([*decision.lists, *(decision.inherited.keys() & decision.kind.parts.keys())]),
            _dropped(decision),
            report=lambda text: self._report(step, text),
        )

    def _record(self, decision: Decision, *put: Record, drop: bool = False) -> None:
        """A duplicate's address, and so its record, belongs to the object that stays."""
        if not decision.duplicate:
            former = [decision.record.address] if decision.record else []
            dropped = [*former, decision.address] if drop else former
            self._ledger.write(self._connections[decision.block].target, put, dropped)

    def _create(self, steps: list[Step]) -> Work:
        first = self._decision(steps[0])
        kind, connected = first.kind, self._connections[first.block]
        writes = {step: self._write(step) for step in steps}
        intended = {
            write.address: records.record_of(self._decision(step), write.fields, None, write.fields)
            for step, write in writes.items()
        }
        decisions = {write.address: self._decision(step) for step, write in writes.items()}
        made = {
            w.address: kind.read(raw) for s, w in writes.items() if (raw := self._written.get(s))
        }

        def request(batch: list[Write[Any]]) -> Waiting[Sequence[Raw]]:
            if steps[0].branches:
                return [self._create_tree(steps[0], batch[0])]
            return (yield from hooks.create(kind, connected.cloud, batch))

        try:
            yield from self._send(connected, request, [*writes.values()], decisions, intended, made)
        except PermanentError as error:
            unmade = [d for address, d in decisions.items() if address not in made]
            kept = (record for d in unmade for record in records.after_rejection(d))
            self._ledger.write(connected.target, kept, (d.address for d in unmade))
            if len(steps) == 1 and (names := first.inherited.keys() - kind.parts.keys()):
                advice = (
                    f"The request kept the old object's {', '.join(sorted(names))}. "
                    "To use other values, set them in the file."
                )
                error.args = (f"{error}. {advice}",)
            if len(steps) == 1:
                raise
        known = [replace(intended[a], id=live.id, place=live.place) for a, live in made.items()]
        early = (decisions[address] for address in made if decisions[address].creates_first)
        former = [decision.record.address for decision in early if decision.record]
        self._ledger.write(connected.target, (r for r in known if not r.inline), [*made, *former])
        for step, write in writes.items():
            self._amend(step, resent=intended[write.address].resent)
        # What a rejected batch left unmade is tried singly, so that only the culprit fails.
        return {
            step: self._finish(step, write, made[write.address])
            if write.address in made
            else self._create([step])
            for step, write in writes.items()
        }

    def _create_tree(self, root: Step, write: Write[Any]) -> Raw:
        kind, connected = self._decision(root).kind, self._connections[self._decision(root).block]
        assert has(kind, CreatesTree)
        decisions = {step: self._decision(step) for step in root.branches}
        unmade = {write.address, *(decision.address for decision in decisions.values())}
        tree, writes = _Tree(unmade, write.graph.copy()), {}
        tree.graph.put(Node(self._decision(root).kind.name, self._decision(root).id, write.fields))
        for step, decision in decisions.items():
            writes[step] = self._write(step, tree)
            tree.graph.put(Node(decision.kind.name, decision.id, writes[step].fields))
        own = {step: decision for step, decision in decisions.items() if not decision.inline}
        intents = (records.announced(d, writes[step].fields) for step, d in own.items())
        self._ledger.write(connected.target, intents)
        try:
            raw, made = kind.create_tree(connected.cloud, write, [*writes.values()])
        except TemporaryError:
            self._maybe_made |= unmade - {write.address}
            raise
        except PermanentError:
            if not self._maybe_made & unmade:
                kept = (record for d in own.values() for record in records.after_rejection(d))
                self._ledger.write(connected.target, kept, (d.address for d in own.values()))
            raise
        self._written |= {step: made[w.address] for step, w in writes.items() if w.address in made}
        return raw

    def _send(
        self,
        connected: ConnectedTarget,
        request: Callable[[list[Write[Any]]], Waiting[Sequence[Raw]]],
        writes: list[Write[Any]],
        decisions: Mapping[str, Decision],
        intended: dict[str, Record],
        made: dict[str, Live],
    ) -> Waiting[None]:
        """Fill `made`. No request is sent again before looking for what the last one made."""
        kind = decisions[writes[0].address].kind
        older = {id for d in decisions.values() for id in (*d.deposed, *d.copies)}

        def missing() -> list[Write[Any]]:
            return [write for write in writes if write.address not in made]

        def look() -> None:
            listed = [] if kind.tracking.always_exists else connected.listed(kind)
            listed = [live for live in listed if live.id not in older]
            for write in missing():
                if live := next((each for each in listed if _made_by(kind, write, each)), None):
                    made[write.address] = live
                    self._found.add(write.address)

        def search() -> Waiting[list[Write[Any]]]:
            try:
                yield from _with_retries(look)
            except PermanentError as error:  # no rejection of the create, so its intent must stay
                raise TemporaryError(f"cannot tell whether it was made: {error}") from None
            return missing()

        if any(write.address in self._maybe_made for write in missing()):
            yield from search()
        for tries, pause in enumerate([*PAUSES, None]):
            if not (batch := missing()):
                return
            intents = (
                records.before_create(decisions[w.address], intended[w.address]) for w in batch
            )
            self._ledger.write(connected.target, intents)
            try:
                for write, raw in zip(batch, (yield from request(batch)), strict=True):
                    made[write.address] = kind.read(raw)
            except TemporaryError as error:
                if pause is None:
                    raise
                deadline = time.monotonic() + (settle_seconds() if error.unanswered else 0)
                yield Pause(error.delay or pause, str(error))
                while (yield from search()) and time.monotonic() < deadline:
                    yield Pause(1, "no answer yet; looking for what the request made")
                intended |= {
                    w.address: replace(intended[w.address], resent=True) for w in missing()
                }
            except PermanentError:
                # An earlier try may have landed, and an equal part of our own is the same part.
                resent = any(intended[write.address].resent for write in batch)
                is_ours = bool(tries or resent or decisions[batch[0].address].inline)
                if is_ours or not kind.marked:
                    yield from search()
                found = made.keys() & {write.address for write in batch}
                for address in found:
                    if not (is_ours or self._is_shared(connected, made[address])):
                        del made[address]
                if found and len(batch) == 1 and missing():
                    raise PermanentError(
                        f"somebody has made an identical {kind.noun} since the plan. Plan again."
                    ) from None
                if missing():
                    raise

    def _finish(self, step: Step, write: Write[Any], live: Live) -> Work:
        kind, cloud = self._decision(step).kind, self._connections[self._decision(step).block].cloud
        raw = self._written.get(step) or (
            yield from self._retrying(
                step, live, lambda fresh: kind.finish(cloud, write, fresh.raw)
            )
        )
        if write.address in self._found:
            raw = yield from self._catch_up(step, write, kind.read(raw))
        self._read_back(step, write, raw, write.fields)
        return None

    def _catch_up(self, step: Step, write: Write[Any], live: Live) -> Waiting[Raw]:
        """What was found after a lost answer may be half made, as a router without its gateway."""
        kind, cloud = self._decision(step).kind, self._connections[self._decision(step).block].cloud
        if not _differences(kind, write, live).changed:
            return live.raw
        yield Pause(2, "its request may still be under way")
        live = kind.read(
            (yield from _with_retries(partial(hooks.refresh, kind, cloud, live))) or live.raw
        )
        diff = _differences(kind, write, live)
        if not diff.changed or replaces(kind, diff):
            return live.raw
        rest = replace(write, changed=frozenset(diff.changed))
        raw: Raw = yield from self._retrying(
            step, live, lambda fresh: kind.update(cloud, rest, fresh)
        )
        return raw

    def _update(self, step: Step) -> Work:
        decision = self._decision(step)
        kind, cloud = decision.kind, self._connections[decision.block].cloud
        live = self.graphs[decision.block].get(kind.name, decision.id)
        assert isinstance(live, Live)
        if step.verb == "detach":
            yield from self._detach(step, live)
            return None
        write = self._write(step)
        for name, (_, after) in decision.changed.items():
            if name in write.fields and kind.fields[name].is_map and isinstance(after, dict):
                write.fields[name] = dict.fromkeys(after) | write.fields[name]
        if not decision.inline:
            self._record(
                decision, records.intent(records.in_doubt(decision, write.fields, live), "update")
            )
        if decision.bears_mark or write.changed - {MARK}:
            raw = self._written.get(step) or (
                yield from self._retrying(
                    step, live, lambda fresh: kind.update(cloud, write, fresh)
                )
            )
            live = self._read_back(step, write, raw, write.changed)
        if decision.manages and not decision.inline:
            self._record(decision, records.record_of(decision, write.fields, live, write.changed))
        else:
            self._record(decision, *records.between(decision), drop=True)
        return None

    def _detach(self, step: Step, live: Live) -> Waiting[None]:
        decision = self._decision(step)
        kind, cloud = decision.kind, self._connections[decision.block].cloud
        graph = self.graphs[decision.block]
        mark, lost = live.mark or decision.mark, step.lost | _dropped(decision)
        write = Write(
            kind.resource, decision.address, decision.fields, mark, graph, step.fields, lost=lost
        )
        record = replace(
            records.in_doubt(decision, decision.fields, live), detached=sorted(step.fields)
        )
        self._record(decision, records.intent(record, "detach"))
        self._amend(step, record=record)

        def detach(fresh: Live) -> Raw | Waiting[Raw]:
            return kind.update(
                cloud, replace(write, fields=hooks.detached(kind, write, fresh)), fresh
            )

        graph.put(kind.read((yield from self._retrying(step, live, detach))))

    def _reattach(self, step: Step) -> Work:
        """The record goes on saying that it is detached, so the next plan sets these fields."""
        decision = self._decision(step)
        kind, cloud = decision.kind, self._connections[decision.block].cloud
        graph = self.graphs[decision.block]
        live = graph.get(kind.name, decision.id)
        assert isinstance(live, Live)
        write = Write(
            kind.resource, decision.address, decision.fields, live.mark, graph, step.fields
        )
        raw = yield from self._retrying(step, live, lambda fresh: kind.update(cloud, write, fresh))
        graph.put(kind.read(raw))
        return None

    def _delete(self, step: Step) -> Work:
        decision = self._decision(step)
        kind, live, cloud = decision.kind, decision.live, self._connections[decision.block].cloud
        assert live
        if decision.creates_first:  # the record is the new object's by now
            decision = replace(decision, duplicate=True)
        record = records.before_delete(decision)
        doubtful = replace(record, inherited=decision.inherited)
        self._record(decision, records.intent(doubtful, "delete"))

        def delete(fresh: Live) -> Waiting[None] | None:
            own = {
                name: {k: v for k, v in (value or {}).items() if k in record.keys.get(name, ())}
                for name, value in fresh.fields.items()
                if name in kind.fields and kind.fields[name].is_map
            }
            if decision.makes and not decision.creates_first and has(kind, Stashes):
                kind.stash(cloud, decision.fields)
            return kind.delete(cloud, replace(fresh, fields=fresh.fields | own))

        try:
            if not (step in self._written or self._stays_for_others(decision, live)):
                yield from self._retrying(step, live, delete, gone_is_done=True)
        except DeferredError as error:
            if self._plan.destroying or decision.block not in self._plan.expanded.blocks:
                raise
            self._report(step, f"{error}. A later apply deletes it.")
        except PermanentError:
            self._record(decision, *([] if record.inline else [doubtful]), drop=True)
            raise
        self._record(decision, *records.between(decision), drop=True)
        self.graphs[decision.block].remove(live.kind, live.id)
        if self.lives.get(decision.address) is live:
            del self.lives[decision.address]
        return None

    def _stays_for_others(self, decision: Decision, live: Live) -> bool:
        if is_instance_id(self._plan.expanded.name):
            return not decision.inline and self._is_shared(self._connections[decision.block], live)
        return decision.shared

    def _is_shared(self, connected: ConnectedTarget, live: Live) -> bool:
        """Asked after the intent is recorded, so that of two last users, one deletes it."""
        kind, stack = connected.provider.kinds[live.kind], self._plan.expanded.name
        if kind.marked or not is_instance_id(stack):
            return False
        claims = self._ledger.claims(connected.target, [live.kind])
        by_id = claims.get((live.kind, live.id), ())
        being_made = claims.get((live.kind, kind.identity(live.fields)), ())
        return any(c.stack != stack and is_instance_id(c.stack) for c in [*by_id, *being_made])

    def _refresh(self, step: Step) -> Work:
        decision = self._decision(step)
        cloud, live = self._connections[decision.block].cloud, self.lives[decision.address]
        if raw := (yield from _with_retries(lambda: hooks.refresh(decision.kind, cloud, live))):
            self.lives[decision.address] = decision.kind.read(raw)
        return None

    def _conclude(self, step: Step) -> Work:
        decision = self._decision(step)
        cloud = self._connections[decision.block].cloud
        yield from _with_retries(lambda: hooks.drop_stash(decision.kind, cloud, decision.inherited))
        fields, live = self.fields(decision), self.lives[decision.address]
        written = fields if decision.makes else decision.changed
        record = records.record_of(decision, fields, live, written)
        self._record(decision, replace(record, unfinished=False, inherited={}, owed=[]))
        return None

    def _retrying(
        self,
        step: Step,
        live: Live,
        attempt: Callable[[Live], Any],
        gone_is_done: bool = False,
    ) -> Waiting[Any]:
        """Each try after the first starts from the object as it is by then."""
        kind, cloud = self._decision(step).kind, self._connections[self._decision(step).block].cloud
        for pause in PAUSES:
            try:
                return (yield from waiting(attempt(live)))
            except TemporaryError as error:
                yield Pause(error.delay or pause, str(error))
            raw = yield from _with_retries(partial(hooks.refresh, kind, cloud, live))
            if raw is None and gone_is_done:
                return None
            if raw is None:
                raise PermanentError(f"the {kind.noun} {live.id} was deleted meanwhile")
            live = kind.read(raw)
        return (yield from waiting(attempt(live)))

    def _read_back(self, step: Step, write: Write[Any], raw: Raw, written: Any) -> Live:
        """Some writes succeed and change nothing."""
        decision = self._decision(step)
        kind, live = decision.kind, decision.kind.read(raw)
        if secrets := kind.secrets(live):
            self._plan.expanded.mask.add(secrets)
        for block in self._plan.expanded.blocks_that_see(decision.block, kind):
            self.graphs[block].put(live)
        if decision.manages:
            self.lives[decision.address] = live
        differing = _differences(kind, write, live).changed
        ignored = [f"{n} is {differing[n][0]!r}" for n in differing if n in written]
        if decision.bears_mark and live.mark != write.mark:
            ignored.append("did not store the ownership mark")
        if ignored:
            raise PermanentError(f"the cloud accepted the request, but {', and '.join(ignored)}")
        return live


def _differences(kind: AnyKind, write: Write[Any], live: Live) -> Diff:
    readable = {n: v for n, v in write.fields.items() if not kind.fields[n].has(Sensitive)}
    return compare(kind, readable, live, None, write.graph)


def _made_by(kind: AnyKind, write: Write[Any], live: Live) -> bool:
    if kind.marked:
        return live.mark == write.mark
    return kind.identity(live.fields) == kind.identity(write.fields)


def _dropped(decision: Decision) -> frozenset[str]:
    return frozenset(id for name in decision.kind.additive for id in decision.dropped(name))


def _with_retries(read: Callable[[], T]) -> Waiting[T]:
    for pause in PAUSES:
        try:
            return read()
        except TemporaryError as error:
            yield Pause(error.delay or pause, str(error))
    return read()
