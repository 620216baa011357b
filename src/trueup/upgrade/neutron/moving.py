"""Moves one router or network between agents. A move can be repeated from any point."""

import contextlib
import dataclasses

from trueup.model.errors import TemporaryError, TrueupError
from trueup.provider.errors import RejectedError
from trueup.upgrade.neutron.client import Neutron
from trueup.upgrade.neutron.topology import Move
from trueup.upgrade.waiting import ApiWaiter


class Mover:
    def __init__(self, neutron: Neutron, waiter: ApiWaiter) -> None:
        self._neutron = neutron
        self._waiter = waiter

    async def active_ports(self, move: Move) -> list[str]:
        ports = await self._neutron.ports(move.kind, move.id)
        return [port["id"] for port in ports if port["status"] == "ACTIVE"]

    async def make(self, move: Move) -> None:
        if move.target is None:
            return
        self._waiter.say(f"moving {move.kind} {move.name} to {move.target_host}")
        try:
            await (self._add_first if move.replicated else self._remove_first)(move, move.target)
        except TrueupError:
            if await self._neutron.exists(move.kind, move.id):  # its tenant may have deleted it
                raise

    async def reverse(self, move: Move) -> None:
        """Unless someone has taken it elsewhere since."""
        if move.target is None or not await self._neutron.exists(move.kind, move.id):
            return
        carriers = await self._neutron.carriers(move.kind, move.id)
        if not carriers or carriers.keys() & {move.source, move.target}:
            await self.make(
                dataclasses.replace(
                    move,
                    source=move.target,
                    source_host=move.target_host,
                    target=move.source,
                    target_host=move.source_host,
                )
            )

    async def rescue(self, move: Move) -> None:
        """Put back what a broken-off move left with no agent."""
        if await self._neutron.exists(move.kind, move.id) and not await self._carriers(move):
            await self._bind(move, move.source)

    async def fail_over(self, move: Move) -> None:
        """`standby` on the source proves nothing: Neutron writes that for any silent agent."""

        async def missing() -> str | None:
            carriers = await self._neutron.carriers("router", move.id)
            others = [agent for id, agent in carriers.items() if id != move.source]
            if not others or any(agent.get("ha_state") == "active" for agent in others):
                return None
            return f"router {move.name} to be active on another host"

        if move.fails_over:
            await self._waiter.until(missing)

    async def _add_first(self, move: Move, target: str) -> None:
        if target not in await self._carriers(move):
            await self._bind(move, target)
        if move.kind == "network":
            await self._waiter.until(lambda: self._dhcp_missing(move))
        await self._unbind(move)
        await self.fail_over(move)

    async def _remove_first(self, move: Move, target: str) -> None:
        await self._unbind(move)
        try:
            if not await self._carriers(move):
                await self._bind(move, target)
        except TrueupError:
            with contextlib.suppress(TrueupError):
                await self.rescue(move)
            raise
        await self._waiter.until(lambda: self._ports_missing(move))

    async def _carriers(self, move: Move) -> set[str]:
        return set(await self._neutron.carriers(move.kind, move.id))

    async def _bind(self, move: Move, agent: str) -> None:
        try:
            await self._neutron.add(move.kind, move.id, agent)
        except (RejectedError, TemporaryError):
            # A call that failed may have taken effect, or Neutron placed the router meanwhile.
            carriers = await self._carriers(move)
            if not (agent in carriers if move.replicated else carriers):
                raise

    async def _unbind(self, move: Move) -> None:
        try:
            if move.source in await self._carriers(move):
                await self._neutron.remove(move.kind, move.id, move.source)
        except RejectedError:
            if move.source in await self._carriers(move):
                raise

    async def _ports_missing(self, move: Move) -> str | None:
        """The host alone is set as soon as an agent merely fetches the router."""
        hosts = {a["host"] for a in (await self._neutron.carriers("router", move.id)).values()}
        for port in await self._neutron.ports("router", move.id):
            there = port["status"] == "ACTIVE" and port["binding:host_id"] in hosts
            if port["id"] in (move.ports or ()) and not there:
                return f"the ports of router {move.name} on {move.target_host}"
        return None

    async def _dhcp_missing(self, move: Move) -> str | None:
        ports = await self._neutron.ports("network", move.id) if move.ports else []
        states = [(port["binding:host_id"], port["status"]) for port in ports]
        if not ports or (move.target_host, "ACTIVE") in states:
            return None
        return f"a DHCP port of network {move.name} on {move.target_host}"
