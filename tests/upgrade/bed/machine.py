"""What the test bed needs from the machine that it runs on."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from trueup.sandbox.layout import cache_dir

FILES = Path(__file__).resolve().with_name("files")
CACHE = cache_dir() / "test-bed"
TOOLS = CACHE / "tools"
ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


class BedError(Exception):
    """The test bed could not be set up."""


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise BedError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def write(path: Path | str, text: str, mode: int = 0o644) -> None:
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_text(text)
    path.chmod(mode)


def obstacle(init: str) -> str | None:
    """Why hosts cannot run here, if they cannot."""
    if os.geteuid():
        return "the test bed needs root, for namespaces and mounts"
    if not shutil.which("apt-get"):
        return "the test bed needs Debian"
    if subprocess.run(["unshare", "--mount", "--pid", "--fork", "true"]).returncode:
        return "the test bed needs to make mount and process namespaces"
    if init == "systemd" and not (Path("/lib/systemd/systemd").exists() and own_cgroup()):
        return "systemd hosts need systemd installed, and a writable cgroup v2 tree"
    return None


def own_cgroup() -> Path | None:
    """This process's folder in the cgroup v2 tree. Each systemd host gets a folder below it."""
    mounts = (line.split() for line in Path("/proc/self/mounts").read_text().splitlines())
    tree = next((m[1] for m in mounts if m[2] == "cgroup2" and m[3].startswith("rw")), None)
    own = re.search("^0::/(.*)", Path("/proc/self/cgroup").read_text(), re.MULTILINE)
    return Path(tree, own[1]) if tree and own else None


def unpack(target: Path, *packages: str) -> Path:
    """Unpack Debian packages, and what they lack here, without installing anything."""
    CACHE.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists():
            return target
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            work = Path(name)
            run("apt-get", "update")
            options = ["-yd", "--reinstall", "--no-install-recommends"]
            run("apt-get", "install", *options, f"-oDir::Cache::archives={work}", *packages)
            for deb in work.glob("*.deb"):
                run("dpkg-deb", "--extract", deb, work / "root")
            # On the hosts, /lib is a link into /usr.
            if (work / "root/lib").is_dir():
                shutil.copytree(work / "root/lib", work / "root/usr/lib", True, dirs_exist_ok=True)
            return (work / "root").rename(target)
