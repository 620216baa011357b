"""What the sandbox's cluster consists of, and where its files and ports are."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from trueup.sandbox.layout import LOOPBACK, SandboxError
from trueup.sandbox.process import PidFile

FIRST_PORT = 16443
FORMAT = 1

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
        path = folder / "cluster.json"
        try:
            settings = json.loads(path.read_text())
            if settings.pop("format") != FORMAT:
                raise SandboxError(f"{folder} was made by another version of trueup")
            return cls(folder, **settings)
        except (FileNotFoundError, NotADirectoryError):
            return None
        except (OSError, ValueError, LookupError, TypeError, AttributeError) as error:
            raise SandboxError(f"cannot read {path}: {error}") from error

    def save(self) -> None:
        draft = self.dir / "cluster.draft"
        draft.write_text(json.dumps({"format": FORMAT, "port": self.port}))
        draft.replace(self.dir / "cluster.json")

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
