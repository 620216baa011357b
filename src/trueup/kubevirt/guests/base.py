"""What the kinds of machines and of instances share."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import ClassVar

from trueup.kubevirt.guests import devices, hotplug, rules, spec
from trueup.kubevirt.guests.resources import CloudInit
from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.resource import INLINE_SECRETS
from trueup.kubevirt.kinds.secrets import NETWORK_DATA, USER_DATA
from trueup.kubevirt.objects import ownership
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.outdated import outdated_fields
from trueup.kubevirt.objects.paths import Keys, at, items_at, map_at, put
from trueup.kubevirt.objects.types import Identity
from trueup.model import facts
from trueup.model.entry import Entry
from trueup.model.errors import InputError, did_you_mean
from trueup.model.graph import Graph, Live, Raw
from trueup.model.resource import Fields, R
from trueup.provider.relations import Mistakes
from trueup.provider.settings import Listing, Schedule
from trueup.provider.values import Partial

_IN_SECRET = {
    "user_data": (USER_DATA, "secret"),
    "network_data": (NETWORK_DATA, "network_secret"),
}
"""By field: its key in the Secret, and the field that names a Secret in its place."""
_SOURCES = ("container_image", "data_volume", "claim", "volume")
MAY_USE = (
    "data_volumes",
    "instance_types",
    "manifests",
    "network_attachments",
    "preferences",
    "secrets",
)


def places_under(root: str) -> dict[str, tuple[str, ...]]:
    return {name: tuple(f"{root}.{path}" for path in paths) for name, paths in spec.PLACES.items()}


class GuestKind(ObjectKind[R]):
    root: ClassVar[str]
    """The path of the guest's spec."""
    listing = Listing(may_use=MAY_USE)
    has_dependents = True
    schedule = Schedule(usual_seconds=30)

    def expand(self, entry: Entry) -> Iterable[Entry]:
        for each in super().expand(entry):
            yield from self._with_secret(each)

    @staticmethod
    def _with_secret(entry: Entry) -> Iterable[Entry]:
        """Cloud-init's data becomes a Secret, since KubeVirt takes only 2 kB inline."""
        fields = dict(entry.fields)
        if (volume := fields.pop("cloud_init", None)) is None:
            return [entry]
        if not isinstance(volume, dict):
            raise InputError(entry.problem("cloud_init: expected a map", "cloud_init"))
        for name in volume.keys() - {*CloudInit.__pydantic_fields__, *INLINE_SECRETS}:
            # Passed through, it would put the data where anyone can read it.
            if "secret" not in name.lower() and (hint := did_you_mean(name, _IN_SECRET)):
                message = f"cloud_init: unknown key '{name}'.{hint}"
                raise InputError(entry.problem(message, "cloud_init", name))
        volume, data, suffix = dict(volume), {}, "-cloud-init"
        for name, (key, instead) in _IN_SECRET.items():
            if name in volume and instead in volume:
                message = f"cloud_init: give either `{name}` or `{instead}`"
                raise InputError(entry.problem(message, "cloud_init", name))
            if name in volume:
                data[key], volume[instead] = volume.pop(name), entry.key + suffix
        if volume.keys() - {"config_drive"}:
            fields["cloud_init_volume"] = volume
        if not data:
            return [replace(entry, fields=fields)]
        own = {
            "name": fields["name"] + suffix if "name" in fields else None,
            "namespace": fields.get("namespace"),
            "data": data,
            "force": fields.get("force"),
        }
        secret = entry.child("secrets", suffix, own, {"data": ("cloud_init",)})
        adopts = secret.options.changed(adopt=bool(entry.options.adopt))
        if "cloud_init" not in entry.options.ignore:
            fields["cloud_init_digest"] = facts.token(f"{secret.address}.digest")
        return [replace(entry, fields=fields), replace(secret, options=adopts)]

    def uses(self, body: Raw) -> Iterable[tuple[str, Identity]]:
        return spec.uses(map_at(body, self.root), at(body, "metadata.namespace"))

    def foreign_items(self, written: Raw, raw: Raw) -> Mapping[Keys, set[str]]:
        return hotplug.foreign_items(self.root, written, raw)

    def yields(self, rival: ownership.Owner, path: Keys) -> bool:
        plugged = rival.name in hotplug.PLUGGERS and path in hotplug.lists(self.root)
        return plugged or super().yields(rival, path)

    def running(self, raw: Raw) -> Raw | None:
        """The instance that runs the guest."""
        return raw

    def boot_mistake(self, body: Raw) -> str | None:
        """Why the cluster would refuse to run this guest."""
        if rules.has_memory(map_at(body, self.root)):
            return None
        return "it has no memory, so KubeVirt would not start it. Give it `memory`."

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        macs = spec.macs(map_at(live.raw, self.root), self.running(live.raw))
        return super().carry_over(held, live, wanted, graph) | {"carried_macs": macs}

    def keep_chosen(self, body: Raw, raw: Raw | None, fields: Fields, graph: Graph) -> None:
        guest, live = map_at(body, self.root), map_at(raw, self.root)
        # The interface that KubeVirt would add by itself could not keep its MAC.
        silent = "networks" not in guest and at(guest, devices.INTERFACES) is None
        automatic = silent and at(guest, "domain.devices.autoattachPodInterface") is not False
        if automatic and (raw is None or live.get("networks") == [spec.POD_NETWORK]):
            guest["networks"] = [dict(spec.POD_NETWORK)]
            kept = items_at(live, devices.INTERFACES) or [spec.POD_INTERFACE]
            put(guest, devices.INTERFACES, [dict(each) for each in kept])
            if raw:
                return
        _, namespace, name = Identity.of(body)
        had = spec.macs(live, self.running(raw)) if raw else fields.get("carried_macs", {})
        spec.keep_macs(guest, had, f"{graph.defaults.get('cluster')}/{namespace}/{name}")

    def validate(self, want: Partial[R], graph: Graph) -> Mistakes:
        fields = want.fields
        yield from super().validate(want, graph)
        body = self.body(fields, graph)
        defined = list(outdated_fields(fields.get("definition"), ("definition",)))
        yield from defined or (((), text) for _, text in outdated_fields(body))
        for field in ("disks", "interfaces"):
            names = Counter(each["name"] for each in items_at(fields, field))
            for name in (name for name, count in names.items() if count > 1):
                yield (field,), f"{field}: the name '{name}' is used twice. Rename one."
        yield from self._check_neighbours(fields, graph)
        for field, name, text in rules.mistakes(map_at(body, self.root)):
            listed = [each["name"] for each in items_at(fields, field)]
            if name in listed:
                yield (field, listed.index(name)), text
            else:
                yield (field if field in fields and name is None else "definition",), text
        if "unmanaged" not in want and not facts.whole(fields.get("definition")):
            yield from self._check_disks(fields, map_at(body, self.root))

    def _check_neighbours(self, fields: Fields, graph: Graph) -> Mistakes:
        """Of all that a guest names, only a network can be in another namespace."""
        for name in fields.keys() - {"interfaces"}:
            for reference, kind, path in self.fields[name].referred(fields[name]):
                there = graph.field(kind, reference, "namespace")
                if there not in (None, fields.get("namespace")):
                    called = devices.name_in(graph, kind, reference)
                    yield (
                        path,
                        f"'{called}' is in another namespace, '{there}'. A machine can use "
                        "only what is in its own.",
                    )

    @staticmethod
    def _check_disks(fields: Fields, guest: Raw) -> Mistakes:
        volumes = by_name(items_at(guest, "volumes"))
        for index, disk in enumerate(items_at(fields, "disks")):
            sources = [f"`{name}`" for name in _SOURCES if name in disk]
            sources += ["storage of its own"] if devices.has_storage(disk) else []
            if len(sources) > 1:
                yield ("disks", index), f"disk '{disk['name']}' has both {' and '.join(sources)}"
            elif disk["name"] not in volumes and "cdrom" not in disk:
                choice = ", ".join(f"`{name}`" for name in ("size", *_SOURCES))
                yield ("disks", index), f"disk '{disk['name']}' needs one of {choice}"
        if sum(bool(each.keys() & devices.CLOUD_INITS) for each in volumes.values()) > 1:
            yield ("disks",), "only one disk can hold cloud-init's data"
