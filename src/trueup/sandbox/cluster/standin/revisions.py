"""A machine keeps its instance type and its preference as they were when it first named them."""

import contextlib
import copy

from trueup.sandbox.cluster.client import ApiError, Client, Json
from trueup.sandbox.cluster.standin.objects import REVISIONS, create, patch, url

_MATCHERS = ("instancetype", "preference")


class Revisions:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._specs: dict[str, Json] = {}
        """By the name of the revision, which never changes."""

    def store(self, vm: Json) -> bool:
        """Take a new copy where the name or the kind is written otherwise. False if one is gone."""
        for field in _MATCHERS:
            if not (matcher := vm["spec"].get(field)):
                continue
            held = vm.get("status", {}).get(f"{field}Ref", {})
            named = {key: matcher[key] for key in ("name", "kind") if matcher.get(key)}
            same = named.items() <= held.items()
            kept = held["controllerRevisionRef"]["name"] if same and held else None
            revision = matcher.get("revisionName") or kept or self._copy(vm, field)
            if revision is None:
                return False
            if revision != kept:
                reference = named | {"controllerRevisionRef": {"name": revision}}
                patch(self._client, vm, {"status": {f"{field}Ref": reference}}, "/status")
        return True

    def expanded(self, vm: Json) -> Json:
        """The spec that an instance of the machine gets."""
        spec: Json = copy.deepcopy(vm["spec"]["template"]["spec"])
        domain = spec["domain"]
        if size := self._spec(vm, "instancetype"):
            domain["cpu"] = {"sockets": size["cpu"]["guest"]}
            domain["memory"] = {"guest": size["memory"]["guest"]}
        preferred, devices = self._spec(vm, "preference").get("devices", {}), domain.get("devices")
        if devices and (bus := preferred.get("preferredDiskBus")):
            for disk in devices.get("disks", ()):
                if not disk.keys() & {"cdrom", "lun"}:
                    disk.setdefault("disk", {}).setdefault("bus", bus)
        if devices and (model := preferred.get("preferredInterfaceModel")):
            for interface in devices.get("interfaces", ()):
                interface.setdefault("model", model)
        return spec

    def _copy(self, vm: Json, field: str) -> str | None:
        found = find(self._client, vm["metadata"]["namespace"], field, vm["spec"][field])
        if found is None:
            return None
        parts = [found["metadata"][key] for key in ("name", "uid", "generation")]
        name = "{}-{}-v1beta1-{}-{}".format(vm["metadata"]["name"], *parts)
        content: Json = {"data": {"spec": found["spec"]}, "revision": 0}
        with contextlib.suppress(ApiError):  # it is there from an earlier time
            create(self._client, vm, REVISIONS, "ControllerRevision", {"name": name}, **content)
        return name

    def _spec(self, vm: Json, field: str) -> Json:
        if field not in vm["spec"]:
            return {}
        name = vm["status"][f"{field}Ref"]["controllerRevisionRef"]["name"]
        if name not in self._specs:
            revision = self._client.call("GET", url(REVISIONS, vm["metadata"]["namespace"], name))
            self._specs[name] = revision["data"]["spec"]
        return self._specs[name]


def find(client: Client, namespace: str, field: str, matcher: Json) -> Json | None:
    """The instance type or preference that a machine names, in any spelling of its kind."""
    plural = (matcher.get("kind") or f"virtualmachinecluster{field}").lower().rstrip("s") + "s"
    scope = "" if "cluster" in plural else f"namespaces/{namespace}/"
    path = f"/apis/instancetype.kubevirt.io/v1beta1/{scope}{plural}/{matcher.get('name')}"
    try:
        return client.call("GET", path)
    except ApiError as error:
        if error.code != 404:
            raise
        return None
