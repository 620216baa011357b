"""What Heat's resource types stand for. Attributes are a resource's `id` and its properties."""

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
    matching,
    text,
    whole,
)

_HEATS_OWN_PORT = re.compile(r"|.+-port-\d+")
"""The name of a port that Heat or Nova has made for a server."""


def _made_with_server(server: Live, attributes: Attributes, snapshot: Snapshot) -> Iterator[Held]:
    given = {text(nic, "port") for nic in blocks(attributes, "networks")}
    ports = [p["id"] for p in server.raw.get("ports", ()) if _HEATS_OWN_PORT.fullmatch(p["name"])]
    yield from lookups.ports_made_with(server, {*ports} - given, snapshot)
    mappings = ("block_device_mapping", "block_device_mapping_v2")
    if attributes.keys() & mappings:
        volumes = [
            text(each, "volume_id") for name in mappings for each in blocks(attributes, name)
        ]
        yield from lookups.volumes_made_with(server, volumes, snapshot)


def _inline_rules(group: Live, attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    """Heat keeps no ids of them, and takes all of a group's rules for its own in an update."""
    rules = matching(snapshot, "security_group_rules", security_group=group.id)
    return rules if "rules" in attributes else ()


def _interface(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    """`ROUTER:subnet_id=ID` or `ROUTER:port_id=ID`. Old releases wrote `ROUTER:SUBNET`."""
    router, _, rest = text(attributes, "id").partition(":")
    name, _, id = rest.rpartition("=")
    subnet, port = ("", id) if name == "port_id" else (id, "")
    return lookups.router_interface(router, subnet, port, snapshot)


def _route(attributes: Attributes, snapshot: Snapshot) -> Iterator[Held]:
    """`ROUTER:DESTINATION:NEXTHOP`, where the last two may have colons of their own."""
    if match := re.fullmatch(r"([^:]+):(.+/\d+):(.+)", text(attributes, "id")):
        yield from lookups.router_route(match[1], match[2], match[3], snapshot)


def _association(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    floating_ip = text(attributes, "floatingip_id") or text(attributes, "floating_ip")
    return lookups.association(floating_ip, snapshot)


def _attachment(attributes: Attributes, snapshot: Snapshot) -> Iterable[Held]:
    """Its id is the volume's."""
    found = matching(snapshot, "volume_attachments", volume=text(attributes, "id"))
    server = attributes.get("instance_uuid")
    return [each for each in found if each.live.fields["server"] == server] or found


_ASSOCIATION = ForeignType("floating_ip_associations", _association)
TYPES = {
    "OS::Neutron::Net": whole("networks"),
    "OS::Neutron::ProviderNet": whole("networks"),
    "OS::Neutron::Subnet": whole("subnets"),
    "OS::Neutron::SubnetPool": whole("subnet_pools"),
    "OS::Neutron::Port": whole("ports"),
    "OS::Neutron::Router": whole("routers"),
    "OS::Neutron::RouterInterface": ForeignType("router_interfaces", _interface),
    "OS::Neutron::ExtraRoute": ForeignType("router_routes", _route),
    "OS::Neutron::FloatingIP": whole("floating_ips"),
    "OS::Neutron::FloatingIPAssociation": _ASSOCIATION,
    "OS::Neutron::FloatingIPPortForward": by_last_id("port_forwardings"),
    "OS::Neutron::SecurityGroup": whole("security_groups", along=_inline_rules),
    "OS::Neutron::SecurityGroupRule": whole("security_group_rules"),
    "OS::Neutron::Trunk": lookups.with_parts("trunks", "subports", "trunk"),
    "OS::Neutron::QoSPolicy": whole("qos_policies"),
    "OS::Neutron::QoSBandwidthLimitRule": lookups.rule_of("qos_policies", "bandwidth_limit"),
    "OS::Neutron::QoSMinimumBandwidthRule": lookups.rule_of("qos_policies", "minimum_bandwidth"),
    "OS::Neutron::QoSDscpMarkingRule": lookups.rule_of("qos_policies", "dscp"),
    "OS::Neutron::RBACPolicy": whole("rbac_policies"),
    "OS::Nova::Server": whole("servers", along=_made_with_server),
    "OS::Nova::FloatingIP": whole("floating_ips"),
    "OS::Nova::FloatingIPAssociation": _ASSOCIATION,
    "OS::Nova::KeyPair": whole("keypairs"),
    "OS::Nova::ServerGroup": whole("server_groups"),
    "OS::Nova::Flavor": whole("flavors"),
    "OS::Nova::HostAggregate": whole("aggregates"),
    "OS::Cinder::Volume": whole("volumes"),
    "OS::Cinder::VolumeAttachment": ForeignType("volume_attachments", _attachment),
    "OS::Cinder::VolumeType": whole("volume_types"),
    "OS::Glance::Image": whole("images"),
    "OS::Glance::WebImage": whole("images"),
    "OS::Keystone::Domain": whole("domains"),
    "OS::Keystone::Project": whole("projects"),
    "OS::Keystone::User": whole("users"),
    "OS::Keystone::Group": whole("groups"),
    "OS::Keystone::Role": whole("roles"),
    "OS::Octavia::LoadBalancer": whole("load_balancers"),
    "OS::Octavia::Listener": whole("lb_listeners"),
    "OS::Octavia::Pool": whole("lb_pools"),
    "OS::Octavia::PoolMember": by_last_id("lb_members"),
    "OS::Octavia::HealthMonitor": lookups.MONITOR,
    "OS::Octavia::L7Policy": whole("lb_policies"),
    "OS::Octavia::L7Rule": lookups.rule_of("lb_policies", "rules"),
    "OS::Designate::Zone": whole("dns_zones"),
    "OS::Designate::RecordSet": by_last_id("dns_records"),
    "OS::Manila::Share": lookups.with_parts("shares", "share_access_rules", "share"),
    "OS::Manila::ShareNetwork": whole("share_networks"),
    "OS::Manila::ShareType": whole("share_types"),
    "OS::Swift::Container": whole("object_containers"),
    "OS::Barbican::Secret": by_last_id("key_secrets"),
    "OS::Barbican::GenericContainer": by_last_id("key_containers"),
    "OS::Barbican::CertificateContainer": by_last_id("key_containers"),
    "OS::Barbican::RSAContainer": by_last_id("key_containers"),
}
