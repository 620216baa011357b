"""An apt repository of dummy Neutron and OVN packages, whose daemons only log."""

import hashlib
import re
import shutil
from email.utils import formatdate
from pathlib import Path

from trueup.sandbox.hosts.machine import FILES, write
from trueup.sandbox.local.process import run

# By apt suite. apt chooses `new` unless it is told otherwise, and no daemon of `broken` starts.
VERSIONS = {"old": "2:24.0.0-1", "new": "2:25.0.0-1", "broken": "2:25.0.1-1", "fixed": "2:25.0.2-1"}
CONFFILES = {
    "neutron-common": "neutron.conf",
    "neutron-server": "api-paste.ini",
    "neutron-l3-agent": "l3_agent.ini",
    "neutron-dhcp-agent": "dhcp_agent.ini",
    "neutron-metadata-agent": "metadata_agent.ini",
    "neutron-openvswitch-agent": "plugins/ml2/openvswitch_agent.ini",
}
PACKAGES = (*CONFFILES, "ovn-host", "neutron-ovn-metadata-agent")
ROLES = {  # by host name prefix
    "ctl": ["neutron-server"],
    "gtw": [name for name in CONFFILES if name.endswith("-agent")],
    "cmp": ["neutron-openvswitch-agent"],
    "ogw": ["ovn-host"],
    "ocp": ["ovn-host", "neutron-ovn-metadata-agent"],
}


def packages_of(host: str) -> list[str]:
    # The sandbox has a DVR agent on cmp02.
    dvr = ["neutron-l3-agent", "neutron-metadata-agent"] if host == "cmp02" else []
    return ROLES[host[:3]] + dvr


def service_of(package: str) -> str:
    return "ovn-controller" if package == "ovn-host" else package


def build_package(name: str, suite: str, out: Path) -> str:
    """Build one dummy package in `out` and return its entry for the Packages index."""
    version = VERSIONS[suite]
    upstream = version.partition(":")[2]
    release = upstream.partition(".")[0]
    service = service_of(name)
    values = {
        "NAME": service,
        "VERSION": version,
        "RELEASE": release,
        "BROKEN": str(suite == "broken").lower(),
    }
    tree, deb = out / name, out / f"{name}_{upstream}_all.deb"

    def ship(template: str, path: str, mode: int = 0o755) -> None:
        text = (FILES / template).read_text()
        write(tree / path, re.sub("@([A-Z]+)@", lambda match: values[match[1]], text), mode)

    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\n"
    control += "Maintainer: nobody <nobody@example.invalid>\nDescription: dummy Neutron package\n"
    conffiles = []
    if name in CONFFILES:
        conffiles.append(f"etc/neutron/{CONFFILES[name]}")
        write(tree / conffiles[0], f"# Defaults of release {release}\n[DEFAULT]\ndebug = false\n")
    if name == "ovn-host":
        ship("ovn-ctl", "usr/share/ovn/scripts/ovn-ctl")
    elif name != "neutron-common":
        control += f"Depends: neutron-common (= {version})\n"
    (tree / "var/log/neutron").mkdir(parents=True)
    if name == "neutron-common":
        control += "Provides: neutron-plugin-ml2\n"  # as Debian's does
    else:
        conffiles.append(f"etc/init.d/{service}")
        ship("daemon", f"usr/bin/{service}")
        ship("init-script", f"etc/init.d/{service}")
        ship("unit", f"usr/lib/systemd/system/{service}.service", 0o644)
        ship("postinst", "DEBIAN/postinst")
        ship("prerm", "DEBIAN/prerm")
    if name == "neutron-server":
        ship("neutron-db-manage", "usr/bin/neutron-db-manage")
    write(tree / "DEBIAN/control", control)
    write(tree / "DEBIAN/conffiles", "".join(f"/{path}\n" for path in conffiles))
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", tree, deb)
    shutil.rmtree(tree)
    data = deb.read_bytes()
    digest = hashlib.sha256(data).hexdigest()
    return f"{control}Filename: {suite}/{deb.name}\nSize: {len(data)}\nSHA256: {digest}\n"


def build_repository(repo: Path) -> None:
    for suite in VERSIONS:
        index = "\n".join(build_package(name, suite, repo / suite) for name in PACKAGES)
        write(repo / suite / "Packages", index)
        write(
            repo / suite / "Release",
            f"Suite: {suite}\nDate: {formatdate(usegmt=True)}\n"
            f"NotAutomatic: {'no' if suite in ('old', 'new') else 'yes'}\n"
            f"SHA256:\n {hashlib.sha256(index.encode()).hexdigest()} {len(index)} Packages\n",
        )
