"""Where an instance's stack meets its clouds."""

import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any

from trueup.engine.execute import Event
from trueup.engine.order import Step
from trueup.engine.outline import Outline
from trueup.engine.plan import Plan
from trueup.engine.standing import standing
from trueup.model.description import Description
from trueup.model.errors import Problem, ProblemsError, TrueupError
from trueup.model.provider import Access, installed
from trueup.services.catalog.attributes import scalars
from trueup.stacks.run import Consent, Run, check_allowed, open_run
from trueup.store.database import Database
from trueup.store.locks import BusyError

Watch = Callable[[list[Step], threading.Event], AbstractContextManager[Callable[[Event], None]]]
Begin = Callable[[set[str]], None]
"""Called before the first write, with the values on the objects that will be kept, not deleted."""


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

    def plan(self, description: Description, destroying: bool = False) -> Plan:
        outline = Outline(description, installed())
        with open_run(outline, self.database, self.access, writing=False, tell=self.tell) as run:
            return run.plan(destroying)

    def deploy(
        self,
        description: Description,
        destroying: bool,
        consent: Consent,
        begin: Begin,
        stop: threading.Event,
    ) -> Deployed:
        """RefusedError means that nothing was written."""
        with self.writing(Outline(description, installed()), stop) as run:
            plan = run.plan(destroying)
            check_allowed(plan, consent)
            kept = [d.live.fields for d in plan.state.leaving if d.action == "forget" and d.live]
            begin({str(value) for value in scalars(kept)})
            deployed = self.carry_out(run, plan, consent, stop)
        return Deployed() if destroying else deployed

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
        found = standing(plan.state, outcome.lives)
        wanted = {a: facts for a, facts in found.resources.items() if a in run.outline.entries}
        return Deployed(found.outputs, wanted)

    @contextmanager
    def writing(self, outline: Outline, stop: threading.Event) -> Iterator[Run]:
        """Only a preview can hold the stack's lock, and it soon ends."""
        with ExitStack() as closing:
            while True:
                opening = open_run(
                    outline, self.database, self.access, writing=True, tell=self.tell
                )
                try:
                    run = closing.enter_context(opening)
                    break
                except BusyError:
                    if stop.wait(0.2):
                        raise StoppedError from None
            yield run
