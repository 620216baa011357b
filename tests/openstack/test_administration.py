"""Tenants, quotas, and the parts of objects that others own."""

import time

import pytest

from tests.harness.tenant import Client

PASSWORD = "correct horse battery"


def onboarding(admin, operator=True, **quota):
    name, inside = f"{admin.name}-new", {"project": "new"}
    grants = {"staff": {"group": "staff", "role": "member", **inside}}
    if operator:
        grants["operator"] = {"user": admin.name, "role": "member", **inside}
    server = {"image": "cirros", "flavor": "m1.tiny", "networks": ["net"], "volumes": ["data"]}
    return {
        "projects": {"new": {"name": name}},
        "users": {"ann": {"name": name, "password": "${env.ANNS_PASSWORD}"}},
        "groups": {"staff": {"name": name, "users": ["ann"]}},
        "role_assignments": grants,
        "quotas": {"new": {"compute": {"instances": 1}, "network": {"router": 0}} | quota | inside},
        "networks": {"net": inside},
        "subnets": {"net": {"network": "net", "cidr": "10.0.0.0/24"}},
        "volumes": {"data": {"size": 1} | inside},
        "servers": {"vm": server | inside},
    }


def test_one_stack_onboards_a_tenant_and_never_shows_its_password(sandbox, admin, work):
    name = f"{admin.name}-new"
    work.env["ANNS_PASSWORD"] = PASSWORD
    work.stack(**onboarding(admin, operator=False))
    assert f"user '{admin.name}' needs a role in project '{name}'" in work.refused(command="plan")
    work.stack(**onboarding(admin, compute={"instances": 0}))
    assert "adds 1 to the 0 in use, and the limit is 0" in work.refused(command="plan")

    work.stack(**onboarding(admin))
    said = [work.run("plan", work.file, "--out", "saved.plan", "--json")]
    said.append(work.run("apply", "saved.plan", "--yes", "-v"))
    ann = Client(sandbox, {"username": name, "project_name": name, "password": PASSWORD})
    assert ann.census() == dict.fromkeys(("servers", "volumes", "ports", "subnets", "networks"), 1)
    limits = admin.call("network", "GET", f"/quotas/{ann.project}")
    assert (limits["router"], limits["network"]) == (0, 100)
    assert admin.census() == {} and work.plan() == {}

    work.env["ANNS_PASSWORD"] = PASSWORD + " staple"
    said += [work.run("apply", work.file, "--yes"), work.run("show", work.file, "--json")]
    time.sleep(1)  # Keystone also revokes the tokens that it issues in the second of the change
    ann = Client(sandbox, ann.auth | {"password": PASSWORD + " staple"})
    kept = [file.read_bytes() for file in work.folder.rglob("*") if file.is_file()]
    assert not any(PASSWORD in result.out + result.err for result in said)
    assert not any(PASSWORD.encode() in content for content in kept)

    foreign = ann.create("networks", name="hers")["id"]
    assert "the network 'hers'" in work.refused("--allow-data-loss", command="destroy")
    ann.delete("networks", foreign)
    work.destroy()
    assert not any(admin.find(kind, name) for kind in ("projects", "users", "groups"))
    assert admin.list("networks", project_id=ann.project) == []
    assert admin.list("security_groups", project_id=ann.project) == []
    assert admin.list("servers", all_tenants=1, project_id=ann.project) == []


def test_a_plan_over_quota_is_refused_with_the_figures_before_any_write(member, work, proxy):
    project = member.project
    member.admin.call("network", "PUT", f"/quotas/{project}", {"quota": {"network": 2}})
    member.create("networks", name="theirs")
    work.stack(
        networks={"a": {}, "b": {}},
        volumes={"big": {"size": 1001}},
        servers={"s${each.key}": {"for_each": 11, "image": "cirros", "flavor": "m1.tiny"}},
    )
    message = work.refused()
    for quota, figures in {
        "network quota 'network'": "adds 2 to the 1 in use, and the limit is 2",
        "volume quota 'gigabytes'": "adds 1001 to the 0 in use, and the limit is 1000",
        "compute quota 'instances'": "adds 11 to the 0 in use, and the limit is 10",
    }.items():
        assert f"over the {quota} of project {member.name}: the plan {figures}" in message
    assert proxy.writes == []


def test_aggregate_metadata_owns_one_key_and_outlives_its_aggregate(admin, work):
    key = {"aggregate": admin.name, "key": "tier", "value": "gold"}
    work.stack(aggregate_metadata={"tier": key})
    assert f"aggregate '{admin.name}' is not in this stack or in" in work.refused(status=2)

    id = admin.create("aggregates", name=admin.name)["id"]
    admin.act("aggregates", id, set_metadata={"metadata": {"theirs": "1"}})
    work.apply()
    assert admin.one("aggregates", admin.name)["metadata"] == {"theirs": "1", "tier": "gold"}
    work.destroy()
    assert admin.one("aggregates", admin.name)["metadata"] == {"theirs": "1"}

    work.apply()
    admin.delete("aggregates", id)
    assert work.destroy() == {}


@pytest.mark.parametrize("action", ["access_as_shared", "access_as_external"])
def test_a_member_shares_a_network_with_a_project_that_it_cannot_list(member, work, action):
    policy = {"object": "net", "target_project": member.admin.project, "action": action}
    work.stack(networks={"net": {}}, rbac_policies={"share": policy})
    work.apply()
    (made,) = member.list("rbac_policies")
    assert (made["action"], made["target_tenant"]) == (action, member.admin.project)
    assert work.plan() == {}
    work.destroy()
    assert member.census() == {}
