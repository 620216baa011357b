"""Whose an object is, and whose each of its fields."""

import pytest

from tests.kubevirt.kube import (
    ROOT_DISK,
    SMALL,
    binding,
    eventually,
    guest,
    in_guest,
    manifest,
    uid,
    writes,
)
from trueup.kubevirt.client.discovery import Discovery
from trueup.kubevirt.objects.types import ApiType
from trueup.kubevirt.provider import provider

APP = "virtual_machines.app"
OFF = SMALL | {"power": "off"}


def test_what_others_add_is_no_drift_and_what_they_change_is_a_conflict(kube, work):
    fields = OFF | {"interfaces": [{"name": "lan"}]}
    work.machine(**fields)
    work.apply()
    interface = {"name": "lan", "masquerade": {}, "macAddress": "02:00:00:00:00:07", "tag": "x"}
    added = in_guest({"hostname": "theirs", "domain": {"devices": {"interfaces": [interface]}}})
    kube.patch("virtualmachines", "app", added | {"metadata": {"labels": {"their": "label"}}})
    assert work.plan() == {}

    kube.patch("virtualmachines", "app", in_guest({"domain": {"memory": {"guest": "4Gi"}}}))
    assert "memory.guest was set by the field manager 'kubectl-edit'" in work.refused()
    assert guest(kube.vm())["domain"]["memory"]["guest"] == "4Gi"

    work.machine(**fields, force=True)
    work.apply()
    after = guest(kube.vm())
    assert (after["domain"]["memory"]["guest"], after["hostname"]) == ("1Gi", "theirs")
    assert after["domain"]["devices"]["interfaces"] == [interface]
    assert kube.vm()["metadata"]["labels"]["their"] == "label"


def test_a_key_that_leaves_a_list_item_or_a_whole_map_is_removed(kube, work):
    def apply(disk, selector):
        service = manifest("Service", spec={"ports": [{"port": 22}], "selector": selector})
        work.stack(virtual_machines={"app": OFF | {"disks": [disk]}}, manifests={"ssh": service})
        return work.apply()

    apply(ROOT_DISK | {"serial": "abc"}, {"a": "1", "b": "2"})
    assert apply(ROOT_DISK, {"a": "1"}) == {APP: "update", "manifests.ssh": "update"}
    assert "serial" not in guest(kube.vm())["domain"]["devices"]["disks"][0]
    assert kube.get("services", "ssh")["spec"]["selector"] == {"a": "1"}


def test_a_strangers_machine_is_left_alone_until_it_is_adopted(kube, work):
    domain = {"devices": {}, "cpu": {"cores": 2}, "memory": {"guest": "1024Mi"}}
    spec = {"running": False, "template": {"spec": {"domain": domain, "hostname": "old"}}}
    theirs = kube.create("virtualmachines", "VirtualMachine", "app", spec=spec)
    fields = {"cpus": 2, "memory": "1Gi", "power": "off"}
    work.machine(**fields)
    assert "the name 'app' is taken" in work.refused()

    work.machine(**fields, adopt=True, definition=in_guest({"hostname": "old"}))
    assert work.apply() == {APP: "adopt"}
    vm = kube.vm()
    assert (uid(vm), vm["spec"]["runStrategy"]) == (uid(theirs), "Halted")
    assert "running" not in vm["spec"]
    assert guest(vm) == guest(theirs)

    work.machine(**fields | {"cpus": 4, "memory": "2Gi"})
    work.apply()
    after = guest(kube.vm())
    assert (after["domain"]["cpu"], after["domain"]["memory"]) == (
        {"cores": 2, "sockets": 2},
        {"guest": "2Gi"},
    )
    assert "hostname" not in after
    assert work.plan() == {}


@pytest.mark.parametrize("tracked", [True, False])
def test_the_fields_of_an_adopted_object_can_be_changed_and_removed(kube, work, tracked):
    def apply(data, **options):
        work.stack(manifests={"m": manifest("ConfigMap", data=data) | options})
        work.apply()

    apply({"a": "1", "b": "2"}, keep=True)
    work.destroy()
    if not tracked:
        kube.patch("configmaps", "m", {"metadata": {"managedFields": [{}]}})
    apply({"a": "1", "b": "2"}, adopt=True)
    apply({"a": "3"})
    assert kube.get("configmaps", "m")["data"] == {"a": "3"}


def test_an_object_that_appears_after_the_plan_is_not_taken(kube, work, monkeypatch):
    def appears(*arguments):
        kube.create("secrets", "Secret", "key", stringData={"their": "data"})
        return ()

    monkeypatch.setattr(provider, "preflight", appears)
    work.stack(secrets={"key": {"data": {"our": "data"}}})
    assert "somebody else has made a Secret named 'key'" in work.refused()
    assert kube.get("secrets", "key")["data"].keys() == {"their"}


def test_a_manifest_that_left_the_file_is_found_without_the_database(kube, work):
    kept = {"secrets": {"key": {"data": {"a": "b"}}}}
    kube.create("configmaps", "ConfigMap", "theirs")
    work.stack(**kept, manifests={"ours": manifest("ConfigMap", data={"a": "1"})})
    work.apply()
    work.lose_database()
    work.stack(**kept)
    # Like a killed run, this one starts a new ledger and does not get to the manifest.
    assert work.apply("--target", "secrets.key") == {}
    assert work.apply() == {"manifests.ours": "delete"}
    assert kube.census()["configmaps"] == ["theirs"]


def test_an_object_that_is_served_as_two_types_is_not_its_own_twin(kube, work, monkeypatch):
    read = Discovery._read

    def with_a_second_view(*arguments):
        """As OpenShift serves each Namespace as a Project too."""
        return [*read(*arguments), ApiType("v1", "Settings", "configmaps")]

    monkeypatch.setattr(Discovery, "_read", with_a_second_view)
    work.stack(manifests={"ours": manifest("ConfigMap", data={"a": "1"})})
    work.apply()
    made = kube.get("configmaps", "ours")
    work.lose_database()
    work.stack(manifests={"ours": manifest("ConfigMap", data={"a": "2"})})
    assert work.apply() == {"manifests.ours": "update"}
    assert work.plan() == {}
    after = kube.get("configmaps", "ours")
    assert (uid(after), after["data"]) == (uid(made), {"a": "2"})


def test_a_secret_without_data_keeps_it_and_empty_data_removes_only_our_keys(kube, work):
    work.stack(secrets={"key": {"data": {"our": "hunter22"}}})
    work.apply()
    kube.patch("secrets", "key", {"stringData": {"their": "data"}})
    work.stack(secrets={"key": {}})
    assert work.plan() == {}

    work.stack(secrets={"key": {"data": {}}})
    shown = work.run("apply", work.file, "--yes", "--json").out
    assert "removes our from its data" in shown
    assert "hunter22" not in shown and "aHVudGVyMjI" not in shown
    assert kube.get("secrets", "key")["data"].keys() == {"their"}


def test_a_machine_is_adopted_with_its_cloud_init_secret(kube, work):
    fields = OFF | {"cloud_init": {"user_data": "#cloud-config"}}
    work.machine(**fields, keep=True)
    work.apply()
    work.destroy()
    kept = kube.vm()

    work.machine(**fields, adopt=True)
    assert work.apply() == {APP: "adopt", "secrets.app-cloud-init": "adopt"}
    assert (uid(kube.vm()), kube.vm()["spec"]) == (uid(kept), kept["spec"])

    kube.patch("secrets", "app-cloud-init", {"metadata": {"annotations": None}})
    assert work.apply() == {"secrets.app-cloud-init": "update"}


def test_a_user_who_may_only_read_can_plan_and_is_refused_an_apply(kube, work):
    work.machine(**OFF)
    work.apply()
    kube.allow_nobody("get", "list")
    work.settings["context"] = "nobody"
    work.stack(virtual_machines={"app": OFF | {"memory": "2Gi"}}, secrets={"key": {}})
    work.run("plan", work.file, "--check", status=3)
    assert writes(kube.requests_of(work.refused)) == []


def test_a_role_is_made_before_its_binding_by_a_user_who_is_no_admin(kube, work):
    kube.allow_nobody("get", "list", "watch", "create", "patch", "delete")
    work.settings["context"] = "nobody"
    version = "rbac.authorization.k8s.io/v1"
    rules = [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]
    work.stack(
        manifests={
            "bound": manifest("RoleBinding", version, **binding("viewer")),
            "viewer": manifest("Role", version, rules=rules),
        }
    )
    work.apply()
    assert kube.get("rolebindings", "bound")["roleRef"]["name"] == "viewer"
    work.destroy()
    assert kube.census() == {"roles": ["nobody"], "rolebindings": ["nobody"]}


def test_existing_objects_and_manifests_give_facts_and_a_lost_mark_is_mended(kube, work):
    kube.create("configmaps", "ConfigMap", "db")
    theirs = kube.create("services", "Service", "db", spec={"ports": [{"port": 5432}]})
    settings = manifest("ConfigMap", data={"db": "${manifests.db.spec.clusterIP}"})
    work.stack(manifests={"db": manifest("Service") | {"existing": True}, "settings": settings})
    assert work.apply() == {"manifests.settings": "create"}
    assert kube.get("configmaps", "settings")["data"] == {"db": theirs["spec"]["clusterIP"]}

    kube.patch("configmaps", "settings", {"metadata": {"labels": None, "annotations": None}})
    assert work.apply() == {"manifests.settings": "update"}
    work.destroy()
    assert kube.census() == {"services": ["db"], "configmaps": ["db"]}


def test_a_namespace_is_made_first_and_never_deleted_with_a_stranger_in_it(kube, work):
    kube.namespace += "-own"
    work.stack(
        manifests={"home": manifest("Namespace") | {"name": kube.namespace}},
        secrets={"key": {"namespace": kube.namespace, "data": {"a": "b"}}},
    )
    work.apply()
    assert work.plan() == {}
    kube.create("configmaps", "ConfigMap", "theirs")
    refusal = work.refused("--allow-data-loss", command="destroy")
    assert "would also delete the ConfigMap 'theirs'" in refusal
    assert kube.get("secrets", "key")

    kube.remove("configmaps", "theirs")
    accounts = f"/api/v1/namespaces/{kube.namespace}/serviceaccounts"
    kube.call("POST", accounts, {"metadata": {"name": "builder"}})
    assert "the ServiceAccount 'builder'" in work.refused("--allow-data-loss", command="destroy")

    # OpenShift gives each namespace that account, and more.
    openshift = {"annotations": {"openshift.io/sa.scc.uid-range": "1000/10"}}
    kube.call("PATCH", f"/api/v1/namespaces/{kube.namespace}", {"metadata": openshift})
    login = {"annotations": {"kubernetes.io/service-account.name": "builder"}}
    kube.create("secrets", "Secret", "builder-dockercfg-x", metadata=login)
    kube.create("configmaps", "ConfigMap", "openshift-service-ca.crt")
    kube.create("rolebindings", "RoleBinding", "system:image-pullers", **binding("puller"))
    assert "data would be lost in manifests.home" in work.refused(command="destroy")
    work.destroy()
    assert kube.call("GET", f"/api/v1/namespaces/{kube.namespace}") is None


def test_a_type_and_its_objects_can_be_in_one_stack(kube, work):
    group = f"{kube.namespace}.example"
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    spec = {
        "group": group,
        "scope": "Cluster",
        "names": {"kind": "Rack", "plural": "racks"},
        "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
    }
    crd = manifest("CustomResourceDefinition", "apiextensions.k8s.io/v1", spec=spec)
    rack = manifest("Rack", f"{group}/v1", spec={"units": 42})
    work.stack(manifests={"r1": rack, "racks": crd | {"name": f"racks.{group}"}})
    work.apply()
    assert kube.call("GET", f"/apis/{group}/v1/racks/r1")["spec"] == {"units": 42}
    assert work.plan() == {}
    work.destroy()
    eventually(lambda: kube.call("GET", f"/apis/{group}/v1/racks") is None)


@pytest.mark.parametrize(
    ("resource", "message"),
    [
        (manifest("Ingress", "extensions/v1beta1"), "Write networking.k8s.io/v1."),
        (manifest("Service", spec={"prots": []}), 'unknown field "spec.prots"'),
    ],
)
def test_what_the_server_would_reject_is_found_before_the_first_write(
    kube, work, resource, message
):
    work.stack(secrets={"key": {}}, manifests={"bad": resource})
    refusals = []
    assert writes(kube.requests_of(lambda: refusals.append(work.refused()))) == []
    assert "stack.yaml:7:5: manifests.bad: " in refusals[0] and message in refusals[0]
