"""Looks at every object whenever one of them changes."""

import contextlib
import threading
import time
import traceback
from collections.abc import Iterator

from trueup.sandbox.cluster.client import ApiError, Client, Json
from trueup.sandbox.cluster.standin.instances import STEP_S, Instances
from trueup.sandbox.cluster.standin.machines import Machines
from trueup.sandbox.cluster.standin.objects import (
    CLAIMS,
    INSTALLATIONS,
    VMIS,
    VMS,
    VOLUMES,
    annotations,
    key_of,
    url,
)
from trueup.sandbox.cluster.standin.volumes import Volumes

FAIL = "lab.kubevirt.io/fail"
"""The annotation that makes a boot stall, with the status that it should show."""
_WATCHED = (VMS, VMIS, VOLUMES, CLAIMS, INSTALLATIONS)


class Loop:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._wake = threading.Event()
        self._instances = Instances(client)
        self._machines = Machines(client)
        self._volumes = Volumes(client)

    def run(self) -> None:
        for plural in _WATCHED:
            threading.Thread(target=self._watch, args=(plural,), daemon=True).start()
        while True:
            self._wake.clear()
            with self._retried():
                self._sync()
            self._wake.wait(STEP_S / 2 if self._instances.due or self._volumes.due else 30)
            time.sleep(0.05)

    @contextlib.contextmanager
    def _retried(self) -> Iterator[None]:
        """Keep one object's failure from stopping the others, and come back to it."""
        try:
            yield
        except Exception as error:
            # A namespace that is being deleted, an object gone or changed: all ordinary races.
            if not (isinstance(error, ApiError) and error.code in (403, 404, 409)):
                traceback.print_exc()
                time.sleep(0.5)
            self._wake.set()

    def _watch(self, plural: str) -> None:
        path = f"{url(plural)}?watch=true&resourceVersion=0&timeoutSeconds=60"
        while True:
            with self._retried(), self._client.open("GET", path) as events:
                for _ in events:
                    self._wake.set()

    def _list(self, plural: str) -> dict[tuple[str, str], Json]:
        listed = self._client.call("GET", url(plural))
        kind = {"kind": listed["kind"].removesuffix("List")}  # a built-in item does not say
        return {key_of(item): item | kind for item in listed["items"]}

    def _sync(self) -> None:
        vms, vmis, volumes, claims, installations = map(self._list, _WATCHED)
        for due, objects in ((self._instances.due, vmis), (self._volumes.due, volumes)):
            for uid in due.keys() - {each["metadata"]["uid"] for each in objects.values()}:
                del due[uid]
        for key, volume in volumes.items():
            with self._retried():
                self._volumes.sync(volume, claims.get(key))
        migrates = any(map(_migrates, installations.values()))
        for key, vmi in vmis.items():
            failure = (annotations(vmi) | annotations(vms.get(key))).get(FAIL)
            with self._retried():
                self._instances.sync(vmi, failure, migrates)
        for key, vm in vms.items():
            with self._retried():
                self._machines.sync(vm, vmis.get(key), volumes)


def _migrates(installation: Json) -> bool:
    strategy = installation.get("spec", {}).get("workloadUpdateStrategy", {})
    return "LiveMigrate" in strategy.get("workloadUpdateMethods", ())
