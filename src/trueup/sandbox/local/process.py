"""Commands, file locks, and pid files that cannot be mistaken for another process."""

import contextlib
import fcntl
import os
import signal
import subprocess
import time
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from trueup.sandbox.local.layout import Sandbox, SandboxError

START_TIMEOUT_S = 600


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SandboxError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def _identity(pid: int) -> str | None:
    """Boot id and start time of a process; None once all its threads are gone."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, threads, started = fields[0], fields[17], fields[19]
    if state == "Z" and threads == "1":
        return None
    return f"{Path('/proc/sys/kernel/random/boot_id').read_text().strip()}/{started}"


@dataclass(frozen=True)
class PidFile:
    path: Path

    def record(self, pid: int) -> None:
        draft = self.path.with_suffix(f".{os.getpid()}")
        draft.write_text(f"{pid} {_identity(pid)}\n")
        draft.replace(self.path)

    def pid(self) -> int | None:
        """The recorded pid, if that very process is still running."""
        try:
            pid, identity = self.path.read_text().split()
        except FileNotFoundError:
            return None
        return int(pid) if _identity(int(pid)) == identity else None


def parent(sandbox: Sandbox, service: str) -> PidFile:
    return PidFile(sandbox.run / f"{service}-parent.pid")


def worker(sandbox: Sandbox, service: str) -> PidFile:
    return PidFile(sandbox.run / f"{service}-worker.pid")


def ready(sandbox: Sandbox, service: str) -> PidFile:
    """Names the worker once it answers requests."""
    return PidFile(sandbox.run / f"{service}-ready.pid")


def wait_until_ready(sandbox: Sandbox, services: Collection[str]) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while waiting := [name for name in services if not ready(sandbox, name).pid()]:
        for name in waiting:
            if not parent(sandbox, name).pid() or time.monotonic() > deadline:
                raise SandboxError(f"{name} did not start, see {sandbox.logs / name}.log")
        time.sleep(0.05)


def kill(pid_files: Iterable[PidFile]) -> None:
    """End the recorded processes. SQLite's journal makes SIGKILL safe."""
    pid_files = list(pid_files)
    for pid_file in pid_files:
        if pid := pid_file.pid():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    while any(pid_file.pid() for pid_file in pid_files):
        time.sleep(0.01)


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        try:
            yield
        finally:
            fcntl.flock(file, fcntl.LOCK_UN)


def gate(sandbox: Sandbox) -> contextlib.AbstractContextManager[None]:
    """No worker is started while this is held."""
    return locked(sandbox.dir / "gate.lock")
