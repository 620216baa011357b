"""Starts and stops the hosts, and lets a test look inside them without SSH."""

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

from tests.upgrade.bed import machine
from tests.upgrade.bed.machine import BedError, write
from tests.upgrade.bed.repository import build_repository, packages_of
from trueup.sandbox.layout import LOOPBACK

with warnings.catch_warnings(action="ignore"):  # about old key types
    import asyncssh

PROJECT = Path(__file__).resolve().parents[3]
START_TIMEOUT_S = 120


def _keygen(path: Path) -> str:
    key = asyncssh.generate_private_key("ssh-ed25519")
    write(path, key.export_private_key().decode(), 0o600)
    write(path.with_suffix(".pub"), public := key.export_public_key().decode())
    return public


class Host:
    def __init__(self, bed: "Bed", name: str, port: int) -> None:
        self.bed, self.name, self.port = bed, name, port
        self.dir = bed.dir / "hosts" / name
        self.services = packages_of(name)
        self._unshare: subprocess.Popen | None = None
        self._cgroup: Path | None = None

    def start(self, init: str) -> None:
        command = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--cgroup", "--kill-child"]
        command += ["--propagation=private", sys.executable, "-m", "tests.upgrade.bed.boot"]
        command += [str(self.bed.dir), self.name, str(self.port), init]
        if init == "systemd":
            self._cgroup = machine.own_cgroup() / f"trueup-{uuid.uuid4().hex}"
            self._cgroup.mkdir()
            join = 'echo $$ >"$0/cgroup.procs" && exec "$@"'
            command = ["sh", "-c", join, str(self._cgroup), *command]
        write(self.dir / "init.log", "")
        with (self.dir / "boot.log").open("w") as log:
            self._unshare = subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *command],
                cwd=PROJECT,
                env={**machine.ENV, "XDG_CACHE_HOME": str(machine.CACHE.parents[1])},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_S
        while self._unshare.poll() is None and time.monotonic() < deadline:
            if len(self.bed.events(host=self.name, event="start")) >= len(self.services):
                with (
                    contextlib.suppress(OSError),
                    socket.create_connection((LOOPBACK, self.port), 5) as ssh,
                ):
                    if ssh.recv(4) == b"SSH-":
                        return
            time.sleep(0.05)
        logs = "".join((self.dir / name).read_text()[-1000:] for name in ("boot.log", "init.log"))
        raise BedError(f"{self.name} did not start:\n{logs}")

    def stop(self) -> None:
        """End process 1, which takes all other processes and every mount of the host with it."""
        while self._unshare and self._unshare.poll() is None:
            with contextlib.suppress(OSError, ValueError):
                os.kill(self._init(), signal.SIGKILL)
            time.sleep(0.02)
        if self._cgroup:
            for folder, _, _ in os.walk(self._cgroup, topdown=False):
                Path(folder).rmdir()
        self._unshare = self._cgroup = None

    def _init(self) -> int:
        pid = self._unshare.pid
        return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())

    def path(self, path: str) -> Path:
        return Path(f"/proc/{self._init()}/root{path}")

    def sh(self, script: str) -> str:
        enter = ["nsenter", f"--target={self._init()}", "--mount", "--pid", "--uts", "--root"]
        clean = ["env", "-i", f"PATH={machine.ENV['PATH']}"]
        return machine.run(*enter, "--wd", *clean, "sh", "-ec", script)

    def kill(self, *words: str) -> None:
        """SIGKILL this host's own processes that have any of the words in their command."""
        own = self.path("/proc")
        commands = {}
        for entry in own.glob("[0-9]*"):
            with contextlib.suppress(OSError):
                commands[int(entry.name)] = (entry / "cmdline").read_text()
        pids = sorted(pid for pid, line in commands.items() if any(w in line for w in words))
        self.sh(f"kill -9 {' '.join(map(str, pids))} || true")

    def installed(self) -> set[str]:
        """The versions that dpkg has; with a state in front if that is not a good one."""
        lines = self.sh("dpkg-query -Wf '${db:Status-Status} ${Version}\\n'").splitlines()
        return {line.removeprefix("installed ") for line in lines}

    def running(self) -> set[str | None]:
        """The versions that the services run; None for one that does not."""
        files = [self.path(f"/run/{service}.version") for service in self.services]
        return {file.read_text().strip() if file.exists() else None for file in files}


class Bed:
    """Host names start with ctl, gtw or cmp, which decides their packages."""

    def __init__(self, folder: Path) -> None:
        self.dir = folder
        self.hosts: dict[str, Host] = {}
        self.ssh_config = folder / "ssh_config"
        self.event_log = folder / "shared/events.jsonl"
        self._ports = contextlib.ExitStack()
        machine.unpack(machine.TOOLS, "openssh-server", "sudo", "systemd")
        build_repository(folder / "repo")
        _keygen(folder / "id_ed25519")

    def __getitem__(self, name: str) -> Host:
        return self.hosts[name]

    def boot(self, *names: str, init: str = "sysvinit") -> None:
        """Replace whatever runs by fresh hosts with the old packages."""
        self.stop()
        self.hosts = {name: Host(self, name, self._reserve_port()) for name in names}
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
        """Bound but not listening: sshd can share it, and no other test is given it."""
        held = self._ports.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        held.bind((LOOPBACK, 0))
        return held.getsockname()[1]

    def events(self, **wanted: str) -> list[dict]:
        """Each has a time, host, service, version, args and event: start, stop, fail, crash,
        configure (a package's script) or call (neutron-db-manage)."""
        events = map(json.loads, self.event_log.read_text().split("\n")[:-1])
        return [event for event in events if wanted.items() <= event.items()]

    def _write_ssh_files(self) -> None:
        hosts = self.hosts.values()
        known = (f"[{LOOPBACK}]:{host.port} {_keygen(host.dir / 'host_key')}" for host in hosts)
        write(self.dir / "known_hosts", "".join(known))
        write(
            self.ssh_config,
            "".join(f"Host {host.name}\n  Port {host.port}\n" for host in hosts)
            # Any other name leads to a port of the bed's own, where nothing listens.
            + f"Host *\n  HostName {LOOPBACK}\n  Port {self._reserve_port()}\n  User deploy\n"
            f'  IdentityFile "{self.dir}/id_ed25519"\n  IdentitiesOnly yes\n'
            f'  UserKnownHostsFile "{self.dir}/known_hosts"\n  StrictHostKeyChecking yes\n',
        )
