"""Data volumes, on their own and as a machine's disks."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal

from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.progress import Grace, complaints
from trueup.kubevirt.kinds.resource import HOLDS_SECRETS, Defined
from trueup.kubevirt.objects.comparison import Comparison
from trueup.kubevirt.objects.paths import at, map_at, nested, put
from trueup.kubevirt.objects.quantities import Size
from trueup.kubevirt.objects.types import DATA_VOLUME
from trueup.model.errors import PermanentError
from trueup.model.fields import Local, Replaces
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields, Model
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

STAYS = ("metadata", "annotations", "cdi.kubevirt.io/storage.deleteAfterCompletion")
"""Some versions of CDI delete a finished data volume, unless this says not to."""

_AT_REST = ("Succeeded", "WaitForFirstConsumer", "PendingPopulation", "UploadReady", "Paused")
_CLAIMED = {
    "size": "resources.requests.storage",
    "storage_class": "storageClassName",
    "access_modes": "accessModes",
    "volume_mode": "volumeMode",
}


class Storage(Model):
    size: Annotated[Size | None, Replaces()] = None
    """With a unit, such as `20Gi`. With nothing to import, the volume is blank."""
    url: Annotated[str | None, Replaces(), HOLDS_SECRETS] = None
    """An image to import: `https://...`, or `docker://...` from a registry."""
    source: Annotated[Mapping[str, Any] | None, Replaces(), HOLDS_SECRETS] = None
    """Any other source in CDI's words, such as `{pvc: {namespace: images, name: debian}}`."""
    storage_class: Annotated[str | None, Replaces()] = None
    """By default the cluster's."""
    access_modes: Annotated[Sequence[str] | None, Replaces()] = None
    """Such as `[ReadWriteMany]`. By default those of the storage class."""
    volume_mode: Annotated[Literal["Block", "Filesystem"] | None, Replaces()] = None
    """By default that of the storage class."""


class DataVolume(Storage, Defined):
    """A disk that outlives the machines which use it. A change to its contents replaces it."""

    kind = "data_volumes"

    wait: Annotated[bool | None, Local()] = None
    """False goes on without waiting for the import."""


def storage_spec(fields: Fields, defined: Raw) -> Raw:
    """`defined` is the spec that it will be laid over."""
    claim = "pvc" if "pvc" in defined else "storage"
    spec = nested({f"{claim}.{path}": fields.get(name) for name, path in _CLAIMED.items()})
    if url := fields.get("url"):
        spec["source"] = {"registry" if url.startswith("docker://") else "http": {"url": url}}
    elif "source" in fields:
        spec["source"] = fields["source"]
    elif spec and not defined.keys() & {"source", "sourceRef"}:
        spec["source"] = {"blank": {}}
    return spec


def storage_fields(spec: Raw) -> Fields:
    claim, source = map_at(spec, "pvc") or map_at(spec, "storage"), map_at(spec, "source")
    fields = {name: at(claim, path) for name, path in _CLAIMED.items()}
    url = at(source, "http.url") or at(source, "registry.url")
    if url and storage_spec({"url": url}, {})["source"] == source:
        fields["url"] = url
    elif source and "blank" not in source:
        fields["source"] = source
    return {name: value for name, value in fields.items() if value is not None}


def storage_mistake(fields: Fields, spec: Raw) -> str | None:
    if "url" in fields and "source" in fields:
        return "give either `url` or `source`"
    sizeless = not spec or map_at(spec, "source").keys() & {"blank", "http", "registry"}
    return "'size' is required" if sizeless and "size" not in storage_fields(spec) else None


class DataVolumes(ObjectKind[DataVolume]):
    resource = DataVolume
    types = (DATA_VOLUME,)
    places = {
        **{n: (f"spec.storage.{path}", f"spec.pvc.{path}") for n, path in _CLAIMED.items()},
        "url": ("spec.source",),
        "source": ("spec.source",),
    }
    immutable = ("spec",)
    sizes = ("spec.storage.resources.requests.storage", "spec.pvc.resources.requests.storage")
    facts = {"status": ("ready",), "ready": ("ready",)}
    data = DataLoss()
    has_dependents = True
    schedule = Schedule(usual_seconds=30)

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        return nested({"spec": storage_spec(fields, map_at(defined, "spec")) or None})

    def short(self, body: Raw) -> Fields:
        return storage_fields(map_at(body, "spec"))

    def keep_chosen(self, body: Raw, raw: Raw | None, fields: Fields, graph: Graph) -> None:
        put(body, STAYS, at(body, STAYS) or (at(raw, STAYS) if raw else "false"))

    def facts_in(self, raw: Raw) -> Fields:
        phase = at(raw, "status.phase")
        return {"status": phase, "ready": phase == "Succeeded"}

    def validate(self, want: Partial[DataVolume], graph: Graph) -> Mistakes:
        yield from super().validate(want, graph)
        mistake = storage_mistake(want.fields, map_at(self.body(want.fields, graph), "spec"))
        if mistake and "unmanaged" not in want:
            yield (), mistake

    def judge(self, diff: Diff, comparison: Comparison) -> None:
        phase = at(diff.live.raw, "status.phase")
        if phase and phase not in _AT_REST and diff.wanted.get("wait") is not False:
            diff.changed["ready"] = (False, True)
            diff.reasons.append(f"waits for it: {phase}")

    def wait_for(self, write: Write[DataVolume], raw: Raw) -> Waiting[Raw]:
        silence, trouble = Grace(), Grace()

        def pending(now: Raw) -> str | None:
            phase = at(now, "status.phase")
            # One that CDI has nothing to say about is left to the machine that uses it.
            if phase in _AT_REST or silence.is_over(not phase):
                return None
            told = ": ".join([phase or "Pending", *complaints(now)])
            if phase == "Failed":
                raise PermanentError(told)
            trouble.bear(told if (at(now, "status.restartCount") or 0) > 2 else None)
            return told

        return raw if write.fields.get("wait") is False else (yield from self.until(raw, pending))
