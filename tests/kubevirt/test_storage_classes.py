"""A plan refuses storage that no class would provide, before anything is deleted."""

from tests.kubevirt.kube import CLASSES, manifest

VOLUME = {"size": "1Gi", "wait": False}


def test_a_misspelt_class_costs_no_volume(kube, work):
    work.stack(data_volumes={"home": VOLUME})
    work.apply()
    disk = {"name": "root", "size": "1Gi", "storage_class": "elsewhere"}
    work.stack(
        data_volumes={"home": VOLUME | {"storage_class": "fsat"}},
        virtual_machines={"app": {"memory": "1Gi", "disks": [disk]}},
    )
    said = work.refused("--allow-data-loss", command="apply")
    assert "has no storage class 'fsat'. Did you mean 'fast'?" in said
    assert "'app-root' would get no storage" in said and "It has fast, rigid, standard" in said
    assert kube.census() == {"datavolumes": ["home"]}


def test_a_class_or_a_volume_that_the_stack_makes_will_do(kube, work):
    made = manifest("StorageClass", "storage.k8s.io/v1", provisioner="lab.test/none")
    spec = {"storageClassName": "manual", "capacity": {"storage": "1Gi"}}
    spec |= {"accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/srv/disk"}}
    work.stack(
        manifests={"own": made, "disk": manifest("PersistentVolume", spec=spec)},
        data_volumes={name: VOLUME | {"storage_class": name} for name in ("own", "manual")},
    )
    assert set(work.plan().values()) == {"create"}


def test_a_volume_without_a_class_needs_a_default_one(kube, work):
    def set_default(value):
        annotations = {"storageclass.kubernetes.io/is-default-class": value}
        kube.call("PATCH", f"{CLASSES}/standard", {"metadata": {"annotations": annotations}})

    work.stack(data_volumes={"home": VOLUME})
    set_default("false")
    try:
        assert "has no default storage class. Set `storage_class`." in work.refused()
    finally:
        set_default("true")


def test_a_user_who_may_not_list_classes_can_still_plan(kube, work):
    kube.allow_nobody("get", "list")
    work.settings["context"] = "nobody"
    work.stack(data_volumes={"home": VOLUME | {"storage_class": "unseen"}})
    assert work.plan() == {"data_volumes.home": "create"}
