"""OVN's real databases and ovn-northd, with stand-ins for the chassis and for Neutron's API."""

import contextlib
import itertools
import json
import shutil
import subprocess
import threading
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

from tests.upgrade.bed.cloud import eventually
from tests.upgrade.bed.hosts import Bed
from trueup.sandbox import Sandbox, ovn
from trueup.sandbox.hosts import machine
from trueup.sandbox.local import debian
from trueup.sandbox.local.layout import LOOPBACK

ON_HOSTS = "/var/lib/bed/ovn"
CLIENT = """#!/bin/sh
export LD_LIBRARY_PATH=$(echo {0}/usr/lib/*-linux-gnu); exec {0}/usr/bin/${{0##*/}} "$@"
"""


class Ovn:
    """Its sockets are in the folder that the hosts share."""

    def __init__(self, bed: Bed, running: contextlib.ExitStack) -> None:
        self._bed, self._running = bed, running
        self._dir = bed.dir / "shared/ovn"
        shutil.copytree(ovn.unpack(), self._dir, symlinks=True)
        running.callback(shutil.rmtree, self._dir)
        run_dirs = dict.fromkeys(("OVS_RUNDIR", "OVN_RUNDIR"), str(self._dir))
        self._env = debian.environment(self._dir) | run_dirs
        for side in ("nb", "sb"):
            self._run("ovsdb-tool", "create", f"{side}.db", f"usr/share/ovn/ovn-{side}.ovsschema")
            self._spawn("ovsdb-server", f"./{side}.db", f"--remote=punix:{side}.sock")
            eventually((self._dir / f"{side}.sock").exists)
        self._spawn("ovn-northd", "--ovnnb-db=unix:nb.sock", "--ovnsb-db=unix:sb.sock")

    def _run(self, *words: str) -> str:
        return subprocess.check_output(words, cwd=self._dir, env=self._env, text=True)

    def _spawn(self, *words: str) -> None:
        command = ["setpriv", "--pdeathsig=KILL", *words, "-vconsole:off", "-vsyslog:off"]
        process = subprocess.Popen(command, cwd=self._dir, env=self._env)
        self._running.enter_context(process)
        self._running.callback(process.kill)

    def ctl(self, side: str, words: str) -> str:
        return self._run(f"ovn-{side}ctl", f"--db=unix:{side}.sock", "--timeout=60", *words.split())

    def _rows(self, side: str, table: str, columns: str) -> list[list[str]]:
        listing = self.ctl(side, f"-f csv -d bare --no-headings --columns={columns} list {table}")
        return [line.split(",") for line in listing.splitlines()]

    def install_clients(self, host: str) -> None:
        for side in ("nb", "sb"):
            path = self._bed[host].path(f"/usr/bin/ovn-{side}ctl")
            machine.write(path, CLIENT.format(ON_HOSTS), 0o755)

    def add_chassis(self, *hosts: str) -> None:
        for i, host in enumerate(hosts, 1):
            self.ctl("sb", f"chassis-add {host}-id geneve 192.0.2.{i}")

    def add_router(self, name: str, hosts: list[str], grouped: bool = False) -> None:
        """The first host has the highest priority. Newer Neutrons make `grouped` routers."""
        words = f"--wait=sb lr-add {name} -- lrp-add {name} lrp-{name} 02:00:00:00:00:01 10.0.0.1/8"
        if grouped:
            group = self.ctl("nb", f"create HA_Chassis_Group name={name}").strip()
            words += f" -- set Logical_Router_Port lrp-{name} ha_chassis_group={group}"
        add = (
            f"ha-chassis-group-add-chassis {name}"
            if grouped
            else f"lrp-set-gateway-chassis lrp-{name}"
        )
        for priority, host in enumerate(reversed(hosts), 1):
            words += f" -- {add} {host}-id {priority}"
        self.ctl("nb", words)

    def connect(self, router: str, physical_network: str) -> None:
        """Puts the router's gateway port on a provider network."""
        self.ctl(
            "nb",
            f"--wait=sb ls-add public -- lsp-add public {router} -- lsp-set-type {router} router "
            f"-- lsp-set-options {router} router-port=lrp-{router} "
            "-- lsp-add public uplink -- lsp-set-type uplink localnet "
            f"-- lsp-set-options uplink network_name={physical_network}",
        )

    def priorities(self) -> list[list[str]]:
        columns = "_uuid,chassis_name,priority"
        return sorted(
            self._rows("nb", "Gateway_Chassis", columns) + self._rows("nb", "HA_Chassis", columns)
        )

    def placement(self) -> dict[str, str | None]:
        hosts = {
            row: name.removesuffix("-id") for row, name in self._rows("sb", "Chassis", "_uuid,name")
        }
        bindings = self._rows("sb", "Port_Binding", "logical_port,chassis")
        return {port[7:]: hosts.get(at) for port, at in bindings if port.startswith("cr-lrp-")}

    def claim_ports(self) -> None:
        """As the chassis would. Each move goes into the hosts' log, beside their own events."""
        names = dict(self._rows("sb", "Chassis", "_uuid,name"))
        groups = dict(self._rows("sb", "HA_Chassis_Group", "_uuid,ha_chassis"))
        members = self._rows("sb", "HA_Chassis", "_uuid,priority,chassis")
        for port, at, group in self._rows(
            "sb", "Port_Binding", "logical_port,chassis,ha_chassis_group"
        ):
            rows = groups.get(group, "").split()
            ranked = [(int(priority), one) for row, priority, one in members if row in rows]
            if ranked and (best := max(ranked)[1]) != at:
                event = {
                    "host": names[best].removesuffix("-id"),
                    "service": "ovn",
                    "event": "claim",
                    "args": port[7:],
                }
                with self._bed.event_log.open("a") as log:
                    log.write(json.dumps(event) + "\n")
                self.ctl("sb", f"set Port_Binding {port} chassis={best}")


class Agents:
    """What Neutron's OVN driver lists. An agent beats while its service runs."""

    def __init__(self, bed: Bed) -> None:
        self._bed = bed
        self._clock = itertools.count()
        self._beats: dict[str, str] = {}
        self.unregistered: set[tuple[str, str]] = set()
        """Services and versions that run, but never reach the southbound database."""
        self.tells_gateways = True
        """Debian 12's Neutron does not, since its OVN has the setting in another column."""

    def listed(self) -> list[dict]:
        agents = []
        for name, host in self._bed.hosts.items():
            for service in host.services:
                if "ovn" in service and (agent := self._agent(name, service)):
                    agents.append(agent)
        return agents

    def _agent(self, host: str, service: str) -> dict | None:
        id = f"{host}-id" if service == "ovn-controller" else f"{host}-metadata"
        with contextlib.suppress(FileNotFoundError):
            version = self._bed[host].path(f"/run/{service}.version").read_text().strip()
            if (service, version) in self.unregistered:
                return None
            self._beats[id] = f"2030-01-01 00:00:00.{next(self._clock):06}"
        kind = (
            "Controller Gateway" if host.startswith("ogw") and self.tells_gateways else "Controller"
        )
        return {
            "id": id,
            "host": host,
            "binary": service,
            "agent_type": f"OVN {kind if service == 'ovn-controller' else 'Metadata'} agent",
            "alive": True,  # as for a minute after any crash
            "admin_state_up": True,
            "heartbeat_timestamp": self._beats.get(id, ""),
        }


@contextlib.contextmanager
def neutron_with(agents: Agents, sandbox: Sandbox, folder: Path) -> Iterator[Path]:
    """A clouds.yaml with the sandbox's Keystone, and a Neutron that has only these agents."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            url = urlsplit(self.path)
            key, hosts = url.path.rpartition("/")[2], parse_qs(url.query).get("host")
            found = agents.listed() if key == "agents" else []
            self.answer({key: [agent for agent in found if not hosts or agent["host"] in hosts]})

        def do_POST(self) -> None:
            (key,) = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            self.answer({key: {"id": "new"}})

        def do_DELETE(self) -> None:
            self.answer({})

        def answer(self, body: dict) -> None:
            self.send_response(200)
            self.send_header("Content-Type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((LOOPBACK, 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        clouds = json.loads(sandbox.clouds_yaml.read_text())
        for cloud in clouds["clouds"].values():
            cloud["network_endpoint_override"] = f"http://{LOOPBACK}:{server.server_address[1]}"
        (file := folder / "clouds.yaml").write_text(json.dumps(clouds))
        try:
            yield file
        finally:
            server.shutdown()
