"""The sandbox's hosts, with ways for a test to look inside them without SSH."""

import contextlib
from pathlib import Path

from trueup.sandbox.hosts import bed, machine
from trueup.sandbox.local import process


class SandboxHost(bed.SandboxHost):
    def path(self, path: str) -> Path:
        return Path(f"/proc/{self._init()}/root{path}")

    def sh(self, script: str) -> str:
        enter = ["nsenter", f"--target={self._init()}", "--mount", "--pid", "--uts", "--net"]
        clean = ["env", "-i", f"PATH={machine.ENV['PATH']}"]
        return process.run(*enter, "--root", "--wd", *clean, "sh", "-ec", script)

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


class Bed(bed.Bed):
    host_class = SandboxHost
