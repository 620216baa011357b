"""A plan: batches of hosts, with their steps and moves."""

from dataclasses import dataclass, field

from trueup.upgrade.finding import HostFinding
from trueup.upgrade.fleet.model import Application
from trueup.upgrade.neutron.agents import MoveHints
from trueup.upgrade.neutron.topology import Move
from trueup.upgrade.nova.client import COMPUTE_BINARY
from trueup.upgrade.nova.servers import Evacuation


@dataclass(frozen=True)
class UpgradeOptions:
    limit: frozenset[str] | None = None
    only: tuple[str, ...] = ()
    allow_dropped_settings: bool = False


@dataclass
class Work:
    """What is to be done on one host."""

    finding: HostFinding
    agent_host: str | None = None
    agents: list[str] = field(default_factory=list)
    """The ids of those that are in service."""
    chassis: str | None = None
    """Its name in OVN, if it is a gateway chassis."""
    migrates: bool = False
    steps: list[str] = field(default_factory=list)
    moves: list[Move] = field(default_factory=list)
    gateway_ports: dict[str, str] = field(default_factory=dict)
    """The host that has each of its gateway ports meanwhile."""
    hints: MoveHints = field(default_factory=MoveHints)
    records: dict[str, list[str]] = field(default_factory=dict)
    """By binary, the names under which its services must report to Nova or Cinder."""
    evacuation: Evacuation = field(default_factory=Evacuation)
    stops: list[str] = field(default_factory=list)
    """The other hosts whose old code cannot run beside this one's new code."""
    owes: list[str] = field(default_factory=list)
    """The steps that its turn leaves for when all hosts are upgraded."""

    @property
    def name(self) -> str:
        return self.finding.member.name

    @property
    def compute_host(self) -> str | None:
        """Its name in Nova, if it is a compute host."""
        return next(iter(self.records.get(COMPUTE_BINARY, ())), None)


@dataclass(frozen=True)
class Batch:
    role: str
    zone: str
    canary: bool
    hosts: list[Work]
    finishing: bool = False
    """Its hosts have had their turn, and take the steps that wait for all the others."""


@dataclass
class Stage:
    """One application's share of a plan."""

    application: Application
    hosts: dict[str, Work]
    """Every selected host, whether or not it has steps."""
    batches: list[Batch] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class UpgradePlan:
    fleet: str
    cloud: str | None
    options: UpgradeOptions
    stages: list[Stage]
    partial: bool = False
    """The API is down because a host is midway. The rest can be planned once that is back."""

    @property
    def work(self) -> list[Work]:
        return [work for stage in self.stages for batch in stage.batches for work in batch.hosts]
