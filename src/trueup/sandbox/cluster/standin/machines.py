"""Starts and stops the instance of each VirtualMachine, and writes its status."""

import hashlib
import json
from collections.abc import Mapping

from trueup.sandbox.cluster.client import Client, Json
from trueup.sandbox.cluster.standin import instances, live_updates
from trueup.sandbox.cluster.standin.objects import (
    FINAL,
    VMIS,
    VOLUMES,
    annotations,
    condition,
    create,
    deleting,
    patch,
    phase,
    run_strategy,
    url_of,
)
from trueup.sandbox.cluster.standin.revisions import Revisions

FINALIZER = "kubevirt.io/virtualMachineControllerFinalize"
GENERATION = "kubevirt.io/vm-generation"
TEMPLATE_DIGEST = "lab.kubevirt.io/template-digest"


class Machines:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._revisions = Revisions(client)

    def sync(self, vm: Json, vmi: Json | None, volumes: Mapping[tuple[str, str], Json]) -> None:
        finalizers = vm["metadata"].get("finalizers", [])
        if deleting(vm):
            self._finalize(vm, vmi, finalizers)
            return
        if FINALIZER not in finalizers:
            patch(self._client, vm, {"metadata": {"finalizers": [*finalizers, FINALIZER]}})
        if not (self._revisions.store(vm) and self._has_volumes(vm, volumes)):
            # KubeVirt looks no further then, but still writes that it has seen this generation.
            status = vm.get("status", {})
            outdated = any(c["type"] == "RestartRequired" for c in status.get("conditions", ()))
            self._write_status(vm, vmi, status.get("stateChangeRequests", []), outdated)
        elif vmi:
            self._supervise(vm, vmi)
        else:
            self._write_status(vm, self._start(vm) if _should_start(vm) else None, [])

    def _has_volumes(self, vm: Json, volumes: Mapping[tuple[str, str], Json]) -> bool:
        """Like KubeVirt, it makes the data volumes that are missing and never updates one."""
        ready = True
        for template in vm["spec"].get("dataVolumeTemplates", []):
            metadata = template["metadata"]
            volume = volumes.get((vm["metadata"]["namespace"], metadata["name"]))
            if volume is None:
                create(self._client, vm, VOLUMES, "DataVolume", metadata, template["spec"])
            ready &= phase(volume) == "Succeeded"
        return ready or run_strategy(vm) == "Halted"

    def _finalize(self, vm: Json, vmi: Json | None, finalizers: list[str]) -> None:
        if vmi and "orphan" not in finalizers:
            self._stop(vmi)
            self._write_status(vm, vmi, [])
        elif FINALIZER in finalizers:
            rest = [name for name in finalizers if name != FINALIZER]
            patch(self._client, vm, {"metadata": {"finalizers": rest}})

    def _supervise(self, vm: Json, vmi: Json) -> None:
        strategy, uid = run_strategy(vm), vmi["metadata"]["uid"]
        requests = vm.get("status", {}).get("stateChangeRequests", [])
        asked = any(r["action"] == "Stop" and r.get("uid") == uid for r in requests)
        stop = asked or strategy == "Halted"
        if not stop and not deleting(vmi):
            stop = phase(vmi) in FINAL and strategy in ("Always", "RerunOnFailure")
            rerun = strategy == "RerunOnFailure" and phase(vmi) == "Failed"
            requests = [{"action": "Stop", "uid": uid}, {"action": "Start"}] if rerun else []
        generation, known = str(vm["metadata"]["generation"]), annotations(vmi)
        same_template = known.get(TEMPLATE_DIGEST) == _digest(vm)
        if same_template and known.get(GENERATION) != generation:
            patch(self._client, vmi, {"metadata": {"annotations": {GENERATION: generation}}})
        self._write_status(vm, vmi, requests, not (deleting(vmi) or self._update(vm, vmi)))
        if stop:
            self._stop(vmi)

    def _update(self, vm: Json, vmi: Json) -> bool:
        """Bring the instance's spec up to date, if that can be done live."""
        wanted = self._revisions.expanded(vm)
        if live_updates.needs_restart(wanted, vmi):
            return False
        if wanted != vmi["spec"]:
            vmi.update(self._client.call("PUT", url_of(vmi), vmi | {"spec": wanted}))
        return True

    def _start(self, vm: Json) -> Json:
        template = vm["spec"]["template"]
        inherited = template.get("metadata") or {}
        own = {GENERATION: str(vm["metadata"]["generation"]), TEMPLATE_DIGEST: _digest(vm)}
        metadata = {
            "name": vm["metadata"]["name"],
            "labels": inherited.get("labels"),
            "annotations": (inherited.get("annotations") or {}) | own,
            "finalizers": [instances.FINALIZER],
        }
        spec = self._revisions.expanded(vm)
        return create(self._client, vm, VMIS, "VirtualMachineInstance", metadata, spec)

    def _stop(self, vmi: Json) -> None:
        if not deleting(vmi):
            only_this = {"preconditions": {"uid": vmi["metadata"]["uid"]}}
            self._client.call("DELETE", url_of(vmi), only_this)

    def _write_status(
        self, vm: Json, vmi: Json | None, requests: list[Json], outdated: bool = False
    ) -> None:
        old, conditions = vm.get("status", {}), _conditions(vm, vmi, outdated)
        ready = any((c["type"], c["status"]) == ("Ready", "True") for c in conditions)
        new: Json = {
            "printableStatus": _printable_status(vm, vmi),
            "stateChangeRequests": requests or None,
            "conditions": conditions,
            # KubeVirt leaves these two out when they are false.
            "ready": ready or None,
            "created": bool(vmi) or None,
        }
        if vmi:
            # Both generations move only while there is an instance; the observed one is its own.
            new["observedGeneration"] = int(annotations(vmi).get(GENERATION, 0)) or None
            new["desiredGeneration"] = vm["metadata"]["generation"]
        if vmi or old.get("runStrategy"):
            new["runStrategy"] = run_strategy(vm)
        if any(old.get(key) != value for key, value in new.items()):
            patch(self._client, vm, {"status": new}, "/status")


def _should_start(vm: Json) -> bool:
    strategy, status = run_strategy(vm), vm.get("status", {})
    asked = any(r["action"] == "Start" for r in status.get("stateChangeRequests", []))
    newly = strategy == "RerunOnFailure" and status.get("runStrategy") != strategy
    return strategy in ("Always", "Once") or newly or (asked and strategy != "Halted")


def _digest(vm: Json) -> str:
    text = json.dumps(vm["spec"]["template"], sort_keys=True)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def _conditions(vm: Json, vmi: Json | None, outdated: bool) -> list[Json]:
    if vmi is None:
        return [condition(vm, "Ready", False, reason="VMINotExists", message="VMI does not exist")]
    missing = [condition(vm, "Ready", False, reason="VMIConditionMissing")]
    conditions = list(vmi.get("status", {}).get("conditions") or missing)
    if outdated:
        message = "a non-live-updatable field was changed in the template spec"
        conditions.append(condition(vm, "RestartRequired", True, message=message))
    return conditions


def _printable_status(vm: Json, vmi: Json | None) -> str:
    if deleting(vm):
        return "Terminating"
    if vmi is None:
        return "Starting" if run_strategy(vm) == "Always" else "Stopped"
    if phase(vmi) in FINAL:
        return "Stopped"
    if deleting(vmi):
        return "Stopping"
    if phase(vmi) == "Running":
        return "Running"
    reasons = {c.get("reason") for c in vmi.get("status", {}).get("conditions", [])}
    failures = (name for name, (_, reason, _) in instances.FAILURES.items() if reason in reasons)
    return next(failures, "Starting")
