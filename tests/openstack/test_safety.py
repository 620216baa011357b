"""What is not the stack's is not touched, and nothing is lost by surprise."""

import json

from tests.harness.workspace import Workspace
from tests.openstack.scenes import logs_in

SERVER = {"image": "cirros", "flavor": "m1.tiny"}


def test_without_the_database_the_plan_is_just_the_deletion_that_the_file_asks_for(member, work):
    work.stack(networks={"net": {}}, servers={"a": SERVER, "b": SERVER})
    work.apply()
    work.lose_database()
    work.stack(networks={"net": {}}, servers={"a": SERVER})
    assert work.plan() == {"servers.b": "delete"}

    assert "data would be lost in servers.b" in work.refused()
    assert "servers.b" in work.refused("--allow-loss-of", "servers.a")
    assert member.names("servers") == ["a", "b"]
    work.apply("--allow-loss-of", "servers.b")
    assert member.names("servers") == ["a"]


def test_a_foreign_network_of_the_same_name_is_never_changed_or_deleted(member, work):
    foreign = member.create("networks", name="net", mtu=1300)["id"]
    before = member.list("networks", id=foreign)
    work.stack(networks={"net": {"mtu": 1400}})
    assert work.apply() == {"networks.net": "create"}
    work.lose_database()
    assert work.destroy() == {"networks.net": "delete"}
    assert member.list("networks") == before


def test_an_object_of_another_stack_is_not_adopted(member, work):
    work.stack("first", networks={"net": {}})
    work.apply()
    work.stack("second", networks={"net": {"adopt": True}})
    assert "belongs to stack 'first', as networks.net" in work.refused()


def test_a_password_that_the_record_does_not_know_is_set(admin, work):
    name = f"{admin.name}-u"
    work.stack(users={"u": {"name": name}})
    work.apply()
    work.stack(users={"u": {"name": name, "password": "first password"}})
    assert work.apply() == {"users.u": "update"}
    assert logs_in(admin, name, "first password")

    admin.delete_records()
    work.stack(users={"u": {"name": name, "password": "second password"}})
    assert work.apply() == {"users.u": "update"}
    assert logs_in(admin, name, "second password")
    assert work.run("plan", work.file, "--check").err == ""


def test_a_field_that_is_required_at_creation_can_be_ignored_afterwards(member, work):
    work.stack(
        networks={"net": {}},
        subnets={"net": {"network": "net", "cidr": "10.0.0.0/24", "ignore": ["cidr"]}},
        ports={"p": {"subnet": "net", "ignore": ["subnet"]}},
    )
    work.apply()
    assert work.plan() == {}


def test_a_delete_that_a_foreign_object_stands_in_the_way_of_is_refused(member, work):
    work.stack(networks={"net": {}}, subnets={"net": {"network": "net", "cidr": "10.0.0.0/24"}})
    work.apply()
    port = member.create("ports", name="theirs", network_id=member.one("networks", "net")["id"])
    assert f"the port 'theirs' ({port['id']}) uses it" in work.refused(command="destroy")
    assert member.census() == {"networks": 1, "subnets": 1, "ports": 1}


def test_protect_outlasts_its_entry_and_the_database(member, work):
    work.stack(networks={"vital": {"protect": True}, "other": {}})
    work.apply()
    work.lose_database()
    work.stack(networks={"other": {}})
    assert "is protected" in work.refused()
    assert "is protected" in work.refused(command="destroy")
    work.stack(networks={"vital": {"protect": False}})
    work.apply()
    work.destroy()
    assert member.census() == {}


def test_a_rename_keeps_the_object_and_ignored_fields_keep_their_drift(member, work):
    work.stack(networks={"old": {"mtu": 1400, "description": "mine"}})
    work.apply()
    id = member.one("networks", "old")["id"]
    member.update("networks", id, mtu=1300)
    work.stack(networks={"new": {"was": "old", "mtu": 1400, "ignore": ["mtu"]}})
    assert work.apply() == {"networks.new": "update"}
    renamed = member.one("networks", "new")
    assert (renamed["id"], renamed["mtu"]) == (id, 1300)
    assert renamed["description"].startswith("mine [trueup/1 stack=test ")
    work.lose_database()
    assert work.plan() == {}


def test_of_two_objects_with_one_mark_the_recorded_one_stays(member, work):
    work.stack(networks={"net": {}})
    work.apply()
    first = member.one("networks", "net")
    member.create("networks", name="net", description=first["description"])
    assert work.apply("--allow-loss-of", "networks.net") == {"networks.net": "delete"}
    assert member.one("networks", "net")["id"] == first["id"]


def test_an_existing_object_gives_facts_and_is_never_written_to(member, work, proxy):
    member.create("networks", name="theirs", mtu=1300)
    ours = {"mtu": "${networks.theirs.mtu}"}
    work.stack(networks={"theirs": {"existing": True}, "ours": ours})
    assert work.apply() == {"networks.ours": "create"}
    assert member.one("networks", "ours")["mtu"] == 1300
    work.destroy()
    assert member.names("networks") == ["theirs"]
    assert [request.method for request in proxy.writes] == ["POST", "DELETE"]


def test_a_name_that_the_cloud_lacks_or_has_twice_is_an_input_error(member, work, proxy):
    ids = sorted(member.create("networks", name="twice")["id"] for _ in range(2))
    work.stack(ports={"a": {"network": "twice"}, "b": {"network": "pubic"}, "c": {"netwrk": "x"}})
    message = work.refused(status=2)
    assert f"stack.yaml:5:16: ports.a: more than one network matches 'twice': {ids[0]}, " in message
    assert "stack.yaml:7:16: ports.b: network 'pubic' is not in this stack or in cloud" in message
    assert "Did you mean 'public'?" in message and "Did you mean 'network'?" in message
    assert proxy.writes == []


def test_nothing_is_applied_without_a_terminal_or_yes(member, work):
    work.stack(networks={"net": {}})
    assert "Pass --yes" in work.run("apply", work.file, status=1).err
    assert member.census() == {}


def test_a_target_brings_what_it_needs_and_nothing_else(member, work):
    work.stack(networks={"a": {}, "b": {}}, ports={"a": {"network": "a"}})
    assert work.apply("--target", "ports.a").keys() == {"networks.a", "ports.a"}
    assert member.names("networks") == ["a"]
    work.destroy("--target", "networks.a")
    assert member.census() == {}


def test_a_saved_plan_applies_until_what_it_touches_has_changed(member, work):
    work.stack(networks={"a": {"mtu": 1400}, "b": {"mtu": 1400}})
    work.run("plan", work.file, "--out", "first.plan")
    work.stack(networks={"edited-since": {}})
    work.run("apply", "first.plan", "--yes")
    assert member.names("networks") == ["a", "b"]
    assert "is out of date" in work.run("apply", "first.plan", "--yes", status=1).err

    work.stack(networks={"a": {"mtu": 1300}, "b": {"mtu": 1400}})
    work.run("plan", work.file, "--out", "second.plan")
    member.update("networks", member.one("networks", "a")["id"], mtu=1350)
    assert "networks.a changed since" in work.run("apply", "second.plan", "--yes", status=1).err

    work.run("plan", work.file, "--out", "third.plan")
    member.update("networks", member.one("networks", "b")["id"], mtu=1350)
    work.run("apply", "third.plan", "--yes")
    assert [member.one("networks", name)["mtu"] for name in "ab"] == [1300, 1350]


def test_a_saved_plan_of_version_1_still_applies(member, work):
    work.stack(networks={"net": {}})
    work.run("plan", work.file, "--out", "fresh.plan")
    fresh = json.loads((work.folder / "fresh.plan").read_text())
    entry = {"block": "openstack", "kind": "networks", "key": "net", "fields": {}, "options": {}}
    stack = {"name": "test", "blocks": {"openstack": {}}, "outputs": {}, "left_out": []}
    stack |= {"secrets": [], "entries": [entry | {"member": None, "position": None}]}
    source = {"file": "gone/stack.yaml", "vars": [], "var_files": [], "sandbox": False}
    where = {name: fresh[name] for name in ("targets", "changes")}
    work.write("old.plan", json.dumps({"trueup_plan": 1, **source, **where, "stack": stack}))
    work.run("apply", "old.plan", "--yes")
    assert member.names("networks") == ["net"]


def test_a_stack_stays_in_its_project_unless_a_second_copy_is_asked_for(admin, member, work):
    work.stack(networks={"net": {}})
    work.apply()
    work.run("plan", work.file, "--out", "admin.plan")
    work.env["OS_CLOUD"] = "member"
    assert "pass --new-target" in work.refused()
    assert "was made for" in work.run("apply", "admin.plan", "--yes", status=1).err
    assert member.census() == {}
    work.apply("--new-target")
    assert admin.names("networks") == member.names("networks") == ["net"]


def test_facts_flow_between_clouds_and_a_block_that_leaves_is_cleared(admin, member, tmp_path):
    work = Workspace(tmp_path, west=admin.cloud, east=member.cloud)
    west = {"stack": "two", "openstack": {"networks": {"net": {"mtu": 1234}}}}
    east = {"cloud": "east", "networks": {"net": {"mtu": "${networks.net.mtu}"}}}
    work.write(work.file, west | {"openstack.east": east})
    assert work.apply().keys() == {"networks.net", "east.networks.net"}
    assert member.one("networks", "net")["mtu"] == 1234
    work.write(work.file, west)
    assert work.apply() == {"east.networks.net": "delete"}
    assert (admin.names("networks"), member.names("networks")) == (["net"], [])
