"""Which agent carries which router or network, and where each could go instead. No I/O."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from trueup.model.errors import RefusedError
from trueup.upgrade import host_names

LoadKind = Literal["router", "network"]


@dataclass(frozen=True)
class Agent:
    id: str
    host: str
    binary: str
    carries: LoadKind | None = None
    """What can be moved to and from it. Never anything for L2, OVN or a compute's DVR agent."""
    alive: bool = True
    enabled: bool = True
    zone: str | None = None
    mode: str = "legacy"
    takes_internal_routers: bool = True
    physical_networks: frozenset[str] | None = None
    """Only an L2 agent has these."""
    started_at: str | None = None
    heartbeat: str = ""
    synced: int | None = None
    """How many routers or networks it says that it runs."""
    gateway_chassis: bool = False
    """Whether Neutron lists it as an OVN controller that takes gateway ports."""

    @property
    def is_chassis(self) -> bool:
        """If so, its id is the chassis's name."""
        return self.binary == "ovn-controller"

    @property
    def can_be_disabled(self) -> bool:
        """Disabling an agent in `dvr_snat` mode would also remove its host's local routers."""
        return self.carries is not None and self.mode == "legacy"


@dataclass(frozen=True)
class Load:
    """A router, or a network's DHCP service."""

    kind: LoadKind
    id: str
    name: str
    active: bool = True
    """Whether an agent that carries it has anything to run."""
    ha: bool = False
    distributed: bool = False
    internal: bool = False
    zones: frozenset[str] = frozenset()
    physical_networks: frozenset[str] = frozenset()

    @property
    def replicated(self) -> bool:
        return self.ha or self.kind == "network"


@dataclass
class Move:
    kind: LoadKind
    id: str
    name: str
    source: str
    source_host: str
    target: str | None
    """None if it stays bound, and its other agents take over."""
    target_host: str
    replicated: bool
    fails_over: bool
    ports: list[str] | None = None
    """Those that were ACTIVE before, and so must be afterwards."""
    done: bool = False


@dataclass
class Topology:
    agents: dict[str, Agent]
    loads: dict[str, Load] = field(default_factory=dict)
    hosted: dict[str, set[str]] = field(default_factory=dict)
    """The ids of each agent's loads."""
    seen_by_admin: bool = True
    """To others, Neutron answers with an empty list of agents."""

    def agent_host(self, name: str, exact: bool = False) -> str:
        """What the cloud calls a host: the same, or the one name that differs only by a domain."""
        known = {agent.host for agent in self.agents.values()}
        if not known and self.seen_by_admin:
            raise RefusedError(
                "no agent has reported to Neutron yet. Check that the agents run, and that they "
                "reach the message queue, or with OVN the southbound database."
            )
        if not known:
            raise RefusedError(
                "the cloud lists no agents to this user. Use an admin's credentials."
            )
        if found := host_names.match(name, known, exact):
            return found
        hint = host_names.hint(name, known)
        raise RefusedError(f"the cloud knows no agent on '{name}'.{hint} Set its `agent_host`.")

    def on(self, host: str | None) -> list[Agent]:
        return [agent for agent in self.agents.values() if agent.host == host]

    def expect_listed(self, host: str, binaries: Iterable[str]) -> None:
        if unlisted := sorted(set(binaries) - {agent.binary for agent in self.on(host)}):
            raise RefusedError(
                f"Neutron does not list its {', '.join(unlisted)}. Start each and wait until it "
                "has reported, or correct the host's roles or the role's `services`."
            )

    def chassis_on(self, host: str | None) -> Agent | None:
        agents = sorted(self.on(host), key=lambda agent: not agent.alive)
        return next((agent for agent in agents if agent.is_chassis), None)

    def carried_by(self, agent: Agent) -> list[Load]:
        loads = (self.loads[id] for id in self.hosted.get(agent.id, ()) if id in self.loads)
        return sorted(loads, key=lambda load: (load.name, load.id))

    def takes_loads(self, host: str | None) -> bool:
        return any(agent.carries and agent.alive and agent.enabled for agent in self.on(host))

    def ha_routers(self, host: str | None) -> set[str]:
        return {load.id for agent in self.on(host) for load in self.carried_by(agent) if load.ha}

    def evacuate(
        self,
        host: str,
        avoid: Collection[str],
        upgraded: Collection[str] = (),
        preferred: Mapping[str, str | None] | None = None,
    ) -> list[Move]:
        """Take everything off a host, in this picture of the cloud.

        Nothing goes to the hosts in `avoid`. `upgraded` hosts come first, since what goes there
        need not move again, and then those that carry least. `preferred` maps loads to agents.
        """
        healthy = [
            a for a in self.agents.values() if a.host not in (host, *avoid) and self._serves(a)
        ]
        reach = {name: self._reach(name) for name in {host, *(a.host for a in healthy)}}
        moves, stranded = [], []
        for source in self.on(host):
            peers = [agent for agent in healthy if agent.carries == source.carries]
            for load in self.carried_by(source):
                near = [a for a in peers if _reaches(load, reach[host], reach[a.host])]
                others = [a for a in near if load.id in self.hosted.get(a.id, ())]
                target = min(
                    (a for a in near if a not in others and _fits(load, a)),
                    key=lambda a: (
                        a.id != (preferred or {}).get(load.id),
                        a.host not in upgraded,
                        len(self.hosted.get(a.id, ())),
                        a.host,
                    ),
                    default=None,
                )
                if target is None and not others:
                    stranded.append(f"{load.kind} '{load.name}'")
                    continue
                moves.append(_move(load, source, target, others))
                self._shift(load.id, source.id, moves[-1].target)
        if stranded:
            more = f" and {len(stranded) - 5} more" if len(stranded) > 5 else ""
            raise RefusedError(
                f"nowhere to go for {', '.join(stranded[:5])}{more}: no live, enabled agent "
                "outside the batch fits. Use a smaller batch, add an agent, or set `drain: false`."
            )
        return moves

    def undo(self, moves: Iterable[Move]) -> None:
        """Picture these as not made, however far they got, unless Neutron chose another place."""
        for move in moves:
            holders = {agent for agent, loads in self.hosted.items() if move.id in loads}
            if move.target and (move.replicated or holders <= {move.source, move.target}):
                self._shift(move.id, move.target, move.source)

    def revive(self, silent: Iterable[str], disabled: Iterable[str]) -> None:
        """Picture a host that is midway as back in service."""
        for id in self.agents.keys() & silent:
            self.agents[id] = replace(self.agents[id], alive=True)
        for id in self.agents.keys() & disabled:
            self.agents[id] = replace(self.agents[id], enabled=True)

    def _shift(self, load: str, source: str, target: str | None) -> None:
        if target:
            self.hosted.get(source, set()).discard(load)
            self.hosted.setdefault(target, set()).add(load)

    def _serves(self, agent: Agent) -> bool:
        """Neutron checks none of this when it is told where to put something."""
        if not (agent.carries and agent.alive and agent.enabled):
            return False
        return all(a.alive for a in self.on(agent.host) if a.physical_networks is not None)

    def _reach(self, host: str) -> frozenset[str] | None:
        """The physical networks of a host; None if it has no L2 agent to tell."""
        known = [a.physical_networks for a in self.on(host) if a.physical_networks is not None]
        return frozenset().union(*known) if known else None


def _reaches(load: Load, source: frozenset[str] | None, target: frozenset[str] | None) -> bool:
    """Of a routed network's segments, the target needs those that the source serves."""
    needed = load.physical_networks if source is None else load.physical_networks & source
    return target is None or needed <= target


def _fits(load: Load, agent: Agent) -> bool:
    return (
        (not load.zones or agent.zone in load.zones)
        and (not load.distributed or agent.mode == "dvr_snat")
        and (not load.internal or agent.takes_internal_routers)
    )


def _move(load: Load, source: Agent, target: Agent | None, others: list[Agent]) -> Move:
    return Move(
        kind=load.kind,
        id=load.id,
        name=load.name,
        source=source.id,
        source_host=source.host,
        target=target.id if target else None,
        target_host=target.host if target else ", ".join(sorted(a.host for a in others)),
        replicated=load.replicated,
        fails_over=load.ha and load.active,
    )
