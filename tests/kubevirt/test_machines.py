"""Virtual machines: their example, their power, their disks and their identity."""

import base64

from tests.kubevirt.kube import (
    ROOT_DISK,
    SMALL,
    eventually,
    guest,
    in_guest,
    is_for_record,
    uid,
    writes,
)
from trueup.kubevirt.client.cluster import Cluster
from trueup.model.errors import PermanentError
from trueup.sandbox.cluster.client import Client

APP = "virtual_machines.app"
OFF = SMALL | {"power": "off"}


def user_data(kube):
    return base64.b64decode(kube.get("secrets", "app-cloud-init")["data"]["userdata"]).decode()


def test_the_example_applies_takes_more_memory_and_leaves_nothing(member, kube, work):
    work.example("kubevirt.yaml")
    kube.namespace = "default"
    before = kube.census()
    work.apply()
    vm, instance = kube.vm(), kube.instance()
    assert member.one("ports", "db")["fixed_ips"][0]["ip_address"] in user_data(kube)
    assert vm["status"]["ready"]
    assert vm["metadata"]["labels"]["tier"] == instance["metadata"]["labels"]["tier"] == "app"
    assert guest(vm)["terminationGracePeriodSeconds"] == 30
    assert [each["name"] for each in guest(vm)["volumes"]] == ["root", "data", "cloud-init"]
    assert work.show()["outputs"] == {"address": instance["status"]["interfaces"][0]["ipAddress"]}
    assert work.plan() == work.plan("--var", "memory=1024Mi") == {}

    (change,) = work.changes("--var", "memory=2Gi").values()
    assert change["fields"] == [{"path": "memory", "before": "1Gi", "after": "2Gi"}]
    assert "needs a restart" in change["reason"]
    assert work.apply("--var", "memory=2Gi") == {APP: "update"}
    assert guest(kube.vm())["domain"]["memory"] == {"guest": "2Gi"}
    assert guest(kube.vm())["domain"]["firmware"] == guest(vm)["domain"]["firmware"]
    assert uid(kube.instance()) == uid(instance)
    assert work.plan("--var", "memory=2Gi") == {}
    assert "a restart is pending" in work.run("show", work.file, "--var", "memory=2Gi").out

    work.destroy()
    assert (kube.census(), member.census()) == (before, {})


def test_a_machines_facts_reach_openstack(member, kube, work):
    facts = " ".join(
        f"${{{APP}.{name}}}" for name in ("addresses.0", "mac_addresses.0", "node", "ready")
    )
    content = {
        "stack": "test",
        "kubevirt": work.settings | {"virtual_machines": {"app": SMALL}},
        "openstack": {"networks": {"net": {"description": facts}}},
    }
    work.write(work.file, content)
    work.apply()
    (seen,) = kube.instance()["status"]["interfaces"]
    told = member.one("networks", "net")["description"]
    assert told.startswith(f"{seen['ipAddress']} {seen['mac']} node01 true ")
    assert work.plan() == {}


def test_a_restart_is_waited_for_and_the_macs_outlast_it(kube, work):
    fields = SMALL | {"cloud_init": {"user_data": "#cloud-config\n" + "# long\n" * 500}}
    work.machine(**fields)
    work.apply()
    first = kube.instance()

    fields["cloud_init"] = {"user_data": "#cloud-config\npassword: hunter22\n"}
    work.machine(**fields)
    shown = work.run("plan", work.file, "--out", "saved.json")
    assert "needs a restart" in shown.out
    assert "hunter22" not in shown.out + (work.folder / "saved.json").read_text()
    work.run("apply", "saved.json", "--yes")
    assert "hunter22" in user_data(kube)
    assert work.show()["resources"][APP]["restart_required"]
    assert uid(kube.instance()) == uid(first)

    work.machine(**fields | {"restart": True, "memory": "2Gi"})
    assert work.changes()[APP]["downtime"]
    work.apply()
    second = kube.instance()
    assert uid(second) != uid(first)
    assert (second["status"]["phase"], second["spec"]["domain"]["memory"]["guest"]) == (
        "Running",
        "2Gi",
    )
    assert second["status"]["interfaces"][0]["mac"] == first["status"]["interfaces"][0]["mac"]
    assert work.plan() == {}


def test_power_is_waited_for_and_a_stop_by_hand_is_drift_unless_ignored(kube, work):
    work.machine(**SMALL, power="on")
    work.apply()
    kube.press("stop")
    eventually(lambda: kube.instance() is None)
    work.machine(**SMALL, power="on", ignore=["power"], labels={"a": "1"})
    work.apply()
    assert kube.vm()["spec"]["runStrategy"] == "Halted"

    work.machine(**SMALL, power="on")
    assert work.apply() == {APP: "update"}
    running = kube.instance()
    assert running["status"]["phase"] == "Running"

    work.machine(**SMALL, labels={"b": "2"})
    assert work.changes()[APP]["reason"] == ""
    work.apply()
    assert (uid(kube.instance()), kube.instance()["metadata"]["labels"]) == (
        uid(running),
        {"b": "2"},
    )

    work.machine(**OFF)
    work.apply()
    assert kube.instance() is None


def test_losing_a_data_volume_needs_consent(kube, work):
    data, logs = {"name": "data", "size": "1Gi"}, {"name": "logs", "size": "1Gi"}
    work.machine(**OFF | {"disks": [ROOT_DISK, data, logs]})
    work.apply()
    eventually(lambda: kube.census().get("datavolumes") == ["app-data", "app-logs"])
    vm, volume = kube.vm(), kube.get("datavolumes", "app-data")

    work.machine(**OFF | {"disks": [ROOT_DISK, data | {"size": "1024Mi"}]})
    assert "data would be lost" in work.refused()
    assert work.apply("--allow-loss-of", APP) == {APP: "update"}
    assert kube.census()["datavolumes"] == ["app-data"]
    assert uid(kube.get("datavolumes", "app-data")) == uid(volume)

    work.machine(**OFF | {"disks": [ROOT_DISK, data | {"volume_mode": "Block"}]})
    assert "data would be lost" in work.refused()
    assert work.apply("--allow-data-loss") == {APP: "replace"}
    assert uid(kube.vm()) != uid(vm)
    remade = eventually(lambda: kube.get("datavolumes", "app-data"))
    assert remade["spec"]["storage"]["volumeMode"] == "Block"


def test_a_data_volume_is_neither_taken_from_a_stranger_nor_replaced_while_in_use(kube, work):
    kube.create("datavolumes", "DataVolume", "app-data", spec={"source": {"blank": {}}})
    work.machine(**OFF | {"disks": [{"name": "data", "size": "1Gi"}]})
    assert "needs the name 'app-data'" in work.refused()

    machines = {"app": OFF | {"disks": [{"name": "data", "data_volume": "home"}]}}
    work.stack(data_volumes={"home": {"name": "home-1", "size": "1Gi"}}, virtual_machines=machines)
    work.apply()
    assert guest(kube.vm())["volumes"] == [{"name": "data", "dataVolume": {"name": "home-1"}}]
    block = {"name": "home-1", "size": "1Gi", "volume_mode": "Block"}
    work.stack(data_volumes={"home": block}, virtual_machines=machines)
    assert "the virtual machine 'app' uses 'home-1'" in work.refused("--allow-data-loss")


def test_a_new_name_replaces_a_machine_without_disks_to_lose_and_a_new_key_does_not(kube, work):
    wide = {"size": {"name": kube.namespace, "cpus": 1, "memory": "1Gi", "cluster_wide": True}}
    fields = {"instance_type": "size", "power": "off"}
    work.stack(instance_types=wide, virtual_machines={"app": fields})
    work.apply()
    named = {"kind": "VirtualMachineClusterInstancetype", "name": kube.namespace}
    assert kube.vm()["spec"]["instancetype"] == named

    work.stack(instance_types=wide, virtual_machines={"app": fields | {"name": "other"}})
    assert work.apply() == {APP: "replace"}
    before = kube.vm("other")
    work.stack(instance_types=wide, virtual_machines={"other": fields | {"was": "app"}})
    assert work.apply() == {"virtual_machines.other": "update"}
    assert (kube.vm(), uid(kube.vm("other"))) == (None, uid(before))
    work.destroy()


def test_another_instance_type_clears_the_revision_of_the_former(cluster, kube, work):
    sizes = {name: {"cpus": 1, "memory": "1Gi"} for name in "ab"}
    for name in sizes:
        work.stack(
            instance_types=sizes, virtual_machines={"app": {"instance_type": name, "power": "off"}}
        )
        work.apply()
        assert not kube.vm()["spec"]["instancetype"].get("revisionName")
        frozen = {"spec": {"instancetype": {"revisionName": f"{name}-1"}}}
        Client(cluster, "virt-controller").call("PATCH", kube.url("virtualmachines", "app"), frozen)
        assert work.plan() == {}


def test_an_edit_clears_the_revision_that_an_older_kubevirt_has_in_the_spec(cluster, kube, work):
    def apply(cpus):
        sizes = {"a": {"cpus": cpus, "memory": "1Gi"}}
        machines = {"app": {"instance_type": "a", "power": "off"}}
        work.stack(instance_types=sizes, virtual_machines=machines)
        work.apply()

    apply(1)
    stored = eventually(lambda: kube.vm().get("status", {}).get("instancetypeRef"))
    frozen = {"instancetype": {"revisionName": stored["controllerRevisionRef"]["name"]}}
    Client(cluster).call("PATCH", kube.url("virtualmachines", "app"), {"spec": frozen})
    apply(2)
    assert (kube.revision("app", "instancetype")["cpu"], work.plan()) == ({"guest": 2}, {})


def test_a_volume_that_an_interrupted_run_left_behind_is_found(kube, work, monkeypatch):
    def interrupted(*arguments):
        raise PermanentError("interrupted")

    work.machine(**OFF | {"disks": [{"name": "data", "size": "1Gi"}]})
    work.apply()
    eventually(lambda: kube.get("datavolumes", "app-data"))
    work.machine(**OFF)
    with monkeypatch.context() as patched:
        patched.setattr(Cluster, "delete", interrupted)
        work.refused("--allow-data-loss")
    work.lose_database()
    assert work.changes()[APP]["data_loss"]
    work.apply("--allow-data-loss")
    assert kube.census() == {"virtualmachines": ["app"]}


def test_a_definition_alone_is_enough_and_its_removed_fields_go(kube, work):
    domain = {"devices": {"rng": {}}, "firmware": {"bootloader": {"bios": {}}}}
    definition = in_guest({"domain": domain, "hostname": "one"}) | {"metadata": {"name": "own"}}
    definition["spec"]["runStrategy"] = "Halted"
    work.write("vm.yaml", definition)
    work.machine(definition={"file": "vm.yaml"})
    work.apply()
    first = guest(kube.vm("own"))
    assert (first["hostname"], first["domain"]["devices"]["rng"]) == ("one", {})

    definition["spec"]["template"]["spec"] = {}
    work.write("vm.yaml", definition)
    assert len(work.changes()[APP]["fields"]) == 3
    work.apply()
    second = guest(kube.vm("own"))
    assert "hostname" not in second and "rng" not in second["domain"]["devices"]
    assert second["domain"]["firmware"] == {
        k: first["domain"]["firmware"][k] for k in ("uuid", "serial")
    }
    assert work.plan() == {}


def test_a_plan_of_many_machines_makes_few_requests(kube, work):
    many = OFF | {"for_each": 30, "cloud_init": {"user_data": "#cloud-config"}}
    work.stack(
        virtual_machines={
            "vm-${each.key}": many | {"interfaces": [{"name": "a", "network": "pod"}]}
        }
    )
    work.apply()
    requests = kube.requests_of(lambda: work.run("plan", work.file, "--check"))
    assert len(requests) == 8
    assert sum(map(is_for_record, requests)) == 1
    assert writes(requests) == []
