"""A secret stays hidden wherever it has got to in the cloud, and whatever the file says by now."""


def test_a_value_is_hidden_in_an_export_and_once_its_entry_has_gone(member, work):
    metadata = {"a": "${key_secrets.a.value}", "b": "${ec2_credentials.b.secret}", "c": "plain"}
    work.stack(
        key_secrets={"a": {"generate": 24}},
        ec2_credentials={"b": {}},
        object_containers={"box": {"metadata": metadata}},
        networks={"net": {"description": "is ${key_secrets.a.value}"}},
    )
    work.apply()
    values = [member.payload("a").decode(), member.credentials("ec2")[0]["secret"]]

    export = work.run("export", "--stack", "test")
    work.write(work.file, export.out)
    assert work.plan() == {}
    work.stack(object_containers={"box": {"metadata": {}}}, networks={"net": {"description": ""}})
    plan = work.run("plan", work.file)

    said = export.out + export.err + plan.out + plan.err
    assert [value for value in values if value in said] == []
    assert "metadata.a: (sensitive) -> none" in plan.out
    assert "object_containers.box.metadata.a: it holds a secret" in export.err
    assert "networks.net.description: it holds a secret" in export.err


def test_an_export_leaves_out_the_value_of_a_secret_that_is_not_its_own(member, work):
    work.stack("vault", key_secrets={"a": {"generate": 24}})
    work.apply()
    value = member.payload("a").decode()
    member.create("networks", name="net", description=f"is {value}")

    export = work.run("export")

    assert value not in export.out + export.err
    assert "networks.net.description: it holds a secret" in export.err


def test_a_containers_key_for_temporary_urls_is_a_secret(member, work, proxy):
    member.swift("PUT", "box", headers={"X-Container-Meta-Temp-URL-Key": "signs-everything"})
    said = [export := work.run("export", "--stack", "test")]
    assert "object_containers.box.temp_url_key: it may be secret" in export.err
    work.write(work.file, export.out)
    said += [work.run("apply", work.file, "--yes"), work.run("show", work.file, "--json")]
    said.append(work.run("plan", work.file, "--replace", "object_containers.box"))
    assert "cannot keep temp_url_key" in said[-1].out
    assert member.swift("HEAD", "box").headers["X-Container-Meta-Temp-URL-Key"]

    work.stack(object_containers={"box": {"temp_url_key": "signs-from-now"}})
    said.append(work.run("apply", work.file, "--yes"))

    assert member.swift("HEAD", "box").headers["X-Container-Meta-Temp-URL-Key"] == "signs-from-now"
    assert not any("signs-" in result.out + result.err for result in said)
    assert not any(b"signs-" in request.body for request in proxy.record_writes)


def test_a_value_is_hidden_in_a_txt_record_that_splits_it(member, work):
    def stack(text):
        work.stack(
            key_secrets={"a": {"value": 'Start "é" ' + "x7" * 150}},
            dns_zones={"z": {"name": f"{member.name}.example", "email": "a@b.example"}},
            dns_records={"t": {"zone": "z", "type": "TXT", "values": [text]}},
        )

    stack("${key_secrets.a.value}")
    said = [work.run("apply", work.file, "--yes"), work.run("show", work.file, "--json")]
    said.append(work.run("export", "--stack", "test", status=None))
    stack("plain")
    said.append(work.run("plan", work.file))

    (stored,) = member.recordsets()[0]["records"]
    assert '" "' in stored and "x7x7" in stored
    assert "(sensitive)" in said[-1].out
    assert not any("x7x7" in result.out + result.err for result in said)


def test_a_replacement_drops_an_acl_only_with_consent(member, work):
    def stack(name):
        box = {"name": name, "secret_refs": [{"name": "a", "secret": "a"}]}
        work.stack(key_secrets={"a": {"generate": 24}}, key_containers={"box": box})

    stack("box")
    work.apply()
    for kind, name in (("secrets", "a"), ("containers", "box")):
        path = f"/{kind}/{member.one(f'key_{kind}', name)['id']}/acl"
        member.call("key-manager", "PUT", path, {"read": {"project-access": False}})

    stack("renamed")
    assert "data would be lost in key_containers.box" in work.refused()
    changes = work.changes("--replace", "key_secrets.a")
    for address in ("key_secrets.a", "key_containers.box"):
        assert "cannot keep acl.project-access" in changes[address]["reason"]
