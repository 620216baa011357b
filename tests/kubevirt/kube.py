"""The cluster as a test sees it: through its API, in a namespace of the test's own."""

import json
import secrets
import time

from tests.harness.workspace import Workspace
from trueup.sandbox.cluster.client import ApiError, Client

ROOTS = {
    "virtualmachines": "/apis/kubevirt.io/v1",
    "virtualmachineinstances": "/apis/kubevirt.io/v1",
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

    def allow_nobody(self, *verbs):
        """Give the user `nobody` these verbs on every type in the namespace."""
        rules = [{"apiGroups": ["*"], "resources": ["*"], "verbs": verbs}]
        self.create("roles", "Role", "nobody", rules=rules)
        self.create("rolebindings", "RoleBinding", "nobody", **binding("nobody"))
        asked = {"namespace": self.namespace, "verb": verbs[0], "resource": "secrets"}
        review = {"spec": {"user": "nobody", "resourceAttributes": asked}}
        reviews = "/apis/authorization.k8s.io/v1/subjectaccessreviews"
        eventually(lambda: self.call("POST", reviews, review)["status"]["allowed"])

    def items(self, plural):
        """Without the stacks' records."""
        return self.call("GET", f"{self.url(plural)}?labelSelector=!trueup/record")["items"]

    def records(self):
        return self.call("GET", f"{self.url('secrets')}?labelSelector=trueup/record")["items"]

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
        for plural in ("virtualmachines", "virtualmachineinstances"):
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


def writes(requests):
    changing = (each for each in requests if each["verb"] not in ("get", "list", "watch"))
    return [each for each in changing if "dryRun" not in each["requestURI"]]
