"""One run of a stack: connected to its clouds, with its ledger."""

import threading
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.observe.clouds import observe, observe_settled, snapshots_of
from trueup.engine.observe.target import ConnectedTarget
from trueup.engine.plan.online import plan_from
from trueup.engine.plan.plan import Decided, Plan, decide
from trueup.engine.plan.preflight import preflight
from trueup.engine.state import StackState, state_of
from trueup.model.address import matches
from trueup.model.advice import Advice
from trueup.model.errors import InputError, Problem, RefusedError
from trueup.model.ledger import Ledger, Target
from trueup.model.mark import is_instance_id
from trueup.provider.connection import Access
from trueup.stacks.connect import connect_instance, connect_stack, connector
from trueup.stacks.record.applier import Applier
from trueup.stacks.record.claims import outputs_of
from trueup.stacks.record.ledger import RecordLedger
from trueup.stacks.record.local import LocalState, opened
from trueup.stacks.record.recorder import Recorder
from trueup.stacks.rehearsal import for_rehearsal
from trueup.store.default import DefaultDatabase

if TYPE_CHECKING:
    from trueup.engine.apply.execute import Outcome, StepEvent
    from trueup.store.database import Database


@dataclass(frozen=True)
class Consent:
    """To the loss of data: all of it, or that at some addresses, in which `*` matches any text."""

    everything: bool = False
    addresses: Collection[str] = ()

    def covers(self, address: str) -> bool:
        return self.everything or any(matches(each, address) for each in self.addresses)


@dataclass(frozen=True)
class Run:
    expanded: ExpandedStack
    connections: dict[str, ConnectedTarget]
    ledger: Ledger
    tell: Callable[[str], None]
    recorder: Recorder | None = None
    """None for an instance of a service, which has no record."""
    notes: Sequence[Problem] = ()
    """Every plan of this run has them."""

    @property
    def targets(self) -> list[Target]:
        return [connected.target for connected in self.connections.values()]

    def plan(
        self,
        destroying: bool = False,
        targets: Collection[str] | None = None,
        replacing: Collection[str] = (),
    ) -> Plan:
        """Writes nothing. Raises InputError with every mistake that the clouds bring to light."""
        readings = observe_settled(
            self.expanded, self.connections, self.ledger, destroying, self.tell
        )
        plan = plan_from(self.expanded, readings, destroying, targets, replacing)
        notes = [*self.notes, *plan.notes]
        refusals = [*plan.refusals, *preflight(plan, self.connections)]
        if self.recorder:
            notes[:0], refusals[:0] = self.recorder.notes(plan), self.recorder.refusals(plan)
        return replace(plan, notes=notes, refusals=refusals)

    def state_of(self) -> StackState:
        return state_of(self.decided())

    def decided(self, every_kind: bool = False) -> Decided:
        """Each address with its object, as the clouds have it at this moment."""
        if self.expanded.problems:
            raise InputError(*self.expanded.problems)
        readings = observe(self.expanded, self.connections, self.ledger, every_kind)
        return decide(self.expanded, snapshots_of(readings))

    def apply(
        self,
        plan: Plan,
        consent: Consent,
        listener: Callable[["StepEvent"], None] = lambda event: None,
        stop: threading.Event | None = None,
    ) -> "Outcome":
        from trueup.engine.apply import records  # late, so that a plan is spared the import
        from trueup.engine.apply.execute import execute

        check_allowed(plan, consent)
        records.prepare(plan, self.connections, self.ledger)
        stop = stop or threading.Event()

        def carry_out() -> "Outcome":
            return execute(plan, self.connections, self.ledger, listener, stop)

        return self.recorder.apply(plan, carry_out) if self.recorder else carry_out()


def check_allowed(plan: Plan, consent: Consent) -> None:
    """A missing consent is a refusal."""
    if plan.refusals:
        raise RefusedError(*plan.refusals)
    check_consent([change.address for change in plan.changes if change.data_loss], consent)


def check_consent(losses: Collection[str], consent: Consent) -> None:
    if lacking := [address for address in dict.fromkeys(losses) if not consent.covers(address)]:
        named = ", ".join(lacking[:10]) + (f" and {len(lacking) - 10} more" if lacking[10:] else "")
        advice = Advice.CONSENT_NEEDED
        raise RefusedError(f"Nothing was changed: data would be lost in {named}. {advice}")


@contextmanager
def open_run(
    expanded: ExpandedStack,
    database: "Database | DefaultDatabase",
    access: Access,
    *,
    writing: bool,
    applier: Applier | None = None,
    new_target: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Run]:
    """An instance is locked in the database at once, and a stack in its record by `apply`."""
    access = replace(access, writing=writing)
    with ExitStack() as closing:
        if is_instance_id(expanded.name):
            yield _rehearsed(
                _instance_run(expanded, opened(database), access, closing, tell), access
            )
            return
        ledger = RecordLedger(expanded.name, expanded.providers, LocalState(database), expanded.was)
        applier = applier or Applier()

        def gate(cloud: str) -> None:
            access.gate(cloud)
            ledger.check_lease()

        connect = connector(expanded, replace(access, gate=gate), closing)
        connections = connect_stack(expanded, ledger, connect, new_target)
        for home in ledger.every_home:
            if writing:
                home.wait_until_free(tell)
            if writing and home.record:
                applier.check(home.record)
        for connected in connections.values():
            ledger.migrate(connected.target)
        if expanded.uses_other_stacks:
            expanded = expanded.beside(outputs_of(ledger.neighbours()))
        recorder = Recorder(ledger, connections, applier)
        yield _rehearsed(Run(expanded, connections, ledger, tell, recorder), access)


def _rehearsed(run: Run, access: Access) -> Run:
    if access.run_hooks or not access.sandbox:
        return run
    expanded, notes = for_rehearsal(run.expanded)
    return replace(run, expanded=expanded, notes=notes)


def _instance_run(
    expanded: ExpandedStack,
    database: "Database",
    access: Access,
    closing: ExitStack,
    tell: Callable[[str], None],
) -> Run:
    from trueup.stacks.instance_ledger import InstanceLedger  # late, as it imports SQLAlchemy

    closing.enter_context(database.lock(f"stack '{expanded.name}'", shared=not access.writing))
    known = LocalState(database).targets(expanded.name)
    connections = connect_instance(expanded, known, connector(expanded, access, closing))
    ledger = InstanceLedger(database, expanded.name, connections.values())
    if expanded.uses_other_stacks:
        expanded = expanded.beside(outputs_of(ledger.stack_records()))
    return Run(expanded, connections, ledger, tell)
