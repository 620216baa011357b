"""What the sandbox's cluster consists of, and where its files and ports are."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

from trueup.sandbox.local.layout import LOOPBACK, restored, store
from trueup.sandbox.local.process import PidFile

FIRST_PORT = 16443

PROGRAMS = ("etcd", "kube-apiserver", "standin", "kube-controller-manager")
"""In the order in which they start."""
LISTENERS = ("kube-apiserver", "etcd", "etcd-peer", "standin")


@dataclass(frozen=True)
class Cluster:
    """One cluster: a folder and a run of ports."""

    dir: Path
    port: int

    @classmethod
    def find(cls, folder: Path) -> Self | None:
        return restored(cls, folder / "cluster.json")

    def save(self) -> None:
        store(self.dir / "cluster.json", port=self.port)

    @property
    def kubeconfig(self) -> Path:
        """For users: the contexts `admin`, and `nobody`, who may do nothing."""
        return self.dir / "kubeconfig"

    @property
    def own_kubeconfig(self) -> Path:
        """For the cluster's own programs, whose requests the audit log leaves out."""
        return self.dir / "system.kubeconfig"

    @property
    def ca(self) -> Path:
        return self.dir / "ca.crt"

    @property
    def audit_log(self) -> Path:
        return self.dir / "audit.log"

    @property
    def data(self) -> Path:
        return self.dir / "etcd"

    @property
    def url(self) -> str:
        return f"https://{LOOPBACK}:{self.port}"

    def port_of(self, listener: str) -> int:
        return self.port + LISTENERS.index(listener)

    def log(self, program: str) -> Path:
        return self.dir / f"{program}.log"

    def process(self, program: str) -> PidFile:
        return PidFile(self.dir / f"{program}.pid")

    @property
    def ready(self) -> PidFile:
        """Names the API server once KubeVirt's objects can be written through it."""
        return PidFile(self.dir / "ready.pid")
