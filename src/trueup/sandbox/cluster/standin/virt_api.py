"""The admission webhook for VirtualMachines, and their start, stop and restart calls."""

import base64
import contextlib
import json
import re
import ssl
import threading
import uuid
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from trueup.sandbox.cluster import credentials
from trueup.sandbox.cluster.client import ApiError, Client, Json
from trueup.sandbox.cluster.layout import Cluster
from trueup.sandbox.cluster.standin.objects import (
    FINAL,
    VMIS,
    VMS,
    phase,
    run_strategy,
    url,
    url_of,
)
from trueup.sandbox.cluster.standin.revisions import find
from trueup.sandbox.cluster.standin.volumes import STORAGE_CLASS
from trueup.sandbox.local.layout import LOOPBACK

GROUP = "subresources.kubevirt.io"
SUBRESOURCES = f"/apis/{GROUP}/v1"
STRATEGIES = ("Always", "Halted", "Manual", "RerunOnFailure", "Once")
REFUSED_UNDER = {"start": ("Always", "Once"), "stop": ("Halted",), "restart": ("Halted", "Once")}


def serve(cluster: Cluster) -> None:
    """On a thread of its own."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cluster.dir / "server.crt", cluster.dir / "server.key")
    tls.load_verify_locations(cluster.ca)
    tls.verify_mode = ssl.CERT_REQUIRED
    _Handler.client = Client(cluster, "virt-api")
    server = _Server((LOOPBACK, cluster.port_of("standin")), _Handler)
    server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    threading.Thread(target=server.serve_forever, daemon=True).start()


def registrations(cluster: Cluster) -> list[tuple[str, Json]]:
    """The stand-in's storage class and the API server's routes to it, with where to post them."""
    port, authority = cluster.port_of("standin"), credentials.authority(cluster)
    service = {
        "metadata": {"name": "virt-api"},
        "spec": {"type": "ExternalName", "externalName": LOOPBACK},
    }
    api_service = {
        "metadata": {"name": f"v1.{GROUP}"},
        "spec": {
            "group": GROUP,
            "version": "v1",
            "groupPriorityMinimum": 1000,
            "versionPriority": 15,
            "caBundle": authority,
            "service": {"namespace": "kubevirt", "name": "virt-api", "port": port},
        },
    }
    rule = {"apiGroups": ["kubevirt.io"], "apiVersions": ["*"], "resources": [VMS]}
    webhook = {
        "name": "virtualmachines-mutator.kubevirt.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 30,
        "clientConfig": {"url": f"https://{LOOPBACK}:{port}/admit", "caBundle": authority},
        "rules": [rule | {"operations": ["CREATE", "UPDATE"]}],
    }
    return [
        ("/api/v1/namespaces", {"metadata": {"name": "kubevirt"}}),
        ("/api/v1/namespaces/kubevirt/services", service),
        ("/apis/storage.k8s.io/v1/storageclasses", STORAGE_CLASS),
        (
            "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations",
            {"metadata": {"name": "virt-api-mutator"}, "webhooks": [webhook]},
        ),
        ("/apis/apiregistration.k8s.io/v1/apiservices", api_service),
    ]


def _objection(spec: Json) -> str | None:
    if "running" in spec and "runStrategy" in spec:
        return "Running and RunStrategy are mutually exclusive"
    if "running" not in spec and "runStrategy" not in spec:
        return "RunStrategy must be specified"
    if spec.get("runStrategy", "Always") not in STRATEGIES:
        return f"Invalid RunStrategy ({spec['runStrategy']})"
    return None if "spec" in spec.get("template", {}) else "missing virtual machine template"


def _admit(client: Client, request: Json) -> Json:
    """Check a VirtualMachine's run state, and fill in defaults."""
    spec = request["object"].get("spec", {})
    if objection := _objection(spec):
        status = {"code": 422, "reason": "Invalid", "message": objection}
        return {"uid": request["uid"], "allowed": False, "status": status}
    guest = spec["template"]["spec"]
    guest.setdefault("architecture", "amd64")
    domain = guest.setdefault("domain", {})
    domain.setdefault("resources", {})
    if "type" not in domain.setdefault("machine", {}):
        named = spec.get("preference")
        preference = find(client, request["namespace"], "preference", named) if named else None
        preferred = preference["spec"].get("machine", {}) if preference else {}
        domain["machine"]["type"] = preferred.get("preferredMachineType", "q35")
    if request["operation"] == "CREATE":
        for key in ("uuid", "serial"):
            domain.setdefault("firmware", {}).setdefault(key, str(uuid.uuid4()))
    patch = json.dumps([{"op": "replace", "path": "/spec", "value": spec}])
    return {
        "uid": request["uid"],
        "allowed": True,
        "patchType": "JSONPatch",
        "patch": base64.b64encode(patch.encode()).decode(),
    }


def _change_state(client: Client, namespace: str, name: str, action: str, dry_run: bool) -> None:
    vm = client.call("GET", url(VMS, namespace, name))
    found = client.call("GET", f"{url(VMIS, namespace)}?fieldSelector=metadata.name={name}")
    vmi, strategy = next(iter(found["items"]), None), run_strategy(vm)
    if action == "start" and vmi and phase(vmi) not in FINAL:
        raise ApiError(409, "VM is already running")
    if strategy in REFUSED_UNDER[action]:
        raise ApiError(409, f"{strategy} does not support manual {action} requests")
    change: Json
    if (action, strategy) in (("start", "Halted"), ("stop", "Always"), ("stop", "Once")):
        on = action == "start"
        modern = {"runStrategy": "Always" if on else "Halted"}
        path, change = url_of(vm), {"spec": {"running": on} if "running" in vm["spec"] else modern}
    elif vmi is None and action != "start":
        raise ApiError(409, "VM is not running")
    else:
        requests = [{"action": "Stop", "uid": vmi["metadata"]["uid"]}] if vmi else []
        requests += [] if action == "stop" else [{"action": "Start"}]
        path, change = f"{url_of(vm)}/status", {"status": {"stateChangeRequests": requests}}
    client.call("PATCH", f"{path}?dryRun=All" if dry_run else path, change)


class _Server(ThreadingHTTPServer):
    request_queue_size = 256  # many VMs may be applied at once


class _Handler(BaseHTTPRequestHandler):
    client: Client
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        if self._route != SUBRESOURCES:
            return self._refuse(404, "not found")
        shared = {"singularName": "", "namespaced": True, "kind": "", "verbs": []}
        resources = [{"name": f"{VMS}/{action}", **shared} for action in REFUSED_UNDER]
        group = {"groupVersion": f"{GROUP}/v1", "resources": resources}
        return self._reply(200, {"apiVersion": "v1", "kind": "APIResourceList", **group})

    def do_POST(self) -> None:
        review = self._body()
        if self._route != "/admit":
            return self._refuse(405, "method not allowed")
        with contextlib.closing(self.client):
            review["response"] = _admit(self.client, review.pop("request"))
        return self._reply(200, review)

    def do_PUT(self) -> None:
        dry_run = bool(self._body().get("dryRun"))
        pattern = f"{SUBRESOURCES}/namespaces/([^/]+)/{VMS}/([^/]+)/(start|stop|restart)"
        if not (match := re.fullmatch(pattern, self._route)):
            return self._refuse(404, "not found")
        try:
            with contextlib.closing(self.client):
                _change_state(self.client, match[1], match[2], match[3], dry_run)
        except ApiError as error:
            return self._refuse(error.code, str(error))
        return self._reply(202, None)

    def log_request(self, code: int | str = "-", size: int | str = "-") -> None:
        """The API server's audit log has the requests."""

    @property
    def _route(self) -> str:
        return self.path.partition("?")[0]

    def _body(self) -> Json:
        length = int(self.headers.get("Content-Length", 0))
        body: Json = json.loads(self.rfile.read(length) or "{}")
        return body

    def _refuse(self, code: int, message: str) -> None:
        reason = HTTPStatus(code).phrase.replace(" ", "")
        status = {"apiVersion": "v1", "kind": "Status", "status": "Failure", "code": code}
        self._reply(code, status | {"reason": reason, "message": message})

    def _reply(self, code: int, body: Json | None) -> None:
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(code)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)
