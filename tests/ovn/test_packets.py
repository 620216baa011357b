"""Real TCP through the stack of examples/web.yaml."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import urlsplit

import pytest

from tests.harness import namespaces
from tests.harness.tenant import Tenant, until
from tests.harness.workspace import Workspace
from tests.ovn.fabric import Fabric
from trueup.sandbox import control
from trueup.sandbox.local.process import run

pytestmark = [pytest.mark.campaign, pytest.mark.xdist_group("ovn")]

UPSTREAM, OFFICE, STRANGER = "203.0.113.1", "198.51.100.7", "192.0.2.7"
PORTS = (22, 80, 443)
AS_WRITTEN = {"office": {22, 443}, "stranger": {443}, "neighbour": {443}}
PAYLOAD = bytes(range(256)) * 4


class Web:
    """The stack, applied, with a guest in place of each server."""

    def __init__(self, running, sandbox, folder):
        self.fabric = Fabric(running, sandbox, folder)
        addresses = (f"{UPSTREAM}/24", OFFICE, STRANGER)
        self.fabric.outside.run(*(f"ip address add {address} dev wan" for address in addresses))
        self.api, self._sandbox = Tenant(sandbox, "member"), sandbox
        self.work = Workspace(folder / "stack", own=self.api.cloud)
        self.work.example("web.yaml")
        self.work.apply()
        self.guests, self.fixed, self.floating, self.listeners = {}, {}, {}, {}
        for key in "ab":
            id = self.api.one("ports", f"web-{key}-eth0")["id"]
            port = self.api.admin.call("network", "GET", f"/ports/{id}")
            self.guests[key] = guest = self.fabric.plug(port, self.api.one("subnets", "web"))
            self.fixed[key] = port["fixed_ips"][0]["ip_address"]
            (floating,) = self.api.list("floating_ips", port_id=id)
            self.floating[key] = floating["floating_ip_address"]
            self.listeners[key] = {n: running.enter_context(guest.listen(n)) for n in PORTS}
        # The first packets are lost while the chassis find each other and elect the gateway.
        for key in "ab":
            until(lambda key=key: self._connects(key, "stranger", 443), f"a path to web-{key}")
            until(lambda key=key: self._connects(key, "neighbour", 443), f"a path to web-{key}")

    def open_ports(self, key):
        """The ports on which a server takes a connection and its data, by who connects."""
        run(self._sandbox.bin / "ovn-nbctl", "--timeout=180", "--wait=hv", "sync")
        with ThreadPoolExecutor(len(PORTS)) as pool:

            def reached(sender):
                answers = pool.map(lambda port: self._connects(key, sender, port), PORTS)
                return {port for port, answered in zip(PORTS, answers, strict=True) if answered}

            return {sender: reached(sender) for sender in AS_WRITTEN}

    def _connects(self, key, sender, port):
        other = "b" if key == "a" else "a"
        node, source, target = {
            "office": (self.fabric.outside, OFFICE, self.floating[key]),
            "stranger": (self.fabric.outside, STRANGER, self.floating[key]),
            "neighbour": (self.guests[other], self.fixed[other], self.fixed[key]),
        }[sender]
        client = node.connect(source, target, port)
        return bool(client) and exchange(client, self.listeners[key][port]) == source


def exchange(client, listener):
    """Sends data both ways. Returns the client's address as the server sees it."""
    listener.settimeout(120)
    server, (address, _) = listener.accept()
    with client, server:
        for sender, receiver in ((client, server), (server, client)):
            sender.sendall(PAYLOAD)
            receiver.settimeout(120)
            with receiver.makefile("rb") as stream:
                assert stream.read(len(PAYLOAD)) == PAYLOAD
    return address


@pytest.fixture(scope="module")
def web(sandbox, tmp_path_factory):
    if obstacle := namespaces.obstacle():
        pytest.skip(obstacle)
    with ExitStack() as running:
        running.callback(control.reset, sandbox)  # which brings the stand-in chassis back
        yield Web(running, sandbox, tmp_path_factory.mktemp("packets"))


@pytest.mark.parametrize("key", "ab")
def test_each_server_takes_the_connections_that_its_rules_allow_and_no_others(web, key):
    assert web.open_ports(key) == AS_WRITTEN


def test_the_url_in_the_outputs_leads_to_web_a(web):
    host = urlsplit(web.work.show()["outputs"]["url"]).hostname
    client = web.fabric.outside.connect(STRANGER, host, 443)
    assert exchange(client, web.listeners["a"][443]) == STRANGER


@pytest.mark.parametrize("key", "ab")
def test_a_server_reaches_the_outside_from_its_floating_ip(web, key):
    with web.fabric.outside.listen(8080) as listener:
        client = until(lambda: web.guests[key].connect(web.fixed[key], STRANGER, 8080))
        assert exchange(client, listener) == web.floating[key]


def test_an_apply_closes_a_port_that_was_opened_by_hand(web):
    group = web.api.one("security_groups", "web")["id"]
    rule = {"direction": "ingress", "protocol": "tcp", "port_range_min": 80, "port_range_max": 80}
    body = {"security_group_rule": rule | {"security_group_id": group}}
    web.api.call("network", "POST", "/security-group-rules", body)
    assert web.open_ports("a") == {sender: ports | {80} for sender, ports in AS_WRITTEN.items()}
    assert web.work.apply() == {"security_groups.web": "update"}
    assert web.open_ports("a") == AS_WRITTEN
