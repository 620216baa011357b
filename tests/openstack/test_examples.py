"""The published examples, from the first plan to the last delete."""

import pytest


def test_web_is_one_stack_in_yaml_and_in_python_and_its_drift_is_repaired(member, work):
    work.example("web.yaml")
    assert len(work.apply()) == 10
    rules = member.one("security_groups", "web")["security_group_rules"]
    assert sum(rule["direction"] == "ingress" for rule in rules) == 3
    port = member.one("ports", "web-a-eth0")
    assert port["device_id"] == member.settled("web-a")["id"]
    (public,) = member.list("floating_ips", port_id=port["id"])
    assert work.show()["outputs"] == {"url": f"https://{public['floating_ip_address']}/"}

    work.example("web.py")
    assert work.plan() == {}

    group = member.one("security_groups", "web")["id"]
    rule = {"security_group_id": group, "direction": "ingress", "protocol": "udp"}
    member.call("network", "POST", "/security-group-rules", {"security_group_rule": rule})
    member.update("ports", port["id"], security_groups=[])
    member.delete("servers", member.one("servers", "web-b")["id"])
    assert work.run("plan", work.file, "--check", status=3)
    assert work.apply() == {
        "security_groups.web": "update",
        "ports.web-a-eth0": "update",
        "servers.web-b": "create",
    }
    repaired = member.one("security_groups", "web")["security_group_rules"]
    assert {rule["id"] for rule in repaired} == {rule["id"] for rule in rules}
    assert member.one("ports", "web-a-eth0")["security_groups"] == [group]
    assert member.one("ports", "web-b-eth0")["device_id"] == member.settled("web-b")["id"]

    work.example("web.yaml")
    work.run("plan", work.file, "--check")
    work.destroy()
    assert member.census() == {}


@pytest.mark.campaign
def test_telco_is_resized_in_place_and_destroyed_with_nothing_left(admin, work):
    work.example("telco.yaml")
    try:
        work.apply()
        before, parent = admin.settled("vrouter"), admin.one("ports", "parent")
        assert admin.one("ports", "cust-red")["mac_address"] == parent["mac_address"]
        subports = admin.one("trunks", "vrouter")["sub_ports"]
        assert sorted(each["segmentation_id"] for each in subports) == [101, 102]
        assert admin.one("volumes", "logs")["attachments"][0]["server_id"] == before["id"]
        assert work.plan() == {}

        changed = work.apply("--var", "ram=2048")
        assert changed == {"flavors.vrouter": "replace", "servers.vrouter": "update"}
        after = admin.settled("vrouter")
        assert (after["id"], after["flavor"]["ram"]) == (before["id"], 2048)
        assert work.plan("--var", "ram=2048") == {}
    finally:
        work.destroy()
    assert admin.census() == {}
    assert not (admin.find("flavors", "vrouter") or admin.find("aggregates", "edge"))
