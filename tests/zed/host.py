"""A Debian root with Zed's packages unpacked, in mount and process namespaces of its own."""

import subprocess
from pathlib import Path

import trueup
from tests.harness.tenant import until
from trueup.sandbox.local import debian
from trueup.sandbox.local.process import run

PACKAGES = """
    bash coreutils dash findutils grep hostname iproute2 libc-bin mawk netbase procps sed tzdata
    mariadb-server rabbitmq-server python3-pymysql uwsgi-plugin-python3
    keystone placement-api glance-api cinder-api cinder-scheduler neutron-server
    nova-api nova-conductor nova-scheduler openvswitch-common
"""
ENV = {
    "PATH": "/usr/lib/rabbitmq/bin:/usr/sbin:/usr/bin",
    "HOME": "/root",
    "LANG": "C.UTF-8",
    "PYTHONPATH": "/opt/code",
    "PYTHONPYCACHEPREFIX": "/var/cache/bytecode",
    "PYTHONWARNINGS": "ignore",
    "OPENBLAS_NUM_THREADS": "1",
}
# The last lines do what the packages' own scripts would have done.
BOOT = """
tree=$1 bytecode=$2 trueup=$3 standins=$4 shared=$5
hostname ctl01
mount -t tmpfs tmpfs host
cd host
mkdir upper work root
mount -t overlay -o "lowerdir=$tree,upperdir=upper,workdir=work" overlay root
cd root
bind() { mkdir -p ".$2" && mount --bind -o "$3" "$1" ".$2"; }
bind "$bytecode" /var/cache/bytecode rw
bind "$trueup" /opt/code/trueup ro
bind "$standins" /opt/code/standins ro
bind "$shared" "$shared" rw
mount -t proc -o ro proc proc
mkdir dev/shm
for device in null zero random urandom; do
    touch dev/$device && mount --bind /dev/$device dev/$device
done

echo 127.0.0.1 localhost ctl01 >etc/hosts
echo root:x:0:0::/root:/bin/sh >etc/passwd
echo root:x:0: >etc/group
ln -s mawk usr/bin/awk
cp usr/share/glance-common/schema-image.json etc/glance
chroot . sh -c 'ldconfig /usr/lib/*-linux-gnu/blas /usr/lib/*-linux-gnu/lapack; ip link set lo up'
exec chroot . sh -c 'echo booted; sleep infinity & wait'
"""


def unpack():
    return debian.unpack(debian.CACHE / "zed", *PACKAGES.split(), standalone=True)


class Host:
    """It has the network of the thread that makes it, and sees the sandbox's folder.

    What it writes elsewhere is kept in memory. All of its processes end with `running`.
    """

    def __init__(self, running, tree, sandbox):
        folder = sandbox.dir
        (bytecode := debian.CACHE / "zed-bytecode").mkdir(exist_ok=True)
        (folder / "host").mkdir()
        paths = (tree, bytecode, *trueup.__path__, Path(__file__).with_name("standins"), folder)
        unshare = ["unshare", "--mount", "--pid", "--uts", "--ipc", "--kill-child"]
        self._logs, self._env = sandbox.logs, ENV | {"OVS_RUNDIR": sandbox.run}
        self._daemons = {}
        self._unshare = running.enter_context(
            subprocess.Popen(
                ["setpriv", "--pdeathsig=KILL", *unshare, "sh", "-ec", BOOT, "boot", *paths],
                cwd=folder,
                env=ENV,
                stdout=subprocess.PIPE,
            )
        )
        running.callback(self._stop)
        assert self._unshare.stdout.readline() == b"booted\n"

    def sh(self, script):
        return run(*self._command(script))

    def spawn(self, name, script):
        with (self._logs / f"{name}.log").open("a") as log:
            self._daemons[name] = subprocess.Popen(
                self._command(script),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until(self, condition, what):
        """Fails at once if a daemon ends."""

        def check():
            for name, daemon in self._daemons.items():
                assert daemon.poll() is None, f"{name} ended, see {self._logs / name}.log"
            return condition()

        until(check, what, 1200)

    def _command(self, script):
        pid = self._unshare.pid
        init = Path(f"/proc/{pid}/task/{pid}/children").read_text().strip()
        enter = [
            "nsenter",
            f"--target={init}",
            "--mount",
            "--pid",
            "--uts",
            "--ipc",
            "--root",
            "--wd",
        ]
        variables = (f"{name}={value}" for name, value in self._env.items())
        return [*enter, "env", "-i", *variables, "sh", "-ec", script]

    def _stop(self):
        self._unshare.kill()
        for daemon in self._daemons.values():
            daemon.wait()
