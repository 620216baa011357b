"""Two people who share nothing but the file and the cloud."""

import pytest

from tests.harness.proxy import Reply
from tests.harness.records import PART, content_of, edit_record, packed
from tests.harness.tenant import Client
from tests.openstack.samples.ground import KEYS
from tests.openstack.scenes import SERVER, logs_in

NETWORK = {"networks": {"net": {}}}


def ingress_of(api, group):
    rules = api.one("security_groups", group)["security_group_rules"]
    return {
        (r["port_range_min"], r["remote_ip_prefix"]) for r in rules if r["direction"] == "ingress"
    }


def test_what_leaves_the_file_is_removed_from_any_folder(admin, work):
    name = f"{admin.name}-own"
    admin.create("security_groups", name="theirs")
    rule = {"security_group": "theirs", "protocol": "tcp"}
    staying = {"projects": {name: {}}, "networks": {key: {} for key in "abcd"}}
    work.stack(
        **staying,
        users={name: {"password": "first password"}},
        role_assignments={"boss": {"user": name, "project": name, "role": "admin"}},
        security_group_rules={"ssh": rule | {"port": 22}, "web": rule | {"port": 80}},
        keypairs={"k": {"public_key": KEYS[0]}},
        quotas={"q": {"project": name, "network": {"port": 7}}},
        volumes={"v": {"size": 1, "metadata": {"stays": "1", "goes": "2"}}},
    )
    work.apply()
    project = admin.one("projects", name)["id"]
    runner = work.elsewhere()
    assert runner.run("plan", runner.file, "--check").err == ""

    runner.stack(
        **staying,
        users={name: {"password": "second password"}},
        security_group_rules={"web": rule | {"port": 80, "remote": "10.0.0.0/8"}},
        volumes={"v": {"size": 1, "metadata": {"stays": "1"}}},
    )
    runner.apply()
    grants = admin.request("identity", "GET", f"/role_assignments?scope.project.id={project}")
    assert grants.json()["role_assignments"] == []
    assert ingress_of(admin, "theirs") == {(80, "10.0.0.0/8")}
    assert admin.list("keypairs") == []
    assert admin.call("network", "GET", f"/quotas/{project}")["port"] != 7
    assert admin.one("volumes", "v")["metadata"] == {"stays": "1"}
    assert logs_in(admin, name, "second password") and not logs_in(admin, name, "first password")
    assert runner.elsewhere().plan() == {}
    assert "password" not in str(content_of(*admin.records())).replace("'password'", "")


@pytest.mark.parametrize("command", ["apply", "destroy"])
def test_an_object_in_a_project_that_the_file_no_longer_names_is_deleted(
    admin, member, work, command
):
    work.stack(networks={"net": {}, "away": {"project": member.name}})
    work.apply()
    runner = work.elsewhere()
    runner.stack(**NETWORK)
    getattr(runner, command)()
    assert member.names("networks") == []


def test_a_volume_whose_description_was_edited_gets_its_mark_back(member, work):
    volumes = {"data": {"size": 1, "protect": True}, "logs": {"size": 1}}
    work.stack(volumes=volumes, servers={"vm": SERVER | {"volumes": ["data"]}})
    work.apply()
    before = member.one("volumes", "data")
    for text in ("The database", member.one("volumes", "logs")["description"]):
        member.update("volumes", before["id"], description=text)
        assert work.elsewhere().apply() == {"volumes.data": "update"}
        after = member.one("volumes", "data")
        assert (after["id"], after["attachments"]) == (before["id"], before["attachments"])
        assert after["description"].endswith("address=volumes.data protect]")

    member.update(
        "volumes", before["id"], description="[trueup/1 stack=x home=y address=volumes.z]"
    )
    assert "now bears the mark of stack 'x'" in work.elsewhere().refused()


def test_a_deleted_record_is_rebuilt_from_the_marks_of_every_kind(member, work):
    work.stack(**NETWORK, images={"i": {"file": "i.raw"}}, security_groups={"g": {}})
    work.write("i.raw", "x" * 512)
    work.apply()
    member.delete_records()
    runner = work.elsewhere()
    runner.stack(**NETWORK, images={"i": {"file": "i.raw"}})
    assert "rebuilds it from the marks" in runner.run("plan", runner.file).err
    assert member.records() == []
    assert runner.apply() == {"security_groups.g": "delete"}
    objects = content_of(*member.records())["objects"]["openstack"]
    assert {each["id"] for each in objects} == {
        member.one("networks", "net")["id"],
        member.one("images", "i")["id"],
    }


def test_a_plan_and_an_idle_apply_write_nothing_and_destroy_removes_the_record_last(
    member, work, proxy
):
    work.stack(**NETWORK)
    work.plan()
    assert proxy.record_writes == []
    work.apply()
    proxy.requests.clear()
    assert work.elsewhere().apply() == {}
    assert [r.path for r in proxy.requests if r.writes or "/images" in r.path] == ["/v2/images"]
    work.destroy()
    assert [request for request in proxy.requests if request.writes][-1].is_for_record
    assert (member.records(), member.census()) == ([], {})


def test_intents_are_saved_in_batches(member, work, proxy):
    member.create("security_groups", name="theirs")
    rule = {"for_each": 20, "security_group": "theirs", "protocol": "tcp", "port": "80${each.key}"}
    work.stack(
        address_groups={"a${each.key}": {"for_each": 20}},
        keypairs={"k${each.key}": {"for_each": 20, "public_key": KEYS[0]}},
        security_group_rules={"r${each.key}": rule},
    )
    work.apply()
    saves = [request for request in proxy.record_writes if PART.encode() in request.body]
    assert len(proxy.writes) >= 41 and len(saves) <= 8


def test_a_plan_says_who_applied_last_from_where_and_which_vars_differ(member, work):
    stack = {"vars": {"mtu": 1400, "word": "hush-hush"}, "stack": "test"}
    work.write(work.file, stack | {"openstack": {"networks": {"net": {"mtu": "${var.mtu}"}}}})
    work.env["TRUEUP_ACTOR"] = "alice"
    work.apply("--var", "mtu=1300")
    text = work.elsewhere().run("plan", work.file).out
    assert "Last applied by alice on " in text and f"from {work.folder / work.file}\n" in text
    assert "Vars that differ from then: mtu\n" in text
    assert "Vars that differ" not in work.run("plan", work.file, "--var", "mtu=1300").out
    assert "hush-hush" not in str(content_of(*member.records()))


def test_a_reader_can_plan_and_cannot_apply(member, work, sandbox):
    work.stack(**NETWORK, keypairs={"k": {"public_key": KEYS[0]}})
    work.apply()
    roles = {role["name"]: role["id"] for role in member.admin.list("roles")}
    grants = f"/projects/{member.project}/users/{member.user}/roles"
    member.admin.call("identity", "PUT", f"{grants}/{roles['reader']}")
    member.admin.call("identity", "DELETE", f"{grants}/{roles['member']}")
    try:
        assert work.plan() == {}
        work.stack(networks={"net": {}, "more": {}}, keypairs={"k": {"public_key": KEYS[0]}})
        assert "cannot write the stack's record" in work.refused()
    finally:
        member.admin.call("identity", "PUT", f"{grants}/{roles['member']}")
        member.login()


@pytest.fixture
def colleague(member, work, sandbox):
    """Another member's client and folder."""
    login = {"username": f"{member.name}-bob", "password": "bob's password"}
    user = member.admin.create("users", name=login["username"], password=login["password"])["id"]
    role = member.admin.one("roles", "member")["id"]
    member.admin.call("identity", "PUT", f"/projects/{member.project}/users/{user}/roles/{role}")
    cloud, folder = member.cloud | {"auth": member.cloud["auth"] | login}, work.elsewhere()
    clouds = folder.write("clouds.yaml", {"clouds": {"member": cloud}})
    folder.env["OS_CLIENT_CONFIG_FILE"] = str(clouds)
    return Client(sandbox, cloud["auth"]), folder


def test_a_colleague_gets_a_keypair_only_to_make_a_server(member, work, colleague):
    (bob, bobs), keypairs = colleague, {"k": {"public_key": KEYS[0]}}
    server = SERVER | {"keypair": "k"}
    for each in (work, bobs):
        each.stack(keypairs=keypairs, servers={"a": server})
    work.apply()
    bobs.run("plan", bobs.file, "--check")
    assert (bobs.apply(), bob.names("keypairs")) == ({}, [])
    bobs.stack(keypairs=keypairs, servers={"a": server, "b": server})
    assert bobs.apply() == {"keypairs.k": "create", "servers.b": "create"}
    assert member.one("servers", "b")["key_name"] == "k"


def test_a_colleagues_keypair_of_the_same_name_is_not_the_stacks(member, work, colleague):
    work.stack(**NETWORK, keypairs={"k": {"public_key": KEYS[0]}})
    work.apply()
    bob, bobs = colleague
    bob.create("keypairs", name="k", public_key=KEYS[1])
    bobs.stack(**NETWORK)
    assert "left for that user's next run" in bobs.run("apply", bobs.file, "--yes").err
    assert bob.names("keypairs") == member.names("keypairs") == ["k"]
    work.stack(**NETWORK)
    work.apply()
    assert (bob.names("keypairs"), member.names("keypairs")) == (["k"], [])


def test_where_no_record_can_be_stored_only_a_named_database_will_do(
    member, work, proxy, database_url
):
    proxy.rule = lambda request: Reply(403) if request.matches("POST", "/images") else None
    work.stack(**NETWORK, keypairs={"k": {"public_key": KEYS[0]}})
    assert "lets this user store no record" in work.refused()
    assert proxy.writes == []
    shared = ("--db", database_url)
    rivals = []

    def rival_comes(request):
        rival = work.elsewhere(same_machine=True).spawn("apply", work.file, "--yes", *shared)
        rivals.append(rival.communicate()[1])

    proxy.once("POST", "/networks", rival_comes)
    work.apply(*shared)
    assert "is in use by another run" in rivals[0]

    runner = work.elsewhere()
    runner.stack(**NETWORK, keypairs={"other": {"public_key": KEYS[1]}})
    assert runner.apply(*shared) == {"keypairs.k": "delete", "keypairs.other": "create"}
    assert (member.names("keypairs"), member.names("networks")) == (["other"], ["net"])

    runner = work.elsewhere()
    runner.stack(**NETWORK)
    proxy.rule = lambda request: None
    assert runner.apply(*shared) == {"keypairs.other": "delete"}
    assert member.list("keypairs") == [] and len(member.records()) == 1


def test_only_an_image_that_the_home_owns_is_a_record(admin, member, work):
    work.stack(**NETWORK)
    work.apply()
    (image,) = admin.records()
    admin.delete_records()
    forged = {key: value for key, value in image.items() if key.startswith("trueup_")}
    member.create("images", os_hidden=True, tags=image["tags"], **forged | {PART: "nonsense"})
    assert "rebuilds it" in work.run("plan", work.file, "--check").err


def test_an_edited_record_alone_causes_no_write_outside_the_home(admin, member, work, proxy):
    member.create("networks", name="theirs")
    victim = member.one("networks", "theirs")
    stack = {"networks": {"net": {}, "away": {"project": member.name, "mtu": 1300}}}
    work.stack(**NETWORK)
    work.apply()
    forged = [
        {
            "address": "networks.away",
            "kind": "networks",
            "id": victim["id"],
            "place": member.project,
        },
        {"address": "users.u", "kind": "users", "id": member.user},
        {
            "address": "role_assignments.r",
            "kind": "role_assignments",
            "id": f"/users/{member.user}",
        },
    ]
    edit_record(admin, lambda content: content["objects"]["openstack"].extend(forged))
    proxy.requests.clear()
    work.stack(**stack)
    assert f"set `adopt: {victim['id']}`" in work.refused("--allow-data-loss")
    work.stack(**NETWORK)
    assert work.apply("--allow-data-loss") == {"networks.away": "forget", "users.u": "forget"}
    assert proxy.writes == [] and member.list("networks") == [victim]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("nonsense", "not in a record's format"),
        (packed({"version": 2}), "version 2, from a newer trueup"),
        (
            packed({"version": 1, "stack": "test", "objects": {"openstack": [7]}}),
            "objects.openstack.0",
        ),
    ],
    ids=["garbage", "newer", "wrong types"],
)
def test_a_record_that_cannot_be_read_is_named(member, work, text, words):
    work.stack(**NETWORK)
    work.apply()
    (image,) = member.records()
    member.update("images", image["id"], **{PART: text})
    message = work.refused()
    assert words in message and f"the hidden image {image['id']}" in message


def test_export_and_image_look_ups_pass_over_records(member, work):
    work.stack(**NETWORK)
    work.apply()
    (image,) = member.records()
    assert image["id"] not in (done := work.run("export", "--stack", "test")).out + done.err
    work.stack(**NETWORK, images={"i": {"existing": image["id"]}})
    assert "is not in this stack or in" in work.refused(status=2)


def test_a_plan_makes_no_database_and_opens_none_that_has_no_ledger(member, work):
    work.stack(security_groups={"web": {"ingress": [{"protocol": "tcp", "port": 22}]}})
    assert work.plan() == {"security_groups.web": "create"}
    assert not (work.folder / ".trueup").exists()

    work.apply()
    work.env["PYTHONPROFILEIMPORTTIME"] = "1"
    output, imports = work.spawn("plan", work.file).communicate()
    assert "No changes" in output
    assert "keystoneauth1" in imports
    assert "sqlalchemy" not in imports

    (work.folder / ".trueup/trueup.db").write_text("no database at all " * 100)
    assert "cannot use the database" in work.refused(command="plan")
