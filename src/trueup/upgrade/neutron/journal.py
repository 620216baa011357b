"""The share of a host's journal that is about its agents and what they carry."""

from pydantic import BaseModel

from trueup.upgrade.neutron.topology import Move


class NetworkJournal(BaseModel):
    agent_host: str | None = None
    agents: list[str] = []
    """The agents that have to come back."""
    restarts: dict[str, str] = {}
    """Each agent's `started_at` from before its restart."""
    disabled: list[str] = []
    """The agents that this upgrade disabled."""
    moves: dict[str, Move] = {}
    """By the id of the router or network."""
