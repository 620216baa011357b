"""What the resource types of Terraform's OpenStack provider stand for."""

import re
from collections.abc import Iterable, Iterator

from trueup.engine.observe.snapshot import Snapshot
from trueup.model.graph import Live
from trueup.stacks.importing import lookups
from trueup.stacks.importing.foreign import (
    Attributes,
    ForeignType,
    Held,
    blocks,
    by_last_id,
    field_of,
    having,
    matching,
    text,
    whole,
)


def type_of(name: str) -> ForeignType | None:
    match = re.fullmatch(r"openstack_(\w+)_v\d", name)
    is_neutrons_lbaas = name.startswith("openstack_lb_") and name.endswith("_v1")
    return _TYPES.get(match[1]) if match and not is_neutrons_lbaas else None


def _made_with_server(server: Live, attributes: Attributes, snapshot: Snapshot) -> Iterator[Held]:
    asked = [nic for nic in blocks(attributes, "network") if not nic.get("port")]
    macs = {text(nic, "mac") for nic in asked}
    ports = [port["id"] for port in server.raw.get("ports", ()) if port["mac_address"] in macs]
    yield from lookups.ports_made_with(server, ports, snapshot)
    if devices := blocks(attributes, "block_device"):
        yield from lookups.volumes_made_with(server, [text(d, "uuid") for d in devices], snapshot)


def _inline_rules(group: Live, attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    ids = (text(rule, "id") for rule in blocks(attributes, "rule"))
    return [Held(rule) for id in ids if (rule := snapshot.get("security_group_rules", id))]


def _interface(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    router, subnet, port = (text(attributes, name) for name in ("router_id", "subnet_id", "id"))
    return lookups.router_interface(router, subnet, port, snapshot)


def _route(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    router, to, via = (text(attributes, n) for n in ("router_id", "destination_cidr", "next_hop"))
    return lookups.router_route(router, to, via, snapshot)


def _association(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    return lookups.association(text(attributes, "floating_ip"), snapshot)


def _plugged_port(attributes: Attributes, snapshot: Snapshot) -> Iterator[Held]:
    """Given a network, Nova has made the port."""
    if server := snapshot.get("servers", text(attributes, "instance_id")):
        yield Held(server, "ports")
        port = snapshot.get("ports", text(attributes, "port_id"))
        if port and not port.name and port.id in server.fields["ports"]:
            yield Held(port, suffix="-port")


def _members(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    """All of a pool's."""
    members = matching(snapshot, "lb_members", pool=text(attributes, "pool_id"))
    return members or field_of("lb_pools", "pool_id", "members").find(attributes, snapshot)


def _grant(inherited: bool) -> ForeignType:
    def find(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
        names = ("role", "user", "group", "project", "domain")
        ids = {name: text(attributes, f"{name}_id") for name in names}
        return matching(snapshot, "role_assignments", **ids, inherited=inherited, system=None)

    return ForeignType("role_assignments", find)


_ASSOCIATION = ForeignType("floating_ip_associations", _association)
# Without `openstack_` and the API's version.
_TYPES = {
    "networking_network": whole("networks"),
    "networking_subnet": whole("subnets"),
    "networking_subnet_route": field_of("subnets", "subnet_id", "routes"),
    "networking_subnetpool": whole("subnet_pools"),
    "networking_address_group": whole("address_groups"),
    "networking_port": whole("ports"),
    "networking_port_secgroup_associate": field_of("ports", "port_id", "security_groups"),
    "networking_router": whole("routers"),
    "networking_router_interface": ForeignType("router_interfaces", _interface),
    "networking_router_route": ForeignType("router_routes", _route),
    "networking_floatingip": whole("floating_ips"),
    "networking_floatingip_associate": _ASSOCIATION,
    "networking_portforwarding": by_last_id("port_forwardings"),
    "networking_secgroup": whole("security_groups"),
    "networking_secgroup_rule": whole("security_group_rules"),
    "networking_trunk": lookups.with_parts("trunks", "subports", "trunk"),
    "networking_qos_policy": whole("qos_policies"),
    "networking_qos_bandwidth_limit_rule": lookups.rule_of("qos_policies", "bandwidth_limit"),
    "networking_qos_minimum_bandwidth_rule": lookups.rule_of("qos_policies", "minimum_bandwidth"),
    "networking_qos_dscp_marking_rule": lookups.rule_of("qos_policies", "dscp"),
    "networking_rbac_policy": whole("rbac_policies"),
    "networking_quota": field_of("quotas", "project_id", "network"),
    "compute_instance": whole("servers", along=_made_with_server),
    "compute_interface_attach": ForeignType("servers", _plugged_port),
    "compute_volume_attach": having("volume_attachments", server="instance_id", volume="volume_id"),
    "compute_floatingip": whole("floating_ips"),
    "compute_floatingip_associate": _ASSOCIATION,
    "compute_secgroup": whole("security_groups", along=_inline_rules),
    "compute_keypair": whole("keypairs", "name"),
    "compute_servergroup": whole("server_groups"),
    "compute_flavor": whole("flavors"),
    "compute_flavor_access": field_of("flavors", "flavor_id", "projects"),
    "compute_aggregate": whole("aggregates"),
    "compute_quotaset": field_of("quotas", "project_id", "compute"),
    "blockstorage_volume": whole("volumes"),
    "blockstorage_volume_type": whole("volume_types"),
    "blockstorage_volume_type_access": field_of("volume_types", "volume_type_id", "projects"),
    "blockstorage_quotaset": field_of("quotas", "project_id", "volume"),
    "images_image": whole("images"),
    "images_image_access": field_of("images", "image_id", "members"),
    "identity_project": whole("projects"),
    "identity_user": whole("users"),
    "identity_group": whole("groups"),
    "identity_user_membership": field_of("groups", "group_id", "users"),
    "identity_role": whole("roles"),
    "identity_role_assignment": _grant(inherited=False),
    "identity_inherit_role_assignment": _grant(inherited=True),
    "identity_application_credential": whole("application_credentials"),
    "identity_ec2_credential": having("ec2_credentials", access="access"),
    "lb_loadbalancer": whole("load_balancers"),
    "lb_listener": whole("lb_listeners"),
    "lb_pool": whole("lb_pools"),
    "lb_member": by_last_id("lb_members"),
    "lb_members": ForeignType("lb_members", _members),
    "lb_monitor": lookups.MONITOR,
    "lb_l7policy": whole("lb_policies"),
    "lb_l7rule": lookups.rule_of("lb_policies", "rules"),
    "dns_zone": whole("dns_zones"),
    "dns_recordset": by_last_id("dns_records"),
    "sharedfilesystem_share": whole("shares"),
    "sharedfilesystem_share_access": by_last_id("share_access_rules"),
    "sharedfilesystem_sharenetwork": whole("share_networks"),
    "objectstorage_container": whole("object_containers"),
    "objectstorage_object": having("objects", container="container_name", name="name"),
    "keymanager_secret": by_last_id("key_secrets"),
    "keymanager_container": by_last_id("key_containers"),
}
