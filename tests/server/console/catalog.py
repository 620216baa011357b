"""Services for the console's tests. Only `workspace` and `disk` need a cloud."""

import time
from ipaddress import IPv4Address, IPv4Network
from pathlib import Path
from typing import Literal

from pydantic import Field

from trueup import Stack
from trueup.allocation import IntPool, PrefixPool
from trueup.openstack import Network, Subnet, Volume
from trueup.services import Fixed, Instance, Part, Secret, Service, Signal, allocated, step

prefixes = PrefixPool("prefixes", IPv4Network("10.64.0.0/12"), length=24)
vlans = IntPool("vlans", scopes={"ams": [(100, 139)], "fra": [(200, 239)]}, pick="lowest")
seats = IntPool("seats", 1, 2, pick="lowest")
lockers = IntPool("lockers", 7001, 7099, pick="lowest", per_team=1)


class Note(Service, on_failure="hold"):
    """A record that deploys nothing."""

    text: str = ""
    size: int = 1

    def render(self, stack: Stack) -> None:
        stack.output("text", self.text)

    def verify(self) -> None:
        if self.size < 0:
            raise ValueError(f"no room for {self.text}")


class Desk(Service, approve={"create"}):
    """Takes a seat, once it is approved."""

    label: str = ""
    seat: int = allocated(seats)


class Route(Part, key="destination"):
    destination: str
    via: IPv4Address


class Endpoint(Part):
    name: str
    site: Literal["ams", "fra"] = "ams"
    vlan: int = allocated(vlans, scope="site", requestable=True)
    routes: list[Route] = []


class Peering(Part):
    asn: int = Field(gt=0)


class Circuit(Service):
    """Has an attribute of every shape."""

    owner: Fixed[str]
    """Who pays for it."""
    key: Secret[str]
    note: Instance[Note] | None = None
    monitored: bool = True
    serial: int = 0
    banner: str = ""
    peering: Peering | None = None
    endpoints: list[Endpoint] = []
    labels: dict[str, str] = {}
    ports: list[int] = []

    def render(self, stack: Stack) -> None:
        stack.output("key_length", len(self.key))

    def verify(self) -> bool:
        """It lasts for as long as the server's folder has a file `hold-NAME`."""
        while Path(f"hold-{self.name}").exists():
            time.sleep(0.05)
        return self.serial >= 0


class Guarded(Circuit, approve={"update", "rollback", "delete"}):
    """Every change takes an approval."""


class Locker(Service, per_team=2):
    """Its `render` has a bug."""

    shelves: int = 1
    number: int = allocated(lockers)

    def render(self, stack: Stack) -> None:
        stack.output("height", 180 // self.shelves)


class Office(Service):
    """Has a note, once its cable is in."""

    cabling = Signal(before="deploy", on={"create"}, timeout="3d")

    def render(self, stack: Stack) -> None:
        stack.output("text", stack.order("door", Note, text=self.name).output("text"))

    @step(after="deploy")
    def announce(self) -> None:
        pass


class Notice(Note, shared=True):
    """Any team may read its text."""


class Workspace(Service, approve={"create"}, on_failure="hold", on_drift="report"):
    """A network and a disk."""

    mtu: int = 1400
    cidr: IPv4Network = allocated(prefixes)

    def render(self, stack: Stack) -> None:
        network = stack.add("lan", Network(name=self.name, mtu=self.mtu))
        stack.add("lan", Subnet(name=self.name, network=network, cidr=self.cidr))
        stack.add("home", Volume(name=self.name, size=1))
        stack.output("network_id", network.fact("id"))


class Disk(Service):
    """A network, and a volume in a module."""

    size: int = 1
    mtu: int = 1400

    def render(self, stack: Stack) -> None:
        stack.add("lan", Network(name=self.name, mtu=self.mtu))
        stack.module("store").add("data", Volume(name=self.name, size=self.size))
