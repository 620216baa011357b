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
