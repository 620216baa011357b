"""What a sandbox consists of, and where its files and ports are."""

import contextlib
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

from trueup.model.errors import TrueupError

LOOPBACK = "127.0.0.1"
REGION = "RegionOne"
FIRST_PORT = 15100
FORMAT = 1

SERVICES = ("keystone", "neutron", "nova", "glance", "placement", "cinder")
EXTRAS = {
    "octavia": "load-balancer",
    "designate": "dns",
    "barbican": "key-manager",
    "swift": "object-store",
    "manila": "shared-file-system",
    "heat": "orchestration",
}
"""The services that start only on request, each with its type in the catalog."""
BEHIND_EXTRAS = {
    "designate": ("mdns", "named", "rndc"),
    "swift": ("account", "container", "object"),
}
"""What listens besides their APIs."""
PORT_OFFSETS = {
    name: start + index
    for start, names in (
        (0, SERVICES),
        (2000, EXTRAS),
        (3000, sum(BEHIND_EXTRAS.values(), ())),
    )
    for index, name in enumerate(names)
}
"""Runs of six, so two sandboxes whose first runs lie side by side share no port."""
GATEWAY_HOSTS = ("gtw01", "gtw02", "gtw03")
COMPUTE_HOSTS = ("cmp01", "cmp02")

BACKENDS = ("ovs", "ovn")
"""Neutron's mechanism drivers. The first is the default."""
# Open vSwitch's libraries find these in OVS_RUNDIR, whatever the length or letters of its path.
OVN_NORTHBOUND, OVN_SOUTHBOUND = "ovn-nb.sock", "ovn-sb.sock"

T = TypeVar("T")


class SandboxError(TrueupError):
    """The sandbox could not do what was asked."""

    def __str__(self) -> str:
        return f"sandbox: {super().__str__()}"


@contextlib.contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SandboxError(str(error)) from error


def cache_dir() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(root).resolve() / "trueup"


def resolve(folder: Path | None) -> Path:
    """The given folder, else the one that TRUEUP_SANDBOX_DIR names, else the default."""
    chosen = folder or os.environ.get("TRUEUP_SANDBOX_DIR") or cache_dir() / "sandbox"
    return Path(chosen).expanduser().resolve()


def store(path: Path, **settings: object) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(json.dumps({"format": FORMAT, **settings}))
    draft.replace(path)


def restored(make: Callable[..., T], path: Path) -> T | None:
    """What `make` gives for the file's folder and its settings. None if there is no such file."""
    try:
        settings = json.loads(path.read_text())
        if settings.pop("format") != FORMAT:
            raise SandboxError(
                f"{path.parent} was made by another version of trueup. Stop it with that "
                "version and delete the folder, or choose another with --dir."
            )
        return make(path.parent, **settings)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
        raise SandboxError(f"cannot read {path}: {error}") from error


@dataclass(frozen=True)
class Sandbox:
    """One sandbox: a folder, a run of ports, the password of all its users, and a back end."""

    dir: Path
    port: int
    password: str
    backend: str = BACKENDS[0]

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        return restored(cls, folder / "sandbox.json")

    @classmethod
    def load(cls, folder: Path) -> Self:
        if sandbox := cls.find(folder):
            return sandbox
        raise SandboxError(f"there is no sandbox in {folder}. Make one with `trueup sandbox up`.")

    def save(self) -> None:
        # Left out where it can be, because earlier releases refuse a key that they do not know.
        backend = {} if self.backend == BACKENDS[0] else {"backend": self.backend}
        store(self.dir / "sandbox.json", port=self.port, password=self.password, **backend)

    @property
    def has_ovn(self) -> bool:
        return self.backend == "ovn"

    @property
    def bin(self) -> Path:
        """OVN's programs if it has OVN, and BIND's if it has Designate."""
        return self.dir / "bin"

    @property
    def etc(self) -> Path:
        return self.dir / "etc"

    @property
    def data(self) -> Path:
        """Everything that `reset` puts back."""
        return self.dir / "data"

    @property
    def snapshot(self) -> Path:
        return self.dir / "snapshot"

    @property
    def run(self) -> Path:
        return self.dir / "run"

    @property
    def import_path(self) -> Path:
        return self.run / "imports"

    @property
    def extra_packages(self) -> Path:
        """A link to where the extras are installed."""
        return self.run / "extras"

    @property
    def ledger_url(self) -> str:
        """The database of `--sandbox`. It describes this cloud, so `reset` removes it."""
        return f"sqlite:///{self.data / 'trueup.db'}"

    @property
    def cluster_dir(self) -> Path:
        """The folder of its Kubernetes cluster, if it has one."""
        return self.dir / "kubevirt"

    @property
    def hosts_dir(self) -> Path:
        """The folder of the hosts that `upgrade --sandbox` works on, if it has any."""
        return self.dir / "hosts"

    @property
    def ssh_config(self) -> Path:
        return self.hosts_dir / "ssh_config"

    @property
    def logs(self) -> Path:
        return self.dir / "logs"

    @property
    def clouds_yaml(self) -> Path:
        return self.dir / "clouds.yaml"

    @property
    def access_log(self) -> Path:
        return self.dir / "access.log"

    @property
    def latency_file(self) -> Path:
        return self.dir / "latency_ms"

    @property
    def dead_hosts(self) -> Path:
        return self.dir / "dead"

    @property
    def extras(self) -> list[str]:
        """Those that have been asked for. From then on they start and stop with the rest."""
        return [name for name in EXTRAS if self.wish_for(name).exists()]

    def wish_for(self, extra: str) -> Path:
        return self.dir / "extras" / extra

    def home(self, extra: str) -> Path:
        """Where it keeps its data."""
        return self.data / extra

    def initialised(self, extra: str) -> Path:
        """Exists once it has its database and its entry in the catalog."""
        return self.home(extra) / "initialised"

    def conf(self, service: str) -> Path:
        name = "glance-api" if service == "glance" else service
        return self.etc / f"{name}.conf"

    def database(self, name: str) -> str:
        folder = self.home(name) if name in EXTRAS else self.data
        return f"sqlite:///{folder / name}.db?plugin=sandbox"

    def port_of(self, service: str) -> int:
        return self.port + PORT_OFFSETS[service]

    def url(self, service: str) -> str:
        return f"http://{LOOPBACK}:{self.port_of(service)}"
