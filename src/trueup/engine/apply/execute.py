"""Running a plan's steps on a thread pool. A failure stops only what depends on it.

What was detached for an update or a delete that then fails is attached again.
"""

import heapq
import itertools
import queue
import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, Literal

from trueup.engine import hooks
from trueup.engine.apply.local import LocalSteps, timeout_of
from trueup.engine.apply.poller import Poller, Subject, Waiter
from trueup.engine.apply.put_back import put_back
from trueup.engine.apply.ready import Ready
from trueup.engine.apply.writes import Work, Writer
from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.decision import Decision
from trueup.engine.plan.plan import Plan
from trueup.engine.plan.steps import Edge, Step
from trueup.model.bugs import log_bug
from trueup.model.errors import PermanentError, TemporaryError, TrueupError
from trueup.model.graph import Live, Node
from trueup.model.ledger import Ledger
from trueup.model.values import clock
from trueup.provider import abilities
from trueup.provider.abilities import has
from trueup.provider.errors import RejectedError
from trueup.provider.writes import Pause, Until

WORKERS = 8
TICK = 0.2


@dataclass(frozen=True)
class StepEvent:
    step: Step
    state: Literal["started", "waiting", "done", "failed", "skipped", "stopping"]
    detail: str = ""


@dataclass
class Outcome:
    lives: Mapping[str, Live]
    done: list[Step] = field(default_factory=list)
    failed: dict[Step, str] = field(default_factory=dict)
    skipped: list[Step] = field(default_factory=list)
    """Not started, because of a failure or a request to stop."""
    rejected: bool = False
    """The cloud refused a request, and would refuse the same one again."""

    @property
    def complete(self) -> bool:
        return not (self.failed or self.skipped)


def execute(
    plan: Plan,
    connections: Mapping[str, ConnectedTarget],
    ledger: Ledger,
    listener: Callable[[StepEvent], None] = lambda event: None,
    stop: threading.Event | None = None,
) -> Outcome:
    """Follows `records.prepare`. Once `stop` is set, running steps finish and no other starts."""
    # The spare threads are for polls, which must not queue behind writes.
    with ThreadPoolExecutor(WORKERS * 2) as pool:
        return _Run(plan, connections, ledger, listener, stop or threading.Event(), pool).run()


@dataclass(eq=False)
class _Task:
    """Some steps, and the generator that does them."""

    steps: list[Step]
    work: Work
    timeout: float
    started: float = field(default_factory=time.monotonic)
    awaited: str = ""
    reply: Any = None


class _Run:
    """All but `_advance` and the polls happen on the calling thread, so nothing here is locked."""

    def __init__(
        self,
        plan: Plan,
        connections: Mapping[str, ConnectedTarget],
        ledger: Ledger,
        listener: Callable[[StepEvent], None],
        stop: threading.Event,
        pool: ThreadPoolExecutor,
    ) -> None:
        self._plan, self._connections, self._pool = plan, connections, pool
        self._listener, self._stop = listener, stop
        self._mask = plan.expanded.mask
        self._inbox: queue.SimpleQueue[Callable[[], None]] = queue.SimpleQueue()
        self._writer = Writer(plan, connections, ledger, self._report)
        self._local = LocalSteps(plan, connections, ledger, self._writer)
        self._outcome = Outcome(self._writer.lives)
        self._blockers: dict[Step, int] = {}
        self._followers: defaultdict[Step, list[Step]] = defaultdict(list)
        self._doomed: set[Step] = set()
        self._held_back: set[Step] = set()
        """They follow a failed update, so all that they refer to is still there."""
        self._taken_off: set[Decision] = set()
        self._unblocked = deque[Step]()
        self._ready = Ready([])
        self._lock_queues: dict[Hashable, deque[Step]] = {}
        self._lock_of: dict[Step, Hashable] = {}
        self._joinable: dict[Step, Hashable] = {}
        """Steps with the same value can be written in one call."""
        self._resumable: deque[_Task] = deque()
        self._sleeping: list[tuple[float, int, _Task]] = []
        self._tickets = itertools.count()
        self._poller: Poller[_Task] = Poller()
        self._writing = self._polling = 0

    def run(self) -> Outcome:
        self._run(self._plan.steps)
        if self._outcome.failed and not self._stop.is_set():
            self._run(put_back(self._plan, self._outcome.done, self._writer.graphs))
        return self._outcome

    def _run(self, steps: list[Step]) -> None:
        for step in steps:
            self._blockers[step] = len(step.after)
            for other in step.after:
                self._followers[other].append(step)
        self._unblocked += (step for step in steps if not step.after)
        self._ready = Ready(steps)
        stopping = False
        while True:
            if self._stop.is_set() and not stopping:
                stopping = True
                self._listener(StepEvent(Step("join"), "stopping"))
            self._admit()
            self._dispatch()
            if self._unblocked:
                continue
            if not (self._writing or self._polling or self._sleeping or self._poller):
                break
            try:
                self._inbox.get(timeout=self._poll_due())()
                while True:  # the more that is ready together, the fuller the batches
                    self._inbox.get_nowait()()
            except queue.Empty:
                pass
        self._outcome.skipped += (step for step in self._blockers if step.writes)

    def _tell(self, step: Step, state: Any, detail: str = "") -> None:
        if step.writes or state == "failed":
            self._listener(StepEvent(step, state, self._mask(detail)))

    def _report(self, step: Step, text: str) -> None:
        self._inbox.put(lambda: self._tell(step, "waiting", text))

    # Which steps may start

    def _admit(self) -> None:
        while self._unblocked:
            step = self._unblocked.popleft()
            puts_back = step.decision in self._taken_off
            if step in self._doomed or (step in self._held_back and not puts_back):
                self._outcome.skipped += [step] if step.writes else []
                self._tell(step, "skipped")
                self._end(step, succeeded=False)
            elif step.verb == "join" or step.decision is None:
                self._end(step, succeeded=True)
            else:
                try:
                    self._queue(step)
                except Exception as error:
                    self._fail([step], error)

    def _queue(self, step: Step) -> None:
        decision = step.decision
        assert decision
        creates = step.verb == "create"
        fields = self._writer.fields(decision) if creates else {}
        kind, graph = decision.kind, self._writer.graphs[decision.block]
        node = Node(kind.name, decision.id, fields) if creates else decision.live
        lock = kind.schedule.lock(node, graph) if kind.schedule.lock and node else None
        if lock is not None and not step.is_local and step not in self._lock_of:
            lock = self._lock_of[step] = (decision.block, lock)
            if node and kind.owner and self._writer.can_join(step):
                self._joinable[step] = (kind.name, node.fields[kind.owner.name])
            if lock in self._lock_queues:
                self._lock_queues[lock].append(step)
                return
            self._lock_queues[lock] = deque()
        self._writer.announce(step)
        batch = kind.batch_key(fields) if creates and has(kind, abilities.BulkCreates) else None
        key = step if batch is None else (decision.block, decision.kind.name, batch)
        self._ready.add(step, key)

    def _end(self, step: Step, succeeded: bool) -> None:
        del self._blockers[step]
        if lock := self._lock_of.pop(step, None):
            if self._lock_queues[lock]:
                self._unblocked.append(self._lock_queues[lock].popleft())
            else:
                del self._lock_queues[lock]
        if succeeded and step.decision and _takes_off(step, step.decision):
            self._taken_off.add(step.decision)
        in_place = step not in self._doomed and (
            step.is_local or step.verb in ("update", "refresh", "join")
        )
        hinders = not succeeded or step in self._held_back
        for follower in self._followers[step]:
            if hinders and follower.after[step] is not Edge.SEQUENCE:
                (self._held_back if in_place or succeeded else self._doomed).add(follower)
            self._blockers[follower] -= 1
            if not self._blockers[follower]:
                self._unblocked.append(follower)

    def _fail(self, steps: list[Step], error: BaseException) -> None:
        log_bug(error, "a step of the plan", self._mask)
        message = str(error) if isinstance(error, TrueupError) else f"internal error: {error!r}"
        self._outcome.rejected |= isinstance(error, RejectedError)
        for step in steps:
            self._outcome.failed[step] = self._mask(message)
            self._tell(step, "failed", message)
            self._end(step, succeeded=False)

    # Running them

    def _dispatch(self) -> None:
        while self._sleeping and self._sleeping[0][0] <= time.monotonic():
            self._resumable.append(heapq.heappop(self._sleeping)[2])
        while self._writing < WORKERS and (task := self._next_task()):
            self._writing += 1
            self._submit(_advance, task, then=lambda future, t=task: self._advanced(t, future))

    def _next_task(self) -> _Task | None:
        if self._resumable:
            return self._resumable.popleft()
        if not self._ready or self._stop.is_set():
            return None
        steps = self._ready.take()
        steps += self._companions(steps[0])
        for step in steps:
            self._tell(step, "started")
        work = self._local.work(steps[0]) if steps[0].is_local else self._writer.work(steps)
        return _Task(steps, work, max(map(timeout_of, steps)))

    def _companions(self, step: Step) -> list[Step]:
        """Take the steps that can go with this one out of the queue for its lock."""
        if (key := self._joinable.get(step)) is None:
            return []
        waiting = self._lock_queues[self._lock_of[step]]
        companions = [other for other in waiting if self._joinable.get(other) == key]
        for other in companions:
            waiting.remove(other)
            del self._lock_of[other]
        return companions

    def _submit(
        self, function: Callable[..., Any], *arguments: Any, then: Callable[..., None]
    ) -> None:
        future = self._pool.submit(function, *arguments)
        future.add_done_callback(lambda _: self._inbox.put(lambda: then(future)))

    def _advanced(self, task: _Task, future: Future[Any]) -> None:
        self._writing -= 1
        if error := future.exception():
            self._fail(task.steps, error)
        elif isinstance(result := future.result(), Until):
            assert task.steps[0].decision
            self._poller.add((task.steps[0].decision.block, result.kind), Waiter(task, result))
        elif isinstance(result, Pause):
            if self._goes_on_waiting(task, result.why):
                wake = time.monotonic() + result.seconds
                heapq.heappush(self._sleeping, (wake, next(self._tickets), task))
        elif result:
            self._resumable += (
                _Task([s], w, timeout_of(s), task.started) for s, w in result.items()
            )
        else:
            for step in task.steps:
                self._outcome.done += [step] if step.writes else []
                self._tell(step, "done")
                self._end(step, succeeded=True)

    def _goes_on_waiting(self, task: _Task, awaited: str) -> bool:
        if time.monotonic() - task.started > task.timeout:
            message = f"timed out after {clock(task.timeout)}: {awaited}"
            self._fail(task.steps, PermanentError(message))
            return False
        if awaited != task.awaited:
            for step in task.steps:
                self._tell(step, "waiting", awaited)
        task.awaited = awaited
        return True

    # Waiting

    def _poll_due(self) -> float:
        """Start the polls that are due. Returns how long there is nothing else to do."""
        now = time.monotonic()
        times = [now + TICK, *(wake for wake, _, _ in self._sleeping[:1])]
        for subject, due in self._poller.due(busy=self._writing >= WORKERS).items():
            if due > now:
                times.append(due)
                continue
            waiters, connected = self._poller.start(subject), self._connections[subject[0]]
            ids = list({waiter.until.id: None for waiter in waiters})
            self._polling += 1
            self._submit(
                hooks.poll,
                connected.provider.kinds[subject[1]],
                connected.cloud,
                ids,
                then=lambda future, s=subject, w=waiters: self._polled(s, w, future),
            )
        return max(0.0, min(times) - now)

    def _polled(self, subject: Subject, waiters: list[Waiter[_Task]], future: Future[Any]) -> None:
        self._polling -= 1
        self._poller.end(subject)
        for waiter in waiters:
            task = waiter.task
            try:
                task.reply = future.result()[waiter.until.id]
                awaited = waiter.until.pending(task.reply)
            except TemporaryError as error:
                awaited = str(error)
            except Exception as error:
                self._fail(task.steps, error)
                continue
            if awaited is None:
                self._resumable.append(task)
            elif self._goes_on_waiting(task, awaited):
                self._poller.add(subject, waiter)


def _advance(task: _Task) -> Until | Pause | Mapping[Step, Work] | None:
    reply, task.reply = task.reply, None
    try:
        return task.work.send(reply)
    except StopIteration as end:
        rest: Mapping[Step, Work] | None = end.value
        return rest


def _takes_off(step: Step, decision: Decision) -> bool:
    """Whether it lets go of something only so that another step can be done."""
    is_part = decision.kind.owner is not None and decision.action == "replace"
    return step.verb == "detach" or (step.verb == "delete" and is_part)
