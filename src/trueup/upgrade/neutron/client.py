"""The Neutron calls that an upgrade makes."""

import asyncio
from collections import defaultdict
from typing import Any

from trueup.model.graph import Raw
from trueup.model.masking import printable
from trueup.openstack.client.services import NETWORK
from trueup.provider.errors import NotFoundError
from trueup.upgrade.cloud import Cloud
from trueup.upgrade.neutron.topology import Agent, Load, LoadKind, Topology

_ON_AGENT = {"router": "l3-routers", "network": "dhcp-networks"}
_AGENTS_OF = {"router": "l3-agents", "network": "dhcp-agents"}
_CARRIES: dict[str, LoadKind] = {"L3 agent": "router", "DHCP agent": "network"}
# The ports that are bound to wherever their router or DHCP server runs.
_CENTRAL_PORTS = {
    "router": [
        "network:router_gateway",
        "network:router_interface",
        "network:ha_router_replicated_interface",
        "network:router_centralized_snat",
    ],
    "network": ["network:dhcp"],
}


class Neutron:
    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    async def call(self, method: str, path: str, body: Any = None) -> Any:
        return await self._cloud.call(NETWORK, method, path, body)

    async def items(self, path: str, key: str, **query: Any) -> list[Raw]:
        return await self._cloud.items(NETWORK, path, key, **query)

    async def agents(self, **query: str) -> dict[str, Agent]:
        return {raw["id"]: _agent(raw) for raw in await self.items("/agents", "agents", **query)}

    async def set_enabled(self, agent: str, enabled: bool) -> None:
        await self.call("PUT", f"/agents/{agent}", {"agent": {"admin_state_up": enabled}})

    async def add(self, kind: LoadKind, id: str, agent: str) -> None:
        await self.call("POST", f"/agents/{agent}/{_ON_AGENT[kind]}", {f"{kind}_id": id})

    async def remove(self, kind: LoadKind, id: str, agent: str) -> None:
        await self.call("DELETE", f"/agents/{agent}/{_ON_AGENT[kind]}/{id}")

    async def carriers(self, kind: LoadKind, id: str) -> dict[str, Raw]:
        """The agents that a router or network is bound to, with their `ha_state`."""
        try:
            found = await self.items(f"/{kind}s/{id}/{_AGENTS_OF[kind]}", "agents")
        except NotFoundError:  # its tenant may delete it at any moment
            return {}
        return {raw["id"]: raw for raw in found}

    async def exists(self, kind: LoadKind, id: str) -> bool:
        try:
            return bool(await self.call("GET", f"/{kind}s/{id}"))
        except NotFoundError:
            return False

    async def ports(self, kind: LoadKind, id: str) -> list[Raw]:
        owner = {"device_id" if kind == "router" else "network_id": id}
        return await self.items("/ports", "ports", device_owner=_CENTRAL_PORTS[kind], **owner)

    async def agents_only(self) -> Topology:
        """A topology without routers and networks."""
        return Topology(await self.agents(), seen_by_admin=await self._cloud.is_admin())

    async def topology(self) -> Topology:
        topology = await self.agents_only()
        carriers = [agent for agent in topology.agents.values() if agent.carries]
        if not carriers:
            return topology
        # Bindings first: whatever they name is then in the lists, unless it is gone.
        hosted = await asyncio.gather(*map(self._hosted, carriers))
        topology.hosted = {agent.id: ids for agent, ids in zip(carriers, hosted, strict=True)}
        topology.loads = await self._loads(any(agent.carries == "router" for agent in carriers))
        return topology

    async def carries_anything(self, host: str) -> bool:
        """Much cheaper than the topology, which most hosts therefore never need."""
        agents = [agent for agent in (await self.agents(host=host)).values() if agent.carries]
        return any(await asyncio.gather(*map(self._hosted, agents)))

    async def _hosted(self, agent: Agent) -> set[str]:
        path = f"/agents/{agent.id}/{_ON_AGENT[str(agent.carries)]}"
        return {raw["id"] for raw in await self.items(path, f"{agent.carries}s")}

    async def _loads(self, with_routers: bool) -> dict[str, Load]:
        attachment = ["id", "device_id", "network_id"]
        networks, subnets, ports = await asyncio.gather(
            self.items("/networks", "networks"),
            self.items("/subnets", "subnets", enable_dhcp=True, fields=["id", "network_id"]),
            self.items("/ports", "ports", device_owner=_CENTRAL_PORTS["router"], fields=attachment),
        )
        with_dhcp = {subnet["network_id"] for subnet in subnets}
        loads = {
            raw["id"]: _load("network", raw, raw["id"] in with_dhcp, _physical_networks(raw))
            for raw in networks
        }
        reaches: dict[str, set[str]] = defaultdict(set)
        for port in ports:
            if network := loads.get(port["network_id"]):
                reaches[port["device_id"]] |= network.physical_networks
        if with_routers:
            for raw in await self.items("/routers", "routers"):
                loads[raw["id"]] = _load("router", raw, True, reaches[raw["id"]])
        return loads


def _agent(raw: Raw) -> Agent:
    settings = raw.get("configurations") or {}
    mode = settings.get("agent_mode", "legacy")
    carries = _CARRIES.get(raw["agent_type"]) if mode in ("legacy", "dvr_snat") else None
    mappings = settings.get("bridge_mappings", settings.get("interface_mappings"))
    return Agent(
        id=raw["id"],
        host=raw["host"],
        binary=raw["binary"],
        carries=carries,
        alive=raw["alive"],
        enabled=raw["admin_state_up"],
        zone=raw.get("availability_zone"),
        mode=mode,
        takes_internal_routers=settings.get("handle_internal_only_routers", True),
        physical_networks=frozenset(mappings) if isinstance(mappings, dict) else None,
        started_at=raw.get("started_at"),
        heartbeat=raw.get("heartbeat_timestamp") or "",
        synced=settings.get(f"{carries}s"),
        gateway_chassis=raw["agent_type"] == "OVN Controller Gateway agent",
    )


def _load(kind: LoadKind, raw: Raw, needed: bool, physical_networks: set[str]) -> Load:
    return Load(
        kind=kind,
        id=raw["id"],
        # A tenant chose it, and must not get to steer the operator's terminal.
        name=printable(raw["name"] or raw["id"]),
        active=needed and raw["admin_state_up"],
        ha=bool(raw.get("ha")),
        distributed=bool(raw.get("distributed")),
        internal=kind == "router" and not raw.get("external_gateway_info"),
        zones=frozenset(raw.get("availability_zone_hints") or ()),
        physical_networks=frozenset(physical_networks),
    )


def _physical_networks(network: Raw) -> set[str]:
    segments = network.get("segments") or [network]
    return {segment.get("provider:physical_network") or "" for segment in segments} - {""}
