"""OVN's two databases and ovn-northd, from Debian's packages, on Unix sockets in the sandbox."""

import shutil
import subprocess
import time
from pathlib import Path

from trueup.sandbox.local import debian, process
from trueup.sandbox.local.layout import OVN_NORTHBOUND, OVN_SOUTHBOUND, Sandbox, SandboxError
from trueup.sandbox.local.progress import stage

TREE = debian.CACHE / "ovn"
DAEMONS = ("ovn-nb", "ovn-sb", "ovn-northd")
PROGRAMS = (
    *("ovsdb-server", "ovsdb-tool", "ovsdb-client"),
    *("ovn-northd", "ovn-nbctl", "ovn-sbctl", "ovn-trace"),
)
START_TIMEOUT_S = 120


def obstacle() -> str | None:
    """Why OVN cannot run here, if it cannot."""
    return None if shutil.which("apt-get") else "OVN needs Debian, whose packages it runs from"


def unpack() -> Path:
    return debian.unpack(TREE, "ovn-central", "ovn-common", "openvswitch-common")


def install(sandbox: Sandbox) -> None:
    """Give the sandbox a script for each program, which points it at the sandbox's sockets."""
    if not TREE.exists():
        with stage(f"unpacking Debian's OVN into {TREE}, once"):
            unpack()
    variables = debian.environment(TREE) | {
        "OVS_RUNDIR": str(sandbox.run),
        "OVN_RUNDIR": str(sandbox.run),
        "OVN_NB_DB": f"unix:{OVN_NORTHBOUND}",
        "OVN_SB_DB": f"unix:{OVN_SOUTHBOUND}",
    }
    debian.wrap(PROGRAMS, variables, sandbox.bin)


def daemons(sandbox: Sandbox) -> dict[str, process.PidFile]:
    """Empty if the sandbox has another back end."""
    return {name: process.parent(sandbox, name) for name in DAEMONS if sandbox.has_ovn}


def start(sandbox: Sandbox) -> None:
    """Returns once both databases answer. They are among the data that `reset` puts back."""
    for name, socket in (("ovn-nb", OVN_NORTHBOUND), ("ovn-sb", OVN_SOUTHBOUND)):
        database = sandbox.data / f"{name}.db"
        if not database.exists():
            schema = TREE / f"usr/share/ovn/{name}.ovsschema"
            process.run(sandbox.bin / "ovsdb-tool", "create", database, schema)
        _launch(sandbox, name, "ovsdb-server", str(database), f"--remote=punix:{socket}")
        _wait_until_answers(sandbox, name, socket)
    _launch(sandbox, "ovn-northd", "ovn-northd")
    # Neutron cannot start before ovn-northd has made each database's global row.
    process.run(sandbox.bin / "ovn-nbctl", f"--timeout={START_TIMEOUT_S}", "--wait=sb", "sync")


def stop(sandbox: Sandbox) -> None:
    process.kill(daemons(sandbox).values())


def _launch(sandbox: Sandbox, name: str, program: str, *arguments: str) -> None:
    with (sandbox.logs / f"{name}.log").open("a") as log:
        daemon = subprocess.Popen(
            [sandbox.bin / program, *arguments, f"--unixctl={name}.ctl", "-vsyslog:off"],
            env={},
            cwd=sandbox.dir,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    process.parent(sandbox, name).record(daemon.pid)


def _wait_until_answers(sandbox: Sandbox, name: str, socket: str) -> None:
    probe = [str(sandbox.bin / "ovsdb-client"), "--timeout=10", "list-dbs", f"unix:{socket}"]
    deadline = time.monotonic() + START_TIMEOUT_S
    while subprocess.run(probe, capture_output=True).returncode:
        if not process.parent(sandbox, name).pid() or time.monotonic() > deadline:
            raise SandboxError(f"{name} did not start, see {sandbox.logs / name}.log")
        time.sleep(0.02)
