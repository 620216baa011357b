"""The catalog that the servers of these tests are given."""

import time
from ipaddress import IPv4Network
from pathlib import Path
from typing import Literal

from trueup import Stack
from trueup.allocation import IntPool, PrefixPool
from trueup.openstack import Network, Port, Server, Subnet, Volume
from trueup.services import Instance, Part, Secret, Service, Signal, allocated, step

numbers = IntPool("numbers", 5000, 9999, pick="lowest")
slots = IntPool("slots", 1, 9)
prefixes = PrefixPool("prefixes", IPv4Network("10.128.0.0/12"), length=24)


class Route(Part, key="destination"):
    destination: str
    metric: int = 1


class Note(Service):
    """Reaches no cloud."""

    text: str = ""
    level: Literal[1, 2] = 1
    password: Secret[str] | None = None
    number: int = allocated(numbers)
    routes: list[Route] = []

    def render(self, stack: Stack) -> None:
        stack.output("text", self.text)


class Guarded(Note, approve={"create", "update", "delete"}):
    pass


class Sited(Service):
    site: str
    slot: int = allocated(slots, scope="site")


class Slow(Note):
    """Its deploy lasts for as long as the server's folder has a file `hold-NAME`."""

    def verify(self) -> None:
        Path(f"deploying-{self.name}").touch()
        while Path(f"hold-{self.name}").exists():
            time.sleep(0.05)


class Common(Note, shared=True):
    pass


class Branch(Service):
    """While it is deployed, the server's folder has a file `open-NUMBER`."""

    common: Instance[Common] | None = None
    seconds: float = 0
    number: int = allocated(numbers)

    def render(self, stack: Stack) -> None:
        stack.output("text", self.common.outputs["text"] if self.common else "")

    @step(after="deploy")
    def open(self) -> None:
        Path(f"open-{self.number}").write_text(self.name)
        time.sleep(self.seconds)

    @open.undo
    def close(self) -> None:
        time.sleep(self.seconds)
        Path(f"open-{self.number}").unlink(missing_ok=True)


class Site(Service):
    common: Instance[Common] | None = None
    seconds: float = 0

    cabling = Signal(before="deploy", on={"create"})

    def render(self, stack: Stack) -> None:
        for key in "ab":
            branch = stack.order(key, Branch, common=self.common, seconds=self.seconds)
            stack.output(key, branch.output("text"))


class Hurried(Service):
    cabling = Signal(before="deploy", timeout="1s")


class Bare(Service):
    number: int = allocated(numbers)

    def render(self, stack: Stack) -> None:
        stack.add("lan", Network(name=self.name, description=str(self.number)))


class Lan(Service):
    cidr: IPv4Network = allocated(prefixes)
    remark: str = ""

    def render(self, stack: Stack) -> None:
        network = stack.add("lan", Network(name=self.name, description=self.remark))
        subnet = stack.add("lan", Subnet(name=self.name, network=network, cidr=self.cidr))
        stack.output("subnet", subnet.fact("id"))


class Watched(Lan, on_drift="report"):
    pass


class Store(Lan):
    def render(self, stack: Stack) -> None:
        super().render(stack)
        stack.add("data", Volume(name=self.name, size=1))


class Plug(Service):
    network: str

    def render(self, stack: Stack) -> None:
        stack.add("plug", Port(name=self.name, network=self.network))


class Machine(Service):
    image: str

    def render(self, stack: Stack) -> None:
        network = stack.add("lan", Network(name=self.name))
        stack.add("lan", Subnet(network=network, cidr="10.0.0.0/24"))
        stack.add("vm", Server(image=self.image, flavor="m1.tiny", networks=[network]))
