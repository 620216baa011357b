"""What Zed does differently. These hold on every release, and `make test-zed` runs them there."""

from tests.openstack.scenes import NET

ROUTED = NET | {
    "routers": {"r": {"external_network": "public", "subnets": ["net"]}},
    "ports": {"nic": {"subnet": "net"}},
}


def test_a_router_that_exists_gets_a_gateway_and_loses_it(member, work):
    work.stack(routers={"r": {}})
    work.apply()
    for network, is_up in (("public", False), (False, True)):
        work.stack(routers={"r": {"external_network": network, "admin_state_up": is_up}})
        assert work.apply() == {"routers.r": "update"}
        router = member.one("routers", "r")
        assert bool(router["external_gateway_info"]) == bool(network)
        assert router["admin_state_up"] == is_up


def test_a_floating_ip_keeps_a_qos_policy_that_only_an_admin_can_see(member, work):
    work.stack(**ROUTED, floating_ips={"own": {"network": "public"}})
    work.apply()
    member.create("floating_ips", floating_network_id=member.admin.one("networks", "public")["id"])
    own = work.show()["resources"]["floating_ips.own"]["id"]
    (theirs,) = (ip["id"] for ip in member.list("floating_ips") if ip["id"] != own)
    policy = member.admin.create("qos_policies", name=member.name)["id"]

    def held():
        found = member.list("floating_ips")
        return {ip["id"]: (bool(ip["port_id"]), ip["qos_policy_id"]) for ip in found}

    try:
        for id in (own, theirs):
            member.admin.update("floating_ips", id, qos_policy_id=policy)
        edited = {"floating_ips": {"own": {"network": "public", "description": "edited"}}}
        association = {"address": theirs, "port": "nic"}
        work.stack(**ROUTED, **edited, floating_ip_associations={"a": association})
        assert work.apply() == {
            "floating_ips.own": "update",
            "floating_ip_associations.a": "create",
        }
        assert held() == {own: (False, policy), theirs: (True, policy)}
        work.stack(**ROUTED, **edited)
        work.apply()
        assert held() == {own: (False, policy), theirs: (False, policy)}
    finally:
        for id in (own, theirs):
            member.admin.delete("floating_ips", id)
        member.admin.delete("qos_policies", policy)
