"""The cluster as a test sees it: through its API, in a namespace of the test's own."""

import base64
import json
import secrets
import time
from contextlib import closing

from tests.harness.records import packed, unpacked
from tests.harness.workspace import Workspace
from trueup.sandbox.cluster.client import ApiError, Client

ROOTS = {
    "virtualmachines": "/apis/kubevirt.io/v1",
    "virtualmachineinstances": "/apis/kubevirt.io/v1",
    "kubevirts": "/apis/kubevirt.io/v1",
    "datavolumes": "/apis/cdi.kubevirt.io/v1beta1",
    "network-attachment-definitions": "/apis/k8s.cni.cncf.io/v1",
    "virtualmachineinstancetypes": "/apis/instancetype.kubevirt.io/v1beta1",
    "virtualmachinepreferences": "/apis/instancetype.kubevirt.io/v1beta1",
    "secrets": "/api/v1",
    "services": "/api/v1",
    "configmaps": "/api/v1",
    "persistentvolumeclaims": "/api/v1",
    "roles": "/apis/rbac.authorization.k8s.io/v1",
    "rolebindings": "/apis/rbac.authorization.k8s.io/v1",
}
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
ROOT_DISK = {"name": "root", "container_image": "registry.example/debian:12"}
SMALL = {"memory": "1Gi", "disks": [ROOT_DISK]}
FAIL = "lab.kubevirt.io/fail"


def eventually(check):
    deadline = time.monotonic() + 120
    while not (found := check()):
        assert time.monotonic() < deadline, "it did not come about"
        time.sleep(0.1)
    return found


def guest(vm):
    return vm["spec"]["template"]["spec"]


def in_guest(spec):
    return {"spec": {"template": {"spec": spec}}}


def uid(raw):
    return raw["metadata"]["uid"]


def owner_kind(raw):
    return next((each["kind"] for each in raw["metadata"].get("ownerReferences", ())), None)


def manifest(kind, api_version="v1", **content):
    return {"definition": {"apiVersion": api_version, "kind": kind, **content}}


def binding(role):
    return {
        "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": role},
        "subjects": [{"kind": "User", "name": "nobody"}],
    }


class Kube:
    """What it writes has the field manager `kubectl-edit`."""

    def __init__(self, cluster):
        self.cluster = cluster
        self.namespace = f"test-{secrets.token_hex(4)}"
        self._client = Client(cluster, "kubectl-edit")
        self.call("POST", "/api/v1/namespaces", {"metadata": {"name": self.namespace}})

    def call(self, method, path, body=None):
        """None for a 404."""
        try:
            return self._client.call(method, path, body)
        except ApiError as error:
            if error.code == 503:  # the connection did not outlive a restart
                return self._client.call(method, path, body)
            if error.code != 404:
                raise
            return None

    def url(self, plural, name=""):
        return f"{ROOTS[plural]}/namespaces/{self.namespace}/{plural}/{name}".rstrip("/")

    def get(self, plural, name):
        return self.call("GET", self.url(plural, name))

    def vm(self, name="app"):
        return self.get("virtualmachines", name)

    def instance(self, name="app"):
        return self.get("virtualmachineinstances", name)

    def create(self, plural, kind, name, **content):
        version = ROOTS[plural].split("/", 2)[2]
        metadata = {"name": name} | content.pop("metadata", {})
        body = {"apiVersion": version, "kind": kind, "metadata": metadata} | content
        return self.call("POST", self.url(plural), body)

    def patch(self, plural, name, change):
        return self.call("PATCH", self.url(plural, name), change)

    def remove(self, plural, name):
        self.call("DELETE", self.url(plural, name), {"propagationPolicy": "Foreground"})
        eventually(lambda: self.get(plural, name) is None)

    def press(self, button, name="app"):
        """As `virtctl start`, `stop` and `restart` do."""
        root = f"/apis/subresources.kubevirt.io/v1/namespaces/{self.namespace}"
        self.call("PUT", f"{root}/virtualmachines/{name}/{button}", {})

    def plug(self, disk, name="app"):
        """As KubeVirt does when a CSI driver asks it for a hot-plug."""
        spec = guest(self.vm(name))
        disks = [*spec["domain"]["devices"]["disks"], {"name": disk, "disk": {"bus": "scsi"}}]
        volume = {"name": disk, "dataVolume": {"name": disk, "hotpluggable": True}}
        lists = {"domain": {"devices": {"disks": disks}}, "volumes": [*spec["volumes"], volume]}
        with closing(Client(self.cluster, "virt-controller")) as controller:
            controller.call("PATCH", self.url("virtualmachines", name), in_guest(lists))

    def allow_nobody(self, *verbs, resources=("*",)):
        """Give the user `nobody` these verbs in the namespace, by default on every type."""
        rules = [{"apiGroups": ["*"], "resources": resources, "verbs": verbs}]
        self.create("roles", "Role", "nobody", rules=rules)
        self.create("rolebindings", "RoleBinding", "nobody", **binding("nobody"))
        asked = {"namespace": self.namespace, "verb": verbs[0], "resource": resources[0]}
        review = {"spec": {"user": "nobody", "resourceAttributes": asked}}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.call("POST", reviews, review)["status"]["allowed"])

    def allow_nobody_to_list(self, plural):
        """A cluster-wide type."""
        root, named = "/apis/rbac.authorization.k8s.io/v1", {"metadata": {"name": self.namespace}}
        rules = [{"apiGroups": ["*"], "resources": [plural], "verbs": ["list"]}]
        bound = binding(self.namespace)
        bound["roleRef"]["kind"] = "ClusterRole"
        self.call("POST", f"{root}/clusterroles", named | {"rules": rules})
        self.call("POST", f"{root}/clusterrolebindings", named | bound)

    def revision(self, name, field):
        """The spec of the instance type or preference, as the machine has it."""
        kept = self.vm(name)["status"][f"{field}Ref"]["controllerRevisionRef"]["name"]
        url = f"/apis/apps/v1/namespaces/{self.namespace}/controllerrevisions/{kept}"
        return self.call("GET", url)["data"]["spec"]

    def items(self, plural):
        """Without the stacks' records, and the claims that come and go with data volumes."""
        found = self.call("GET", f"{self.url(plural)}?labelSelector=!trueup/record")["items"]
        return [each for each in found if owner_kind(each) != "DataVolume"]

    def records(self):
        return self.call("GET", f"{self.url('secrets')}?labelSelector=trueup/record")["items"]

    def record(self):
        """What the one record here says."""
        (secret,) = self.records()
        return unpacked(base64.b64decode(secret["data"]["record"]))

    def rewrite_record(self, content):
        (secret,) = self.records()
        self.patch(
            "secrets", secret["metadata"]["name"], {"stringData": {"record": packed(content)}}
        )

    def leases(self):
        url = f"/apis/coordination.k8s.io/v1/namespaces/{self.namespace}/leases"
        return self.call("GET", url)["items"]

    def delete_records(self):
        self.call("DELETE", f"{self.url('secrets')}?labelSelector=trueup/record")

    def census(self):
        """The names of all objects in the namespace, by type."""
        lists = {plural: self.items(plural) for plural in ROOTS}
        return {p: [i["metadata"]["name"] for i in items] for p, items in lists.items() if items}

    def requests(self):
        """All that trueup has asked so far, from the server's audit log."""
        lines = self.cluster.audit_log.read_text().split("\n")[:-1]
        events = (json.loads(line) for line in lines if '"RequestReceived"' in line)
        return [event for event in events if event.get("userAgent") == "trueup"]

    def requests_of(self, action):
        before = len(self.requests())
        action()
        return self.requests()[before:]

    def purge(self):
        for plural in ("virtualmachines", "virtualmachineinstances", "kubevirts"):
            self.call("DELETE", self.url(plural))
        self._client.close()


class KubeWorkspace(Workspace):
    def __init__(self, folder, kube=None, **clouds):
        super().__init__(folder, **clouds)
        self.settings = {"namespace": kube.namespace} if kube else {}
        self.env["KUBECONFIG"] = str(kube.cluster.kubeconfig if kube else self.folder / "none")

    def stack(self, name="test", **kinds):
        self.write(self.file, {"stack": name, "kubevirt": self.settings | kinds})

    def machine(self, **fields):
        self.stack(virtual_machines={"app": fields})


def is_for_record(request):
    """An audit event does not say what a create was of, and only a record is made by a POST."""
    posted = request["verb"] == "create" and "dryRun" not in request["requestURI"]
    return posted or "trueup-record" in (uri := request["requestURI"]) or "trueup%2Frecord" in uri


def writes(requests):
    """Those to the stack's objects."""
    changing = (each for each in requests if each["verb"] not in ("get", "list", "watch"))
    real = (each for each in changing if "dryRun" not in each["requestURI"])
    return [each for each in real if not is_for_record(each)]
