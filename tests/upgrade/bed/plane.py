"""Dummy packages of Keystone, Placement, Glance, Cinder and Nova, under Debian's names."""

import hashlib
import re
import subprocess
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from pathlib import Path

from tests.upgrade.bed.hosts import Bed, SandboxHost
from trueup.sandbox.hosts.machine import FILES, write

# The major versions of 2024.1, which is a SLURP release.
MAJORS = {"keystone": 25, "placement": 11, "glance": 28, "cinder": 24, "nova": 29}
# By apt suite, how many releases later, and the rest of the version.
SUITES = {
    "2024.1": (0, "0.0"),
    "2024.1-updates": (0, "1.0"),
    "2024.2": (1, "0.0"),
    "2024.2-broken": (1, "0.1"),
    "2025.1": (2, "0.0"),
    "2025.2": (3, "0.0"),
}
NOVA_CONF = "[DEFAULT]\ndebug = false\n\n[upgrade_levels]\n#compute = <None>\n"
# A test can put more of the script in /etc/default.
TOOL = """#!/bin/sh
[ "$(id -un)" = @USER@ ] || { echo "@NAME@ was run as $(id -un)"; exit 64; }
bed-event @NAME@ call @VERSION@ "$*"
[ ! -r /etc/default/@NAME@ ] || . /etc/default/@NAME@
"""
LIBRARY = """import os, sys
os.execvp("bed-event", ["bed-event", "nova-cells", "call", "@VERSION@", sys.argv[1]])
"""


def version_of(application: str, suite: str) -> str:
    later, rest = SUITES[suite]
    return f"2:{MAJORS[application] + later}.{rest}-1"


def boot(bed: Bed, hosts: dict[str, list[str]], *suites: str) -> None:
    """Hosts that run these services of 2024.1, and are offered the other suites."""
    services = sorted({service for own in hosts.values() for service in own})
    with ThreadPoolExecutor() as pool:
        built = pool.map(lambda suite: _build(bed, suite, services), ("2024.1", *suites))
        bed.boot(*hosts)
        sources = "".join(built)
        list(pool.map(lambda name: _install(bed[name], hosts[name], sources), hosts))
    bed.event_log.write_text("")


def _install(host: SandboxHost, services: list[str], sources: str) -> None:
    write(host.path("/etc/apt/sources.list"), sources)
    write(host.path("/etc/nova/nova.conf"), NOVA_CONF)
    for uid, user in enumerate(MAJORS, 65524):
        for file, line in (("passwd", f"{uid}:{uid}::/:/bin/false"), ("group", f"{uid}:")):
            with host.path(f"/etc/{file}").open("a") as accounts:
                accounts.write(f"{user}:x:{line}\n")
    host.sh(f"apt-get -qq update; apt-get -qq install -t plane-2024.1 {' '.join(services)}")
    host.services = services


def _build(bed: Bed, suite: str, services: list[str]) -> str:
    """Returns its line for sources.list."""
    folder = bed.dir / "repo" / f"plane-{suite}"
    libraries = sorted({f"python3-{service.partition('-')[0]}" for service in services})
    index = "\n".join(_package(folder, suite, name) for name in (*libraries, *services))
    write(folder / "Packages", index)
    write(
        folder / "Release",
        f"Suite: {folder.name}\nDate: {formatdate(usegmt=True)}\nNotAutomatic: yes\n"
        f"SHA256:\n {hashlib.sha256(index.encode()).hexdigest()} {len(index)} Packages\n",
    )
    return f"deb [trusted=yes] file:///srv/repo {folder.name}/\n"


def _package(folder: Path, suite: str, name: str) -> str:
    application = name.removeprefix("python3-").partition("-")[0]
    version, tree, deb = version_of(application, suite), folder / name, folder / f"{name}.deb"
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
    control += "Maintainer: nobody <nobody@example.invalid>\nDescription: dummy package\n"
    if name.startswith("python3-"):
        files = {f"usr/bin/{application}-{tool}": TOOL for tool in ("manage", "status")}
        if application == "nova":
            files["usr/lib/python3/dist-packages/nova/__init__.py"] = LIBRARY
    else:
        control += f"Depends: python3-{application} (= {version})\n"
        templates = {"daemon": f"usr/bin/{name}", "init-script": f"etc/init.d/{name}"}
        files = {path: (FILES / template).read_text() for template, path in templates.items()}
        files["DEBIAN/postinst"] = (
            "#!/bin/sh\nset -e\nbed-event @NAME@ configure @VERSION@\n"
            "update-rc.d @NAME@ defaults\ninvoke-rc.d @NAME@ restart\n"
        )
    if not deb.exists():
        values = {"USER": application, "VERSION": version, "BROKEN": str("broken" in suite).lower()}
        for path, text in files.items():
            own = values | {"NAME": Path(path).name if path.startswith("usr") else name}
            write(tree / path, re.sub("@([A-Z]+)@", lambda m, own=own: own[m[1]], text), 0o755)
        write(tree / "DEBIAN/control", control)
        build = ["dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, deb]
        subprocess.run(build, check=True, capture_output=True)
    data = deb.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    return f"{control}Filename: {folder.name}/{deb.name}\nSize: {len(data)}\nSHA256: {digest}\n"
