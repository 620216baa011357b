"""Carries out a plan, a batch at a time."""

import asyncio
from collections.abc import Callable, Mapping

from trueup.model.errors import InputError, TrueupError
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.events import Listener
from trueup.upgrade.finishing import finish
from trueup.upgrade.fleet.model import Fleet
from trueup.upgrade.host_upgrade import HostUpgrade
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.ovn.databases import OvnDatabases
from trueup.upgrade.plan import Batch, Stage, UpgradePlan
from trueup.upgrade.turn import HostFailed, RolloutContext
from trueup.upgrade.verify import Verifier

Pause = Callable[[Batch], bool]
"""Asked after each batch but the last."""


def pause_after(word: str | None, fleet: Fleet, plan: UpgradePlan) -> Pause:
    """After so many batches, after a canary, or once these hosts, roles or zones are through."""
    batches = [batch for stage in plan.stages for batch in stage.batches]
    if word is None:
        last = []
    elif word == "canary":
        last = [batch for batch in batches if batch.canary]
    elif word.isascii() and word.isdecimal():
        if int(word) == 0:
            raise InputError("--pause-after: the first batch is 1")
        last = batches[int(word) - 1 :]
    else:
        hosts = fleet.select([word], "--pause-after")
        theirs = [batch for batch in batches if any(w.name in hosts for w in batch.hosts)]
        # Their restart comes only after all the other hosts' turns.
        last = ([batch for batch in theirs if not batch.finishing] or theirs)[-1:]
    return lambda batch: any(batch is one for one in last)


async def roll_out(
    plan: UpgradePlan,
    cloud: Cloud,
    connected: Mapping[str, ConnectedHost],
    verifier: Verifier,
    listen: Listener,
    pause: Pause,
) -> bool:
    """Whether it came to the end. Raises HostFailed, or RefusedError if a check fails."""
    applications = [stage.application for stage in plan.stages]
    hosts = {name for stage in plan.stages for name in stage.hosts}
    midway = {work.name for work in plan.work if work.finding.journal or work.finding.is_restarting}
    # Single steps may leave hosts down on purpose, and may be what mends a broken cloud.
    verified = not (plan.partial or plan.options.only)
    if verified:
        new = any(work.finding.new_services for work in plan.work)
        # A host that is midway may be the only one that a server or a volume could go to.
        await verifier.cloud(hosts - midway, write=bool(plan.work) and not midway, new=new)
        if not midway:
            await verifier.own_checks(applications)
    for stage in plan.stages:
        ovn = OvnDatabases(stage.application, connected)
        context = RolloutContext(stage.application, cloud, ovn, listen, bool(plan.options.only))
        context.outdated = _outdated(stage)
        upgrades: dict[str, HostUpgrade] = {}
        upgrades |= {name: HostUpgrade(context, w, upgrades) for name, w in stage.hosts.items()}
        with_agents: list[str] = []
        for batch in stage.batches:
            await _run(batch, context, upgrades)
            with_agents += [work.name for work in batch.hosts if work.agent_host or work.records]
            if verified and with_agents and context.api_is_up:  # a canary may die after its turn
                await verifier.agents(stage.application, with_agents)
            if verified:
                await verifier.own_checks([stage.application], [w.name for w in batch.hosts])
            if batch.hosts[-1] is not plan.work[-1] and pause(batch):
                return False
    if verified and plan.work:
        await verifier.cloud(hosts)
    return True


def _outdated(stage: Stage) -> set[str]:
    journals = {name: work.finding.journal for name, work in stage.hosts.items()}
    return {
        name for name, own in journals.items() if own and own.outdated and "start" not in own.done
    }


async def _run(batch: Batch, context: RolloutContext, upgrades: Mapping[str, HostUpgrade]) -> None:
    """A host that is under way is finished, whatever happens to the others."""
    runs = (finish(context, w) if batch.finishing else upgrades[w.name].run() for w in batch.hosts)
    failures = [error for error in await asyncio.gather(*runs, return_exceptions=True) if error]
    for error in failures:
        if not isinstance(error, TrueupError):
            raise error
    if failures:
        raise HostFailed("\n".join([*map(str, failures), "The rollout has stopped."]))
