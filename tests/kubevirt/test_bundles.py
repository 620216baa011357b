"""A definition of several documents, or a `kind: List`."""

import pytest
import yaml

from tests.kubevirt.kube import eventually, uid

SERVICE = "apiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n"
MORE = """\
---
apiVersion: v1
kind: ConfigMap
metadata: {name: web}
data: {version: 1.10}
---
# nothing
---
apiVersion: v1
kind: Secret
metadata: {name: web.login}
data: {password: aHVudGVyMjI=}
stringData: {pin: 012345}
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: web}
spec:
  runStrategy: Halted
  instancetype: {kind: VirtualMachineInstancetype, name: small}
  template: {spec: {domain: {devices: {}}}}
---
apiVersion: instancetype.kubevirt.io/v1beta1
kind: VirtualMachineInstancetype
metadata: {name: small}
spec: {cpu: {guest: 1}, memory: {guest: 1Gi}}
"""
FILE = {"definition": {"file": "all.yaml"}}


def test_each_document_is_an_object_that_keeps_its_identity(kube, work):
    work.write("all.yaml", SERVICE)
    work.stack(manifests={"shop": FILE})
    work.apply()
    service = uid(kube.get("services", "web"))

    work.write("all.yaml", SERVICE + MORE)
    shown = work.run("plan", work.file, "--out", "saved.json").out
    shown += (work.folder / "saved.json").read_text()
    assert not any(secret in shown for secret in ("hunter22", "aHVudGVyMjI", "012345"))
    assert work.run("apply", "saved.json", "--yes", "--json").actions == {
        "manifests.shop-service-web": "update",
        "manifests.shop-configmap-web": "create",
        "secrets.shop-web-login": "create",
        "virtual_machines.shop-web": "create",
        "instance_types.shop-small": "create",
    }
    assert uid(kube.get("services", "web")) == service
    assert kube.get("configmaps", "web")["data"] == {"version": "1.10"}
    assert kube.get("secrets", "web.login")["data"] == {
        "password": "aHVudGVyMjI=",
        "pin": "MDEyMzQ1",
    }
    assert work.plan() == {}

    # As `kubectl get -o yaml` writes them, in another order, and as the machine's definition.
    plurals = ("virtualmachines", "secrets", "virtualmachineinstancetypes", "configmaps")
    eventually(lambda: kube.vm("web").get("status"))
    names = ("web", "web.login", "small", "web")
    items = [kube.get(plural, name) for plural, name in zip(plurals, names, strict=True)]
    work.write("all.yaml", {"apiVersion": "v1", "kind": "List", "items": items})
    work.stack(virtual_machines={"shop": FILE | {"power": "on"}})
    actions = work.apply()
    assert actions.pop("manifests.shop-service-web") == "delete"
    assert set(actions.values()) == {"update"}
    assert (uid(kube.vm("web")), kube.vm("web")["status"]["ready"]) == (uid(items[0]), True)
    assert work.plan() == {}


def test_an_object_of_a_list_is_not_taken_from_a_stranger(kube, work):
    kube.create("configmaps", "ConfigMap", "web")
    work.write("all.yaml", SERVICE + MORE)
    work.stack(manifests={"shop": FILE})
    assert "the name 'web' is taken by" in work.refused()


@pytest.mark.parametrize(
    ("kind", "text", "message"),
    [
        ("manifests", SERVICE + "---\nkind: Service\n", "object 2 needs `apiVersion`"),
        ("manifests", SERVICE + "---\njust text\n", "object 2 needs `apiVersion`"),
        ("manifests", f"{SERVICE}---\n{SERVICE}", "already defined"),
        ("manifests", "kind: List\nitems: []\n", "no object"),
        ("manifests", MORE.replace("aHVudGVyMjI=", "hunter22!"), "data.password is not the base64"),
        ("manifests", MORE.replace("stringData:", "immutable:"), "has `immutable`"),
        ("data_volumes", MORE, "belongs under `data_volumes`"),
    ],
)
def test_a_mistake_in_a_list_is_named_with_its_place(work, kind, text, message):
    work.write("all.yaml", text)
    work.stack(**{kind: {"shop": FILE}})
    said = work.run("validate", work.file, status=2).err
    assert said.startswith("stack.yaml:") and message in said and "hunter22" not in said


def test_an_inline_list_is_one_too(work):
    work.stack(
        manifests={"shop": {"definition": [*filter(None, yaml.safe_load_all(SERVICE + MORE))]}}
    )
    assert "5 resources" in work.run("validate", work.file).out
