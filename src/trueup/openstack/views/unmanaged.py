"""What an object has in its API that no field of its kind can say.

An export names these attributes, and a replacement needs consent to lose them. The tables list what
is accounted for. So the attribute of an unknown extension is named too.
"""

from collections.abc import Callable, Iterator
from typing import Any

from trueup.model.graph import Live, Raw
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
    "key_secrets": "creator_id content_types metadata value acl",
    "key_containers": "creator_id consumers secret_refs acl",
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
    ("lb_members", "vnic_type"): "normal",
}
_QOS_RULES = ("bandwidth_limit", "minimum_bandwidth", "dscp_marking")


def unmanaged(kind: AnyKind, live: Live) -> Iterator[str]:
    """In the API's words, and only those that have a value other than the usual one."""
    if check := _CHECKS.get(kind.name):
        yield from (name for name, is_set in check(live).items() if is_set)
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


def _subnet(live: Live) -> Raw:
    return {"ipv6_ra_mode": live.raw.get("ipv6_ra_mode") != live.raw.get("ipv6_address_mode")}


def _router(live: Live) -> Raw:
    gateway = live.raw.get("external_gateway_info") or {}
    return {
        "external_gateway_info.qos_policy_id": gateway.get("qos_policy_id"),
        "external_gateways": len(live.raw.get("external_gateways") or ()) > 1,
    }


def _port(live: Live) -> Raw:
    """The owner of a port, such as Nova, sets these on the new one too."""
    names = () if live.raw["device_owner"] else ("device_id", "binding:host_id")
    return {name: live.raw.get(name) for name in names}


def _qos_policy(live: Live) -> Raw:
    types = {rule["type"] for rule in live.raw["rules"]} - {*_QOS_RULES}
    return {f"{type}_rules": True for type in sorted(types)}


def _image(live: Live) -> Raw:
    """All else is a field or a property."""
    return {"os_hidden": live.raw.get("os_hidden"), "stores": "," in live.raw.get("stores", "")}


def _volume(live: Live) -> Raw:
    return {"bootable": live.raw.get("bootable") == "true" and not live.fields["image"]}


def _server(live: Live) -> Raw:
    attached = live.raw.get("os-extended-volumes:volumes_attached") or ()
    return {
        "delete_on_termination": any(each.get("delete_on_termination") for each in attached),
        "OS-DCF:diskConfig": live.raw.get("OS-DCF:diskConfig") == "AUTO",
    }


def _lb_pool(live: Live) -> Raw:
    monitor = live.raw.get("healthmonitor") or {}
    sticky = live.raw.get("session_persistence") or {}
    return {
        "healthmonitor.name": monitor.get("name"),
        "healthmonitor.tags": monitor.get("tags"),
        "session_persistence.persistence_timeout": sticky.get("persistence_timeout"),
        "session_persistence.persistence_granularity": sticky.get("persistence_granularity"),
    }


def _lb_policy(live: Live) -> Raw:
    rules = live.raw["rules"]
    return {
        "rules.admin_state_up": any(rule.get("admin_state_up") is False for rule in rules),
        "rules.tags": any(rule.get("tags") for rule in rules),
    }


def _share_network(live: Live) -> Raw:
    return {"share_network_subnets": len(live.raw["share_network_subnets"]) > 1}


def _share_type(live: Live) -> Raw:
    return {"share_type_access": live.fields.get("is_public") is False}


def _acl(live: Live) -> Raw:
    acl = live.raw.get("acl", {})
    return {"acl.project-access": acl.get("project-access") is False, "acl.users": acl.get("users")}


_CHECKS: dict[str, Callable[[Live], Raw]] = {
    "subnets": _subnet,
    "routers": _router,
    "ports": _port,
    "qos_policies": _qos_policy,
    "images": _image,
    "volumes": _volume,
    "servers": _server,
    "lb_pools": _lb_pool,
    "lb_policies": _lb_policy,
    "share_networks": _share_network,
    "share_types": _share_type,
    "key_secrets": _acl,
    "key_containers": _acl,
}
"""What the tables cannot tell, as where a field stands for a part of an attribute.

Each gives attributes by name, with a true value for those that are set.
"""
