"""What an object has in its API that no field of its kind can say, so that an export names it.

The tables list what is accounted for. So the attribute of an unknown extension is named too.
"""

from collections.abc import Iterator
from typing import Any

from trueup.model.graph import Live
from trueup.provider.kind import AnyKind

_BOOKKEEPING = (
    "id name description tags links status created created_at updated updated_at revision_number "
    "project_id tenant_id user_id standard_attr_id"
)
_OCTAVIAS = "provisioning_status operating_status loadbalancers"
# By kind: what fields stand for under another name, and what only the cloud sets.
# A word that ends in `-` is a prefix.
_ACCOUNTED_FOR = {
    "networks": "provider:network_type provider:physical_network provider:segmentation_id "
    "subnets availability_zones ipv4_address_scope ipv6_address_scope l2_adjacency",
    "subnets": "ip_version ipv6_ra_mode in_scope shared router:external",
    "ports": "fixed_ips allowed_address_pairs extra_dhcp_opts binding:profile binding:host_id "
    "binding:vif_type binding:vif_details device_id device_owner dns_assignment ip_allocation "
    "qos_network_policy_id resource_request trunk_details data_plane_status",
    "routers": "external_gateway_info external_gateways routes availability_zones enable_snat "
    "gw_port_id",
    "floating_ips": "router_id port_details port_forwardings qos_network_policy_id",
    "security_groups": "security_group_rules shared",
    "trunks": "sub_ports",
    "qos_policies": "rules",
    "subnet_pools": "ip_version",
    "address_groups": "shared",
    "rbac_policies": "object_id",
    "servers": "image flavor metadata ports addresses server_groups config_drive hostId "
    "host_status progress fault security_groups os-extended-volumes:volumes_attached OS-",
    "server_groups": "members rules",
    "flavors": "extra_specs projects",
    "keypairs": "",
    "volumes": "attachments bootable encrypted encryption_key_id multiattach migration_status "
    "replication_status provider_id volume_image_metadata os-vol-",
    "volume_snapshots": "size os-extended-",
    "volume_types": "os-volume-type-access:is_public projects",
    "projects": "",
    "domains": "",
    "roles": "",
    "groups": "users",
    "users": "password_expires_at",
    "application_credentials": "roles",
    "port_forwardings": "external_port_range internal_port_range",
    "load_balancers": f"{_OCTAVIAS} listeners pools",
    "lb_listeners": f"{_OCTAVIAS} l7policies default_tls_container_ref sni_container_refs "
    "client_ca_tls_container_ref",
    "lb_pools": f"{_OCTAVIAS} listeners members healthmonitor healthmonitor_id",
    "lb_policies": f"{_OCTAVIAS} rules",
    "lb_members": _OCTAVIAS,
    "dns_zones": "action version pool_id type transferred_at shared",
    "dns_records": "action version zone_id zone_name",
    "key_secrets": "creator_id content_types metadata value",
    "key_containers": "creator_id consumers secret_refs",
    "shares": "access_rules_status share_type_name volume_type export_location host task_state "
    "share_server_id snapshot_support create_share_from_snapshot_support has_replicas "
    "revert_to_snapshot_support mount_snapshot_support replication_type progress",
    "share_snapshots": "size share_size share_proto provider_location",
    "share_networks": "share_network_subnets",
    "object_containers": "x-container-meta- x-container-bytes- x-container-object-",
}
_USUAL: dict[tuple[str, str], Any] = {
    ("ports", "propagate_uplink_status"): True,
    ("trunks", "admin_state_up"): True,
    ("flavors", "rxtx_factor"): 1.0,
    ("keypairs", "type"): "ssh",
    ("load_balancers", "vip_vnic_type"): "normal",
}
_QOS_RULES = ("bandwidth_limit", "minimum_bandwidth", "dscp_marking")


def unmanaged(kind: AnyKind, live: Live) -> Iterator[str]:
    """In the API's words, and only those that have a value other than the usual one."""
    yield from _within_others(live)
    yield from _within_optional_kinds(live)
    if kind.name not in _ACCOUNTED_FOR:
        return
    words = f"{_BOOKKEEPING} {_ACCOUNTED_FOR[kind.name]}".split()
    known = {*words, *kind.facts, *(field.api for field in kind.fields.values())}
    prefixes = tuple(word for word in words if word.endswith("-"))
    for name, value in live.raw.items():
        usual = _USUAL.get((kind.name, name))
        is_usual = not value if usual is None else value in (usual, None)
        if not (is_usual or name in known or name.startswith(prefixes)):
            yield name


def _within_others(live: Live) -> Iterator[str]:
    """What the tables cannot tell, since a field stands for a part of the attribute."""
    raw = live.raw
    if live.kind == "subnets" and raw.get("ipv6_ra_mode") != raw.get("ipv6_address_mode"):
        yield "ipv6_ra_mode"
    elif live.kind == "routers":
        if (raw.get("external_gateway_info") or {}).get("qos_policy_id"):
            yield "external_gateway_info.qos_policy_id"
        if len(raw.get("external_gateways") or ()) > 1:
            yield "external_gateways"
    elif live.kind == "ports" and not raw["device_owner"]:
        yield from (name for name in ("device_id", "binding:host_id") if raw.get(name))
    elif live.kind == "qos_policies":
        yield from sorted(
            {f"{r['type']}_rules" for r in raw["rules"] if r["type"] not in _QOS_RULES}
        )
    elif live.kind == "images":  # all else is a field or a property
        yield from (name for name in ("os_hidden",) if raw.get(name))
        yield from ["stores"] if "," in raw.get("stores", "") else []
    elif live.kind == "volumes" and raw.get("bootable") == "true" and not live.fields["image"]:
        yield "bootable"
    elif live.kind == "servers":
        attached = raw.get("os-extended-volumes:volumes_attached") or ()
        if any(each.get("delete_on_termination") for each in attached):
            yield "delete_on_termination"
        if raw.get("OS-DCF:diskConfig") == "AUTO":
            yield "OS-DCF:diskConfig"


def _within_optional_kinds(live: Live) -> Iterator[str]:
    raw = live.raw
    if live.kind == "lb_pools":
        monitor, sticky = raw.get("healthmonitor") or {}, raw.get("session_persistence") or {}
        yield from (f"healthmonitor.{name}" for name in ("name", "tags") if monitor.get(name))
        for name in ("persistence_timeout", "persistence_granularity"):
            if sticky.get(name):
                yield f"session_persistence.{name}"
    elif live.kind == "lb_policies":
        if any(rule.get("admin_state_up") is False for rule in raw["rules"]):
            yield "rules.admin_state_up"
        if any(rule.get("tags") for rule in raw["rules"]):
            yield "rules.tags"
    elif live.kind == "share_networks" and len(raw["share_network_subnets"]) > 1:
        yield "share_network_subnets"
