"""OpenStack resources, for stacks in Python."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from trueup.openstack.compute.aggregates import Aggregate, AggregateMetadata
from trueup.openstack.compute.flavors import Flavor, FlavorQuery
from trueup.openstack.compute.keypairs import Keypair
from trueup.openstack.compute.server import BootVolume, Server
from trueup.openstack.compute.server_groups import ServerGroup
from trueup.openstack.compute.user_data import UserDataPart
from trueup.openstack.compute.volume_attachments import VolumeAttachment
from trueup.openstack.identity.projects import Domain, Project
from trueup.openstack.identity.quotas import Quota
from trueup.openstack.identity.roles import Role, RoleAssignment
from trueup.openstack.identity.users import Group, User
from trueup.openstack.image.image import Image, ImageQuery
from trueup.openstack.network.fixed_ips import FixedIp
from trueup.openstack.network.floating_ips import FloatingIp, FloatingIpAssociation
from trueup.openstack.network.networks import Network, Segment
from trueup.openstack.network.pools import AddressGroup, SubnetPool
from trueup.openstack.network.port_forwardings import PortForwarding
from trueup.openstack.network.port_options import DhcpOption
from trueup.openstack.network.ports import AddressPair, Port
from trueup.openstack.network.qos import BandwidthLimit, MinimumBandwidth, QosPolicy
from trueup.openstack.network.rbac import RbacPolicy
from trueup.openstack.network.router_parts import RouterInterface
from trueup.openstack.network.routers import Router
from trueup.openstack.network.security_groups import Rule, SecurityGroup, SecurityGroupRule
from trueup.openstack.network.subnets import AllocationPool, Route, Subnet
from trueup.openstack.network.trunks import Subport, TaggedPort, Trunk
from trueup.openstack.settings import OpenStack
from trueup.openstack.volume.types import VolumeType
from trueup.openstack.volume.volumes import Volume, VolumeSnapshot

if TYPE_CHECKING:
    from trueup.openstack.optional import *  # noqa: F403
else:

    def __getattr__(name: str) -> Any:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.optional"), name)


__all__ = [
    "AccessRule",
    "AddressGroup",
    "AddressPair",
    "Aggregate",
    "AggregateMetadata",
    "AllocationPool",
    "ApplicationCredential",
    "BandwidthLimit",
    "BootVolume",
    "DhcpOption",
    "DnsRecord",
    "DnsZone",
    "Domain",
    "Ec2Credential",
    "FixedIp",
    "Flavor",
    "FlavorQuery",
    "FloatingIp",
    "FloatingIpAssociation",
    "Group",
    "Image",
    "ImageQuery",
    "KeyContainer",
    "KeySecret",
    "Keypair",
    "LbListener",
    "LbMember",
    "LbPolicy",
    "LbPool",
    "LoadBalancer",
    "Member",
    "MinimumBandwidth",
    "Monitor",
    "Network",
    "Object",
    "ObjectContainer",
    "OpenStack",
    "PolicyRule",
    "Port",
    "PortForwarding",
    "Project",
    "QosPolicy",
    "Quota",
    "RbacPolicy",
    "Role",
    "RoleAssignment",
    "Route",
    "Router",
    "RouterInterface",
    "Rule",
    "SecretRef",
    "SecurityGroup",
    "SecurityGroupRule",
    "Segment",
    "Server",
    "ServerGroup",
    "SessionPersistence",
    "Share",
    "ShareAccess",
    "ShareNetwork",
    "ShareSnapshot",
    "ShareType",
    "Subnet",
    "SubnetPool",
    "Subport",
    "TaggedPort",
    "Trunk",
    "User",
    "UserDataPart",
    "Volume",
    "VolumeAttachment",
    "VolumeSnapshot",
    "VolumeType",
]
