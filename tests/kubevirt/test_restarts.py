"""A change that apply reports has reached the guest, or is shown as pending."""

from tests.kubevirt.kube import ROOT_DISK, SMALL, eventually, guest, uid
from trueup.kubevirt.guests import power

APP = "virtual_machines.app"
IMPORTED = {"name": "data", "size": "1Gi", "url": "https://images.example/data.qcow2"}


def sockets(kube):
    """Those that the guest has, rather than those that its spec asks for."""
    return kube.instance()["status"]["currentCPUTopology"]["sockets"]


def is_pending(work):
    return work.show()["resources"][APP]["restart_required"]


def allow_migrations(kube):
    strategy = {"workloadUpdateStrategy": {"workloadUpdateMethods": ["LiveMigrate"]}}
    kube.create("kubevirts", "KubeVirt", "kubevirt", spec=strategy)


def test_more_cpus_and_memory_reach_a_guest_that_nothing_migrates(kube, work):
    work.machine(**SMALL, cpus=1, restart=True)
    work.apply()
    work.machine(**SMALL, cpus=2, restart=True)
    work.apply()
    assert sockets(kube) == 2

    first, larger = kube.instance(), SMALL | {"cpus": 2, "memory": "2Gi"}
    work.machine(**larger)
    work.apply()
    assert "RestartRequired" not in str(kube.vm()["status"]["conditions"])
    assert (uid(kube.instance()), work.plan(), is_pending(work)) == (uid(first), {}, True)
    work.machine(**larger, restart=True)
    assert work.apply() == {APP: "update"}
    assert kube.instance()["status"]["memory"]["guestCurrent"] == "2Gi"
    assert (work.plan(), is_pending(work)) == ({}, False)


def test_a_migration_spares_the_restart_unless_it_never_begins(kube, work, monkeypatch):
    allow_migrations(kube)
    work.machine(**SMALL, cpus=1, restart=True)
    work.apply()
    first = kube.instance()
    work.machine(**SMALL, cpus=2, restart=True)
    work.apply()
    assert (uid(kube.instance()), sockets(kube), work.plan()) == (uid(first), 2, {})

    kube.remove("kubevirts", "kubevirt")
    monkeypatch.setattr(power, "can_migrate", lambda cloud, instance: True)
    monkeypatch.setattr(power, "MIGRATION_SECONDS", 0.1)
    work.machine(**SMALL, cpus=3, restart=True)
    work.apply()
    assert uid(kube.instance()) != uid(first) and sockets(kube) == 3


def test_a_new_disk_is_imported_and_then_reaches_the_guest(kube, work):
    work.machine(**SMALL, restart=True)
    work.apply()
    work.machine(**SMALL | {"disks": [ROOT_DISK, IMPORTED]}, restart=True)
    work.apply()
    instance = kube.instance()
    assert [each["name"] for each in instance["spec"]["volumes"]] == ["root", "data"]
    assert (instance["status"]["phase"], work.plan()) == ("Running", {})

    work.machine(**SMALL | {"disks": [ROOT_DISK, IMPORTED, IMPORTED | {"name": "b"}]}, wait=False)
    work.apply()
    assert is_pending(work)


def test_what_only_a_new_pod_brings_is_pending_until_the_guest_has_one(kube, work):
    """KubeVirt writes these into the instance, and asks for no restart."""
    work.machine(**SMALL)
    work.apply()
    first, placed = kube.instance(), SMALL | {"node_selector": {"zone": "b"}}
    work.machine(**placed)
    work.apply()
    assert "RestartRequired" not in str(kube.vm()["status"]["conditions"]) and is_pending(work)
    kube.patch("virtualmachineinstances", "app", {"status": {"nodeName": "migrated-to"}})
    assert not is_pending(work)

    interfaces = [{"name": "default"}, {"name": "lan", "network": "other/lan"}]
    work.machine(**placed, interfaces=interfaces, restart=True)
    work.apply()
    instance = kube.instance()
    assert uid(instance) != uid(first) and len(instance["status"]["interfaces"]) == 2
    assert work.plan() == {}


def test_a_machine_that_runs_once_is_not_changed_for_a_restart_that_cannot_be(kube, work):
    work.machine(**SMALL, run_strategy="Once", restart=True)
    work.apply()
    work.machine(**SMALL, cpus=2, run_strategy="Once", restart=True)
    assert "restarts no machine whose run strategy is `Once`" in work.refused()
    assert "cpu" not in guest(kube.vm())["domain"]


def test_each_edit_of_an_instance_type_reaches_its_machines(kube, work):
    """As a user who may write neither a machine's status nor its revisions."""
    kube.allow_nobody("*", resources=(
        "virtualmachines", "virtualmachines/restart", "virtualmachineinstances", "datavolumes",
        "virtualmachineinstancetypes", "secrets", "leases",
    ))  # fmt: skip
    kube.allow_nobody_to_list("virtualmachineclusterinstancetypes")
    work.settings["context"] = "nobody"
    named = {"kind": "virtualmachineinstancetypes", "name": "size"}
    machines = {
        "app": {"instance_type": "size", "disks": [ROOT_DISK], "restart": True},
        "idle": {"definition": {"spec": {"instancetype": named}}, "power": "off"},
    }

    def apply(cpus):
        sizes = {"size": {"cpus": cpus, "memory": "1Gi"}}
        work.stack(virtual_machines=machines, instance_types=sizes)
        return work.apply()

    apply(2)
    eventually(lambda: kube.vm("idle").get("status", {}).get("instancetypeRef"))
    for cpus in (3, 1):
        assert set(apply(cpus)) == {"instance_types.size", APP, "virtual_machines.idle"}
        assert (sockets(kube), work.plan()) == (cpus, {})
    assert kube.revision("idle", "instancetype")["cpu"] == {"guest": 1}

    machines["app"] = SMALL
    assert apply(1) == {APP: "update"}
    assert "instancetype" not in kube.vm()["spec"]


def test_an_edited_preference_reaches_a_machine_and_somebody_elses_size_does_not(kube, work):
    size = {"cpu": {"guest": 1}, "memory": {"guest": "1Gi"}}
    kube.create("virtualmachineinstancetypes", "VirtualMachineInstancetype", "theirs", spec=size)
    machine = {"instance_type": "theirs", "preference": "os", "disks": [ROOT_DISK]}
    work.stack(preferences={"os": {"disk_bus": "virtio"}}, virtual_machines={"app": machine})
    work.apply()
    kube.patch("virtualmachineinstancetypes", "theirs", {"spec": {"cpu": {"guest": 2}}})
    assert work.plan() == {}

    edited = {"os": {"disk_bus": "sata", "machine_type": "pc-q35-8.2"}}
    work.stack(preferences=edited, virtual_machines={"app": machine | {"ignore": ["preference"]}})
    assert work.plan() == {"preferences.os": "update"}
    work.stack(preferences=edited, virtual_machines={"app": machine})
    assert "needs a restart" in work.changes()[APP]["reason"]
    work.apply()
    assert (work.plan(), is_pending(work)) == ({}, True)
    work.stack(preferences=edited, virtual_machines={"app": machine | {"restart": True}})
    work.apply()
    domain = kube.instance()["spec"]["domain"]
    assert domain["devices"]["disks"][0]["disk"] == {"bus": "sata"}
    assert (domain["machine"], sockets(kube)) == ({"type": "pc-q35-8.2"}, 1)
