"""What is somebody else's stays, and a write that cannot succeed is refused before any other."""

from dataclasses import replace


def test_a_container_of_the_same_name_is_never_taken_or_emptied(member, work, proxy):
    member.swift("PUT", "theirs")
    work.stack(object_containers={"theirs": {}})
    assert "the name 'theirs' is taken" in work.refused()

    def they_are_faster(request):
        member.swift("PUT", "late")
        return request.forward()

    work.stack(object_containers={"late": {}, "own": {}})
    proxy.rule = lambda r: they_are_faster(r) if r.writes and r.is_for_record else None
    assert "somebody else has made the container 'late'" in work.refused()
    assert "X-Container-Meta-Trueup" not in member.swift("HEAD", "late").headers

    work.stack(object_containers={"own": {}})
    proxy.rule = lambda r: (
        r.writes and r.is_for_record and member.swift("PUT", "own", "new", data=b"1"),
        None,
    )[1]
    assert "put into it since the plan" in work.refused(command="destroy")
    assert "data would be lost" in work.refused(command="destroy")
    assert member.swift("GET", "own", "new").content == b"1"


def test_an_adopted_object_is_not_deleted_without_consent(member, work):
    member.swift("PUT", "box")
    member.swift("PUT", "box", "dump", data=b"the only copy")
    box = {"box": {"adopt": True}}
    work.stack(object_containers=box, objects={"dump": {"container": "box", "adopt": True}})
    work.apply()
    work.stack(object_containers=box)
    assert "data would be lost" in work.refused()
    assert member.swift("GET", "box", "dump").content == b"the only copy"


def test_new_content_keeps_an_objects_other_headers(member, work):
    def stack(content):
        objects = {"page": {"container": "box", "content": content}}
        work.stack(object_containers={"box": {}}, objects=objects)

    stack("one")
    work.apply()
    theirs = {"X-Object-Meta-Owner": "ops", "Content-Disposition": "inline"}
    theirs["X-Delete-At"] = "4102444800"
    member.swift("POST", "box", "page", headers=theirs).raise_for_status()
    stack("two")
    assert work.apply() == {"objects.page": "update"}
    reply = member.swift("GET", "box", "page")
    assert (reply.content, {key: reply.headers.get(key) for key in theirs}) == (b"two", theirs)


def test_a_secret_of_the_same_name_is_neither_used_nor_read(member, work, proxy):
    body = {"name": "key", "payload": "theirs", "payload_content_type": "text/plain"}
    theirs = member.call("key-manager", "POST", "/secrets", body).rpartition("/")[2]
    work.stack(key_secrets={"key": {"generate": 20}})
    assert work.apply() == {"key_secrets.key": "create"}
    work.destroy()
    assert member.payload("key") == b"theirs"
    assert proxy.count("GET", f"{theirs}/payload") == 0


def test_uploads_are_added_up_against_their_containers_quotas(member, work):
    def stack(**contents):
        objects = {key: {"container": "box", "content": text} for key, text in contents.items()}
        box = {"quota_bytes": 10, "quota_count": 2}
        work.stack(object_containers={"box": box}, objects=objects)

    stack(a="1234", b="1234", c="123")
    message = work.refused()
    assert "quota 'bytes' of container box: the plan adds 11 to the 0 in use" in message
    assert "quota 'count' of container box: the plan adds 3" in message
    assert member.containers() == []
    stack(a="1234", b="1234")
    work.apply()
    stack(a="1234567", b="1234")
    assert "the plan adds 3 to the 8 in use, and the limit is 10" in work.refused()
    assert member.swift("GET", "box", "a").content == b"1234"


def test_uploads_are_added_up_against_the_accounts_quota(member, work, proxy):
    def with_quota(request):
        if request.matches("HEAD", member.project):
            reply = request.forward()
            return replace(reply, headers=reply.headers | {"X-Account-Quota-Bytes": "3"})
        return None

    proxy.rule = with_quota  # only a reseller may set one
    objects = {"a": {"container": "box", "content": "1234"}}
    work.stack(object_containers={"box": {}}, objects=objects)
    assert "quota 'bytes' of the account: the plan adds 4" in work.refused()


def test_each_services_quotas_are_added_up_before_the_first_write(member, work, proxy):
    admin, project = member.admin, member.project
    admin.call(
        "dns",
        "PATCH",
        f"/quotas/{project}",
        {"zones": 1, "zone_recordsets": 2},
        headers={"X-Auth-All-Projects": "true"},
    )
    admin.call("share", "PUT", f"/quota-sets/{project}", {"quota_set": {"gigabytes": 2}})
    admin.call(
        "key-manager", "PUT", f"/project-quotas/{project}", {"project_quotas": {"secrets": 1}}
    )
    work.stack(
        dns_zones={
            key: {"name": f"{key}.{member.name}.example", "email": "a@b.example"} for key in "ab"
        },
        dns_records={"www": {"zone": "a", "type": "A", "values": ["10.0.0.1"]}},
        shares={"a": {"protocol": "nfs", "size": 3}},
        key_secrets={key: {"generate": 8} for key in "ab"},
        application_credentials={"a": {"roles": ["admin"]}},
    )
    message = work.refused()
    for words in (
        "'zones'",
        "'zone_recordsets of a.",
        "'gigabytes'",
        "'secrets'",
        "not have 'admin'",
        "give a `secret`",
    ):
        assert words in message
    assert proxy.writes == []


def test_an_attached_volume_follows_the_replacement_of_its_server(member, work):
    def stack(version):
        work.stack(
            servers={"a": {"image": "cirros", "flavor": "m1.tiny", "user_data": version}},
            volumes={"a": {"size": 1}},
            volume_attachments={"a": {"server": "a", "volume": "a"}},
        )

    stack("one")
    work.apply()
    stack("two")
    assert work.apply("--allow-data-loss") == dict.fromkeys(
        ("servers.a", "volume_attachments.a"), "replace"
    )
    (attachment,) = member.one("volumes", "a")["attachments"]
    assert attachment["server_id"] == member.one("servers", "a")["id"]
    work.destroy()
    assert member.census() == {}
