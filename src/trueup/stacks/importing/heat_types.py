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
    return lookups.all_rules(group, attributes, snapshot) if attributes.get("rules") else ()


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
    servers = snapshot.find("servers", "volumes", text(attributes, "id"))
    named = [server for server in servers if server.id == attributes.get("instance_uuid")]
    return [Held(server, "volumes") for server in named or servers]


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
    "OS::Neutron::SecurityGroup": whole("security_groups", along=_inline_rules),
    "OS::Neutron::SecurityGroupRule": whole("security_group_rules"),
    "OS::Neutron::Trunk": whole("trunks", along=lookups.all_subports),
    "OS::Neutron::QoSPolicy": whole("qos_policies"),
    "OS::Neutron::QoSBandwidthLimitRule": lookups.qos_rule("bandwidth_limit"),
    "OS::Neutron::QoSMinimumBandwidthRule": lookups.qos_rule("minimum_bandwidth"),
    "OS::Neutron::QoSDscpMarkingRule": lookups.qos_rule("dscp"),
    "OS::Neutron::RBACPolicy": whole("rbac_policies"),
    "OS::Nova::Server": whole("servers", along=_made_with_server),
    "OS::Nova::FloatingIP": whole("floating_ips"),
    "OS::Nova::FloatingIPAssociation": _ASSOCIATION,
    "OS::Nova::KeyPair": whole("keypairs"),
    "OS::Nova::ServerGroup": whole("server_groups"),
    "OS::Nova::Flavor": whole("flavors"),
    "OS::Nova::HostAggregate": whole("aggregates"),
    "OS::Cinder::Volume": whole("volumes"),
    "OS::Cinder::VolumeAttachment": ForeignType("servers", _attachment),
    "OS::Cinder::VolumeType": whole("volume_types"),
    "OS::Glance::Image": whole("images"),
    "OS::Glance::WebImage": whole("images"),
    "OS::Keystone::Domain": whole("domains"),
    "OS::Keystone::Project": whole("projects"),
    "OS::Keystone::User": whole("users"),
    "OS::Keystone::Group": whole("groups"),
    "OS::Keystone::Role": whole("roles"),
}
