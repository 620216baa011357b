"""What the sandbox's hosts need from the machine that they run on."""

import fcntl
import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from trueup.sandbox.local.layout import SandboxError, cache_dir

FILES = Path(__file__).resolve().with_name("files")
CACHE = cache_dir() / "host-tools"
TOOLS = CACHE / "tools"
ENV = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "LANG": "C.UTF-8"}


def run(*argv: str | Path, cwd: Path | None = None) -> str:
    done = subprocess.run(argv, cwd=cwd, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SandboxError(f"{' '.join(map(str, argv))} failed:\n{done.stdout}{done.stderr}")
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


def unpack(target: Path, *packages: str) -> Path:
    """Unpack Debian packages, and what they lack here, without installing anything."""
    CACHE.mkdir(parents=True, exist_ok=True, mode=0o700)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if target.exists():
            return target
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            work = Path(name)
            root = work / "root"
            for deb in _download(packages, work):
                run("dpkg-deb", "--extract", deb, root)
            # On the hosts, these are links into /usr.
            for folder in (root / "bin", root / "sbin", root / "lib"):
                if folder.is_dir():
                    run("cp", "--archive", "--update", folder, root / "usr")
                    shutil.rmtree(folder)
            return root.rename(target)


def _download(packages: tuple[str, ...], folder: Path) -> list[Path]:
    """With package lists of its own, and none of the hooks or locks of this machine's apt."""
    (folder / "lists/partial").mkdir(parents=True)
    write(
        folder / "apt.conf",
        f'Dir::State::Lists "{folder}/lists"; Dir::Log "{folder}";\n'
        f'Dir::Cache "{folder}"; Dir::Cache::archives "{folder}"; Debug::NoLocking "true";\n'
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n",
    )
    apt = ("apt-get", "--config-file", folder / "apt.conf", "-oAcquire::Retries=3")
    run(*apt, "update")
    run(
        *apt,
        "install",
        "-y",
        "--download-only",
        "--reinstall",
        "--no-install-recommends",
        *packages,
    )
    return list(folder.glob("*.deb"))
