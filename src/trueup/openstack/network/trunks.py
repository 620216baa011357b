"""Trunks: many VLANs on one port."""

from collections.abc import Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Literal

from trueup.model.fields import Api, Owner, Parts, Replaces
from trueup.model.graph import Graph, Id, Live, Node, Raw
from trueup.model.resource import Fields, Model, Named
from trueup.model.values import Parsed
from trueup.openstack.network.base import NeutronKind, NeutronPart, NeutronResource
from trueup.openstack.network.ports import Port
from trueup.openstack.rest.kind import OpenStackResource, gone_is_fine, retry_on_conflict
from trueup.provider.abilities import Excludes, Normalizes
from trueup.provider.diff import Diff
from trueup.provider.relations import Exclusive, Mistakes
from trueup.provider.settings import ByKey, Listing
from trueup.provider.values import Partial
from trueup.provider.writes import PlannedChange, Write

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud


def _vlan(text: str) -> int | str:
    if text != "inherit" and not 1 <= int(text) <= 4094:
        raise ValueError(text)
    return text if text == "inherit" else int(text)


Vlan = Annotated[
    int | Literal["inherit"],
    Parsed(_vlan, "a VLAN from 1 to 4094, or inherit", ("integer", "string")),
]


class TaggedPort(Model):
    """A port on a trunk."""

    port: Annotated[Named[Port], Replaces()]
    """The port whose traffic is tagged."""
    vlan: Annotated[Vlan, Api("segmentation_id"), Replaces()]
    """`inherit` takes that of the port's network."""


class Trunk(NeutronResource):
    """Carries other ports, each on a VLAN, over a parent port."""

    kind = "trunks"

    port: Annotated[Named[Port], Replaces()]
    """The parent."""
    subports: Annotated[Sequence[TaggedPort] | None, Parts("subports")] = None
    """All of its subports."""


class Subport(TaggedPort, OpenStackResource):
    """One subport of a trunk whose list is not managed whole."""

    kind = "subports"

    trunk: Annotated[Named[Trunk], Owner(cascade=True), Replaces()]
    """The trunk to add it to."""


def _hold_port(fields: Fields, graph: Graph) -> Exclusive:
    name = graph.field("ports", fields.get("port"), "name") or fields.get("port")
    return Exclusive("port", ("trunked", fields.get("port")), f"the port '{name}'")


class Trunks(NeutronKind[Trunk], Excludes):
    resource, path, singular = Trunk, "/trunks", "trunk"
    quota, extension, facts = "trunk", "trunk", {"status": ()}

    def exclusives(self, want: Partial[Trunk], graph: Graph) -> Iterable[Exclusive]:
        return [_hold_port(want.fields, graph)]

    def preflight(
        self, cloud: "Cloud", changes: Sequence[PlannedChange], before: Graph, after: Graph
    ) -> Iterable[tuple[str, str]]:
        for change in changes:
            added = [("add a trunk to", change.fields)] if change.creates else []
            removed = (
                [("remove a trunk from", change.live.fields)]
                if change.live and change.deletes
                else []
            )
            for verb, fields in added + removed:
                port = before.get("ports", (fields or {}).get("port"))
                if port and _stays_bound(port, before, after) and _has_agents(cloud, port):
                    yield (
                        change.address,
                        f"this cloud cannot {verb} the port '{port.fields['name']}' while a server "
                        "has it. Take the port off the server first.",
                    )

    def create(self, cloud: "Cloud", write: Write[Trunk]) -> Raw:
        with retry_on_conflict():
            return super().create(cloud, write)


def _stays_bound(port: Node, before: Graph, after: Graph) -> bool:
    server = port.raw["device_id"]
    if before.get("servers", server):
        return port.id in (after.field("servers", server, "ports") or ())
    return bool(server)


def _has_agents(cloud: "Cloud", port: Node) -> bool:
    """Open vSwitch's agent cannot rewire a bound port; OVN can. Only admins are told the driver."""
    drivers = (port.raw.get("binding:vif_details") or {}).get("bound_drivers")
    return "openvswitch" in drivers.values() if drivers else "dvr" in cloud.extensions


def _mtu(port: Id, graph: Graph) -> int | None:
    mtu = graph.field("networks", graph.field("ports", port, "network"), "mtu")
    return mtu if isinstance(mtu, int) else None


class Subports(NeutronPart[Subport], Normalizes, Excludes):
    resource, path, singular = Subport, "/trunks", "trunk"
    tracking, listing, batch_size = ByKey(("trunk", "port")), Listing(within="trunks"), 100

    def parts_of(self, owner: Raw) -> Iterable[Raw]:
        for each in owner["sub_ports"]:
            ids = {"id": f"{owner['id']}/{each['port_id']}", "trunk_id": owner["id"]}
            yield each | ids | {"project_id": owner["project_id"]}

    def normalize(self, fields: Fields, graph: Graph) -> Fields:
        network = graph.field("ports", fields.get("port"), "network")
        segment = graph.field("networks", network, "provider") or {}
        inherits = fields.get("vlan") == "inherit" and segment.get("type") == "vlan"
        return (
            fields | {"vlan": segment["segmentation_id"]}
            if inherits and segment.get("segmentation_id")
            else fields
        )

    def validate(self, want: Partial[Subport], graph: Graph) -> Mistakes:
        parent = graph.field("trunks", want.resource.trunk, "port")
        own, most = _mtu(want.resource.port, graph), _mtu(parent, graph)
        if own and most and own > most:
            yield ("port",), f"port: its network's MTU of {own} is over the trunk's {most}"

    def exclusives(self, want: Partial[Subport], graph: Graph) -> Iterable[Exclusive]:
        yield _hold_port(want.fields, graph)
        if isinstance(vlan := want.resource.vlan, int):
            yield Exclusive("vlan", ("vlan", want.resource.trunk, vlan), f"VLAN {vlan}")

    def diff(self, diff: Diff, graph: Graph) -> None:
        if diff.wanted.get("vlan") == "inherit":  # only an admin can see what that comes to
            diff.drop("vlan")

    def batch_key(self, fields: Fields) -> Hashable | None:
        key: str = fields["trunk"]
        return key

    def create_many(self, cloud: "Cloud", writes: Sequence[Write[Subport]]) -> Sequence[Raw]:
        trunk, subports = writes[0].fields["trunk"], []
        for fields in (write.fields for write in writes):
            tag = {"segmentation_type": "vlan", "segmentation_id": fields["vlan"]}
            inherited = {"segmentation_type": "inherit"}
            subports.append(
                {"port_id": fields["port"]} | (inherited if fields["vlan"] == "inherit" else tag)
            )
        project = writes[0].graph.field("trunks", trunk, "project")
        with retry_on_conflict():
            reply = self.act(cloud, trunk, project, "add_subports", {"sub_ports": subports})
        by_port = {raw["port_id"]: raw for raw in self.parts_of(reply)}
        return [by_port[write.fields["port"]] for write in writes]

    def delete(self, cloud: "Cloud", live: Live) -> None:
        body = {"sub_ports": [{"port_id": live.fields["port"]}]}
        with gone_is_fine(), retry_on_conflict():
            self.act(cloud, live.fields["trunk"], live.place, "remove_subports", body)
