"""One cluster for all these tests, which therefore share a worker, and a namespace for each."""

import json
import ssl
from contextlib import closing

import pytest

from tests.harness.proxy import Proxy
from tests.kubevirt.kube import CLASSES, Kube, KubeWorkspace
from trueup.kubevirt.kinds import progress
from trueup.sandbox.cluster import control, programs
from trueup.sandbox.cluster.client import Client


@pytest.fixture(scope="package")
def cluster(tmp_path_factory):
    if reason := programs.lacking():
        pytest.skip(reason)
    running = control.ensure_up(tmp_path_factory.mktemp("cluster"))
    with closing(Client(running)) as client:
        for name in ("fast", "rigid"):  # neither lets a claim grow
            client.call(
                "POST", CLASSES, {"metadata": {"name": name}, "provisioner": "lab.test/none"}
            )
    yield running
    control.down(running)


@pytest.fixture
def kube(cluster):
    kube = Kube(cluster)
    yield kube
    kube.purge()


@pytest.fixture
def work(request, tmp_path):
    """Its cluster is the test's `kube`, and its cloud the test's `member`, if it has them."""
    given = {n: request.getfixturevalue(n) for n in ("kube", "member") if n in request.fixturenames}
    clouds = {"member": given["member"].cloud} if "member" in given else {}
    return KubeWorkspace(tmp_path, given.get("kube"), **clouds)


@pytest.fixture
def proxy(cluster, work):
    proxy = Proxy({cluster.port}, ssl.create_default_context(cafile=cluster.ca))
    config = json.loads(cluster.kubeconfig.read_text())
    config["clusters"][0]["cluster"] = {"server": proxy.url}
    work.env["KUBECONFIG"] = str(work.write("kubeconfig", config))
    yield proxy
    proxy.close()


@pytest.fixture
def impatient(monkeypatch):
    """An error in a status counts at once."""
    monkeypatch.setattr(progress, "GRACE_SECONDS", 0)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "cluster" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.server)
            item.add_marker(pytest.mark.xdist_group("kubevirt"))
