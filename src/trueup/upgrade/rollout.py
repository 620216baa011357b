"""Carries out a plan, a batch at a time."""

import asyncio
from collections.abc import Callable, Mapping

from trueup.model.errors import InputError, TrueupError
from trueup.upgrade.events import Listener
from trueup.upgrade.fleet.model import Fleet
from trueup.upgrade.host_upgrade import HostFailed, HostUpgrade, RolloutContext
from trueup.upgrade.hosts.host import ConnectedHost
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.ovn.databases import OvnDatabases
from trueup.upgrade.plan import Batch, UpgradePlan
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
        last = [batch for batch in batches if any(w.name in hosts for w in batch.hosts)][-1:]
    return lambda batch: any(batch is one for one in last)


async def roll_out(
    plan: UpgradePlan,
    neutron: Neutron,
    connected: Mapping[str, ConnectedHost],
    verifier: Verifier,
    listen: Listener,
    pause: Pause,
) -> bool:
    """Whether it came to the end. Raises HostFailed, or RefusedError if a check fails."""
    applications = [stage.application for stage in plan.stages]
    hosts = {name for stage in plan.stages for name in stage.hosts}
    midway = {work.name for work in plan.work if work.finding.journal}
    # Single steps may leave hosts down on purpose, and may be what mends a broken cloud.
    verified = not (plan.partial or plan.options.only)
    if verified:
        new = any(work.finding.new_services for work in plan.work)
        await verifier.cloud(hosts - midway, write=bool(plan.work), new=new)
        if not midway:
            await verifier.own_checks(applications)
    for stage in plan.stages:
        ovn = OvnDatabases(stage.application, connected)
        context = RolloutContext(stage.application, neutron, ovn, listen, bool(plan.options.only))
        context.upgrades = {name: HostUpgrade(context, work) for name, work in stage.hosts.items()}
        with_agents: list[str] = []
        for batch in stage.batches:
            await _run(batch, context)
            with_agents += [work.name for work in batch.hosts if work.agent_host]
            if verified and with_agents:  # a canary may die after it was found healthy
                await verifier.agents(stage.application, with_agents)
            if verified:
                await verifier.own_checks([stage.application], [w.name for w in batch.hosts])
            if batch.hosts[-1] is not plan.work[-1] and pause(batch):
                return False
    if verified and plan.work:
        await verifier.cloud(hosts)
    return True


async def _run(batch: Batch, context: RolloutContext) -> None:
    """A host that is under way is finished, whatever happens to the others."""
    runs = (context.upgrades[work.name].run() for work in batch.hosts)
    failures = [error for error in await asyncio.gather(*runs, return_exceptions=True) if error]
    for error in failures:
        if not isinstance(error, TrueupError):
            raise error
    if failures:
        raise HostFailed("\n".join([*map(str, failures), "The rollout has stopped."]))
