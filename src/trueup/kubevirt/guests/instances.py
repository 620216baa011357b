"""Virtual machine instances that have no machine."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from trueup.kubevirt.guests import devices, spec, status
from trueup.kubevirt.guests.base import GuestKind, places_under
from trueup.kubevirt.guests.resources import VirtualMachineInstance
from trueup.kubevirt.kinds.progress import is_true
from trueup.kubevirt.objects.comparison import Comparison
from trueup.kubevirt.objects.paths import Keys, at, items_at, map_at, put
from trueup.kubevirt.objects.types import INSTANCE
from trueup.model.errors import ForbiddenError, PermanentError
from trueup.model.graph import Graph, Raw
from trueup.model.resource import Fields
from trueup.provider.diff import Diff
from trueup.provider.relations import Mistakes
from trueup.provider.values import Partial
from trueup.provider.writes import Waiting, Write

if TYPE_CHECKING:
    from trueup.kubevirt.client.cluster import Cluster


class VirtualMachineInstances(GuestKind[VirtualMachineInstance]):
    resource = VirtualMachineInstance
    types = (INSTANCE,)
    root = "spec"
    places = places_under(root)
    sizes = tuple(f"spec.{path}" for path in spec.SIZES)
    facts = dict.fromkeys(("addresses", "mac_addresses", "node", "ready", "status"), ("ready",))

    def part(self, fields: Fields, defined: Raw, graph: Graph) -> Raw:
        body = {"spec": spec.built(fields, map_at(defined, "spec"), graph)}
        put(body, status.CLOUD_INIT_DIGEST, fields.get("cloud_init_digest"))
        return body

    def short(self, body: Raw) -> Fields:
        return spec.short(map_at(body, "spec"), [], "")

    def fixed(self, raw: Raw) -> Sequence[Keys]:
        return [("spec",), status.CLOUD_INIT_DIGEST]

    def facts_in(self, raw: Raw) -> Fields:
        return status.facts(map_at(raw, "spec"), raw) | {"status": at(raw, "status.phase")}

    def validate(self, want: Partial[VirtualMachineInstance], graph: Graph) -> Mistakes:
        for index, disk in enumerate(items_at(want.fields, "disks")):
            if devices.has_storage(disk):
                advice = "Add it to `data_volumes`, and name it in `data_volume`."
                yield ("disks", index), f"an instance cannot have storage of its own. {advice}"
        yield from super().validate(want, graph)

    def judge(self, diff: Diff, comparison: Comparison, graph: Graph) -> None:
        raw = diff.live.raw
        settled = status.is_ready(raw) or is_true(raw, "Paused")
        if at(raw, "status.phase") == "Failed":
            diff.replace = True
            diff.reasons.append("it has failed")
        elif status.is_active(raw) and not settled and diff.wanted.get("wait") is not False:
            diff.changed["ready"] = (False, True)
            diff.reasons.append("waits for it to start")

    def list(self, cloud: "Cluster") -> Sequence[Raw]:
        try:
            return super().list(cloud)
        except ForbiddenError as error:
            # Without them, every machine would seem to be stopped.
            if "virtual_machines" in cloud.scope.kinds:
                raise PermanentError(str(error)) from None
            raise

    def wait_for(self, write: Write[VirtualMachineInstance], raw: Raw) -> Waiting[Raw]:
        if write.fields.get("wait") is False:
            return raw
        return (yield from self.until(raw, status.Boot().pending))
