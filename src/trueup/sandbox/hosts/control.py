"""Booting and ending a sandbox's hosts. They keep nothing: each boot has the old packages."""

import shutil
import subprocess
import sys
import time
from importlib.util import find_spec

from trueup.sandbox.hosts import machine
from trueup.sandbox.local import process
from trueup.sandbox.local.layout import (
    COMPUTE_HOSTS,
    GATEWAY_HOSTS,
    Sandbox,
    SandboxError,
    explained,
)
from trueup.sandbox.local.progress import stage

NAMES = ("ctl01", *GATEWAY_HOSTS, *COMPUTE_HOSTS)


def ready(sandbox: Sandbox) -> process.PidFile:
    """Names the process that the hosts end with, once they all answer."""
    return process.ready(sandbox, "hosts")


def is_up(sandbox: Sandbox) -> bool:
    return ready(sandbox).pid() is not None


def ensure_up(sandbox: Sandbox) -> None:
    with explained(), process.locked(sandbox.dir / "command.lock"):
        if is_up(sandbox):
            return
        if sandbox.has_ovn:
            raise SandboxError("its hosts run Neutron's agents, which a sandbox with OVN lacks")
        if not find_spec("asyncssh"):
            raise SandboxError("its hosts need trueup's extra `upgrade`")
        if obstacle := machine.obstacle("sysvinit"):
            raise SandboxError(obstacle)
        down(sandbox)
        try:
            with stage(f"booting {', '.join(NAMES)}"):
                _boot(sandbox)
        except BaseException:
            down(sandbox)
            raise


def down(sandbox: Sandbox) -> None:
    keeper = process.parent(sandbox, "hosts")
    if keeper.path.exists():
        process.kill([keeper])
        keeper.path.unlink()
        for name in NAMES:
            (sandbox.dead_hosts / name).unlink(missing_ok=True)


def _boot(sandbox: Sandbox) -> None:
    shutil.rmtree(sandbox.hosts_dir, ignore_errors=True)
    file = sandbox.logs / "hosts.log"
    with file.open("w") as log:
        keeper = subprocess.Popen(
            [sys.executable, "-P", "-m", "trueup.sandbox.hosts", sandbox.dir],
            cwd=sandbox.dir,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    process.parent(sandbox, "hosts").record(keeper.pid)
    while not is_up(sandbox):
        if keeper.poll() is not None:
            raise SandboxError(f"its hosts did not boot, see {file}")
        time.sleep(0.05)
