"""Debian's packages, downloaded with apt and unpacked into the cache. Nothing is installed."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

from trueup.sandbox.local.layout import cache_dir
from trueup.sandbox.local.process import locked, run

CACHE = cache_dir() / "host-tools"


def unpack(target: Path, *packages: str, standalone: bool = False) -> Path:
    """Unpack the packages and the dependencies that this machine lacks, unless `target` exists.

    A `standalone` tree gets every dependency, so that it can be a root file system.
    """
    CACHE.mkdir(parents=True, exist_ok=True, mode=0o700)
    with locked(target.with_suffix(".lock")):
        if target.exists():
            return target
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            work = Path(name)
            root = work / "root"
            for deb in _download(packages, work, standalone):
                run("dpkg-deb", "--extract", deb, root)
            # On a running Debian, these are links into /usr.
            for folder in (root / "bin", root / "sbin", root / "lib", root / "lib64"):
                if folder.is_dir():
                    run("cp", "--archive", "--update", folder, root / "usr")
                    shutil.rmtree(folder)
                    folder.symlink_to(f"usr/{folder.name}")
            return root.rename(target)


def environment(tree: Path) -> dict[str, str]:
    """The variables with which the programs of an unpacked tree run where they are."""
    usr = tree / "usr"
    return {
        "PATH": f"{usr}/bin:{usr}/sbin:/usr/sbin:{os.defpath}",
        "LD_LIBRARY_PATH": ":".join(map(str, usr.glob("lib/*-linux-gnu"))),
    }


def wrap(programs: Iterable[str], variables: dict[str, str], folder: Path) -> None:
    """Give each program a script in the folder, which runs it with these variables."""
    exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in variables.items())
    folder.mkdir(exist_ok=True)
    for name in programs:
        (folder / name).write_text(f'#!/bin/sh\n{exports}exec {name} "$@"\n')
        (folder / name).chmod(0o755)


def _download(packages: tuple[str, ...], folder: Path, standalone: bool) -> list[Path]:
    """With package lists of its own, and none of the hooks or locks of this machine's apt."""
    (folder / "lists/partial").mkdir(parents=True)
    (folder / "apt.conf").write_text(
        f'Dir::State::Lists "{folder}/lists"; Dir::Log "{folder}";\n'
        f'Dir::Cache "{folder}"; Dir::Cache::archives "{folder}"; Debug::NoLocking "true";\n'
        "#clear APT::Update::Pre-Invoke;\n#clear APT::Update::Post-Invoke;\n"
        "#clear APT::Update::Post-Invoke-Success;\n",
    )
    apt = ["apt-get", f"--config-file={folder}/apt.conf", "-oAcquire::Retries=3"]
    if standalone:
        (folder / "status").touch()
        apt.append(f"-oDir::State::status={folder}/status")
    run(*apt, "update")
    only_these = ("--download-only", "--reinstall", "--no-install-recommends")
    run(*apt, "install", "-y", *only_these, *packages)
    return list(folder.glob("*.deb"))
