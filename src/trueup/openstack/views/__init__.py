"""How OpenStack's kinds are exported, drawn and listed as hosts."""

from trueup.openstack.views import compute, data, load_balancer, network, security, storage
from trueup.provider.view import KindView

VIEWS: dict[str, KindView] = {
    "networks": network.Networks(
        external=False,
        shared=False,
        port_security=True,
        admin_state_up=True,
        vlan_transparent=False,
    ),
    "subnets": network.Subnets(dhcp=True),
    "ports": network.Ports(vnic_type="normal", admin_state_up=True),
    "routers": network.Routers(snat=True, admin_state_up=True, distributed=False, ha=False),
    "router_interfaces": network.RouterInterfaces(),
    "floating_ips": network.FloatingIps(),
    "floating_ip_associations": network.FloatingIpAssociations(),
    "trunks": network.Trunks(),
    "subports": network.Subports(),
    "subnet_pools": network.SubnetPools(is_default=False, shared=False),
    "qos_policies": network.QosPolicies(dscp="none", shared=False, is_default=False),
    "security_groups": security.SecurityGroups(stateful=True),
    "security_group_rules": security.SecurityGroupRules(direction="ingress"),
    "rbac_policies": security.RbacPolicies(object_type="network", action="access_as_shared"),
    "servers": compute.Servers(availability_zone="nova", config_drive=False, power="on"),
    "flavors": compute.Flavors(disk=0, ephemeral=0, swap=0, public=True),
    "server_groups": KindView(max_server_per_host=1),
    "volume_types": KindView(public=True),
    **dict.fromkeys(("domains", "projects", "users"), KindView(enabled=True)),
    "volumes": storage.Volumes(availability_zone="nova"),
    "images": storage.Images(
        container_format="bare", visibility="shared", min_disk=0, min_ram=0, protected=False
    ),
    "port_forwardings": data.PortForwardings(protocol="tcp"),
    "load_balancers": load_balancer.LoadBalancers(admin_state_up=True, provider="amphora"),
    "lb_listeners": load_balancer.Branches(
        admin_state_up=True,
        connection_limit=-1,
        client_authentication="none",
        timeout_client_data=50000,
        timeout_member_connect=5000,
        timeout_member_data=50000,
        timeout_tcp_inspect=0,
    ),
    "lb_pools": load_balancer.Branches(
        admin_state_up=True, lb_algorithm="round_robin", tls_enabled=False
    ),
    "lb_members": load_balancer.Branches(),
    "lb_policies": load_balancer.Branches(admin_state_up=True),
    "dns_zones": data.DnsZones(ttl=3600),
    "dns_records": data.DnsRecords(),
    "shares": data.Shares(availability_zone="nova"),
    "object_containers": KindView(versioned=False),
    "objects": KindView(exported=False),
    "key_secrets": KindView(secret_type="opaque"),
    "key_containers": KindView(type="generic"),
    "application_credentials": KindView(unrestricted=False),
}
