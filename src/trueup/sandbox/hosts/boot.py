"""Process 1 of a host: `python -m trueup.sandbox.hosts.boot BED NAME PORT INIT`.

A host has its own mounts, processes, name and package database, and a root in memory where /usr
and /etc overlay this machine's. It shares this machine's network.
"""

import os
import shutil
import socket
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from trueup.sandbox.hosts.machine import ENV, FILES, TOOLS, write
from trueup.sandbox.hosts.repository import VERSIONS, packages_of
from trueup.sandbox.local.layout import LOOPBACK
from trueup.sandbox.local.process import run

# All that root keeps inside a host: no mounts, network changes, modules, devices or clock.
CAPABILITIES = "chown dac_override fowner fsetid kill setgid setuid setpcap sys_chroot audit_write"
# From a range that Debian leaves unused. A local user who shared one could enter a host.
UIDS = {"deploy": 65521, "_apt": 65522, "sshd": 65523}
# The only units that a host has, besides those of its packages.
UNITS = {
    "sysinit.target": "[Unit]\nDefaultDependencies=no\nWants=systemd-journald.service\n"
    "After=systemd-journald.service\n",
    "basic.target": "[Unit]\nRequires=sysinit.target\nAfter=sysinit.target\n",
    "multi-user.target": "[Unit]\nRequires=basic.target\nWants=ssh.service\n",
    "systemd-journald.socket": "[Unit]\nDefaultDependencies=no\n[Socket]\nPassCredentials=yes\n"
    "ListenStream=/run/systemd/journal/stdout\nListenDatagram=/run/systemd/journal/socket\n",
    "systemd-journald.service": "[Unit]\nDefaultDependencies=no\nRequires=systemd-journald.socket\n"
    "[Service]\nType=notify\nStandardOutput=null\nExecStart=/lib/systemd/systemd-journald\n",
    "ssh.service": "[Service]\nType=notify\nKillMode=process\nExecStart=/usr/sbin/sshd -D -e\n",
}


@dataclass
class Root:
    bed: Path
    name: str
    port: str
    init: str

    @property
    def dir(self) -> Path:
        return self.bed / "hosts" / self.name

    def boot(self) -> NoReturn:
        """Inside fresh namespaces: build the root file system, move into it, become its init."""
        if os.getpid() != 1:
            sys.exit("A host boots only as process 1 of namespaces of its own.")
        files = self.files()
        self.enter_root()
        socket.sethostname(self.name)
        for path, (text, mode) in files.items():
            write(path, text, mode)
        for folder in (
            "run/sshd",
            "root",
            "home/deploy",
            "etc/apt/apt.conf.d",
            "etc/apt/preferences.d",
        ):
            Path("/", folder).mkdir(parents=True, exist_ok=True)
        for folder in (
            "log/apt",
            "cache/apt",
            "cache/debconf",
            "lib/dpkg/info",
            "lib/dpkg/updates",
        ):
            Path("/var", folder).mkdir(parents=True, exist_ok=True)
        for folder in ("/tmp", "/var/tmp"):
            Path(folder).mkdir(exist_ok=True)
            Path(folder).chmod(0o1777)
        Path("/var/run").symlink_to("/run")
        os.chown("/home/deploy", UIDS["deploy"], UIDS["deploy"])
        keep = ",".join(["-all", *(f"+{name}" for name in CAPABILITIES.split())])
        command = ["setpriv", f"--bounding-set={keep}", "/usr/sbin/bed-boot", self.init]
        os.execvpe(command[0], [*command, *packages_of(self.name)], ENV)

    def enter_root(self) -> None:
        """Switch to a root in memory: /usr and /etc overlay this machine's, the rest is empty."""
        memory = self.dir / "memory"
        root = memory / "root"

        def mount(target: Path, *how: str | Path) -> None:
            target.mkdir(parents=True, exist_ok=True)
            run("mount", "--no-mtab", *how, target)

        mount(memory, "-t", "tmpfs", "tmpfs")
        mount(root, "-t", "tmpfs", "-o", "mode=755", "tmpfs")
        for name, lower in (("usr", f"{TOOLS}/usr:/usr"), ("etc", "/etc")):
            upper, work = memory / f"{name}.upper", memory / f"{name}.work"
            upper.mkdir()
            work.mkdir()
            options = f"lowerdir={lower},upperdir={upper},workdir={work}"
            mount(root / name, "-t", "overlay", "-o", options, "overlay")
        for name in ("bin", "sbin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
        mount(root / "proc", "-t", "proc", "proc")
        mount(root / "proc/sys", "-o", "bind,ro", root / "proc/sys")
        if (trigger := root / "proc/sysrq-trigger").exists():
            run("mount", "--no-mtab", "-o", "bind,ro", trigger, trigger)
        mount(root / "sys", "-t", "sysfs", "-o", "ro", "sysfs")
        if self.init == "systemd":
            mount(root / "sys/fs/cgroup", "-t", "cgroup2", "cgroup2")
        for name, mode in {"run": 755, "run/lock": 1777, "dev": 755, "dev/shm": 1777}.items():
            mount(root / name, "-t", "tmpfs", "-o", f"mode={mode}", "tmpfs")
        mount(
            root / "dev/pts",
            "-t",
            "devpts",
            "-o",
            "newinstance,ptmxmode=666,mode=620,gid=5",
            "devpts",
        )
        devices = {
            name: Path("/dev", name)
            for name in ("null", "zero", "full", "random", "urandom", "tty")
        }
        for name, source in {**devices, "console": self.dir / "init.log"}.items():
            (root / "dev" / name).touch()
            run("mount", "--no-mtab", "--bind", source, root / "dev" / name)
        links = {
            "ptmx": "pts/ptmx",
            "fd": "/proc/self/fd",
            "stdin": "fd/0",
            "stdout": "fd/1",
            "stderr": "fd/2",
        }
        for name, target in links.items():
            (root / "dev" / name).symlink_to(target)
        mount(root / "srv/repo", "-o", "bind,ro", self.bed / "repo")
        mount(root / "var/lib/bed", "--bind", self.bed / "shared")

        (root / "old").mkdir()
        os.chdir(root)
        run("pivot_root", ".", "old")
        os.chdir("/")
        run("umount", "--no-mtab", "--lazy", "/old")
        Path("/old").rmdir()

        # From here on no path leads to this machine. Hide its services and package sources.
        hidden = [
            "etc/apt",
            "etc/dpkg/dpkg.cfg.d",
            "etc/init.d",
            "etc/ssh",
            "etc/profile.d",
            "etc/systemd",
        ]
        hidden += ["usr/lib/systemd/system", "usr/lib/systemd/system-generators"]
        for name in hidden + [f"etc/rc{level}.d" for level in "0123456S"]:
            shutil.rmtree(f"/{name}", ignore_errors=True)
            Path("/", name).mkdir(parents=True)

    def files(self) -> dict[str, tuple[str, int]]:
        """The files that make the bare root a host: path -> (text, mode)."""
        accounts = {
            "root": (0, "/root", "/bin/bash"),
            "deploy": (UIDS["deploy"], "/home/deploy", "/bin/bash"),
        }
        accounts |= {name: (UIDS[name], "/", "/bin/false") for name in ("_apt", "sshd")}
        public = {
            "/etc/hostname": f"{self.name}\n",
            "/etc/hosts": f"{LOOPBACK} localhost {self.name}\n",
            "/etc/nsswitch.conf": "passwd: files\ngroup: files\nshadow: files\nhosts: files\n",
            "/etc/resolv.conf": "",
            "/etc/fstab": "",
            "/etc/environment": "",
            "/etc/machine-id": f"{os.urandom(16).hex()}\n",
            "/etc/passwd": "".join(
                f"{n}:x:{u}:{u}::{home}:{sh}\n" for n, (u, home, sh) in accounts.items()
            ),
            "/etc/group": "".join(f"{n}:x:{u}:\n" for n, (u, _, _) in accounts.items())
            + "tty:x:5:\nadm:x:4:\n",
            "/etc/pam.d/sudo": "".join(
                f"{k} required pam_permit.so\n" for k in ("auth", "account", "session")
            ),
            "/etc/apt/sources.list": "".join(
                f"deb [trusted=yes] file:///srv/repo {s}/\n" for s in VERSIONS
            ),
            "/var/lib/dpkg/status": "",
            "/etc/ssh/authorized_keys": (self.bed / "id_ed25519.pub").read_text(),
            "/etc/ssh/sshd_config": f"ListenAddress {LOOPBACK}:{self.port}\n"
            "HostKey /etc/ssh/host_key\n"
            "AuthorizedKeysFile /etc/ssh/authorized_keys\nAuthenticationMethods publickey\n"
            "PidFile none\nSubsystem sftp internal-sftp\n",
            "/etc/systemd/journald.conf": "[Journal]\nStorage=volatile\nReadKMsg=no\nAudit=no\n",
            **{f"/usr/lib/systemd/system/{name}": text for name, text in UNITS.items()},
        }
        private = {
            "/etc/shadow": "".join(f"{name}:*:::::::\n" for name in accounts),
            "/etc/sudoers": f"Defaults secure_path={ENV['PATH']}\n"
            "root,deploy ALL=(ALL) NOPASSWD: ALL\n",
            "/etc/ssh/host_key": (self.dir / "host_key").read_text(),
        }
        programs = {
            "/usr/sbin/bed-boot": (FILES / "boot").read_text(),
            "/usr/bin/bed-event": (FILES / "bed-event").read_text(),
            "/usr/sbin/runlevel": "#!/bin/sh\necho N 2\n",
        }
        groups = ((public, 0o644), (private, 0o400), (programs, 0o755))
        return {path: (text, mode) for group, mode in groups for path, text in group.items()}


if __name__ == "__main__":
    os.umask(0o022)
    Root(Path(sys.argv[1]), *sys.argv[2:]).boot()
