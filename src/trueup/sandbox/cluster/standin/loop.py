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
    GROUPS,
    VMIS,
    VMS,
    VOLUMES,
    annotations,
    key_of,
    patch,
    phase,
)

FAIL = "lab.kubevirt.io/fail"
"""The annotation that makes a boot stall, with the status that it should show."""


class Loop:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._wake = threading.Event()
        self._instances = Instances(client)
        self._machines = Machines(client)

    def run(self) -> None:
        for plural in GROUPS:
            threading.Thread(target=self._watch, args=(plural,), daemon=True).start()
        while True:
            self._wake.clear()
            with self._retried():
                self._sync()
            self._wake.wait(STEP_S / 2 if self._instances.due else 30)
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
        path = f"/apis/{GROUPS[plural]}/{plural}?watch=true&resourceVersion=0&timeoutSeconds=60"
        while True:
            with self._retried(), self._client.open("GET", path) as events:
                for _ in events:
                    self._wake.set()

    def _list(self, plural: str) -> dict[tuple[str, str], Json]:
        items = self._client.call("GET", f"/apis/{GROUPS[plural]}/{plural}")["items"]
        return {key_of(item): item for item in items}

    def _sync(self) -> None:
        vms, vmis, volumes = (self._list(plural) for plural in (VMS, VMIS, VOLUMES))
        for uid in self._instances.due.keys() - {vmi["metadata"]["uid"] for vmi in vmis.values()}:
            del self._instances.due[uid]
        for volume in volumes.values():
            if not phase(volume):
                imported = {"phase": "Succeeded", "progress": "100.0%"}
                with self._retried():
                    patch(self._client, volume, {"status": imported}, "/status")
        for key, vmi in vmis.items():
            with self._retried():
                self._instances.sync(vmi, (annotations(vmi) | annotations(vms.get(key))).get(FAIL))
        for key, vm in vms.items():
            with self._retried():
                self._machines.sync(vm, vmis.get(key), volumes)
