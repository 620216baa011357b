"""Changes that could lose or strand something: refused, labelled, or finished after a break."""

from tests.harness.killing import kill_at
from tests.harness.proxy import Reply
from tests.kubevirt.kube import ROOT_DISK, SMALL, eventually, manifest, uid


def with_disk(size):
    return SMALL | {"disks": [ROOT_DISK, {"name": "data", "size": size}]}


def make_machine(kube, name, strategy, **spec):
    """By hand, with a disk on the data volume `app-data`."""
    disks = [{"name": name, "disk": {"bus": "virtio"}} for name in ("root", "data")]
    volumes = [
        {"name": "root", "containerDisk": {"image": ROOT_DISK["container_image"]}},
        {"name": "data", "dataVolume": {"name": "app-data"}},
    ]
    guest = {
        "domain": {"memory": {"guest": "1Gi"}, "devices": {"disks": disks}},
        "volumes": volumes,
    }
    spec |= {"runStrategy": strategy, "template": {"spec": guest}}
    kube.create("virtualmachines", "VirtualMachine", name, spec=spec)
    eventually(lambda: kube.get("datavolumes", "app-data"))


def test_a_disk_that_another_machine_uses_is_not_dropped(kube, work):
    work.machine(**with_disk("1Gi"), power="off")
    work.apply()
    make_machine(kube, "theirs", "Halted")
    work.machine(**SMALL, power="off")
    assert "the virtual machine 'theirs' uses 'app-data'" in work.refused("--allow-data-loss")


def test_a_second_try_still_deletes_the_disk_that_an_adopted_machine_drops(kube, work, proxy):
    spec = {"source": {"blank": {}}, "storage": {"resources": {"requests": {"storage": "1Gi"}}}}
    template = {"metadata": {"name": "app-data"}, "spec": spec}
    make_machine(kube, "app", "Halted", dataVolumeTemplates=[template])
    work.machine(**with_disk("1Gi"), adopt=True)
    work.apply()
    work.machine(**SMALL)
    proxy.once("DELETE", "/app-data", lambda request: Reply(503))
    work.apply("--allow-data-loss")
    eventually(lambda: "datavolumes" not in kube.census())


def test_a_disk_that_comes_back_takes_its_old_volume_only_if_it_is_the_same(kube, work, proxy):
    work.machine(**with_disk("1Gi"))
    work.apply()
    volume = kube.get("datavolumes", "app-data")["metadata"]["uid"]
    work.machine(**SMALL)
    kill_at(work, proxy, "DELETE", "/app-data")
    work.machine(**with_disk("5Gi"))
    assert "a removed disk has left the data volume 'app-data'" in work.refused()
    work.machine(**with_disk("1Gi"))
    work.apply()
    assert kube.get("datavolumes", "app-data")["metadata"]["uid"] == volume


def test_nothing_is_removed_for_a_machine_that_the_cluster_would_refuse(kube, work):
    work.machine(**SMALL)
    work.apply()
    running = uid(kube.instance())
    for fields in ({"name": "other"}, {"restart": True}):
        work.machine(disks=[ROOT_DISK], **fields)
        assert "it has no memory" in work.refused()

    # Neither the instance type nor the namespace exists yet.
    new = f"{kube.namespace}-new"
    invalid = {"instance_type": "size", "definition": {"spec": {"runStrategy": "Often"}}}
    work.stack(
        manifests={"new": manifest("Namespace") | {"name": new}},
        instance_types={"size": {"cpus": 1, "memory": "1Gi", "namespace": new}},
        virtual_machines={"app": invalid | {"namespace": new}},
    )
    assert "Invalid RunStrategy (Often)" in work.refused()
    assert (uid(kube.instance()), kube.call("GET", f"/api/v1/namespaces/{new}")) == (running, None)


def test_replacing_a_secret_needs_consent_only_if_the_new_one_lacks_a_key(kube, work):
    work.stack(secrets={"key": {"data": {"a": "b"}}})
    work.apply()
    work.stack(secrets={"key": {"type": "example.org/other", "data": {}}})
    assert "data would be lost in secrets.key" in work.refused()
    work.stack(secrets={"key": {"type": "example.org/other"}})
    assert work.apply() == {"secrets.key": "replace"}
    assert kube.get("secrets", "key")["data"] == {"a": "Yg=="}


def test_an_instance_loses_the_label_of_a_change_that_was_taken_back(kube, work, proxy):
    work.machine(**SMALL, labels={"tier": "a"})
    work.apply()
    work.machine(**SMALL, labels={"tier": "b"})
    kill_at(work, proxy, "PATCH", "/virtualmachineinstances/app", arrives=True)
    work.machine(**SMALL, labels={"tier": "a"}, wait=False)
    work.apply()
    assert kube.instance()["metadata"]["labels"]["tier"] == "a"
    assert work.plan() == {}
