"""Ties the hosts to the sandbox, and watches Neutron without trueup's help."""

import contextlib
import json
import select
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import openstack

from tests.upgrade.bed.hosts import Bed
from trueup.sandbox import Sandbox
from trueup.sandbox.hosts.tie import Tie
from trueup.sandbox.local.layout import LOOPBACK

GATEWAYS = ("gtw01", "gtw02", "gtw03")
PATHS = {"router": ("l3-routers", "l3-agents"), "network": ("dhcp-networks", "dhcp-agents")}


def eventually(condition: Callable[[], object], seconds: float = 120, pause: float = 0.05):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


@contextlib.contextmanager
def repeating(action: Callable[[], None], pause: float) -> Iterator[None]:
    stop, errors = threading.Event(), []

    def loop() -> None:
        try:
            while not stop.wait(pause):
                action()
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not errors


class Cloud:
    def __init__(self, sandbox: Sandbox) -> None:
        self.sandbox = sandbox
        config = openstack.config.OpenStackConfig(config_files=[str(sandbox.clouds_yaml)])
        self._proxy = openstack.connection.Connection(config=config.get_one("lab")).network
        self.loads: dict[str, tuple[str, str]] = {}
        """The kind and the id of what the tests made, by name."""
        (public,) = self.call("GET", "/networks?name=public&router:external=true")["networks"]
        self._public = public["id"]

    def call(self, method: str, path: str, **body: object) -> dict:
        response = self._proxy.request(path, method, json=body or None, raise_exc=True)
        return response.json() if response.content else {}

    def agents(self, host: str = "") -> list[dict]:
        return self.call("GET", f"/agents?host={host}" if host else "/agents")["agents"]

    def agent(self, host: str, kind: str) -> dict:
        binary = {"router": "neutron-l3-agent", "network": "neutron-dhcp-agent"}[kind]
        return next(agent for agent in self.agents(host) if agent["binary"] == binary)

    def set_enabled(self, agent: dict, enabled: bool) -> None:
        self.call("PUT", f"/agents/{agent['id']}", agent={"admin_state_up": enabled})

    def disabled(self) -> set[tuple[str, str]]:
        return {(a["host"], a["binary"]) for a in self.agents() if not a["admin_state_up"]}

    def create(self, kind: str, name: str, **fields: object) -> str:
        made = self.call("POST", f"/{kind}s", **{kind: {"name": name, **fields}})[kind]["id"]
        self.loads[name] = (kind, made)
        return made

    def delete(self, name: str) -> None:
        kind, id = self.loads.pop(name)
        for port in self.call("GET", f"/ports?device_id={id}")["ports"]:
            if port["device_owner"] == "network:router_interface":
                self.call("PUT", f"/routers/{id}/remove_router_interface", port_id=port["id"])
        self.call("DELETE", f"/{kind}s/{id}")

    def carriers(self, name: str) -> list[dict]:
        kind, id = self.loads[name]
        return self.call("GET", f"/{kind}s/{id}/{PATHS[kind][1]}")["agents"]

    def placement(self) -> dict[str, list[str]]:
        return {name: sorted(a["host"] for a in self.carriers(name)) for name in self.loads}

    def place(self, name: str, *hosts: str) -> None:
        kind, id = self.loads[name]
        now = {agent["host"]: agent["id"] for agent in self.carriers(name)}
        for host in now.keys() - set(hosts):
            self.call("DELETE", f"/agents/{now[host]}/{PATHS[kind][0]}/{id}")
        for host in set(hosts) - now.keys():
            path = f"/agents/{self.agent(host, kind)['id']}/{PATHS[kind][0]}"
            self.call("POST", path, **{f"{kind}_id": id})

    def clear(self) -> None:
        for name in reversed(list(self.loads)):
            self.delete(name)
        self.tidy()

    def populate(self, tenants: int) -> None:
        """For each, a router and a network. Ports are slow to move here, so only some have any."""
        for i in range(tenants):
            network = self.create("network", f"upgrade-n{i}")
            subnet = {"network_id": network, "ip_version": 4, "cidr": f"10.77.{i}.0/24"}
            subnet = self.call("POST", "/subnets", subnet=subnet)["subnet"]["id"]
            gateway = {"external_gateway_info": {"network_id": self._public}} if i == 0 else {}
            router = self.create("router", f"upgrade-r{i}", **gateway)
            if i in (1, 2):
                self.call("PUT", f"/routers/{router}/add_router_interface", subnet_id=subnet)

    def tidy(self) -> None:
        """All agents alive and enabled, with these loads spread evenly and no other network."""
        for marker in self.sandbox.dead_hosts.iterdir():
            marker.unlink()
        eventually(lambda: all(agent["alive"] for agent in self.agents()))
        for agent in self.agents():
            if not agent["admin_state_up"]:
                self.set_enabled(agent, True)
        # Neutron gives `public` an agent too, of its own choice.
        for agent in self.call("GET", f"/networks/{self._public}/dhcp-agents")["agents"]:
            self.call("DELETE", f"/agents/{agent['id']}/dhcp-networks/{self._public}")
        for i, name in enumerate(sorted(self.loads)):
            self.place(name, GATEWAYS[i % len(GATEWAYS)])


def tied(bed: Bed, cloud: Cloud) -> contextlib.AbstractContextManager[None]:
    return repeating(Tie(bed, cloud.sandbox).follow, 0.05)


@contextlib.contextmanager
def behind_the_servers(bed: Bed, sandbox: Sandbox) -> Iterator[Path]:
    """A clouds.yaml whose Neutron answers only while one of the `ctl` hosts runs its server."""

    def serving() -> bool:
        servers = {name for name in bed.hosts if name.startswith("ctl")}
        return not servers or bool(servers - bed.stopped("server"))

    with relayed(sandbox, "neutron", serving) as url:
        clouds = json.loads(sandbox.clouds_yaml.read_text())
        clouds["clouds"]["lab"]["network_endpoint_override"] = url
        (file := bed.dir / "clouds.yaml").write_text(json.dumps(clouds))
        yield file


@contextlib.contextmanager
def relayed(sandbox: Sandbox, service: str, serving: Callable[[], bool]) -> Iterator[str]:
    """Another URL for one of the sandbox's services, which answers only while `serving`."""

    class Relay(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            upstream = socket.create_connection((LOOPBACK, sandbox.port_of(service)))
            other = {self.request: upstream, upstream: self.request}
            with upstream, contextlib.suppress(OSError):
                while ready := select.select(list(other), [], [], 600)[0]:
                    if not (data := ready[0].recv(65536)) or not serving():
                        return
                    other[ready[0]].sendall(data)

    with socketserver.ThreadingTCPServer((LOOPBACK, 0), Relay) as server:
        server.daemon_threads = True
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://{LOOPBACK}:{server.server_address[1]}"
        finally:
            server.shutdown()


class Observer:
    """Polls for what tenants would notice."""

    def __init__(self, bed: Bed, cloud: Cloud) -> None:
        self._bed, self._cloud = bed, cloud
        self.outages: set[str] = set()
        self.disabled: set[tuple[str, str]] = set()

    def look(self) -> None:
        agents = self._cloud.agents()
        self.disabled |= {(a["host"], a["binary"]) for a in agents if not a["admin_state_up"]}
        down = self._bed.stopped()
        for agent in agents:
            kind = {"L3 agent": "router", "DHCP agent": "network"}.get(agent["agent_type"])
            if kind and agent["host"] in GATEWAYS and not _works(agent, down):
                self._look_at(agent, kind)

    def _look_at(self, agent: dict, kind: str) -> None:
        for load in self._cloud.call("GET", f"/agents/{agent['id']}/{PATHS[kind][0]}")[f"{kind}s"]:
            if load["name"].startswith("HA network"):  # Neutron's own, which serves no DHCP
                continue
            # One answer has both the bindings and the agents' state, so they are of one moment.
            down = self._bed.stopped()
            carriers = self._cloud.call("GET", f"/{kind}s/{load['id']}/{PATHS[kind][1]}")["agents"]
            if carriers and not any(_works(carrier, down) for carrier in carriers):
                self.outages.add(f"{load['name']} on {agent['host']}")


def _works(agent: dict, stopped_hosts: set[str]) -> bool:
    return agent["alive"] and agent["admin_state_up"] and agent["host"] not in stopped_hosts
