"""One run of a stack: connected to its clouds, and holding its lock."""

import threading
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace

from trueup.engine.decide import Pass
from trueup.engine.execute import Event, Outcome, execute
from trueup.engine.observe import observe
from trueup.engine.outline import Outline
from trueup.engine.plan import Plan, make_plan, settle
from trueup.engine.preflight import preflight
from trueup.engine.site import Site, in_parallel
from trueup.engine.standing import Standing, standing
from trueup.model.errors import InputError, RefusedError
from trueup.model.ledger import Ledger, Target
from trueup.model.provider import Access
from trueup.model.resource import Fields
from trueup.store.database import Database
from trueup.store.ledger import SqlLedger


@dataclass(frozen=True)
class Consent:
    """To the loss of data: all of it, or that at some addresses."""

    everything: bool = False
    addresses: Collection[str] = ()


@dataclass(frozen=True)
class Run:
    outline: Outline
    sites: dict[str, Site]
    ledger: Ledger
    tell: Callable[[str], None]

    @property
    def targets(self) -> list[Target]:
        return [site.target for site in self.sites.values()]

    def plan(self, destroying: bool = False, targets: Collection[str] | None = None) -> Plan:
        """Writes nothing. Raises InputError with every mistake that the clouds bring to light."""
        snapshots = observe(self.outline, self.sites, self.ledger, destroying, self.tell)
        plan = make_plan(self.outline, snapshots, destroying, targets)
        plan.refusals += preflight(plan, self.sites)
        return plan

    def standing(self) -> Standing:
        return standing(self.settled())

    def settled(self) -> Pass:
        """Each address with its object, as the clouds have it at this moment."""
        if self.outline.problems:
            raise InputError(*self.outline.problems)
        snapshots = observe(self.outline, self.sites, self.ledger, settling=False)
        return settle(self.outline, snapshots)[0]

    def apply(
        self,
        plan: Plan,
        consent: Consent,
        listener: Callable[[Event], None] = lambda event: None,
        stop: threading.Event | None = None,
    ) -> Outcome:
        check_allowed(plan, consent)
        return execute(plan, self.sites, self.ledger, listener, stop)


def check_allowed(plan: Plan, consent: Consent) -> None:
    """A missing consent is a refusal."""
    if plan.refusals:
        raise RefusedError(*plan.refusals)
    losses = {change.address: None for change in plan.changes if change.data_loss}
    lacking = [a for a in losses if not (consent.everything or a in consent.addresses)]
    if lacking:
        named = ", ".join(lacking[:10]) + (f" and {len(lacking) - 10} more" if lacking[10:] else "")
        advice = "Pass --allow-data-loss, or --allow-loss-of ADDRESS for each."
        raise RefusedError(f"Nothing was changed: data would be lost in {named}. {advice}")


@contextmanager
def open_run(
    outline: Outline,
    database: Database,
    access: Access,
    *,
    writing: bool,
    new_target: bool = False,
    tell: Callable[[str], None] = lambda text: None,
) -> Iterator[Run]:
    """Runs that only read share the lock."""
    with ExitStack() as closing:
        closing.enter_context(database.lock(f"stack '{outline.name}'", shared=not writing))
        ledger = SqlLedger(database, outline.name)
        known = ledger.targets()

        def connect(block: str, settings: Fields) -> Site:
            provider = outline.providers.of(block)
            cloud = provider.connect(settings, replace(access, writing=writing))
            closing.callback(cloud.close)
            return Site(provider, cloud, Target(block, cloud.id, cloud.label, settings))

        # A block that has left the file is still visited, to delete what the stack has there.
        blocks = {target.block: target.settings for target in known} | outline.blocks
        connected = in_parallel(lambda item: connect(*item), blocks.items())
        sites = dict(zip(blocks, connected, strict=True))
        if not new_target:
            _check_targets(outline.name, [site.target for site in connected], known)
        yield Run(outline, sites, ledger, tell)


def _check_targets(stack: str, reached: list[Target], known: list[Target]) -> None:
    for target in reached:
        others = [other for other in known if other.block == target.block]
        if others and target.id not in (other.id for other in others):
            raise RefusedError(
                f"stack '{stack}' lives in {others[0].label}, but this run reached {target.label}"
                f"{', at another address' if target.label == others[0].label else ''}. "
                "To start a second copy there on purpose, pass --new-target."
            )
