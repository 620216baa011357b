"""A disk grows in place, and no other spelling of the same thing makes an object again."""

import pytest

from tests.harness.killing import kill_at
from tests.kubevirt.kube import SMALL, binding, manifest, uid
from trueup.kubevirt.kinds.contents import same_contents

APP, HOME = "virtual_machines.app", "data_volumes.home"
URL = "https://images.example/debian.qcow2"


def claim(kube, name):
    return kube.get("persistentvolumeclaims", name)


def describe(work, own, home):
    disks = [{"name": "root"} | own, {"name": "home", "data_volume": "home"}]
    machine = {"memory": "1Gi", "disks": disks}
    work.stack(data_volumes={"home": home}, virtual_machines={"app": machine})


def uids(kube):
    volumes = [kube.get("datavolumes", name) for name in ("app-root", "home")]
    claims = [claim(kube, name) for name in ("app-root", "home")]
    return [uid(each) for each in (kube.vm(), kube.instance(), *volumes, *claims)]


def test_disks_in_use_grow_in_place_and_never_shrink(kube, work):
    block = {"volume_mode": "Block"}
    describe(work, {"size": "1Gi"}, block | {"size": "1Gi"})
    work.apply()
    before = uids(kube)

    describe(work, {"size": "2Gi"}, block | {"size": "3Gi"})
    changes = work.changes()
    assert changes[HOME]["fields"] == [{"path": "size", "before": "1Gi", "after": "3Gi"}]
    assert changes[APP]["reason"] == "grows the claim 'app-root'"
    assert work.apply() == {APP: "update", HOME: "update"}
    assert claim(kube, "home")["status"]["capacity"] == {"storage": "3Gi"}
    # With room for the file system that holds the disk.
    assert claim(kube, "app-root")["status"]["capacity"] == {"storage": "2171Mi"}
    assert (uids(kube), work.plan()) == (before, {})
    assert work.show()["resources"][HOME]["size"] == "3Gi"

    describe(work, {"size": "1Gi"}, block | {"size": "2Gi"})
    said = work.refused("--allow-data-loss")
    assert "'app-root' has 2Gi and cannot shrink" in said
    assert "'home' has 3Gi and cannot shrink" in said


def test_a_growth_that_was_broken_off_is_finished_and_a_larger_claim_stays(kube, work, proxy):
    work.stack(data_volumes={"home": {"size": "1Gi"}})
    work.apply()
    work.stack(data_volumes={"home": {"size": "2Gi"}})
    kill_at(work, proxy, "PATCH", "/datavolumes/home")
    larger = {"resources": {"requests": {"storage": "5Gi"}}}
    kube.patch("persistentvolumeclaims", "home", {"spec": larger})
    assert work.apply() == {HOME: "update"}
    assert (claim(kube, "home")["spec"]["resources"], work.plan()) == (larger["resources"], {})


def test_storage_that_cannot_grow_is_refused_with_the_reason(kube, work):
    disk = {"name": "root", "size": "1Gi", "storage_class": "rigid"}
    work.machine(memory="1Gi", disks=[disk])
    work.apply()
    work.machine(memory="1Gi", disks=[disk | {"size": "2Gi"}])
    said = work.refused("--allow-data-loss", command="apply")
    assert "the claim 'app-root' cannot grow" in said and "must support resize" in said
    (template,) = kube.vm()["spec"]["dataVolumeTemplates"]
    assert template["spec"]["storage"]["resources"]["requests"] == {"storage": "1Gi"}


def test_no_other_spelling_makes_a_volume_again(kube, work):
    modes = ["ReadWriteOnce", "ReadOnlyMany"]
    first = {"size": "1Gi", "url": URL.replace("//", "//me:old@"), "access_modes": modes}
    describe(work, first, first)
    work.apply()
    before = uids(kube)
    for other in (
        first | {"size": "1024Mi", "access_modes": modes[::-1]},
        first | {"storage_class": "standard", "volume_mode": "Filesystem"},
        {"size": "1Gi", "source": {"http": {"url": URL, "secretRef": "login"}}},
    ):
        describe(work, other, other)
        assert work.plan() == {}
    describe(work, other, other | {"labels": {"a": "b"}})
    assert work.apply() == {HOME: "update"}
    assert (uids(kube), work.plan()) == (before, {})
    assert kube.get("datavolumes", "home")["spec"]["storage"]["accessModes"] == modes

    describe(work, first | {"storage_class": "fast"}, other | {"labels": {"a": "b"}})
    assert work.plan() == {APP: "replace"}


@pytest.mark.parametrize(
    ("held", "wanted", "is_same"),
    [
        ({}, {"contentType": "kubevirt"}, True),
        ({"contentType": "archive"}, {"contentType": "kubevirt"}, False),
        ({"source": {"http": {"url": URL}}}, {"source": {"blank": {}}}, False),
        ({"pvc": {"volumeMode": "Block"}}, {"storage": {"volumeMode": "Block"}}, True),
        ({"storage": {"volumeMode": "Block"}}, {"storage": {"volumeMode": "Filesystem"}}, False),
        # Until it is imported, another login may be just what it needs.
        ({"source": {"s3": {"secretRef": "a"}}}, {"source": {"s3": {"secretRef": "b"}}}, False),
    ],
)
def test_a_default_is_told_from_a_change(held, wanted, is_same):
    assert same_contents(held, wanted, None) is is_same


def a_claim(**spec):
    room = {"resources": {"requests": {"storage": "1Gi"}}}
    return manifest("PersistentVolumeClaim", spec=room | spec)


def a_binding(**role):
    content = binding("view") | {"roleRef": {"kind": "ClusterRole", "name": "view"} | role}
    return manifest("RoleBinding", "rbac.authorization.k8s.io/v1", **content)


def an_instance(mac, **fields):
    nic = {"name": "default", "macAddress": mac} | fields.pop("nic", {})
    return SMALL | {"interfaces": [nic], "wait": False} | fields


@pytest.mark.parametrize(
    ("kind", "plural", "first", "second"),
    [
        ("secrets", "secrets", {"type": "Opaque"}, {}),
        (
            "manifests",
            "persistentvolumeclaims",
            a_claim(accessModes=["ReadWriteOnce", "ReadOnlyMany"], storageClassName="fast"),
            a_claim(accessModes=["ReadOnlyMany", "ReadWriteOnce"]),
        ),
        ("manifests", "rolebindings", a_binding(apiGroup="rbac.authorization.k8s.io"), a_binding()),
        (
            "virtual_machine_instances",
            "virtualmachineinstances",
            an_instance("02:00:00:00:00:AA", cpus=1, machine_type="q35"),
            an_instance("02:00:00:00:00:aa", nic={"model": "virtio"}, memory="1024Mi"),
        ),
    ],
)
def test_no_other_spelling_makes_an_object_again(kube, work, kind, plural, first, second):
    work.stack(**{kind: {"one": first}})
    work.apply()
    before = kube.get(plural, "one")
    work.stack(**{kind: {"one": second}})
    assert work.plan() == {}
    work.stack(**{kind: {"one": second | {"labels": {"a": "b"}}}})
    assert work.apply() == {f"{kind}.one": "update"}
    after = kube.get(plural, "one")
    assert (uid(after), after.get("spec"), work.plan()) == (uid(before), before.get("spec"), {})
