"""Making, starting, stopping and resetting a cluster."""

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from trueup.sandbox.cluster import crds, credentials, programs
from trueup.sandbox.cluster.client import ApiError, Client, Json
from trueup.sandbox.cluster.layout import FIRST_PORT, LISTENERS, PROGRAMS, Cluster
from trueup.sandbox.cluster.standin import virt_api
from trueup.sandbox.local import ports, process
from trueup.sandbox.local.layout import SandboxError, cache_dir, explained
from trueup.sandbox.local.progress import stage

START_TIMEOUT_S = 300
_CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


def ensure_up(folder: Path) -> Cluster:
    """The cluster in a folder, running. It is made, installed and started as needed."""
    cluster = Cluster.find(folder)
    if cluster and is_up(cluster):
        return cluster
    if reason := programs.lacking():
        raise SandboxError(reason)
    # One start at a time, or two new clusters would both find the same ports free.
    with explained(), process.locked(cache_dir() / "start-cluster.lock"):
        cluster = Cluster.find(folder) or _create(folder)
        with _exclusive(cluster):
            if not is_up(cluster):
                _start(cluster)
    return cluster


def is_up(cluster: Cluster) -> bool:
    return bool(cluster.ready.pid()) and all(cluster.process(name).pid() for name in PROGRAMS)


def down(cluster: Cluster) -> None:
    """Stop the programs and keep the objects."""
    with _exclusive(cluster):
        _stop(cluster)


def reset(cluster: Cluster) -> None:
    """Delete every object. A running cluster keeps running, a stopped one stays so."""
    with _exclusive(cluster):
        was_up = is_up(cluster)
        _stop(cluster)
        shutil.rmtree(cluster.data, ignore_errors=True)
        cluster.audit_log.unlink(missing_ok=True)
        if was_up:
            _start(cluster)


def restart_api_server(cluster: Cluster) -> None:
    """Objects stay, watches break, and the versions that they had reached expire."""
    with _exclusive(cluster), contextlib.closing(Client(cluster, "sandbox")) as client:
        process.kill([cluster.process("kube-apiserver")])
        _start_api_server(cluster, client)
        _wait_for_kubevirt(cluster, client)


@contextlib.contextmanager
def _exclusive(cluster: Cluster) -> Iterator[None]:
    with explained(), process.locked(cluster.dir / "command.lock"):
        yield


def _create(folder: Path) -> Cluster:
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o700)
    cluster = Cluster(folder, ports.first_free(FIRST_PORT, len(LISTENERS)))
    credentials.write(cluster)
    cluster.save()
    return cluster


def _start(cluster: Cluster) -> None:
    _stop(cluster)
    ports.check(cluster.port, len(LISTENERS))
    definitions = crds.definitions()
    programs.install()
    programs.write_settings(cluster)
    try:
        with (
            stage("starting etcd, Kubernetes and the stand-in for KubeVirt"),
            contextlib.closing(Client(cluster, "sandbox")) as client,
        ):
            _launch(cluster, "etcd")
            _start_api_server(cluster, client)
            _define(cluster, client, definitions)
            _launch(cluster, "standin")
            _launch(cluster, "kube-controller-manager")
            for path, manifest in virt_api.registrations(cluster):
                _put(client, path, manifest)
            _wait_for_kubevirt(cluster, client)
    except BaseException as error:
        _stop(cluster)
        if isinstance(error, ApiError):
            raise SandboxError(f"the cluster refused its own setup: {error}") from None
        raise


def _stop(cluster: Cluster) -> None:
    # Not gracefully, which takes the API server a minute while watches are open.
    process.kill(cluster.process(name) for name in PROGRAMS)


def _launch(cluster: Cluster, program: str) -> None:
    with cluster.log(program).open("a") as log:
        started = subprocess.Popen(
            programs.command(cluster, program),
            cwd=cluster.dir,
            env={"PATH": os.defpath},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    cluster.process(program).record(started.pid)


def _wait(cluster: Cluster, programs: tuple[str, ...], check: Callable[[], object]) -> None:
    """Until `check` holds. Fails at once if one of the programs ends."""
    deadline = time.monotonic() + START_TIMEOUT_S
    while True:
        with contextlib.suppress(ApiError):
            if check():
                return
        for name in programs:
            if not cluster.process(name).pid() or time.monotonic() > deadline:
                raise SandboxError(f"{name} did not start, see {cluster.log(name)}")
        time.sleep(0.1)


def _start_api_server(cluster: Cluster, client: Client) -> None:
    _wait(cluster, ("etcd",), lambda: ports.answers(cluster.port_of("etcd")))
    _launch(cluster, "kube-apiserver")
    _wait(cluster, ("kube-apiserver", "etcd"), lambda: client.call("GET", "/readyz"))


def _put(client: Client, path: str, manifest: Json) -> None:
    """Create the object, or replace the `spec` that an earlier start gave it."""
    try:
        client.call("POST", path, manifest)
    except ApiError as error:
        if error.code != 409:
            raise
        if path == _CRDS:
            own = f"{path}/{manifest['metadata']['name']}"
            client.call("PATCH", own, {"spec": {"versions": manifest["spec"]["versions"]}})


def _define(cluster: Cluster, client: Client, definitions: list[Json]) -> None:
    def established(crd: Json) -> bool:
        conditions = crd["status"].get("conditions") or []
        return any(c["type"] == "Established" and c["status"] == "True" for c in conditions)

    for definition in definitions:
        _put(client, _CRDS, definition)
    _wait(
        cluster,
        ("kube-apiserver",),
        lambda: all(map(established, client.call("GET", _CRDS)["items"])),
    )


def _wait_for_kubevirt(cluster: Cluster, client: Client) -> None:
    """Until the subresource API and the admission webhook both answer."""
    probe = {
        "apiVersion": "kubevirt.io/v1",
        "kind": "VirtualMachine",
        "metadata": {"generateName": "probe-"},
        "spec": {"runStrategy": "Halted", "template": {"spec": {"domain": {"devices": {}}}}},
    }

    def admits() -> bool:
        path = "/apis/kubevirt.io/v1/namespaces/default/virtualmachines?dryRun=All"
        return "architecture" in client.call("POST", path, probe)["spec"]["template"]["spec"]

    needed = ("standin", "kube-apiserver")
    _wait(cluster, needed, lambda: client.call("GET", virt_api.SUBRESOURCES) and admits())
    cluster.ready.record(cluster.process("kube-apiserver").pid() or 0)
