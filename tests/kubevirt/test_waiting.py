"""Waits, and what can go wrong on the way: a failed boot, a kill, a server that restarts."""

import itertools
import random
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from tests.kubevirt.kube import FAIL, ROOT_DISK, SMALL, eventually, writes
from trueup.kubevirt.client.api import KubernetesApi
from trueup.kubevirt.client.watch import Watch
from trueup.kubevirt.guests.status import Boot
from trueup.kubevirt.kinds import progress
from trueup.kubevirt.objects.types import DATA_VOLUME
from trueup.provider.connection import Access
from trueup.sandbox.cluster import control

APP = "virtual_machines.app"
STALLS = {"annotations": {FAIL: "ErrorUnschedulable"}}


def watches(requests, plural):
    return [r for r in requests if r["verb"] == "watch" and r["objectRef"]["resource"] == plural]


def test_one_watch_for_each_type_serves_all_who_wait(kube, work):
    work.stack(virtual_machines={"vm-${each.key}": SMALL | {"for_each": 5}})
    requests = kube.requests_of(work.apply)
    assert all(kube.vm(f"vm-{i}")["status"]["ready"] for i in range(5))
    assert len(watches(requests, "virtualmachines")) == 1
    assert len(watches(requests, "virtualmachineinstances")) == 1
    assert len(writes(requests)) == 5


def test_a_machine_that_cannot_start_fails_with_the_clusters_reason(kube, work, impatient):
    work.machine(**SMALL, **STALLS)
    assert "Unschedulable: 0/1 nodes are available: 1 Insufficient memory." in work.refused()
    assert work.plan() == {APP: "update"}

    work.machine(**SMALL, **STALLS, wait=False)
    assert work.plan() == {}


def test_a_volume_that_is_still_being_made_is_no_failure(impatient):
    message = "0/3 nodes are available: pod has unbound immediate PersistentVolumeClaims."
    unscheduled = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    instance = {"status": {"conditions": [unscheduled | {"message": message}]}}
    assert message in Boot().pending(instance)


def test_a_wait_ends_at_its_timeout_and_a_mended_machine_is_started_again(kube, work):
    work.machine(**SMALL, **STALLS, timeout="1s")
    assert "timed out after 1 s" in work.refused()
    eventually(lambda: kube.vm().get("status", {}).get("printableStatus") == "ErrorUnschedulable")

    work.machine(**SMALL | {"memory": "512Mi"})
    work.apply()
    instance = kube.instance()
    assert (instance["status"]["phase"], instance["spec"]["domain"]["memory"]) == (
        "Running",
        {"guest": "512Mi"},
    )


def test_without_wait_a_machine_is_only_written(kube, work):
    work.machine(**SMALL, **STALLS, wait=False)
    assert watches(kube.requests_of(work.apply), "virtualmachines") == []
    assert kube.vm()["spec"]["runStrategy"] == "Always"


def test_a_delete_waits_until_the_object_is_gone(kube, work):
    held = {"metadata": {"finalizers": ["example.com/hold"]}}
    work.stack(secrets={"key": {"timeout": "1s"}})
    work.apply()
    kube.patch("secrets", "key", held)
    assert "held by example.com/hold" in work.refused(command="destroy")
    work.env["TRUEUP_SETTLE"] = "0.1s"
    assert work.plan() == {"secrets.key": "replace"}


STACK = {
    "virtual_machines": {
        "app": {
            "instance_type": "small",
            "preference": "linux",
            "disks": [
                ROOT_DISK,
                {"name": "a", "size": "1Gi"},
                {"name": "b", "data_volume": "home"},
            ],
            "interfaces": [{"name": "lan", "network": "lan"}],
            "cloud_init": {"user_data": "#cloud-config"},
        }
    },
    "virtual_machine_instances": {"job": SMALL},
    "data_volumes": {"home": {"size": "1Gi"}},
    "network_attachments": {"lan": {"config": {"type": "bridge"}}},
    "instance_types": {"small": {"cpus": 1, "memory": "1Gi"}},
    "preferences": {"linux": {}},
    "manifests": {"notes": {"definition": {"apiVersion": "v1", "kind": "ConfigMap"}}},
}
CENSUS = {
    "virtualmachines": ["app"],
    "virtualmachineinstances": ["app", "job"],
    "datavolumes": ["app-a", "home"],
    "network-attachment-definitions": ["lan"],
    "virtualmachineinstancetypes": ["small"],
    "virtualmachinepreferences": ["linux"],
    "secrets": ["app-cloud-init"],
    "configmaps": ["notes"],
}


def kills_until_done(work, chance, *command):
    """Run a command again and again, killing it as one of its first writes is answered.

    Other writes are under way by then, and their answers are lost. Counts the kills.
    """
    for kills in itertools.count():
        assert kills < 20, "the runs make no progress"
        with work.spawn(*command, "--verbose") as process:
            said, left = [], chance.randint(1, 3)
            for line in process.stderr:
                said.append(line)
                is_write = line.startswith(("PATCH ", "DELETE ")) and "dryRun" not in line
                left -= is_write and "trueup-record" not in line
                if not left:
                    process.kill()
            process.wait()
        if process.returncode != -signal.SIGKILL:
            assert process.returncode == 0, "".join(said)
            return kills
        if chance.random() < 0.3:
            work.lose_database()
    return None


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.campaign) for seed in range(2, 8))]
)
def test_killed_runs_leave_no_duplicate_and_no_orphan(kube, work, seed):
    chance = random.Random(seed)
    work.env["TRUEUP_SETTLE"] = "1s"
    work.stack(**STACK)

    assert kills_until_done(work, chance, "apply", work.file, "--yes") > 0
    assert kube.census() == CENSUS
    assert kube.vm()["status"]["ready"]
    assert work.plan() == {}

    assert kills_until_done(work, chance, "destroy", work.file, "--yes", "--allow-data-loss") > 0
    assert kube.census() == {}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"context": "nobody"}, 'User "nobody" cannot list resource "virtualmachines"'),
        ({"namespace": "nowhere"}, "cluster 'sandbox' has no namespace 'nowhere'"),
        ({"context": "admn"}, "Did you mean 'admin'?"),
    ],
)
@pytest.mark.parametrize("command", ["apply", "destroy"])
def test_a_cluster_that_cannot_be_read_gets_one_line(kube, work, settings, message, command):
    work.settings |= settings
    work.env["TRUEUP_DEBUG"] = None
    work.machine(**SMALL)
    (line,) = work.refused(command=command).splitlines()
    assert message in line


def test_the_first_kubeconfig_decides_and_a_failing_credential_plugin_is_quoted(kube, work):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", "raise SystemExit('log in again')"],
    }
    own = {
        "current-context": "mine",
        "contexts": [{"name": "mine", "context": {"cluster": "sandbox", "user": "me"}}],
        "users": [{"name": "me", "user": {"exec": plugin}}],
    }
    work.env["KUBECONFIG"] = f"{work.write('own.yaml', own)}:{work.env['KUBECONFIG']}"
    work.env["TRUEUP_DEBUG"] = None
    work.machine(**SMALL)
    (line,) = work.refused().splitlines()
    assert "credential plugin failed" in line and "log in again" in line


def test_a_watch_lists_again_when_its_version_has_expired(kube, work, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", work.env["KUBECONFIG"])
    kube.create("datavolumes", "DataVolume", spec={}, name="goes")
    api = KubernetesApi({}, Access())
    listing = api.list

    def long_ago(path):
        """The first list is older than all that the server remembers, and misses a deletion."""
        monkeypatch.setattr(api, "list", listing)
        items, _ = listing(path)
        kube.remove("datavolumes", "goes")
        kube.create("datavolumes", "DataVolume", spec={}, name="comes")
        return items, "1"

    monkeypatch.setattr(api, "list", long_ago)
    with closing(api), closing(Watch(api, DATA_VOLUME, kube.namespace)) as watch:
        eventually(lambda: watch.named("comes") and not watch.named("goes"))
        assert watch.deleted == set()
        kube.remove("datavolumes", "comes")
        eventually(lambda: watch.deleted)


# These two come last, because the cluster's own controllers take a while to get over them.


def test_a_wait_outlasts_a_restart_of_the_api_server(cluster, kube, work, monkeypatch):
    monkeypatch.setattr(progress, "GRACE_SECONDS", 600)
    work.machine(**SMALL, **STALLS)
    earlier = len(kube.requests())

    def disturb():
        eventually(lambda: watches(kube.requests()[earlier:], "virtualmachineinstances"))
        control.restart_api_server(cluster)
        kube.patch("virtualmachines", "app", {"metadata": {"annotations": {FAIL: None}}})

    with ThreadPoolExecutor() as pool:
        disturbed = pool.submit(disturb)
        assert work.apply() == {APP: "create"}
        disturbed.result()
    assert kube.vm()["status"]["ready"]
    assert len(watches(kube.requests()[earlier:], "virtualmachines")) > 1


def test_a_cluster_without_kubevirt_is_not_taken_for_an_empty_one(kube, work):
    crd = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/virtualmachines.kubevirt.io"
    versions = kube.call("GET", crd)["spec"]["versions"]
    work.env["TRUEUP_DEBUG"] = None
    work.machine(**SMALL)
    try:
        kube.call("PATCH", crd, {"spec": {"versions": [v | {"served": False} for v in versions]}})
        eventually(lambda: kube.call("GET", kube.url("virtualmachines")) is None)
        (line,) = work.refused(command="plan").splitlines()
    finally:
        kube.call("PATCH", crd, {"spec": {"versions": versions}})
        eventually(lambda: kube.call("GET", kube.url("virtualmachines")))
    assert "cluster 'sandbox' does not have KubeVirt" in line
