"""Neutron's kinds."""

import secrets

from tests.openstack.samples.ground import only, same
from trueup.testing.scenario import Edit, Sample

TAGS = same("tags", ["x", "y"])
NO_ZONES = {"availability_zone_hints": "the sandbox has one zone"}


def samples(ground):
    return whole(ground) | parts(ground)


def whole(ground):
    api, id = ground.api, ground.id
    vlan = 1000 + secrets.randbelow(3000)
    mac = "fa:16:3e:00:00:07"
    route = {"destination": "192.0.2.0/24", "nexthop": "10.9.0.9"}
    has_dvr = "dvr" in ground.extensions

    def sample(kind, fields, shows, *edits, **more):
        return ground.sample_of(kind, fields, shows, [*edits], project="project_id", **more)

    def router():
        raw = ground.look("routers")()
        ports = api.call("network", "GET", f"/ports?device_id={raw['id']}") if raw else []
        inside = [port for port in ports if port["device_owner"] == "network:router_interface"]
        return raw and raw | {"on": [port["network_id"] for port in inside]}

    def rule(direction, **fields):
        return {"direction": direction, **fields}

    return {
        "networks": sample(
            "networks",
            {},
            {"shared": False},
            Edit(
                {
                    "provider": {
                        "type": "vlan",
                        "physical_network": "physnet1",
                        "segmentation_id": vlan,
                    }
                },
                {"provider:segmentation_id": vlan},
                "replace",
            ),
            Edit({"external": True}, {"router:external": True}),
            same("shared", True),
            same("mtu", 1300),
            Edit({"port_security": False}, {"port_security_enabled": False}),
            Edit({"qos_policy": "a"}, {"qos_policy_id": id("qos_policies.a")}),
            Edit({"qos_policy": False}, {"qos_policy_id": None}),
            same("admin_state_up", False),
            same("dns_domain", "example.org."),
            TAGS,
            spared=NO_ZONES | {"vlan_transparent": "the sandbox lacks the extension"},
        ),
        "subnets": sample(
            "subnets",
            {"network": id("networks.bare"), "cidr": "2001:DB8:9::/64"},
            {"cidr": "2001:db8:9::/64", "ip_version": 6},
            Edit(
                {"ipv6_mode": "slaac"},
                {"ipv6_ra_mode": "slaac", "ipv6_address_mode": "slaac"},
                "replace",
            ),
            Edit(
                {"subnet_pool": "a", "cidr": None, "ipv6_mode": None},
                {"cidr": "10.64.0.0/24"},
                "replace",
            ),
            Edit({"prefixlen": 26}, {"cidr": "10.64.0.0/26"}, "replace"),
            Edit(
                {"cidr": "10.9.0.0/24", "network": "bare2", "subnet_pool": None, "prefixlen": None},
                {"cidr": "10.9.0.0/24", "network_id": id("networks.bare2")},
                "replace",
            ),
            same("allocation_pools", [{"start": "10.9.0.10", "end": "10.9.0.99"}]),
            Edit(
                {"gateway": "10.9.0.10", "allocation_pools": None},
                {"gateway_ip": "10.9.0.10", "allocation_pools": [{"start": "10.9.0.11"}]},
            ),
            Edit({"gateway": False}, {"gateway_ip": None}),
            Edit({"dhcp": False}, {"enable_dhcp": False}),
            Edit(
                {"dns": ["192.0.2.2", "192.0.2.1"]},
                {"dns_nameservers": ["192.0.2.2", "192.0.2.1"].__eq__},
            ),
            Edit({"routes": [route]}, {"host_routes": [route]}),
            same("service_types", ["compute:nova"]),
            TAGS,
        ),
        "routers": sample(
            "routers",
            {},
            {"external_gateway_info": None},
            *(same("distributed", value, "replace") for value in (True, False) if has_dvr),
            Edit(
                {"external_network": "ext"},
                {"external_gateway_info": {"network_id": id("networks.ext")}},
            ),
            Edit(
                {"external_fixed_ips": [{"address": "10.0.5.200"}]},
                {"external_gateway_info": {"external_fixed_ips": [{"ip_address": "10.0.5.200"}]}},
            ),
            Edit(
                {"snat": False, "external_fixed_ips": [{"subnet": "ext"}]},
                {
                    "external_gateway_info": {
                        "enable_snat": False,
                        "external_fixed_ips": [{"ip_address": "10.0.5.200"}],
                    }
                },
            ),
            Edit(
                {"subnets": ["b"], "routes": [route | {"nexthop": "10.0.3.9"}]},
                {"on": [id("networks.b")], "routes": [{"nexthop": "10.0.3.9"}]},
            ),
            Edit(
                {"external_network": "public", "external_fixed_ips": None},
                {"external_gateway_info": {"enable_snat": False}},
            ),
            Edit(
                {"subnets": ["a2"], "routes": [route | {"nexthop": "10.0.2.9"}]},
                {"on": [id("networks.a")], "routes": [{"nexthop": "10.0.2.9"}]},
            ),
            Edit({"subnets": [], "routes": []}, {"on": [], "routes": []}),
            Edit({"external_network": False, "snat": None}, {"external_gateway_info": None}),
            same("admin_state_up", False),
            TAGS,
            look=router,
            never_empty=["external_fixed_ips"],
            spared=NO_ZONES
            | {
                "ha": "it would leave Neutron's own HA network behind",
                "ports": "see test_networking",
            }
            | ({} if has_dvr else {"distributed": "OVN lacks the extension"}),
        ),
        "security_groups": sample(
            "security_groups",
            {},
            {"security_group_rules": [rule("egress"), rule("egress")]},
            Edit(
                {"egress": [{"protocol": "udp", "port": 53}]},
                {"security_group_rules": [rule("egress", port_range_max=53)]},
            ),
            Edit(
                {"ingress": [{"remote_group": "a"}], "egress": []},
                {
                    "security_group_rules": [
                        rule("ingress", remote_group_id=id("security_groups.a"))
                    ]
                },
            ),
            same("stateful", False),
            TAGS,
        ),
        "ports": sample(
            "ports",
            {"network": id("networks.b")},
            {"network_id": id("networks.b")},
            Edit(
                {"network": None, "subnet": "a"},
                {"fixed_ips": [{"subnet_id": id("subnets.a")}]},
                "replace",
            ),
            Edit({"subnet": "a2"}, {"fixed_ips": [{"subnet_id": id("subnets.a2")}]}),
            Edit(
                {"subnet": None, "network": "a", "addresses": ["10.0.1.7", "10.0.2.7"]},
                {"fixed_ips": [{"ip_address": "10.0.1.7"}, {"ip_address": "10.0.2.7"}]},
            ),
            Edit(
                {"security_groups": ["a", "b"], "allowed_address_pairs": ["10.0.1.9"]}
                | {"addresses": None, "fixed_ips": [{"subnet": "a"}, {"address": "10.0.2.8"}]},
                {
                    "fixed_ips": [{"ip_address": "10.0.1.7"}, {"ip_address": "10.0.2.8"}],
                    "security_groups": [id("security_groups.a"), id("security_groups.b")],
                    "allowed_address_pairs": [{"ip_address": "10.0.1.9"}],
                },
            ),
            Edit(
                {"mac_address": "FA-16-3E-00-00-07"},
                {"mac_address": mac, "allowed_address_pairs": [{"mac_address": mac}]},
            ),
            Edit(
                {"port_security": False, "security_groups": None, "allowed_address_pairs": None},
                {"port_security_enabled": False, "security_groups": []},
            ),
            Edit(
                {"port_security": True, "security_groups": ["a"]},
                {"port_security_enabled": True, "security_groups": [id("security_groups.a")]},
            ),
            Edit(
                {"qos_policy": "a", "vnic_type": "direct"},
                {"qos_policy_id": id("qos_policies.a"), "binding:vnic_type": "direct"},
            ),
            Edit(
                {"admin_state_up": False, "dhcp_options": [{"name": "mtu", "value": "1400"}]},
                {"admin_state_up": False, "extra_dhcp_opts": [{"opt_value": "1400"}]},
            ),
            Edit(
                {"dhcp_options": [{"name": "tftp-server", "value": "10.0.1.2"}]},
                {"extra_dhcp_opts": [{"opt_name": "tftp-server", "ip_version": 4}]},
            ),
            Edit(named := {"dns_name": "sample", "dns_domain": "example.org."}, named),
            TAGS,
            spared={"binding_profile": "see test_rarer_fields"},
        ),
        "trunks": sample(
            "trunks",
            {"port": id("ports.own")},
            {"port_id": id("ports.own")},
            Edit({"port": "own2"}, {"port_id": id("ports.own2")}, "replace"),
            Edit(
                {"subports": [{"port": "sub3", "vlan": 7}]}, {"sub_ports": [{"segmentation_id": 7}]}
            ),
            Edit(
                {"subports": [{"port": "sub3", "vlan": 8}]}, {"sub_ports": [{"segmentation_id": 8}]}
            ),
            TAGS,
        ),
        "qos_policies": sample(
            "qos_policies",
            {"dscp": 46},
            {"rules": [{"dscp_mark": 46}]},
            Edit(
                {"dscp": "none", "bandwidth_limit": {"max_kbps": 900}},
                {"rules": [{"max_kbps": 900}]},
            ),
            Edit(
                {"bandwidth_limit": [{"max_kbps": 800}, {"max_kbps": 700, "direction": "ingress"}]},
                {"rules": [{"max_kbps": 800}, {"max_kbps": 700}]},
            ),
            Edit(
                {"bandwidth_limit": [], "minimum_bandwidth": {"min_kbps": 50}},
                {"rules": [{"min_kbps": 50}]},
            ),
            *(
                Edit(
                    {"bandwidth_limit": {"max_kbps": n}, "minimum_bandwidth": {"min_kbps": n}},
                    {"rules": [{"max_kbps": n}, {"min_kbps": n}]},
                )
                for n in (40, 900, 30)
            ),
            same("shared", True),
            same("is_default", True),
            same("is_default", False),
            TAGS,
        ),
        "subnet_pools": sample(
            "subnet_pools",
            {"prefixes": ["10.80.0.0/17"]},
            {"prefixes": ["10.80.0.0/17"]},
            same("shared", True, "replace"),
            Edit({"prefixes": ["10.80.0.0/17", "10.80.128.0/17"]}, {"prefixes": ["10.80.0.0/16"]}),
            *(
                Edit({name: n}, {name: lambda got, n=n: int(got) == n})
                for name, n in [
                    ("min_prefixlen", 20),
                    ("max_prefixlen", 28),
                    ("default_prefixlen", 24),
                ]
            ),
            Edit(
                {"max_prefixlen": 22, "default_prefixlen": None},
                {"default_prefixlen": lambda got: int(got) == 22},
            ),
            same("default_quota", 512),
            same("is_default", True),
            same("is_default", False),
            TAGS,
        ),
        "address_groups": sample(
            "address_groups",
            {"addresses": ["192.0.2.1"]},
            {"addresses": ["192.0.2.1/32"]},
            same("addresses", ["192.0.2.2/32", "2001:db8::/32"]),
        ),
    }


def parts(ground):
    api, id = ground.api, ground.id
    both = [api.project, id("projects.other")]

    def floating_ip():
        others = {id("floating_ips.a"), id("floating_ips.b")}
        return only(
            ip for ip in api.list("floating_ips", project_id=both) if ip["id"] not in others
        )

    def association():
        ips = (api.call("network", "GET", f"/floatingips/{id(f'floating_ips.{k}')}") for k in "ab")
        return only({"id": ip["id"], "port_id": ip["port_id"]} for ip in ips if ip["port_id"])

    def interface():
        return only(api.list("ports", device_id=[id("routers.a"), id("routers.b")]))

    def rule():
        groups = [id("security_groups.holder"), id("security_groups.holder2")]
        rules = api.call(
            "network", "GET", "/security-group-rules", params={"security_group_id": groups}
        )
        return only(each for each in rules if each["protocol"])

    def subport():
        trunks = (api.call("network", "GET", f"/trunks/{id(f'trunks.{k}')}") for k in "ab")
        return only(each | {"id": trunk["id"]} for trunk in trunks for each in trunk["sub_ports"])

    def rbac():
        objects = [id("address_groups.b"), id("qos_policies.b")]
        return only(api.list("rbac_policies", project_id=both, object_id=objects))

    def remade(fields, shows=None):
        return Edit(fields, shows or fields, "replace")

    def act(path, **body):
        return api.call("network", "PUT", path, body)

    return {
        "floating_ips": Sample(
            {"network": "public", "project": ground.other},
            {"port_id": None},
            floating_ip,
            lambda raw: api.delete("floating_ips", raw["id"]),
            [
                remade({"project": ground.name}, {"project_id": api.project}),
                remade(
                    {"network": "ext", "subnet": "ext"}, {"floating_network_id": id("networks.ext")}
                ),
                remade({"address": "10.0.5.254"}, {"floating_ip_address": "10.0.5.254"}),
                Edit(
                    {"port": "twice", "fixed_ip_address": "10.0.4.21"},
                    {"fixed_ip_address": "10.0.4.21"},
                ),
                same("fixed_ip_address", "10.0.4.20"),
                Edit(
                    {"port": "float0", "fixed_ip_address": None}, {"fixed_ip_address": "10.0.4.10"}
                ),
                Edit({"port": False}, {"port_id": None}),
                Edit({"qos_policy": "a"}, {"qos_policy_id": id("qos_policies.a")}),
                Edit(
                    {"description": "out"}, {"description": lambda text: text.startswith("out [")}
                ),
                TAGS,
                Edit({"port": "float0"}, {"port_id": id("ports.float0")}),
            ],
            lambda raw: api.update("floating_ips", raw["id"], port_id=None),
            spared=dict.fromkeys(("dns_name", "dns_domain"), "see test_rarer_fields"),
        ),
        "floating_ip_associations": Sample(
            {"address": ground.fact("floating_ips.a", "address"), "port": "float1"},
            {"id": id("floating_ips.a"), "port_id": id("ports.float1")},
            association,
            lambda raw: api.update("floating_ips", raw["id"], port_id=None),
            [
                remade({"address": id("floating_ips.b")}, {"id": id("floating_ips.b")}),
                remade({"port": "float2"}, {"port_id": id("ports.float2")}),
            ],
            lambda raw: api.update("floating_ips", raw["id"], port_id=id("ports.float3")),
        ),
        "router_interfaces": Sample(
            {"router": "a", "subnet": "joined"},
            {"device_id": id("routers.a"), "network_id": id("networks.joined")},
            interface,
            lambda raw: act(
                f"/routers/{raw['device_id']}/remove_router_interface", port_id=raw["id"]
            ),
            [
                remade({"router": "b"}, {"device_id": id("routers.b")}),
                remade({"subnet": "joined2"}, {"network_id": id("networks.joined2")}),
            ],
            spared={"port": "see test_networking"},
        ),
        "security_group_rules": Sample(
            {"security_group": "holder", "protocol": "tcp"},
            {"direction": "ingress", "protocol": "tcp", "port_range_min": None},
            rule,
            lambda raw: api.call("network", "DELETE", f"/security-group-rules/{raw['id']}"),
            [
                remade(
                    {"security_group": "holder2"},
                    {"security_group_id": id("security_groups.holder2")},
                ),
                remade({"direction": "egress"}),
                remade({"protocol": 17}, {"protocol": "udp"}),
                remade({"port": "8000-8100"}, {"port_range_min": 8000, "port_range_max": 8100}),
                remade({"port": None}, {"port_range_min": None}),
                remade(
                    {"remote": "2001:DB8::1"},
                    {"remote_ip_prefix": "2001:db8::1/128", "ethertype": "IPv6"},
                ),
                remade(
                    {"remote": None, "remote_group": "b"},
                    {"remote_group_id": id("security_groups.b")},
                ),
                remade(
                    {"remote_group": None, "remote_address_group": "a"},
                    {"remote_address_group_id": id("address_groups.a")},
                ),
                remade({"ethertype": "IPv6"}),
                remade({"description": "why"}, {"description": "why [trueup:declared]"}),
            ],
        ),
        "subports": Sample(
            {"trunk": "a", "port": "sub", "vlan": 10},
            {"id": id("trunks.a"), "port_id": id("ports.sub"), "segmentation_id": 10},
            subport,
            lambda raw: act(
                f"/trunks/{raw['id']}/remove_subports", sub_ports=[{"port_id": raw["port_id"]}]
            ),
            [
                remade({"trunk": "b"}, {"id": id("trunks.b")}),
                remade({"port": "sub2"}, {"port_id": id("ports.sub2")}),
                remade({"vlan": 11}, {"segmentation_id": 11}),
            ],
        ),
        "rbac_policies": Sample(
            {"object_type": "address_group", "object": "b", "target_project": ground.other},
            {"object_id": id("address_groups.b"), "target_tenant": id("projects.other")},
            rbac,
            lambda raw: api.delete("rbac_policies", raw["id"]),
            [
                remade(
                    {"object_type": "qos_policy", "object": id("qos_policies.b")},
                    {"object_id": id("qos_policies.b")},
                ),
                remade(
                    {"target_project": None, "target_tenant": f"{ground.name}-a"},
                    {"target_tenant": id("projects.a")},
                ),
                remade({"project": ground.other}, {"project_id": id("projects.other")}),
            ],
            spared={"action": "see test_administration"},
        ),
    }
