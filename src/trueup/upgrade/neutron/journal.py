"""The share of a host's journal that is about its agents and what they carry."""

from pydantic import BaseModel

from trueup.upgrade.neutron.topology import Move


class NetworkJournal(BaseModel):
    agent_host: str | None = None
    agents: list[str] = []
    """The agents that were in service beforehand."""
    restarts: dict[str, str] = {}
    """Each agent's `started_at` from before its restart. Of OVN's, the heartbeat just after."""
    disabled: list[str] = []
    """The agents that this upgrade disabled."""
    moves: dict[str, Move] = {}
    """By the id of the router or network."""
    chassis: str | None = None
    """The host's name in OVN, once its gateway ports are being moved."""
    priorities: dict[str, dict[str, int]] = {}
    """What the chassis's priorities were before they were lowered, by table and row."""
    gateway_ports: list[str] = []
    """Those that the chassis had beforehand."""
