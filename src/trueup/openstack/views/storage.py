"""Volumes and images."""

from trueup.model.graph import Graph, Live, Node
from trueup.model.resource import Fields
from trueup.openstack.views.network import user_of
from trueup.provider.view import Figure, KindView, Unexportable

_USES = (("servers", "boot_volume"), ("servers", "volumes"))


class Volumes(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if graph.field("volume_types", fields["type"], "name") == "__DEFAULT__":
            del fields["type"]
        if fields.get("snapshot"):
            del fields["image"]  # it came along with the snapshot
        return super().export_fields(live, fields, graph)

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        if server := user_of(live.id, graph, *_USES):
            role = "boot" if server.fields["boot_volume"] == live.id else "data"
            return f"{server.fields.get('name')}-{role}"
        return None

    def diagram(self, node: Node, graph: Graph) -> Figure:
        size = node.fields.get("size")
        return Figure(caption=[size and f"{size} GiB"], within=user_of(node.id, graph, *_USES))


class Images(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if live.raw["status"] not in ("active", "deactivated"):
            raise Unexportable(f"its status is {live.raw['status']}")
        fields["properties"] = {
            name: value
            for name, value in fields["properties"].items()
            if not name.startswith("owner_specified.")  # the uploading client's own notes
        }
        return super().export_fields(live, fields, graph)
