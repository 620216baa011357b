"""Where an instance's stack meets its clouds."""

import socket
import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Protocol

from trueup.engine.apply.execute import StepEvent
from trueup.engine.expand.stack import ExpandedStack
from trueup.engine.plan.plan import Plan
from trueup.engine.plan.steps import Step
from trueup.engine.state import state_of
from trueup.model.errors import Problem, ProblemsError, TrueupError
from trueup.model.mark import is_instance_id
from trueup.model.spec import StackSpec
from trueup.provider.connection import Access, installed
from trueup.services.catalog.attributes import scalars
from trueup.stacks.record.applier import Applier
from trueup.stacks.record.content import ManagingServer
from trueup.stacks.record.lease import HeldError
from trueup.stacks.run import Consent, Run, check_allowed, open_run
from trueup.store.database import Database
from trueup.store.installation import installation_id
from trueup.store.ledger import SqlLedger
from trueup.store.locks import BusyError

Watch = Callable[[list[Step], threading.Event], AbstractContextManager[Callable[[StepEvent], None]]]


class Begin(Protocol):
    def __call__(self, kept: set[str], made: Collection[str] = ()) -> None:
        """Called before the first write.

        `kept` are the values on the objects that will be kept, not deleted. `made` are the
        addresses that get their first object.
        """


class StoppedError(TrueupError):
    """The work was asked to stop. The instance stays as it is, for the next reconcile."""


@dataclass(frozen=True)
class Deployed:
    outputs: dict[str, Any] = field(default_factory=dict)
    resources: dict[str, Any] = field(default_factory=dict)
    real: bool = True
    """False where no cloud was reached, so that there is nothing to verify."""


@dataclass(frozen=True)
class Deployer:
    database: Database
    access: Access = field(default_factory=Access)
    watch: Watch = lambda steps, stop: nullcontext(lambda event: None)
    tell: Callable[[str], None] = lambda text: None

    is_real: ClassVar[bool] = True
    """Whether it reaches clouds."""

    def plan(self, spec: StackSpec, destroying: bool = False) -> Plan:
        expanded = ExpandedStack(spec, installed())
        applier = self.applier(expanded.name, may_claim=not destroying)
        with self._open(expanded, applier, writing=False) as run:
            return run.plan(destroying)

    def deploy(
        self,
        spec: StackSpec,
        destroying: bool,
        consent: Consent,
        begin: Begin,
        stop: threading.Event,
    ) -> Deployed:
        """RefusedError means that nothing was written."""
        with self.writing(ExpandedStack(spec, installed()), stop, may_claim=not destroying) as run:
            plan = run.plan(destroying)
            check_allowed(plan, consent)
            kept = [d.live.fields for d in plan.removals if d.action == "forget" and d.live]
            made = [change.address for change in plan.changes if change.action == "create"]
            begin({str(value) for value in scalars(kept)}, made)
            deployed = self.carry_out(run, plan, consent, stop)
        return Deployed() if destroying else deployed

    def check_destroy(self, spec: StackSpec, consent: Consent, with_family: bool) -> None:
        """Raises what a destroy would raise before its first write, and writes nothing."""
        plan = self.plan(spec, destroying=True)
        check_allowed(once_unused(plan) if with_family else plan, consent)

    def carry_out(self, run: Run, plan: Plan, consent: Consent, stop: threading.Event) -> Deployed:
        with self.watch(plan.steps, stop) as listener:
            outcome = run.apply(plan, consent, listener, stop)
        if outcome.failed:
            raise ProblemsError(
                *(
                    Problem(why, None, step.decision.subject if step.decision else None)
                    for step, why in outcome.failed.items()
                )
            )
        if not outcome.complete:
            raise StoppedError
        found = state_of(plan, outcome.lives)
        wanted = {a: facts for a, facts in found.resources.items() if a in run.expanded.entries}
        return Deployed(found.outputs, wanted)

    @contextmanager
    def writing(
        self, expanded: ExpandedStack, stop: threading.Event, may_claim: bool = False
    ) -> Iterator[Run]:
        """Waits for a preview of an instance, or for a person's run of a stack, to end."""
        applier = self.applier(expanded.name, may_claim)
        with ExitStack() as closing:
            while True:
                try:
                    run = closing.enter_context(self._open(expanded, applier, writing=True))
                    break
                except (BusyError, HeldError) as error:
                    if stop.wait(0.2 if isinstance(error, BusyError) else 5):
                        raise StoppedError from None
            yield run

    def applier(self, stack: str, may_claim: bool = False) -> Applier:
        """A stack that is not an instance's is one that this server manages."""
        if is_instance_id(stack):
            return Applier()
        name = f"the trueup server on {socket.gethostname()}"
        server = ManagingServer(installation_id(self.database), name)
        return Applier(server=server, may_claim=may_claim, shares_database=True)

    def let_go(self, stack: str) -> None:
        """Have a stack's record say that this server no longer manages it."""
        ours = self.applier(stack).server
        blocks = {each.block: each.settings for each in SqlLedger(self.database, stack).targets()}
        expanded = ExpandedStack(StackSpec(stack, blocks=blocks), installed())
        applier = Applier(take_from=ours.id if ours else None, shares_database=True)
        with self._open(expanded, applier, writing=True) as run:
            assert run.recorder
            run.recorder.leave_server()

    def _open(
        self, expanded: ExpandedStack, applier: Applier, writing: bool
    ) -> AbstractContextManager[Run]:
        return open_run(
            expanded, self.database, self.access, writing=writing, applier=applier, tell=self.tell
        )


def shown_changes(plan: Plan, deployed: Collection[str]) -> list[dict[str, Any]]:
    """As JSON. To make again what was `deployed` and held data is to replace what is `lost`."""
    made = (each for each in plan.decisions.values() if each.action == "create")
    lost = {each.address for each in made if each.kind.data and each.address in deployed}
    return [c.as_json() | ({"lost": True} if c.address in lost else {}) for c in plan.changes]


def once_unused(plan: Plan) -> Plan:
    """Without refusals to delete what is in use, as it may be by a child that goes first."""
    protected = {address for address, o in plan.ownership.by_address.items() if o.mark.protect}
    going = {decision.subject for decision in plan.removals} - protected
    return replace(plan, refusals=[each for each in plan.refusals if each.address not in going])
