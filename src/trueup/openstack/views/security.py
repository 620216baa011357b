"""Security groups, and sharing with other projects."""

from trueup.model.graph import Graph, Live
from trueup.model.resource import Fields
from trueup.provider.view import KindView, Unexportable

_ALLOW_ALL: list[Fields] = [{}, {"ethertype": "IPv6"}]
_KINDS_BY_TYPE = {
    "network": "networks",
    "qos_policy": "qos_policies",
    "security_group": "security_groups",
    "subnetpool": "subnet_pools",
    "address_group": "address_groups",
}


class SecurityGroups(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        if live.incidental:
            return None  # a member cannot delete `default`, so only its added rules are exported
        egress = fields.pop("egress")
        chosen = {} if sorted(egress, key=len) == _ALLOW_ALL else {"egress": egress}
        return (super().export_fields(live, fields, graph) or {}) | chosen


class SecurityGroupRules(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        narrowed = any(fields.get(name) for name in ("protocol", "remote", "remote_address_group"))
        peers = fields["security_group"] if fields["direction"] == "ingress" else None
        is_default = graph.field("security_groups", fields["security_group"], "name") == "default"
        if is_default and not narrowed and fields.get("remote_group") == peers:
            return None  # one of the four that the group `default` starts with
        return super().export_fields(live, fields, graph)

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        group = graph.field("security_groups", live.fields["security_group"], "name")
        words = (group, live.fields["protocol"], live.fields["port"])
        return "-".join(str(word) for word in words if word)


class RbacPolicies(KindView):
    def export_fields(self, live: Live, fields: Fields, graph: Graph) -> Fields | None:
        type = fields["object_type"]
        if type not in _KINDS_BY_TYPE:
            raise Unexportable(f"trueup has no kind for the {type} that it shares")
        shared = graph.get(_KINDS_BY_TYPE[type], live.raw["object_id"])
        flag = "shared" if fields["action"] == "access_as_shared" else "external"
        if fields["target_project"] == "*" and shared and shared.fields.get(flag):
            return None  # the object's own field says so
        return super().export_fields(
            live, {"object": shared or live.raw["object_id"]} | fields, graph
        )

    def fallback_name(self, live: Live, graph: Graph) -> str | None:
        kind = _KINDS_BY_TYPE.get(live.fields["object_type"], "")
        name: str | None = graph.field(kind, live.raw["object_id"], "name")
        return name
