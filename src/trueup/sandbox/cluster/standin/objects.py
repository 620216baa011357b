"""Reading and addressing KubeVirt's objects."""

import time

from trueup.sandbox.cluster.client import Client, Json

VMS, VMIS, VOLUMES = "virtualmachines", "virtualmachineinstances", "datavolumes"
CLAIMS, REVISIONS, INSTALLATIONS = "persistentvolumeclaims", "controllerrevisions", "kubevirts"
GROUPS = {
    **dict.fromkeys((VMS, VMIS, INSTALLATIONS), "kubevirt.io/v1"),
    VOLUMES: "cdi.kubevirt.io/v1beta1",
    CLAIMS: "v1",
    REVISIONS: "apps/v1",
}
FINAL = ("Succeeded", "Failed")


def url(plural: str, namespace: str = "", name: str = "") -> str:
    root = "apis" if "/" in GROUPS[plural] else "api"
    scope = f"namespaces/{namespace}/" if namespace else ""
    return f"/{root}/{GROUPS[plural]}/{scope}{plural}/{name}".rstrip("/")


def url_of(obj: Json) -> str:
    return url(obj["kind"].lower() + "s", *key_of(obj))


def key_of(obj: Json) -> tuple[str, str]:
    return obj["metadata"]["namespace"], obj["metadata"]["name"]


def create(
    client: Client,
    owner: Json,
    plural: str,
    kind: str,
    metadata: Json,
    spec: Json | None = None,
    **content: object,
) -> Json:
    """An object that `owner` controls, and that goes with it."""
    reference = {
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": True,
        "blockOwnerDeletion": True,
    }
    body: Json = {"apiVersion": GROUPS[plural], "kind": kind, **content}
    body["metadata"] = metadata | {"ownerReferences": [reference]}
    body |= {} if spec is None else {"spec": spec}
    return client.call("POST", url(plural, owner["metadata"]["namespace"]), body)


def patch(client: Client, obj: Json, change: Json, subresource: str = "") -> None:
    """Merge `change` into `obj`, unless it changed since it was read, and refresh `obj`."""
    guard = {"resourceVersion": obj["metadata"]["resourceVersion"]}
    body = change | {"metadata": change.get("metadata", {}) | guard}
    obj.update(client.call("PATCH", url_of(obj) + subresource, body))


def annotations(obj: Json | None) -> dict[str, str]:
    return dict(obj["metadata"].get("annotations", {})) if obj else {}


def phase(obj: Json | None) -> str:
    return str(obj.get("status", {}).get("phase", "")) if obj else ""


def deleting(obj: Json) -> bool:
    return "deletionTimestamp" in obj["metadata"]


def run_strategy(vm: Json) -> str:
    spec = vm["spec"]
    return str(spec.get("runStrategy") or ("Always" if spec.get("running") else "Halted"))


def condition(obj: Json, kind: str, holds: bool, **details: str) -> Json:
    """A condition for `obj` that keeps its transition time while its status stays the same."""
    status, since = str(holds), time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    for old in obj.get("status", {}).get("conditions", []):
        if (old["type"], old["status"]) == (kind, status):
            since = old.get("lastTransitionTime", since)
    return {"type": kind, "status": status, "lastTransitionTime": since, **details}
