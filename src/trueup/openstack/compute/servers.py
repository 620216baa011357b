"""Servers."""

import json
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from trueup.model import facts
from trueup.model.entry import Entry
from trueup.model.errors import PermanentError
from trueup.model.graph import Graph, Live, Node, Raw
from trueup.model.resource import Fields
from trueup.openstack.client.services import COMPUTE, NETWORK
from trueup.openstack.compute import (
    adopted_ports,
    flavors,
    server_diff,
    server_preflight,
    server_state,
    user_data,
)
from trueup.openstack.compute.server import Server, written_out
from trueup.openstack.compute.server_update import Update, at_rest, flavor_note
from trueup.openstack.image.image import image_is_settled
from trueup.openstack.network.addressing import addresses_of
from trueup.openstack.network.floating_ips import floating_ips_like
from trueup.openstack.network.ports import Ports
from trueup.openstack.network.router_parts import interfaces_of
from trueup.openstack.rest import hints, origins
from trueup.openstack.rest.kind import gone_is_fine, retry_on_conflict
from trueup.openstack.rest.quotas import Charge
from trueup.openstack.rest.scoping import TokenScopedKind
from trueup.provider.abilities import (
    LOST,
    AdoptsShorthand,
    BulkPolls,
    CarriesOver,
    Cascades,
    CopiesSources,
    Excludes,
    Expands,
    Extracts,
    KnowsEarly,
    Lists,
    ReadsConsole,
)
from trueup.provider.diff import Diff
from trueup.provider.relations import Dependency, Exclusive, Mistakes
from trueup.provider.settings import DataLoss, Listing, Schedule
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Until, Waiting, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

_USUAL = {"availability_zone": "nova", "config_drive": False, "power": "on"}


class Servers(
    TokenScopedKind[Server],
    Expands,
    AdoptsShorthand,
    CopiesSources,
    Excludes,
    Cascades,
    KnowsEarly,
    CarriesOver,
    Extracts,
    BulkPolls["Cloud"],
    ReadsConsole["Cloud"],
):
    resource, service, path, singular = Server, COMPUTE, "/servers", "server"
    list_path, project_key = "/servers/detail", "tenant_id"
    listing = Listing(joins=("ports", "server_groups"), slow=True)
    data, schedule = DataLoss("LOSES ITS DISK"), Schedule(usual_seconds=30)
    facts = {"addresses": ("ports.addresses",), "status": ("power",), "host": ("flavor",)}

    # Reading

    def extract(self, lists: Lists) -> Iterable[Raw]:
        ports = defaultdict(list)
        for port in lists["ports"]:
            ports[port["device_id"]].append(port)
        groups = {id: [g["id"]] for g in lists["server_groups"] for id in g["members"]}
        for raw in lists[self.name]:
            yield server_state.joined(raw, ports[raw["id"]]) | {
                "server_groups": groups.get(raw["id"])
            }

    def decode(self, raw: Raw) -> Fields:
        return super().decode(raw) | server_state.fields(raw)

    def read(self, raw: Raw) -> Live:
        live = super().read(raw)
        live.facts["addresses"] = [a for port in raw.get("ports", ()) for a in addresses_of(port)]
        live.facts["host"] = raw.get("OS-EXT-SRV-ATTR:host")
        live.in_use = bool(raw.get("ports"))
        if "name" not in raw:
            live.blocked = "Nova cannot reach the server's cell"
        return live

    # Planning

    def expand(self, entry: Entry) -> Iterable[Entry]:
        return written_out(entry)

    def already_has(self, live: Live, kind: str, fields: Fields, graph: Graph) -> Iterable[str]:
        if kind == "ports":
            ports = live.raw.get("ports", ())
            return [port["id"] for port in ports if port["network_id"] == fields.get("network")]
        if kind == "volumes":
            return filter(None, [live.fields["boot_volume"]])
        return floating_ips_like(fields, graph)

    def validate(self, want: Partial[Server], graph: Graph) -> Mistakes:
        if "group" in (facts.shaped(want.fields.get("scheduler_hints")) or ()):
            yield ("scheduler_hints", "group"), "scheduler_hints: set `server_group` instead"
        sent = user_data.encoded(
            want.fields.get("user_data", ""), want.fields.get("gzip_user_data")
        )
        if len(sent) > user_data.LIMIT:
            yield (
                ("user_data",),
                f"user_data: over Nova's {user_data.LIMIT} bytes in base64. "
                "Shorten it, or set `gzip_user_data: true`.",
            )
        yield from origins.check_metadata(want.fields)
        for name in ("ports", "volumes"):
            items = want.fields.get(name)
            if isinstance(items, list) and len(set(items)) < len(items):
                yield (name,), f"{name}: the same {name[:-1]} is listed twice"

    def dependencies(self, want: Partial[Server], graph: Graph) -> Iterable[Dependency]:
        yield from super().dependencies(want, graph)
        for port in want.fields.get("ports") or ():
            # At first boot, a guest reaches its metadata through the router.
            interfaces = interfaces_of(graph.get("ports", port), graph)
            for node in graph.find("trunks", "port", port) + interfaces:
                yield Dependency("ports", node, soft=True)

    def exclusives(self, want: Partial[Server], graph: Graph) -> Iterable[Exclusive]:
        for name, kind in (("ports", "ports"), ("volumes", "volumes"), ("boot_volume", "volumes")):
            value = want.fields.get(name)
            for id in value if isinstance(value, list) else filter(None, [value]):
                if kind == "ports" or not may_be_multiattach(id, graph):
                    called = graph.field(kind, id, "name") or id
                    yield Exclusive(name, ("attached", id), f"the {kind[:-1]} '{called}'")

    def known_before_create(self, want: Partial[Server], graph: Graph) -> Fields:
        """Its addresses are its ports', so what depends on them outlasts a replacement."""
        ports = [graph.get("ports", id) for id in want.fields.get("ports", ())]
        if not all(port and port.raw for port in ports):
            return {}
        return {"addresses": [a for port in ports if port for a in addresses_of(port.raw)]}

    def carry_over(self, held: Fields, live: Live, wanted: Fields, graph: Graph) -> Fields:
        for name in ("image", "flavor", "boot_volume"):  # the file must say what it boots
            held.pop(name, None)
        held = {n: value for n, value in held.items() if value != _USUAL.get(n)}
        if held.get("power", "off") != "off":
            held["power"] = LOST
        if (digest := live.fields["user_data"]) and not digest.matches(""):
            held["user_data"] = LOST  # only its hash is known
        found = server_state.found_ports(live.raw)
        ports = [
            port["id"]
            for port in live.raw.get("ports", ())
            if port["id"] not in found or adopted_ports.is_marked(port)
        ]
        if "ports" not in wanted and len(ports) < len(live.fields["ports"]):
            held["the ports that Nova may have made"] = LOST
        taken = {wanted.get("boot_volume"), *(id for _, id in self.deleted_with(live))}
        # An entry of `volume_attachments` moves its volume by itself.
        staying = (
            id
            for id in live.fields["volumes"]
            if graph.get("volume_attachments", f"{live.id}/{id}")
        )
        volumes = [id for id in staying if id not in taken]
        return held | hints.carried_over(live) | {"ports": ports, "volumes": volumes}

    def deleted_with(self, live: Live) -> Iterable[tuple[str, str]]:
        attached = server_state.attached_volumes(live.raw)
        return [("volumes", each["id"]) for each in attached if each.get("delete_on_termination")]

    def still_matches(self, name: str, written: Any, live: Live, graph: Graph) -> bool:
        if name == "image":
            return image_is_settled(written, live, graph)
        if name != "flavor":
            return origins.is_settled(name, written, live)
        if isinstance(written, dict):
            copy = live.raw.get("flavor", {})
            return "vcpus" in copy and flavors.fits(written, copy)
        noted = (live.raw.get("metadata") or {}).get(server_state.FLAVOR)
        return bool(
            written == live.fields["flavor"] or noted == f"{written} {live.fields['flavor']}"
        )

    def diff(self, diff: Diff, graph: Graph) -> None:
        server_diff.review(diff, graph)

    def charge(self, node: Node, graph: Graph) -> Charge:
        flavor = None if isinstance(node, Live) else graph.get("flavors", node.fields.get("flavor"))
        size = flavor.fields if flavor else node.raw.get("flavor") or {}
        amounts = {"instances": 1, "cores": size.get("vcpus"), "ram": size.get("ram")}
        return {("compute", quota): n for quota, n in amounts.items() if isinstance(n, int)}

    # I/O

    def get(self, cloud: "Cloud", id: str) -> Raw | None:
        return self._with_ports(cloud, id, ())

    def refresh(self, cloud: "Cloud", live: Live) -> Raw | None:
        return self._with_ports(cloud, live.id, live.fields.get("ports", ()))

    def _with_ports(self, cloud: "Cloud", id: str, known: Iterable[str]) -> Raw | None:
        if (raw := self.fetch(cloud, id)) is None:
            return None
        project = cloud.acting_in(raw.get("tenant_id"))
        ports = cloud.api.list(NETWORK, "/ports", "ports", {"device_id": id}, project)
        expected = {*known, *(server_state.noted_ports(raw) or ())}
        unlisted = (Ports().fetch(cloud, each) for each in expected - {p["id"] for p in ports})
        ports += (port for port in unlisted if port and port["device_id"] == id)
        return server_state.joined(raw, ports)

    def poll(self, cloud: "Cloud", ids: Sequence[str]) -> Mapping[str, Raw | None]:
        return self.poll_by_list(cloud, ids)

    def console(self, cloud: "Cloud", live: Live) -> str:
        with retry_on_conflict():  # it is not running yet
            reply = self.call(cloud, "POST", live, "action", body={"os-getConsoleOutput": {}})
        return str(reply["output"] or "")

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        yield from super().preflight(cloud, changes, before, after)
        yield from server_preflight.refusals(cloud, changes, after)

    def request(self, write: Write[Server]) -> Raw:
        fields, request = write.fields, super().request(write)
        ports, text = fields.get("ports", []), fields.get("user_data", "")
        notes = (
            server_state.port_notes(ports)
            | {server_state.USER_DATA: user_data.digest(text)}
            | {server_state.NO_DRIVE: "asked" if fields.get("config_drive") is False else None}
            | flavor_note(write)
            | hints.note(fields)
        )
        for name in ("image", "keypair", "server_group"):
            notes |= origins.note(write, name, f"{name}s")
        disks = [_disk(id, -1) for id in fields.get("volumes", ())]
        if volume := fields.get("boot_volume"):
            options = fields.get("boot_options", {})
            disks.insert(0, _disk(volume, 0) | options)
            notes[server_state.BOOT] = json.dumps({"uuid": volume} | options, separators=(",", ":"))
        elif disks:  # once there is a mapping, it must have the boot disk too
            image = {"source_type": "image", "destination_type": "local"}
            disks.insert(0, _disk(fields["image"], 0) | image | {"delete_on_termination": True})
        optional = {
            "imageRef": fields.get("image"),
            "user_data": user_data.encoded(text, fields.get("gzip_user_data")),
            "availability_zone": fields.get("availability_zone"),
            "config_drive": fields.get("config_drive"),
            "block_device_mapping_v2": disks,
        }
        request["server"] |= {key: value for key, value in optional.items() if value} | {
            "name": _boot_name(fields["name"]),
            "flavorRef": fields["flavor"],
            "networks": [{"port": port} for port in ports] or "none",
            "metadata": fields.get("metadata", {}) | {k: v for k, v in notes.items() if v},
        }
        asked = fields.get("scheduler_hints", {}) | {"group": fields.get("server_group")}
        asked = {name: value for name, value in asked.items() if value is not None}
        return request | ({"os:scheduler_hints": asked} if asked else {})

    def create(self, cloud: "Cloud", write: Write[Server]) -> Raw:
        with retry_on_conflict():  # a port or a volume may not have been let go of yet
            return super().create(cloud, write) | {"status": "BUILD"}

    def finish(self, cloud: "Cloud", write: Write[Server], raw: Raw) -> Waiting[Raw]:
        raw = yield from self.until(raw["id"], at_rest)
        if raw["name"] != write.fields["name"]:
            raw = self.put(cloud, self.read(raw), {"name": write.fields["name"]})
        if write.fields.get("power") == "off" and server_state.power(raw) == "on":
            self.call(cloud, "POST", self.read(raw), "action", body={"os-stop": None})
            raw = yield from self.until(raw["id"], at_rest)
        # It became active on these ports and in this group, so there is no need to ask.
        ports = (write.graph.get("ports", id) for id in write.fields.get("ports", ()))
        known = {"ports": [port.raw for port in ports if port]}
        return {"server_groups": [write.fields.get("server_group")]} | raw | known

    def update(self, cloud: "Cloud", write: Write[Server], live: Live) -> Waiting[Raw]:
        return Update(self, cloud, write, live).run()

    def delete(self, cloud: "Cloud", live: Live) -> Waiting[None]:
        with retry_on_conflict(), adopted_ports.spared(cloud, live), gone_is_fine():
            self.call(cloud, "DELETE", live)
        raw = yield Until(self.name, live.id, _deletion)
        if raw:  # kept for a while by the cloud, and still holding its ports and volumes
            with gone_is_fine():
                self.call(cloud, "POST", live, "action", body={"forceDelete": None})
            yield Until(
                self.name, live.id, lambda raw: (raw and server_state.condition(raw)) or None
            )


def may_be_multiattach(id: str, graph: Graph) -> bool:
    """Without a cloud, only the stack's own volumes and types are known."""
    volume = graph.get("volumes", id)
    if volume is None or volume.raw:
        return bool(volume.raw.get("multiattach")) if volume else "user" not in graph.defaults
    type = graph.get("volume_types", volume.fields.get("type"))
    if type is None:
        return "type" in volume.fields
    return (facts.shaped(type.fields.get("extra_specs")) or {}).get("multiattach") == "<is> True"


def _boot_name(name: str) -> str:
    """Nova lets accents into the host name that it derives, and Neutron then fails the boot."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
    return plain.strip() or "server"


def _deletion(raw: Raw | None) -> str | None:
    if raw is None or raw["status"] == "SOFT_DELETED":
        return None
    if raw["status"] == "ERROR" and not server_state.task(raw) and server_state.has_launched(raw):
        raise PermanentError(server_state.fault(raw))
    return server_state.condition(raw)


def _disk(volume: str, boot_index: int) -> Raw:
    return {
        "uuid": volume,
        "source_type": "volume",
        "destination_type": "volume",
        "boot_index": boot_index,
    }
