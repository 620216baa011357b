"""What the file leaves out stays as it is: in a list that others add to, and in a replacement."""

import base64

import pytest

from tests.harness.killing import kill_at
from tests.harness.proxy import DROP
from tests.kubevirt.kube import ROOT_DISK, SMALL, eventually, guest, in_guest, manifest, uid
from trueup.kubevirt.client.cluster import Cluster

APP = "virtual_machines.app"
OFF = SMALL | {"power": "off"}
SCRATCH = {"name": "scratch", "volume": {"emptyDisk": {"capacity": "1Gi"}}}
THEIRS = {"labels": {"their": "label"}, "annotations": {"example.org/note": "theirs"}}


def disks(vm):
    names = [each["name"] for each in guest(vm)["domain"]["devices"]["disks"]]
    assert names == [each["name"] for each in guest(vm)["volumes"]]
    return names


def is_theirs_in(raw):
    return all(THEIRS[part].items() <= raw["metadata"][part].items() for part in THEIRS)


def test_a_disk_that_the_stack_did_not_attach_is_never_taken_away(kube, work):
    work.machine(**OFF | {"disks": [ROOT_DISK, SCRATCH]})
    work.apply()
    kube.plug("csi")
    assert work.elsewhere().plan() == {}

    work.machine(**OFF, force=True)
    work.apply()
    assert disks(kube.vm()) == ["root", "csi"]
    work.machine(**OFF | {"disks": [ROOT_DISK, {"name": "csi", "claim": "csi"}]})
    work.apply()
    work.machine(**OFF)
    work.elsewhere().apply()
    assert disks(kube.vm()) == ["root"]


def test_a_disk_that_is_plugged_in_just_before_the_write_stays(kube, work, monkeypatch):
    work.machine(**OFF)
    work.apply()
    kube.plug("first")
    late, apply = ["second"], Cluster.apply

    def after_a_hot_plug(*arguments, dry_run=False):
        if late and not dry_run:
            kube.plug(late.pop())
        return apply(*arguments, dry_run=dry_run)

    monkeypatch.setattr(Cluster, "apply", after_a_hot_plug)
    work.machine(**OFF | {"disks": [ROOT_DISK, SCRATCH]})
    work.apply()
    assert disks(kube.vm()) == ["root", "first", "second", "scratch"]


def test_a_machine_of_the_first_release_loses_its_own_disk_and_keeps_a_hot_plugged_one(kube, work):
    work.machine(**OFF | {"disks": [ROOT_DISK, SCRATCH]})
    work.apply()
    unnamed = kube.vm()["metadata"]["annotations"]["trueup/applied"].replace(" named", "")
    kube.patch("virtualmachines", "app", {"metadata": {"annotations": {"trueup/applied": unnamed}}})
    kube.plug("csi")
    work.machine(**OFF)
    work.apply()
    assert disks(kube.vm()) == ["root", "csi"]


def test_an_interface_that_was_added_by_hand_stays(kube, work):
    work.machine(**OFF, interfaces=[{"name": "default"}])
    work.apply()
    old, lan = guest(kube.vm()), {"name": "lan", "multus": {"networkName": "lan"}}
    interfaces = [*old["domain"]["devices"]["interfaces"], {"name": "lan", "bridge": {}}]
    added = {"domain": {"devices": {"interfaces": interfaces}}, "networks": [*old["networks"], lan]}
    kube.patch("virtualmachines", "app", in_guest(added))
    assert work.plan() == {}
    work.machine(**OFF, interfaces=[{"name": "default", "model": "e1000"}], force=True)
    work.apply()
    interfaces[0]["model"] = "e1000"
    assert guest(kube.vm())["domain"]["devices"]["interfaces"] == interfaces


def test_a_volume_that_a_replacement_would_take_over_is_not_deleted(kube, work):
    volumes = {"csi": {"size": "1Gi", "wait": False}}
    work.stack(virtual_machines={"app": OFF}, data_volumes=volumes)
    work.apply()
    kube.plug("csi")
    work.machine(**OFF, name="new")
    assert "the virtual machine 'new' uses 'csi'" in work.refused("--allow-data-loss")
    assert kube.get("datavolumes", "csi")


def test_adopting_a_machine_leaves_its_hot_plugged_disk(kube, work):
    work.machine(**OFF, keep=True)
    work.apply()
    work.destroy()
    kube.plug("csi")
    work.machine(**OFF, adopt=True)
    assert work.apply() == {APP: "adopt"}
    assert disks(kube.vm()) == ["root", "csi"] and work.plan() == {}


def test_a_new_machine_has_all_that_the_file_leaves_out_and_trueup_manages_none_of_it(kube, work):
    work.machine(**OFF, labels={"dropped": "1"})
    work.apply()
    kube.plug("csi")
    kube.patch("virtualmachines", "app", in_guest({"hostname": "theirs"}) | {"metadata": THEIRS})
    old = kube.vm()

    work.machine(**SMALL, name="new")
    assert work.changes()[APP]["reason"] == ""
    assert work.apply() == {APP: "replace"}
    assert work.elsewhere().plan() == {}
    work.machine(**SMALL | {"memory": "2Gi"}, name="new")
    work.apply()
    new = kube.vm("new")
    assert is_theirs_in(new) and "dropped" not in new["metadata"]["labels"]
    assert (new["spec"]["runStrategy"], guest(new)["hostname"]) == ("Halted", "theirs")
    assert guest(new)["domain"]["devices"] == guest(old)["domain"]["devices"]
    assert guest(new)["domain"]["firmware"] == guest(old)["domain"]["firmware"]

    work.machine(**SMALL, name="new", power="on", labels={"their": "ours"})
    assert work.refused().count("conflict: ") == 1


def test_a_new_secret_has_the_other_keys_and_no_record_ever_does(kube, work, proxy):
    work.stack(secrets={"key": {"data": {"our": "data"}}})
    work.apply()
    kube.patch("secrets", "key", {"stringData": {"their": "hunter22"}, "metadata": THEIRS})
    old, seen = kube.get("secrets", "key"), []
    proxy.once("DELETE", "/key", lambda request: seen.append(kube.record()))

    work.stack(secrets={"key": {"data": {"our": "data"}, "type": "example.org/other"}})
    assert "keeps the data of their" in work.changes()["secrets.key"]["reason"]
    work.run("plan", work.file, "--out", "saved.plan")
    seen.append(work.run("apply", "saved.plan", "--yes", "--json"))
    new = kube.get("secrets", "key")
    assert uid(new) != uid(old) and new["data"] == old["data"] and is_theirs_in(new)
    assert work.plan() == {} and kube.census() == {"secrets": ["key"]}
    text = str([*seen, kube.record(), (work.folder / "saved.plan").read_text()])
    assert "hunter22" not in text and base64.b64encode(b"hunter22").decode() not in text


def broken_off(kube, work, proxy, arrives=True):
    """A run that is killed at the delete of a Secret with others' values. Returns that Secret."""
    work.stack(secrets={"key": {"keep": True}})
    work.apply()
    old = kube.patch("secrets", "key", {"stringData": {"their": "hunter22"}, "metadata": THEIRS})
    work.stack(secrets={"key": {"type": "example.org/other"}})
    kill_at(work, proxy, "DELETE", "/key", arrives)
    assert f"trueup-stash-{uid(old)}" in kube.census()["secrets"]
    return old


def test_a_killed_replacement_keeps_secret_values_too(kube, work, proxy):
    old, seen = broken_off(kube, work, proxy), []
    proxy.once("PATCH", "/key", lambda request: seen.append(kube.record()))
    runner = work.elsewhere(same_machine=True)
    assert "cannot keep" not in runner.changes()["secrets.key"]["reason"]
    seen += [kube.record(), runner.run("apply", runner.file, "--yes", "--json"), kube.record()]
    new = kube.get("secrets", "key")
    assert new["data"] == old["data"] and is_theirs_in(new)
    assert new["metadata"]["annotations"]["trueup/mark"].endswith("keep]")
    assert runner.plan() == {} and kube.census() == {"secrets": ["key"]}
    assert "hunter22" not in str(seen) and old["data"]["their"] not in str(seen)


def test_a_plan_names_the_values_of_a_stash_that_somebody_has_deleted(kube, work, proxy):
    kube.remove("secrets", f"trueup-stash-{uid(broken_off(kube, work, proxy))}")
    reason = work.changes()["secrets.key"]["reason"]
    assert "cannot keep" in reason and "/data/their" in reason
    work.apply()
    assert kube.get("secrets", "key")["metadata"]["labels"]["their"] == "label"


def test_a_destroy_after_a_killed_replacement_leaves_no_stash(kube, work, proxy):
    broken_off(kube, work, proxy)
    work.destroy()
    assert kube.census() == {}


def test_a_replacement_that_is_called_off_leaves_no_stash(kube, work, proxy):
    old = broken_off(kube, work, proxy, arrives=False)
    work.stack(secrets={"key": {"keep": True}})
    work.apply()
    assert kube.census() == {"secrets": ["key"]} and uid(kube.get("secrets", "key")) == uid(old)


@pytest.mark.parametrize("ending", ["a lost answer", "a kill"])
def test_what_was_carried_over_is_let_go_of_after(kube, work, proxy, ending):
    work.stack(secrets={"key": {"data": {"a": "1"}}})
    work.apply()
    old = kube.patch("secrets", "key", {"stringData": {"their": "key"}, "metadata": THEIRS})
    work.stack(secrets={"key": {"data": {"a": "1"}, "name": "new"}})
    if ending == "a kill":
        kill_at(work, proxy, "PATCH", "/new", arrives=True)
    else:
        proxy.once("PATCH", "/new", lambda request: request.forward() and DROP)
    work.apply("--allow-data-loss")
    assert work.plan() == {}
    new = kube.get("secrets", "new")
    assert new["data"] == old["data"] and is_theirs_in(new)
    assert kube.census() == {"secrets": ["new"]}


def test_a_plan_names_what_a_replacement_cannot_keep(kube, work):
    ports = [{"name": "ssh", "port": 22}]
    service = manifest("Service", spec={"ports": ports, "selector": {"our": "1"}})
    work.stack(manifests={"ssh": service})
    work.apply()
    added = {"ports": [*ports, {"name": "web", "port": 80}], "selector": {"their": "2"}}
    kube.patch("services", "ssh", {"spec": added})
    work.stack(manifests={"ssh": service | {"name": "new"}})
    assert work.changes()["manifests.ssh"]["reason"] == "cannot keep spec.ports, spec.clusterIP"
    work.apply()
    assert kube.get("services", "new")["spec"]["selector"] == {"our": "1", "their": "2"}
    assert work.plan() == {}


def test_a_volume_or_machine_that_was_deleted_by_hand_is_said_to_be_gone(kube, work):
    volumes = {"home": {"size": "1Gi", "wait": False}}
    work.stack(virtual_machines={"app": OFF}, data_volumes=volumes)
    work.apply()
    gone = {APP: uid(kube.vm()), "data_volumes.home": uid(kube.get("datavolumes", "home"))}
    kube.call("DELETE", kube.url("datavolumes", "home"))
    kube.call("DELETE", kube.url("virtualmachines", "app"))
    eventually(lambda: kube.census() == {})
    reasons = {address: each["reason"] for address, each in work.elsewhere().changes().items()}
    assert reasons == {a: f"{id} is gone, and the new one will be empty" for a, id in gone.items()}
