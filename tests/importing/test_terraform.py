"""`trueup import terraform`, on objects that were made by hand. `make test-moving` has OpenTofu."""

import json

import yaml

from tests.importing.states import instance, resource, state
from tests.views.test_export import check_it_only_adopts


def imported(work, *resources):
    work.write("old.tfstate", json.dumps(state(*resources)))
    command = ("import", "terraform", "old.tfstate", "--stack", "shop", "--out", work.file)
    result = work.run(*command, "--json").json
    reasons = {each["what"]: each["reason"] for each in result["skipped"]}
    return yaml.safe_load(result["text"])["openstack"], result, reasons


def of(type, name, id, **attributes):
    return resource(f"openstack_{type}_v2.{name}", instance(id=id, **attributes))


def test_just_what_the_state_has_is_adopted_and_let_go_of(member, work):
    def rule(group, port, **secret):
        body = {"security_group_id": group, "direction": "ingress", "protocol": "tcp"}
        body |= {"port_range_min": port, "port_range_max": port} | secret
        made = member.call(
            "network", "POST", "/security-group-rules", {"security_group_rule": body}
        )
        stored = instance(id=made["id"], sensitive=secret, **secret)
        return resource(f"openstack_networking_secgroup_rule_v2.port{port}", stored)

    network = member.create("networks", name="lan", description="the key is hunter22")["id"]
    wordy = member.create("networks", name="wordy", description="x" * 250)["id"]
    member.create("networks", name="not-in-the-state")
    subnet = member.create("subnets", network_id=network, cidr="10.1.0.0/24", ip_version=4)["id"]
    router = member.create("routers", name="somebody-elses")["id"]
    url = f"/routers/{router}/add_router_interface"
    port = member.call("network", "PUT", url, {"subnet_id": subnet})["port_id"]
    whole, mixed = (member.create("security_groups", name=name)["id"] for name in ("a", "b"))
    rule(mixed, 3)

    kinds, result, reasons = imported(
        work,
        resource("openstack_networking_network_v2.n", instance(0, id=network), module="module.m"),
        of("networking_network", "wordy", wordy),
        of("networking_network", "gone", "1234"),
        of("networking_subnet", "s", subnet),
        of("networking_router_interface", "i", port, router_id=router, subnet_id=subnet),
        of("networking_secgroup", "whole", whole),
        of("networking_secgroup", "mixed", mixed),
        rule(whole, 1),
        rule(mixed, 2),
        rule(mixed, 3, remote_ip_prefix="198.51.100.7/32"),
        of("vpnaas_site_connection", "v", "5678", psk="hunter22"),
    )

    assert kinds == {
        "networks": {"m/n-0": {"name": "lan", "adopt": True}},
        "subnets": {
            "s": {"network": "m/n-0", "cidr": "10.1.0.0/24", "ignore": ["name"], "adopt": subnet}
        },
        "router_interfaces": {"i": {"router": "somebody-elses", "subnet": "s", "adopt": True}},
        "security_groups": {
            "whole": {"name": "a", "ingress": [{"protocol": "tcp", "port": 1}], "adopt": True},
            "mixed": {"name": "b", "adopt": True},
        },
        "security_group_rules": {
            "port2": {"protocol": "tcp", "port": 2, "security_group": "mixed", "adopt": True}
        },
    }
    assert "hunter22" not in json.dumps(result) and "198.51" not in json.dumps(result)
    assert reasons["networks.m/n-0.description"] == "it holds a secret"
    left = {
        "openstack_networking_secgroup_rule_v2.port3": "it holds a secret",
        "openstack_networking_network_v2.wordy": "no room for the ownership mark",
        "openstack_networking_network_v2.gone": "it was not found in cloud",
        "openstack_vpnaas_site_connection_v2.v": "trueup has no kind for it",
    }
    for address, reason in left.items():
        assert reason in reasons[address] and address not in result["let_go"]
    assert len(result["taken"]) == 7 and all(each in result["let_go"] for each in result["taken"])
    check_it_only_adopts(work, member)
    assert member.one("networks", "not-in-the-state")["description"] == ""


def test_an_admins_state_brings_global_objects_and_those_of_other_projects(admin, work):
    name = f"{admin.name}-new"
    project = admin.create("projects", name=name, domain_id="default")["id"]
    user = admin.create("users", name=name, domain_id="default", password="hunter22")["id"]
    role = admin.one("roles", "member")["id"]
    admin.call("identity", "PUT", f"/projects/{project}/users/{user}/roles/{role}")
    private = {"os-flavor-access:is_public": False}
    flavor = admin.create("flavors", name=name, vcpus=1, ram=64, disk=1, **private)["id"]
    admin.act("flavors", flavor, addTenantAccess={"tenant": project})
    admin.call("network", "PUT", f"/quotas/{project}", {"quota": {"port": 7}})
    network = admin.create("networks", name="theirs", project_id=project)["id"]

    kinds, result, _ = imported(
        work,
        of("identity_project", "p", project),
        of("identity_user", "u", user, password="hunter22"),
        of("identity_role_assignment", "g", "", project_id=project, user_id=user, role_id=role),
        of("compute_flavor", "f", flavor),
        of("compute_flavor_access", "a", "", flavor_id=flavor, tenant_id=project),
        of("networking_quota", "q", project, project_id=project),
        of("networking_network", "n", network, tenant_id=project),
    )

    assert len(result["taken"]) == 7
    grant = {"role": "member", "user": "u", "project": "p", "adopt": True}
    assert kinds["role_assignments"] == {"g": grant}
    assert (kinds["flavors"]["f"]["projects"], kinds["networks"]["n"]["project"]) == (["p"], "p")
    quota = kinds["quotas"]["q"]
    assert (quota.keys(), quota["network"]["port"]) == ({"project", "network", "adopt"}, 7)
    check_it_only_adopts(work, admin)
    work.destroy()
    assert admin.find("projects", name) is None
