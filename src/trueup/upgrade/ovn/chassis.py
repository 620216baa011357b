"""Moves the gateway ports off one chassis, and back, by its priority for each."""

from collections.abc import Awaitable, Callable

from trueup.upgrade.neutron.journal import NetworkJournal
from trueup.upgrade.ovn.databases import OvnDatabases
from trueup.upgrade.waiting import ApiWaiter

LAST = 0
"""Neutron's priorities begin at 1. The chassis stays in each group, as the last resort."""


class GatewayChassis:
    """A priority is journalled before it is lowered."""

    def __init__(
        self,
        databases: OvnDatabases,
        journal: NetworkJournal,
        save: Callable[[], Awaitable[None]],
        waiter: ApiWaiter,
    ) -> None:
        self._databases = databases
        self._journal = journal
        self._save = save
        self._waiter = waiter

    async def drain(self, chassis: str) -> None:
        self._journal.chassis = chassis
        await self._waiter.until(lambda: self._still_here(chassis))

    async def take_back(self) -> None:
        """A priority that Neutron or an operator has set meanwhile stands."""
        if (chassis := self._journal.chassis) is None:
            return
        for table, rows in (await self._databases.priorities(chassis)).items():
            earlier = self._journal.priorities.get(table, {})
            lowered = {row: old for row, old in earlier.items() if rows.get(row) == LAST}
            await self._databases.set_priorities(table, lowered)
        await self._waiter.until(lambda: self._still_away(chassis))
        self._journal.chassis, self._journal.priorities, self._journal.gateway_ports = None, {}, []

    async def _still_here(self, chassis: str) -> str | None:
        """Lowers at each look, since Neutron may give the chassis a new router at any time."""
        ports = await self._databases.gateway_ports()
        here = {port.id for port in ports if port.chassis == chassis and len(port.priorities) > 1}
        self._journal.gateway_ports = sorted({*self._journal.gateway_ports, *here})
        await self._lower(chassis)
        for port in ports:
            if port.id in self._journal.gateway_ports and port.chassis in (chassis, None):
                return f"gateway port {port.id} to be on another chassis"
        return None

    async def _lower(self, chassis: str) -> None:
        for table, rows in (await self._databases.priorities(chassis)).items():
            if higher := {row: priority for row, priority in rows.items() if priority != LAST}:
                self._journal.priorities.setdefault(table, {}).update(higher)
                await self._save()
                await self._databases.set_priorities(table, dict.fromkeys(higher, LAST))

    async def _still_away(self, chassis: str) -> str | None:
        for port in await self._databases.gateway_ports():
            belongs_here = port.first_choice(port.priorities) == chassis
            if port.id in self._journal.gateway_ports and belongs_here and port.chassis != chassis:
                return f"gateway port {port.id} to be back"
        return None
