"""Takes one host's agents out of service, and brings them back."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field

from trueup.model.errors import TrueupError
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.journal import NetworkJournal
from trueup.upgrade.neutron.moving import Mover
from trueup.upgrade.neutron.topology import Agent, Move
from trueup.upgrade.waiting import ApiWaiter

MOVES_AT_ONCE = 4
ROUNDS = 5


@dataclass(frozen=True)
class MoveHints:
    """What the plan knows about where a host's loads should go."""

    avoid: Collection[str] = ()
    upgraded: Collection[str] = ()
    targets: Mapping[str, str | None] = field(default_factory=dict)


class Agents:
    """Whatever must be put back is journalled before it is changed."""

    def __init__(
        self,
        neutron: Neutron,
        journal: NetworkJournal,
        save: Callable[[], Awaitable[None]],
        waiter: ApiWaiter,
    ) -> None:
        self._neutron = neutron
        self._journal = journal
        self._save = save
        self._waiter = waiter
        self._mover = Mover(neutron, waiter)

    @property
    def _host(self) -> str:
        return self._journal.agent_host or ""

    async def _own(self) -> list[Agent]:
        return list((await self._neutron.agents(host=self._host)).values())

    async def drain(self, hints: MoveHints) -> None:
        """Until the host is empty: Neutron may put something there, or back, at any time."""
        known = self._journal.moves
        for _ in range(ROUNDS):
            unfinished = {id: move for id, move in known.items() if not move.done}
            if not (unfinished or await self._neutron.carries_anything(self._host)):
                return
            topology = await self._neutron.topology()
            topology.undo(unfinished.values())
            targets = {**hints.targets, **{id: m.target for id, m in unfinished.items()}}
            moves = topology.evacuate(self._host, hints.avoid, hints.upgraded, targets)
            for move in moves:
                earlier = unfinished.get(move.id)
                move.ports = earlier.ports if earlier else await self._mover.active_ports(move)
            known.update({move.id: move for move in moves})
            await self._save()
            await _for_each(self._mover.make, moves)
            for move in known.values():
                move.done = True
            if not any(move.target for move in moves):
                return
        raise TrueupError(
            f"Neutron keeps putting routers or networks back on {self._host}, so it cannot "
            "be drained. Check what reschedules them, and run again."
        )

    async def disable(self, hints: MoveHints) -> None:
        """Disabling tears down whatever an agent carries, so it comes between two drains."""
        await self.drain(hints)
        ours = [agent.id for agent in await self._own() if agent.enabled and agent.can_be_disabled]
        self._journal.disabled = sorted({*self._journal.disabled, *ours})
        await self._save()
        for agent in ours:
            await self._neutron.set_enabled(agent, False)
        await self.drain(hints)
        left = [m for m in self._journal.moves.values() if m.source in self._journal.disabled]
        await _for_each(self._mover.fail_over, [move for move in left if move.target is None])

    async def note_starts(self) -> None:
        """Call with the agents stopped. All times are the server's, never this machine's."""
        await self._waiter.until(self._note_starts)
        await self._save()

    async def _note_starts(self) -> None:
        self._journal.restarts = {a.id: a.started_at or a.heartbeat for a in await self._own()}

    async def note_heartbeats(self) -> None:
        """Call after the restart. OVN's agents have no `started_at`, and until then the old
        ovn-controller went on reporting, so only a heartbeat after this one is the new one's."""
        await self._waiter.until(self._note_heartbeats)
        await self._save()

    async def _note_heartbeats(self) -> None:
        agents = await self._own()
        self._journal.restarts |= {a.id: a.heartbeat for a in agents if a.started_at is None}

    async def silent(self, binaries: Iterable[str]) -> str | None:
        """Which of these have not reported since their restart, or are not listed at all."""
        agents = await self._own()
        late = []
        for binary in sorted(binaries):
            listed = [agent for agent in agents if agent.binary == binary]
            if not listed:
                late.append(f"{binary} (which Neutron does not list on {self._host})")
            elif not any(map(self._is_back, listed)):
                late.append(binary)
        return f"a heartbeat of {', '.join(late)}" if late else None

    def _is_back(self, agent: Agent) -> bool:
        """`alive` alone outlasts a crash by a minute."""
        before = self._journal.restarts.get(agent.id) or ""
        restarted = agent.started_at is None or agent.started_at > before
        return restarted and agent.alive and agent.heartbeat > (agent.started_at or before)

    async def enable(self) -> None:
        for agent in await self._own():
            if agent.id in self._journal.disabled and not agent.enabled:
                await self._neutron.set_enabled(agent.id, True)
        await _for_each(self._mover.rescue, [m for m in self._journal.moves.values() if not m.done])
        await self._waiter.until(self._not_set_up)
        self._journal.disabled = []

    async def take_back(self) -> None:
        enabled = {agent.id for agent in await self._own() if agent.enabled}
        moves = [move for move in self._journal.moves.values() if move.source in enabled]
        await _for_each(self._mover.reverse, moves)

    async def _not_set_up(self) -> str | None:
        """L3 and DHCP agents report in before they have set up what they carry."""
        if not await self._neutron.carries_anything(self._host):
            return None
        topology = await self._neutron.topology()
        for agent in topology.on(self._host):
            loads = [load for load in topology.carried_by(agent) if load.active and agent.enabled]
            if agent.synced is not None and agent.synced < len(loads):
                return f"{agent.binary} to set up its {len(loads)} {agent.carries}s"
            for router in (load for load in loads if load.ha):
                carriers = await self._neutron.carriers("router", router.id)
                if [one.get("ha_state") for one in carriers.values()].count("active") != 1:
                    return f"router {router.name} to be active on exactly one host"
        return None


async def _for_each(action: Callable[[Move], Awaitable[None]], moves: Iterable[Move]) -> None:
    """A few at once. A failure starts no more, but lets those under way finish."""
    queue = list(moves)[::-1]

    async def work() -> None:
        try:
            while queue:
                await action(queue.pop())
        finally:
            queue.clear()

    for outcome in await asyncio.gather(
        *(work() for _ in range(MOVES_AT_ONCE)), return_exceptions=True
    ):
        if outcome is not None:
            raise outcome
