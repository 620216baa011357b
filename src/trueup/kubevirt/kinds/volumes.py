"""Data volumes, on their own and as a machine's disks."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated, Any, Literal

from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.contents import same_contents, size_in, size_path
from trueup.kubevirt.kinds.growth import Growth
from trueup.kubevirt.kinds.progress import Grace, complaints
from trueup.kubevirt.kinds.resource import HOLDS_SECRETS, Defined
from trueup.kubevirt.objects.comparison import Comparison, Difference
from trueup.kubevirt.objects.marks import GROWN_TO, JOINED
from trueup.kubevirt.objects.names import name_mistake
from trueup.kubevirt.objects.paths import at, copied, map_at, nested, put
from trueup.kubevirt.objects.quantities import Size, amount
from trueup.kubevirt.objects.types import CLAIM, DATA_VOLUME, Identity
from trueup.model import facts
from trueup.model.errors import ForbiddenError, PermanentError
from trueup.model.fields import Local, Replaces
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, Model
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.settings import DataLoss, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster

STAYS = ("metadata", "annotations", "cdi.kubevirt.io/storage.deleteAfterCompletion")
"""Some versions of CDI delete a finished data volume, unless this says not to."""

_AT_REST = ("Succeeded", "WaitForFirstConsumer", "PendingPopulation", "UploadReady", "Paused")
_ACCESS_MODES = ("ReadWriteOnce", "ReadWriteOncePod", "ReadWriteMany", "ReadOnlyMany")
_SCHEMES = {
    **dict.fromkeys(("http", "s3", "gcs"), ("https://", "http://", "gs://")),
    "registry": ("docker://", "oci-archive:"),
}
_CLAIMED = {
    "size": "resources.requests.storage",
    "storage_class": "storageClassName",
    "access_modes": "accessModes",
    "volume_mode": "volumeMode",
}


class Storage(Model):
    size: Size | None = None
    """With a unit, such as `20Gi`. It can only grow. With nothing to import, it is blank."""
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
    """What CDI would refuse. For a machine's disk, it is asked only once the machine is made."""
    if "url" in fields and "source" in fields:
        return "give either `url` or `source`"
    source, given = map_at(spec, "source"), storage_fields(spec)
    if "size" not in given and (not spec or source.keys() & {"blank", "http", "registry"}):
        return "'size' is required"
    if facts.pending(spec):
        return None
    if (amount(given.get("size")) or 2**20) < 2**20:
        return "'size' must be at least 1Mi"
    written = given.get("access_modes")
    modes = written if isinstance(written, list) else []
    for mode in modes:
        if mode not in _ACCESS_MODES:
            return f"there is no access mode '{mode}'. Write one of {', '.join(_ACCESS_MODES)}."
    if "pvc" in spec and len(modes) != 1:
        return "with `pvc` in place of `storage`, it takes exactly one access mode"
    storage_class = given.get("storage_class")
    return (name_mistake(str(storage_class)) if storage_class else None) or _source_mistake(source)


def _source_mistake(source: Raw) -> str | None:
    if len(source) > 1:
        return f"it has more than one source: {', '.join(source)}"
    for sort, schemes in _SCHEMES.items():
        url = at(source, f"{sort}.url")
        if url is not None and not str(url).lower().startswith(schemes):
            return f"its url must start with {' or '.join(schemes)}"
    for sort in source.keys() & {"pvc", "snapshot"}:
        if not (at(source, f"{sort}.namespace") and at(source, f"{sort}.name")):
            return f"source.{sort} needs a `namespace` and a `name`"
    return None


def filled() -> Callable[[Raw], str | None]:
    """Follows one volume until it is filled, or waits for its first user."""
    silence, trouble = Grace(), Grace()

    def pending(volume: Raw) -> str | None:
        phase = at(volume, "status.phase")
        # One that CDI has nothing to say about is left to the machine that uses it.
        if phase in _AT_REST or silence.is_over(not phase):
            return None
        told = ": ".join([phase or "Pending", *complaints(volume)])
        if phase == "Failed":
            raise PermanentError(told)
        trouble.bear(told if (at(volume, "status.restartCount") or 0) > 2 else None)
        return told

    return pending


def as_grown(volume: Raw) -> Raw:
    """With the size that it has now in its spec."""
    spec = copied(map_at(volume, "spec"))
    put(spec, size_path(spec), at(volume, GROWN_TO) or size_in(spec))
    return volume | {"spec": spec}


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

    def read(self, raw: Raw) -> Live:
        return replace(super().read(as_grown(raw)), raw=raw)

    def facts_in(self, raw: Raw) -> Fields:
        phase = at(raw, "status.phase")
        return {"status": phase, "ready": phase == "Succeeded"}

    def validate(self, want: Partial[DataVolume], graph: Graph) -> Mistakes:
        yield from super().validate(want, graph)
        mistake = storage_mistake(want.fields, map_at(self.body(want.fields, graph), "spec"))
        if mistake and "unmanaged" not in want:
            yield (), mistake

    def is_moot(self, difference: Difference, comparison: Comparison, raw: Raw) -> bool:
        return same_contents(map_at(raw, "spec"), map_at(comparison.result, "spec"), raw)

    def growths(self, fields: Fields, raw: Raw, graph: Graph) -> Sequence[Growth]:
        _, namespace, name = Identity.of(raw)
        held, wanted = (map_at(each, "spec") for each in (as_grown(raw), self.body(fields, graph)))
        growth = Growth.between(namespace or "", name, held, wanted)
        return [growth] if growth else []

    def judge(self, diff: Diff, comparison: Comparison, graph: Graph) -> None:
        for growth in self.growths(diff.wanted, diff.live.raw, graph):
            diff.changed["size"] = (growth.before, growth.after)
            growth.judge(diff, "size")
        phase = at(diff.live.raw, "status.phase")
        if phase and phase not in _AT_REST and diff.wanted.get("wait") is not False:
            diff.changed["ready"] = (False, True)
            diff.reasons.append(f"waits for it: {phase}")

    def list(self, cloud: "Cluster") -> Sequence[Raw]:
        """With their claims, which tell what the cluster chose for them."""
        volumes, claims = super().list(cloud), {}
        if namespaces := sorted({each["metadata"]["namespace"] for each in volumes}):
            with suppress(ForbiddenError):
                claims = {Identity.of(each)[1:]: each for each in cloud.list(CLAIM, namespaces)}
        return [_with_claim(each, claims.get(Identity.of(each)[1:])) for each in volumes]

    def get(self, cloud: "Cluster", id: str) -> Raw | None:
        raw = super().get(cloud, id)
        with suppress(ForbiddenError):
            return raw and _with_claim(raw, cloud.read(cloud.locations[id]._replace(type=CLAIM)))
        return raw

    def revise(self, cloud: "Cluster", write: Write[DataVolume], raw: Raw) -> Waiting[Raw]:
        for growth in self.growths(write.fields, raw, write.graph):
            put(note := Raw(), GROWN_TO, str(growth.after))
            raw = raw | cloud.amend(raw, note)
        return (yield from super().revise(cloud, write, raw))

    def wait_for(self, write: Write[DataVolume], raw: Raw) -> Waiting[Raw]:
        return raw if write.fields.get("wait") is False else (yield from self.until(raw, filled()))


def _with_claim(volume: Raw, claim: Raw | None) -> Raw:
    return volume | {JOINED: {"claim": {"spec": claim["spec"]}}} if claim else volume
