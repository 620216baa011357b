"""The entry point: OpenStack's kinds, and how to connect."""

from typing import TYPE_CHECKING

from trueup.model.resource import Fields
from trueup.openstack.compute import aggregates, flavors, keypairs, server_groups, servers
from trueup.openstack.identity import projects, quotas, roles, users
from trueup.openstack.image import images
from trueup.openstack.network import (
    floating_ips,
    networks,
    pools,
    ports,
    qos,
    rbac,
    router_parts,
    routers,
    security_groups,
    subnets,
    trunks,
)
from trueup.openstack.settings import OpenStack
from trueup.openstack.views import VIEWS
from trueup.openstack.volume import types, volumes
from trueup.provider.connection import Access, Provider

if TYPE_CHECKING:
    from trueup.openstack.client.cloud import Cloud

# The slowest to list come first, as they are started in this order.
KINDS = (
    ports.Ports,
    servers.Servers,
    routers.Routers,
    networks.Networks,
    subnets.Subnets,
    security_groups.SecurityGroups,
    floating_ips.FloatingIps,
    router_parts.RouterInterfaces,
    router_parts.RouterRoutes,
    security_groups.SecurityGroupRules,
    floating_ips.FloatingIpAssociations,
    trunks.Trunks,
    trunks.Subports,
    qos.QosPolicies,
    pools.SubnetPools,
    pools.AddressGroups,
    rbac.RbacPolicies,
    flavors.Flavors,
    keypairs.Keypairs,
    server_groups.ServerGroups,
    aggregates.Aggregates,
    aggregates.AggregateMetadataKeys,
    images.Images,
    volumes.Volumes,
    types.VolumeTypes,
    volumes.VolumeSnapshots,
    projects.Domains,
    projects.Projects,
    users.Users,
    users.Groups,
    roles.Roles,
    roles.RoleAssignments,
    quotas.Quotas,
)


def _connect(settings: Fields, access: Access) -> "Cloud":
    # Late: the SDK takes longer to import than `validate` takes to run.
    from trueup.openstack.client.cloud import Cloud

    return Cloud(settings, access, provider.kinds)


provider: Provider = Provider(OpenStack, (kind() for kind in KINDS), _connect, VIEWS)
