"""Making, starting, stopping and resetting a sandbox."""

import contextlib
import secrets
import shutil
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from trueup.sandbox import config, install, ovn
from trueup.sandbox.extras import control as extras
from trueup.sandbox.hosts import control as hosts
from trueup.sandbox.local import layout, ports, process
from trueup.sandbox.local.layout import (
    BACKENDS,
    EXTRAS,
    FIRST_PORT,
    PORT_OFFSETS,
    SERVICES,
    Sandbox,
    SandboxError,
    explained,
)
from trueup.sandbox.local.progress import stage

LAST_PORT = 65535 - max(PORT_OFFSETS.values())
# These mean something in a database URL, a configuration file or a search path.
RESERVED_IN_PATHS = frozenset("?#%${}:\n")


def ensure_up(
    folder: Path | None = None, port: int | None = None, backend: str | None = None
) -> Sandbox:
    """The sandbox in a folder, running. It is made, installed and started as needed.

    A new one gets the `port` and `backend` that are given. One that exists must have them.
    """
    folder = layout.resolve(folder)
    sandbox = Sandbox.find(folder)
    if sandbox is None or not is_up(sandbox):
        # One start at a time, or two new sandboxes would both find the same ports free.
        with explained(), process.locked(layout.cache_dir() / "start.lock"):
            sandbox = Sandbox.find(folder) or _create(folder, port, backend or BACKENDS[0])
            _check_settings(sandbox, port, backend)
            with _exclusive(sandbox):
                _start(sandbox)
    _check_settings(sandbox, port, backend)
    return sandbox


def ensure_extras(sandbox: Sandbox, names: Collection[str] = ()) -> None:
    """Start these in a running sandbox, together with those that it has had before."""
    if not extras.are_up(sandbox, [*names, *sandbox.extras]):
        with explained(), _exclusive(sandbox):
            extras.start(sandbox, [*names, *sandbox.extras])


def ensure_up_for(*needs: str) -> None:
    """Start the parts of the default sandbox that these providers or types of service need."""
    if names := [name for name, type in EXTRAS.items() if type in needs]:
        ensure_extras(ensure_up(), names)
    if "kubevirt" in needs:
        from trueup.sandbox.cluster import control

        control.ensure_up(ensure_up().cluster_dir)


def is_up(sandbox: Sandbox) -> bool:
    needed = [*(process.ready(sandbox, name) for name in SERVICES), *ovn.daemons(sandbox).values()]
    return sandbox.snapshot.exists() and all(pid_file.pid() for pid_file in needed)


def down(sandbox: Sandbox) -> None:
    """Stop the services and keep their data."""
    with explained(), _exclusive(sandbox):
        _stop(sandbox)


def reset(sandbox: Sandbox) -> None:
    """Put the seeded state back. A running sandbox keeps running, a stopped one stays so."""
    if not sandbox.snapshot.exists():
        raise SandboxError(
            f"nothing to reset: the sandbox in {sandbox.dir} has never been up. Run "
            "`trueup sandbox up`."
        )
    with explained(), _exclusive(sandbox):
        hosts.down(sandbox)
        running = [name for name in sandbox.extras if extras.are_up(sandbox, [name])]
        extras.stop(sandbox)
        with _paused(sandbox):
            shutil.rmtree(sandbox.data, ignore_errors=True)
            shutil.copytree(sandbox.snapshot, sandbox.data)
            sandbox.latency_file.unlink(missing_ok=True)
            for marker in sandbox.dead_hosts.iterdir():
                marker.unlink()
        extras.start(sandbox, running)
        sandbox.access_log.write_text("")


def _exclusive(sandbox: Sandbox) -> contextlib.AbstractContextManager[None]:
    return process.locked(sandbox.dir / "command.lock")


def _check_settings(sandbox: Sandbox, port: int | None, backend: str | None) -> None:
    if port not in (None, sandbox.port):
        raise SandboxError(
            f"the sandbox in {sandbox.dir} uses port {sandbox.port}, not {port}. Leave out "
            "--port, or make a sandbox in another folder with --dir."
        )
    if backend not in (None, sandbox.backend):
        raise SandboxError(
            f"the sandbox in {sandbox.dir} has the back end {sandbox.backend}, not {backend}. "
            "Make a sandbox in another folder with --dir."
        )


def _create(folder: Path, port: int | None, backend: str) -> Sandbox:
    if sys.platform != "linux":
        raise SandboxError("it needs Linux")
    if backend not in BACKENDS:
        raise SandboxError(f"its back end must be {' or '.join(BACKENDS)}, not {backend!r}")
    if backend == "ovn" and (obstacle := ovn.obstacle()):
        raise SandboxError(obstacle)
    if reserved := RESERVED_IN_PATHS.intersection(str(folder)):
        raise SandboxError(f"its folder cannot have {min(reserved)!r} in its path: {folder}")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise SandboxError(
            f"{folder} is neither an empty folder nor a sandbox. Choose another with --dir."
        )
    if port is None:
        port = ports.first_free(FIRST_PORT, len(SERVICES))
    ports.check(port, len(SERVICES))
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    sandbox = Sandbox(folder, port, secrets.token_hex(12), backend)
    sandbox.save()
    return sandbox


def _start(sandbox: Sandbox) -> None:
    if is_up(sandbox):
        return
    _stop(sandbox)
    ports.check(sandbox.port, len(SERVICES))
    install.install()
    is_new = not sandbox.snapshot.exists()
    for folder in (sandbox.run, sandbox.data) if is_new else (sandbox.run,):
        shutil.rmtree(folder, ignore_errors=True)
    for folder in (sandbox.run, sandbox.data, sandbox.etc, sandbox.logs, sandbox.dead_hosts):
        folder.mkdir(exist_ok=True)
    install.expose_package(sandbox)
    config.write(sandbox, install.venv_dir())
    try:
        if sandbox.has_ovn:
            ovn.install(sandbox)
            ovn.start(sandbox)
        with stage(f"starting {', '.join(SERVICES)}"):
            for name in SERVICES:
                process.parent(sandbox, name).record(
                    install.launch(sandbox, name, "host", name).pid
                )
            process.wait_until_ready(sandbox, SERVICES)
        if is_new:
            with stage("adding a public network, an image and flavors"):
                _seed(sandbox)
        extras.start(sandbox, sandbox.extras)
    except BaseException:
        _stop(sandbox)
        raise


def _stop(sandbox: Sandbox) -> None:
    hosts.down(sandbox)
    extras.stop(sandbox)
    with process.gate(sandbox):
        process.kill(process.parent(sandbox, name) for name in SERVICES)
        process.kill(process.worker(sandbox, name) for name in SERVICES)
        ovn.stop(sandbox)


def _seed(sandbox: Sandbox) -> None:
    if install.launch(sandbox, "seed", "seed").wait():
        raise SandboxError(f"seeding failed, see {sandbox.logs / 'seed.log'}")
    with _paused(sandbox):
        shutil.copytree(sandbox.data, sandbox.run / "snapshot").rename(sandbox.snapshot)
    sandbox.access_log.write_text("")


@contextlib.contextmanager
def _paused(sandbox: Sandbox) -> Iterator[None]:
    """End all that writes to the data. After the block, the parents fork fresh workers."""
    was_running = any(process.parent(sandbox, name).pid() for name in SERVICES)
    with process.gate(sandbox):
        process.kill(process.worker(sandbox, name) for name in SERVICES)
        ovn.stop(sandbox)
        yield
        if was_running and sandbox.has_ovn:
            ovn.start(sandbox)
    if was_running:
        process.wait_until_ready(sandbox, SERVICES)
