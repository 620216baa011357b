"""What the sandbox's hosts need from the machine that they run on."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from trueup.sandbox.local import debian

FILES = Path(__file__).resolve().with_name("files")
TOOLS = debian.CACHE / "tools"
ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


def write(path: Path | str, text: str, mode: int = 0o644) -> None:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(mode)


def obstacle(init: str) -> str | None:
    """Why hosts cannot run here, if they cannot."""
    if os.geteuid():
        return "its hosts need root, for namespaces and mounts"
    if not shutil.which("apt-get"):
        return "its hosts need Debian"
    if subprocess.run(["unshare", "--mount", "--pid", "--fork", "true"]).returncode:
        return "its hosts need to make mount and process namespaces"
    if init == "systemd" and not own_cgroup():
        return "systemd hosts need a writable cgroup v2 tree"
    return None


def own_cgroup() -> Path | None:
    """This process's folder in the cgroup v2 tree. Each systemd host gets a folder below it."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    tree = next((m[1] for m in mounts if m[2] == "cgroup2" and m[3].startswith("rw")), None)
    own = re.search("^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return Path(tree, own[1]) if tree and own else None
