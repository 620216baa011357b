"""A Debian 12 root with OpenStack installed from bookworm. It is built once, in the cache."""

import os
import shutil
import subprocess
from hashlib import sha256
from pathlib import Path

from trueup.sandbox.hosts.machine import ENV
from trueup.sandbox.local import debian
from trueup.sandbox.local.process import locked, run

# nova-compute needs a hypervisor's package, and this one brings no QEMU.
OPENSTACK = """keystone placement-api glance-api cinder-api cinder-scheduler cinder-volume
nova-api nova-conductor nova-scheduler nova-compute nova-compute-ironic neutron-server
neutron-openvswitch-agent neutron-l3-agent neutron-dhcp-agent neutron-metadata-agent
neutron-ovn-metadata-agent ovn-host ovn-central"""
OTHERS = "systemd dbus openssh-server iproute2 mariadb-server rabbitmq-server python3-pymysql"
APT = "apt-get -qqy --no-install-recommends"

DOWNLOAD = f"""
{APT} --download-only install $OPENSTACK $OTHERS
"""
# Compiling each package's tests would take most of the time.
INSTALL = f"""
printf '#!/bin/sh\\nexit 101\\n' >/usr/sbin/policy-rc.d; chmod +x /usr/sbin/policy-rc.d
dpkg-divert --quiet --local --no-rename --add /usr/bin/py3compile; ln -sf true /usr/bin/py3compile
{APT} install $OPENSTACK $OTHERS
python3 -m compileall -qq -x '/tests?/' /usr/lib/python3.11 /usr/lib/python3/dist-packages || true
rm /usr/sbin/policy-rc.d /etc/systemd/system/*.target.wants/*
"""
# The hosts have no way out, so both versions go into a repository inside the root.
REPOSITORY = f"""
mkdir -p /srv/repo/bookworm /srv/repo/bookworm-security; cd /srv/repo
mv /var/cache/apt/archives/*.deb /srv
echo "deb $SECURITY bookworm-security main" >>/etc/apt/sources.list; {APT} update
family=$(dpkg-query -Wf '${{Package}}\\n' |
    grep -E '^(python3-)?(keystone|placement|glance|cinder|nova|neutron)(-[a-z-]+)?$')
{APT} --download-only install $family
for deb in /var/cache/apt/archives/*.deb; do
    name=${{deb##*/}}; mv $deb bookworm-security; mv /srv/${{name%%_*}}_*.deb bookworm || true
done
# OVN has one version there, so the same files are packed again under a higher one.
for deb in /srv/ovn-*.deb; do
    old=$(dpkg-deb --field $deb Version); dpkg-deb --raw-extract $deb /tmp/package
    sed -i "s/$old/$old+rebuilt/g" /tmp/package/DEBIAN/control
    dpkg-deb -Zgzip --build /tmp/package bookworm-security; mv $deb bookworm; rm -r /tmp/package
done
rm /srv/*.deb /etc/apt/sources.list
for suite in bookworm bookworm-security; do
    dpkg-scanpackages $suite >$suite/Packages
    sum="$(sha256sum <$suite/Packages | cut -c-64) $(wc -c <$suite/Packages)"
    printf 'Suite: %s\\nDate: %s\\nSHA256:\\n %s Packages\\n' $suite "$(date -Ru)" "$sum" \\
        >$suite/Release
    echo "deb [trusted=yes] file:///srv/repo $suite/" >>/etc/apt/sources.list
done
{APT} update
"""


def mirrors() -> dict[str, str]:
    """This machine's, by suite."""
    form = ("--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    return dict(map(str.split, run("apt-get", "indextargets", *form).splitlines()))


def build() -> Path:
    recipe = sha256(Path(__file__).read_bytes()).hexdigest()[:12]
    root = debian.CACHE / f"bookworm-openstack-{recipe}"
    tools = debian.unpack(debian.CACHE / "mmdebstrap", "mmdebstrap")
    with locked(root.with_suffix(".lock")):
        if not root.exists():
            draft = root.with_suffix(".draft")
            shutil.rmtree(draft, ignore_errors=True)
            _bootstrap(tools, draft)
            _inside(draft, DOWNLOAD)
            _inside(draft, INSTALL, "--net")
            _inside(draft, REPOSITORY)
            draft.rename(root)
    return root


def _bootstrap(tools: Path, root: Path) -> None:
    options = ("--mode=root", "--variant=apt", "--dpkgopt=force-unsafe-io")
    source = f"deb {mirrors()['bookworm']} bookworm main"
    program = (
        "unshare",
        "--mount",
        "--pid",
        "--fork",
        "--mount-proc",
        tools / "usr/bin/mmdebstrap",
    )
    run(*program, *options, "--skip=cleanup/apt/lists", "bookworm", root, source)
    for name in ("hosts", "resolv.conf"):
        shutil.copy(f"/etc/{name}", root / "etc")


def _inside(root: Path, script: str, *more: str) -> None:
    proxies = {name: value for name, value in os.environ.items() if name.endswith("_proxy")}
    names = {"OPENSTACK": OPENSTACK, "OTHERS": OTHERS, "SECURITY": mirrors()["bookworm-security"]}
    unshare = ("unshare", "--mount", "--pid", "--uts", "--kill-child", f"--mount-proc={root}/proc")
    subprocess.run(
        [*unshare, *more, "chroot", root, "sh", "-ec", script],
        env=ENV | proxies | names | {"DEBIAN_FRONTEND": "noninteractive"},
        stdin=subprocess.DEVNULL,
        check=True,
    )
