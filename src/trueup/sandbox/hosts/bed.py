"""Starts and stops a set of hosts, which share a package repository and a log of events."""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
import uuid
import warnings
from pathlib import Path
from typing import Any

from trueup.sandbox.hosts import machine
from trueup.sandbox.hosts.machine import write
from trueup.sandbox.hosts.repository import build_repository, packages_of, service_of
from trueup.sandbox.local import debian
from trueup.sandbox.local.layout import LOOPBACK, SandboxError

with warnings.catch_warnings(action="ignore"):  # about old key types
    import asyncssh

START_TIMEOUT_S = 120
IMPORT_ROOT = Path(__file__).resolve().parents[3]
ENDS = ("stop", "fail", "crash")


def _keygen(path: Path) -> str:
    key = asyncssh.generate_private_key("ssh-ed25519")
    write(path, key.export_private_key().decode(), 0o600)
    write(path.with_suffix(".pub"), public := key.export_public_key().decode())
    return public


class SandboxHost:
    address = LOOPBACK

    def __init__(self, bed: "Bed", name: str, port: int) -> None:
        self.bed, self.name, self.port = bed, name, port
        self.dir = bed.dir / "hosts" / name
        self.services = [service_of(package) for package in packages_of(name)]
        self._unshare: subprocess.Popen[bytes] | None = None
        self._cgroup: Path | None = None

    def boot_command(self, init: str) -> list[str]:
        """Process 1, which starts in the host's folder."""
        program = [sys.executable, "-m", "trueup.sandbox.hosts.boot"]
        return [*program, str(self.bed.dir), self.name, str(self.port), init]

    def start(self, init: str) -> None:
        command = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--cgroup", "--kill-child"]
        command += ["--propagation=private", *self.boot_command(init)]
        if init == "systemd":
            if not (own := machine.own_cgroup()):
                raise SandboxError(machine.obstacle(init))
            self._cgroup = own / f"trueup-{uuid.uuid4().hex}"
            self._cgroup.mkdir()
            join = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
            command = ["sh", "-c", join, str(self._cgroup), *command]
        write(self.dir / "init.log", "")
        own_code = {"PYTHONPATH": str(IMPORT_ROOT)}  # and not another trueup that is installed
        with (self.dir / "boot.log").open("w") as log:
            self._unshare = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command],
                cwd=self.dir,
                env={**machine.ENV, **own_code, "XDG_CACHE_HOME": str(debian.CACHE.parents[1])},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while self._is_running() and time.monotonic() < deadline:
            if len(self.bed.events(host=self.name, event="start")) >= len(self.services):
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection((self.address, self.port), 5) as ssh,
                ):
                    if ssh.recv(4) == b"SSH-":
                        return
            time.sleep(0.05)
        logs = "".join((self.dir / name).read_text()[-1000:] for name in ("boot.log", "init.log"))
        raise SandboxError(f"{self.name} did not start:\n{logs}")

    def stop(self) -> None:
        """End process 1, which takes all other processes and every mount of the host with it."""
        while self._is_running():
            with contextlib.suppress(OSError, ValueError):
                os.kill(self._init(), signal.SIGKILL)
            time.sleep(0.02)
        if self._cgroup:
            for folder, _, _ in os.walk(self._cgroup, topdown=False):
                Path(folder).rmdir()
        self._unshare = self._cgroup = None

    def _is_running(self) -> bool:
        return self._unshare is not None and self._unshare.poll() is None

    def _init(self) -> int:
        assert self._unshare
        pid = self._unshare.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


class Bed:
    """Host names start with ctl, gtw, cmp, or for OVN ogw or ocp, which decides their packages."""

    host_class = SandboxHost

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.hosts: dict[str, SandboxHost] = {}
        self.ssh_config = folder / "ssh_config"
        self.event_log = folder / "shared/events.jsonl"
        self._ports = contextlib.ExitStack()
        debian.unpack(machine.TOOLS, "openssh-server", "sudo", "systemd")
        build_repository(folder / "repo")
        _keygen(folder / "id_ed25519")

    def __getitem__(self, name: str) -> SandboxHost:
        return self.hosts[name]

    def boot(self, *names: str, init: str = "sysvinit") -> None:
        """Replace whatever runs by fresh hosts with the old packages."""
        self.stop()
        self.hosts = {name: self.host_class(self, name, self._reserve_port()) for name in names}
        self._write_ssh_files()
        write(self.event_log, "", 0o666)
        for branch in ("expand", "contract"):
            write(self.dir / "shared/db" / branch, "24\n", 0o666)
        for host in self.hosts.values():
            host.start(init)
        for host in self.hosts.values():
            host.wait()
        self.event_log.write_text("")

    def stop(self) -> None:
        for host in self.hosts.values():
            host.stop()
        self._ports.close()

    def _reserve_port(self) -> int:
        """Bound but not listening: sshd can share it, and nothing else is given it."""
        held = self._ports.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind((LOOPBACK, 0))
        return int(held.getsockname()[1])

    def events(self, **wanted: str) -> list[dict[str, Any]]:
        """Each has a time, host, service, version, args and event: start, stop, fail, crash,
        configure (a package's script) or call (neutron-db-manage, ovn-ctl)."""
        events = map(json.loads, self.event_log.read_text().split("\n")[:-1])
        return [event for event in events if wanted.items() <= event.items()]

    def stopped(self, ending: str = "agent") -> set[str]:
        """The hosts on which an agent, or a server, is down."""
        changes = (event for event in self.events() if event["event"] in ("start", *ENDS))
        last = {(event["host"], event["service"]): event["event"] for event in changes}
        return {host for (host, name), now in last.items() if now in ENDS and name.endswith(ending)}

    def _write_ssh_files(self) -> None:
        hosts = self.hosts.values()
        known = (f"[{h.address}]:{h.port} {_keygen(h.dir / 'host_key')}" for h in hosts)
        write(self.dir / "known_hosts", "".join(known))
        write(
            self.ssh_config,
            "".join(f"Host {h.name}\n  HostName {h.address}\n  Port {h.port}\n" for h in hosts)
            # Any other name leads to a port of the bed's own, where nothing listens.
            + f"Host *\n  HostName {LOOPBACK}\n  Port {self._reserve_port()}\n  User deploy\n"
            f'  IdentityFile "{self.dir}/id_ed25519"\n  IdentitiesOnly yes\n'
            f'  UserKnownHostsFile "{self.dir}/known_hosts"\n  StrictHostKeyChecking yes\n',
        )
