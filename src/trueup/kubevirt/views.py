"""How KubeVirt's kinds are exported, drawn and listed as hosts."""

from collections.abc import Iterator, Mapping
from typing import Any

from trueup.kubevirt.guests import status, storage
from trueup.kubevirt.guests.base import GuestKind
from trueup.kubevirt.guests.devices import DISKS
from trueup.kubevirt.kinds.attachments import POD
from trueup.kubevirt.kinds.base import ObjectKind
from trueup.kubevirt.kinds.codec import concealed
from trueup.kubevirt.kinds.volumes import STAYS, as_grown
from trueup.kubevirt.objects import marks
from trueup.kubevirt.objects.comparison import IDENTITY
from trueup.kubevirt.objects.merging import by_name
from trueup.kubevirt.objects.paths import at, items_at, leaves, map_at, put, under
from trueup.kubevirt.objects.types import ATTACHMENT, DATA_VOLUME, Identity
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields
from trueup.provider.view import Figure, InventoryHost, KindView, Wire

_BOOKKEEPING = (
    ("metadata", "finalizers"),
    ("metadata", "annotations", "kubevirt.io/latest-observed-api-version"),
    ("metadata", "annotations", "kubevirt.io/storage-observed-api-version"),
    STAYS,
)
_ADMISSIONS = ("architecture", "domain.firmware.uuid", "domain.firmware.serial")
"""What the cluster gives each guest by itself."""


class Objects(KindView):
    """An export has the short fields that are exact, and all the rest in `definition`."""

    def __init__(self, kind: ObjectKind[Any], exported: bool = True) -> None:
        super().__init__(exported)
        self.kind = kind

    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if marks.controller_of(live.raw) or not (live.place or live.mark):
            return None
        body = marks.cleaned(as_grown(live.raw) if at(live.raw, marks.GROWN_TO) else live.raw)
        self.tidy(body)
        short = {name: value for name, value in self.short(body, graph).items() if value}
        built = self.kind.body(short, graph)
        for name, paths in self.kind.paths.items():
            if any(under(path, paths) and at(body, path) != v for path, v in leaves(built)):
                short.pop(name, None)
        rest = self._rest(body, self.kind.body(short, graph))
        return short | ({"definition": rest} if rest and "definition" in fields else {})

    def tidy(self, body: Raw) -> None:
        for path in _BOOKKEEPING:
            put(body, path, None)

    def short(self, body: Raw, graph: Graph) -> Fields:
        metadata = map_at(body, "metadata")
        named = {n: metadata.get(n) for n in ("name", "namespace", "labels", "annotations")}
        return named | self.kind.short(body)

    def _rest(self, body: Raw, built: Raw) -> Raw:
        rest: Raw = {}
        for path, value in leaves(body):
            says_its_type = not self.kind.types and path in IDENTITY[:2]
            if says_its_type or at(built, path) != value:
                put(rest, path, value)
        return rest

    def diagram(self, node: Node, graph: Graph) -> Figure:
        fields = node.fields
        cpus = fields.get("cpus")
        sizes = [cpus and f"{cpus} vCPU", fields.get("memory"), fields.get("size")]
        return Figure(
            caption=[*sizes, at(fields, "definition.kind") if not self.kind.types else None]
        )


class Attachments(Objects):
    def diagram(self, node: Node, graph: Graph) -> Figure:
        vlan = at(node.fields, "config.vlan")
        return Figure("network", [at(node.fields, "config.type"), vlan and f"VLAN {vlan}"])


class Guests(Objects):
    kind: GuestKind[Any]

    def tidy(self, body: Raw) -> None:
        super().tidy(body)
        guest = map_at(body, self.kind.root)
        for path in _ADMISSIONS:
            if at(guest, path) not in ("arm64", "s390x"):
                put(guest, path, None)
        if at(guest, "domain.resources") == {}:
            put(guest, "domain.resources", None)
        for template in storage.templates(body).values():
            put(template, storage.MADE_HERE, None)
            put(template, STAYS, None)
        put(body, "spec.running", None)
        if concealed(guest) != guest:  # a list is managed whole, and this one may hold passwords
            for path in ("volumes", DISKS):
                put(guest, path, None)
            put(body, storage.TEMPLATES, None)

    def short(self, body: Raw, graph: Graph) -> Fields:
        fields = super().short(body, graph) | {"cloud_init": None}
        if fields.get("power"):
            del fields["run_strategy"]
        for name, used in self.kind.uses(body):
            if name in ("instance_type", "preference"):
                fields[name] = node.id if (node := used.find(graph)) else None
        namespace = at(body, "metadata.namespace")
        for entry in items_at(fields, "disks"):
            if volume := entry.get("data_volume"):
                node = Identity(DATA_VOLUME.key, namespace, volume).find(graph)
                entry["data_volume"] = node.id if node else volume
        for entry in items_at(fields, "interfaces"):
            if node := self._attachment(entry["network"], body, graph):
                entry["network"] = node.id
        return fields

    def diagram(self, node: Node, graph: Graph) -> Figure:
        body = self.kind.body(node.fields, graph)
        fields = self.kind.short(body)
        cpus, strategy = fields["cpus"], fields.get("run_strategy")
        caption = [
            fields.get("instance_type"),
            cpus and f"{cpus} vCPU",
            fields["memory"],
            "off" if strategy == "Halted" else None,
        ]
        wires = []
        for interface, network in self._networks(body):
            attachment = self._attachment(network, body, graph)
            wires.append(
                Wire("network_attachments", attachment.id if attachment else network, interface)
            )
        return Figure("device", caption, wires=wires)

    def host(self, live: Live, graph: Graph) -> InventoryHost | None:
        instance = status.instance_of(live.raw) or live.raw
        seen = (
            by_name(items_at(instance, "status.interfaces")) if status.is_running(instance) else {}
        )
        networks: dict[str, list[str]] = {}
        for interface, network in self._networks(live.raw):
            networks.setdefault(network, []).extend(status.addresses_of(seen.get(interface, {})))
        return InventoryHost(
            next(iter(live.facts["addresses"]), None), networks, live.fields["labels"]
        )

    def _networks(self, body: Raw) -> Iterator[tuple[str, str]]:
        """Each interface's name, with that of its network."""
        guest = map_at(body, self.kind.root)
        for name, network in by_name(items_at(guest, "networks")).items():
            yield name, at(network, "multus.networkName") or POD
        automatic = at(guest, "domain.devices.autoattachPodInterface") is not False
        if automatic and not guest.get("networks"):
            yield "default", POD

    @staticmethod
    def _attachment(network: str, body: Raw, graph: Graph) -> Node | None:
        namespace, _, name = network.rpartition("/")
        return Identity(ATTACHMENT.key, namespace or at(body, "metadata.namespace"), name).find(
            graph
        )


def views(kinds: Mapping[str, ObjectKind[Any]]) -> dict[str, KindView]:
    """A namespace's Secrets and other objects are mostly not about its machines, and stay out."""
    chosen = {
        "virtual_machines": Guests,
        "virtual_machine_instances": Guests,
        "network_attachments": Attachments,
    }
    return {
        name: chosen.get(name, Objects)(kind, exported=name not in ("secrets", "manifests"))
        for name, kind in kinds.items()
    }
