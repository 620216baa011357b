"""Gives each DataVolume a claim and its contents, as CDI would, and lets claims grow."""

import time

from trueup.sandbox.cluster.client import Client, Json
from trueup.sandbox.cluster.standin.objects import CLAIMS, create, deleting, patch, phase

IMPORT_S = 1.0
STORAGE_CLASS = {
    "metadata": {
        "name": "standard",
        "annotations": {"storageclass.kubernetes.io/is-default-class": "true"},
    },
    "provisioner": "lab.kubevirt.io/none",
    "allowVolumeExpansion": True,
}


class Volumes:
    def __init__(self, client: Client) -> None:
        self._client = client
        self.due: dict[str, float] = {}
        """By uid, when an import ends."""

    def sync(self, volume: Json, claim: Json | None) -> None:
        if deleting(volume):
            return
        if wanted := None if claim else _claim_for(volume):
            named = {"name": volume["metadata"]["name"]}
            claim = create(self._client, volume, CLAIMS, "PersistentVolumeClaim", named, wanted)
        if claim:
            self._provide(claim)
        uid = volume["metadata"]["uid"]
        if phase(volume) == "Succeeded":
            return
        imports = volume["spec"].get("source", {}).keys() & {"http", "registry"}
        if imports and time.monotonic() < self.due.setdefault(uid, time.monotonic() + IMPORT_S):
            status = {"phase": "ImportInProgress"}
        else:
            self.due.pop(uid, None)
            status = {"phase": "Succeeded", "progress": "100.0%"}
        if status["phase"] != phase(volume):
            patch(self._client, volume, {"status": status}, "/status")

    def _provide(self, claim: Json) -> None:
        capacity = claim["spec"]["resources"]["requests"]
        if claim.get("status", {}).get("capacity") != capacity:
            status = {"phase": "Bound", "capacity": capacity}
            patch(self._client, claim, {"status": status}, "/status")


def _claim_for(volume: Json) -> Json | None:
    """None for a clone that would take its size from its source."""
    wanted: Json = volume["spec"].get("pvc") or volume["spec"].get("storage") or {}
    return {"accessModes": ["ReadWriteOnce"]} | wanted if wanted.get("resources") else None
