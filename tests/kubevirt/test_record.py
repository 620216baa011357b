"""Two people who share nothing but the file and the cluster."""

import pytest

from tests.harness.proxy import Reply
from tests.harness.releases import EarlierWorkspace
from tests.kubevirt.kube import SMALL, Kube, is_for_record, manifest, uid, writes

KEY = {"key": {"data": {"a": "hunter22"}}}
NOTES = manifest("ConfigMap", data={"a": "1"})
WRITER = ("get", "list", "watch", "create", "patch", "delete")


@pytest.fixture
def away(cluster):
    """A namespace that is not the stack's home."""
    other = Kube(cluster)
    yield other
    other.purge()


@pytest.mark.parametrize("command", ["apply", "destroy"])
def test_what_leaves_the_file_is_removed_from_any_folder_and_namespace(kube, away, work, command):
    staying = {key: {} for key in "abc"}
    there = {"namespace": away.namespace}
    work.stack(secrets=staying | {"far": there}, manifests={"near": NOTES, "far": NOTES | there})
    work.apply()
    assert away.census() == {"secrets": ["far"], "configmaps": ["far"]}
    runner = work.elsewhere()
    runner.stack(secrets=staying)
    getattr(runner, command)()
    assert away.census() == {}
    assert kube.census() == ({"secrets": [*staying]} if command == "apply" else {})
    assert len(kube.records()) == (command == "apply")


def test_a_key_that_leaves_and_a_new_password_are_applied_from_any_folder(kube, work):
    work.stack(secrets={"key": {"data": {"a": "hunter22", "b": "x"}, "labels": {"goes": "1"}}})
    work.apply()
    runner = work.elsewhere()
    assert runner.run("plan", runner.file, "--check").err == ""
    runner.stack(secrets={"key": {"data": {"a": "new"}}})
    runner.apply()
    secret = kube.get("secrets", "key")
    assert secret["data"] == {"a": "bmV3"} and "goes" not in secret["metadata"]["labels"]
    assert runner.elsewhere().plan() == {}


def test_a_volume_whose_mark_was_lost_or_edited_gets_it_back(kube, work):
    volume = {"size": "1Gi", "wait": False}
    work.stack(data_volumes={"data": volume | {"protect": True}, "logs": volume})
    work.apply()
    before = kube.get("datavolumes", "data")
    pasted = kube.get("datavolumes", "logs")["metadata"]["annotations"]["trueup/mark"]

    def mark_as(text):
        kube.patch("datavolumes", "data", {"metadata": {"annotations": {"trueup/mark": text}}})

    for text in (None, pasted):
        mark_as(text)
        assert work.elsewhere().apply() == {"data_volumes.data": "update"}
        after = kube.get("datavolumes", "data")
        assert uid(after) == uid(before)
        assert after["metadata"]["annotations"]["trueup/mark"].endswith(".data protect]")

    mark_as("[trueup/1 stack=x home=y address=data_volumes.z]")
    assert "now bears the mark of stack 'x'" in work.elsewhere().refused()


def test_an_object_with_a_copy_of_our_annotations_is_left_for_good(kube, work):
    work.stack(secrets=KEY | {"other": {}})
    work.apply()
    ours = kube.get("secrets", "key")["metadata"]
    copied = {part: ours[part] for part in ("labels", "annotations")}
    bobs = kube.create("secrets", "Secret", "bobs", metadata=copied)
    assert f"'bobs' ({uid(bobs)}) bears a copy" in work.run("apply", work.file, "--yes").err
    kube.remove("secrets", "key")
    assert work.elsewhere().apply() == {"secrets.key": "create"}
    work.destroy()
    assert kube.items("secrets") == [{k: bobs[k] for k in ("metadata", "type")}]


def test_another_stacks_object_is_not_adopted(kube, work):
    work.stack("first", secrets=KEY)
    work.apply()
    before = kube.get("secrets", "key")
    work.stack("second", secrets={"key": KEY["key"] | {"adopt": True}})
    assert "stack 'first'" in work.refused()
    assert work.destroy() == {} and kube.get("secrets", "key") == before


def test_a_second_file_with_the_same_name_deletes_nothing_without_consent(kube, work):
    work.stack(secrets={"a": {}, "b": {}})
    work.env["TRUEUP_ACTOR"] = "alice"
    work.apply()
    other = work.elsewhere()
    other.stack(secrets={"c": {}})
    text = other.run("plan", other.file).out
    assert "Last applied by alice on " in text and f"from {work.folder / work.file}\n" in text
    assert "data would be lost in secrets.a, secrets.b" in other.refused()
    assert kube.census() == {"secrets": ["a", "b"]}
    other.apply("--allow-loss-of", "secrets.*")
    assert kube.census() == {"secrets": ["c"]}


def test_a_create_shows_its_fields_unless_it_is_to_be_brief(kube, work):
    service = manifest("Service", spec={"type": "NodePort", "ports": [{"port": 22}]})
    work.stack(virtual_machines={"app": SMALL}, manifests={"ssh": service}, secrets=KEY)
    full, brief = (work.run("plan", work.file, *more).out for more in ((), ("--brief",)))
    for words in ("NodePort", "1Gi", "registry.example/debian:12"):
        assert words in full and words not in brief
    assert "hunter22" not in full
    assert (kube.census(), kube.records()) == ({}, [])


def test_a_deleted_record_is_rebuilt_from_the_marks_of_every_type(kube, work):
    work.stack(secrets=KEY, manifests={"notes": NOTES})
    work.apply()
    kube.delete_records()
    runner = work.elsewhere()
    runner.stack(secrets=KEY)
    assert "rebuilds it from the marks" in runner.run("plan", runner.file).err
    assert runner.apply() == {"manifests.notes": "delete"}
    (recorded,) = kube.record()["objects"]["kubevirt"]
    assert recorded["id"] == uid(kube.get("secrets", "key"))
    assert kube.census() == {"secrets": ["key"]} and "hunter22" not in str(kube.record())


def test_the_record_costs_an_idle_apply_one_call_and_is_the_last_to_be_destroyed(kube, work):
    work.stack(secrets=KEY)
    work.apply()
    assert kube.leases() == []
    requests = kube.requests_of(work.elsewhere().apply)
    assert [each["verb"] for each in requests if is_for_record(each)] == ["list"]
    assert writes(requests) == []
    last = kube.requests_of(work.destroy)[-1]
    assert (last["verb"], is_for_record(last)) == ("delete", True)
    assert (kube.census(), kube.records(), kube.leases()) == ({}, [], [])


@pytest.mark.parametrize("status", [404, 503])
def test_a_type_that_fails_or_is_not_served_stops_no_stack_that_does_not_use_it(
    kube, work, proxy, status
):
    proxy.rule = lambda request: Reply(status) if ".kubevirt.io/" in request.path else None
    work.stack(secrets=KEY)
    work.apply()
    assert 1 <= proxy.count("GET", "/datavolumes") <= 3
    proxy.requests.clear()
    work.elsewhere().run("plan", work.file, "--check")
    assert kube.census() == {"secrets": ["key"]}
    assert not any("kubevirt.io" in request.path for request in proxy.requests)


def test_a_reader_sees_the_same_plan_and_writes_no_record(kube, work):
    work.stack(secrets=KEY, manifests={"notes": NOTES})
    work.apply()
    before = kube.records()
    kube.allow_nobody("get", "list")
    reader = work.elsewhere()
    reader.settings = work.settings | {"context": "nobody"}
    reader.stack(secrets=KEY)
    assert reader.plan() == {"manifests.notes": "delete"}
    assert "cannot write the stack's record" in reader.refused()
    assert kube.records() == before and kube.get("configmaps", "notes")


@pytest.mark.parametrize("allowed", ["leases", "secrets"])
def test_a_user_who_may_not_store_secrets_and_leases_needs_a_named_database(kube, work, allowed):
    kube.allow_nobody(*WRITER, resources=["configmaps", allowed])
    work.settings["context"] = "nobody"
    work.stack(manifests={"a": NOTES, "b": NOTES})
    assert "lets this user store no record" in work.refused()
    assert (kube.items("configmaps"), kube.records()) == ([], [])
    shared = ("--db", f"sqlite:///{work.folder}/shared.db")
    work.apply(*shared)

    runner = work.elsewhere()
    runner.stack(manifests={"a": NOTES})
    assert runner.apply(*shared) == {"manifests.b": "delete"}
    assert (kube.census()["configmaps"], kube.records()) == (["a"], [])


def test_an_edited_record_alone_causes_no_write_outside_the_home(kube, away, work):
    theirs = away.create("secrets", "Secret", "theirs", stringData={"a": "b"})
    work.stack(secrets=KEY)
    work.apply()
    content = kube.record()
    claim = {"address": "secrets.far", "kind": "secrets", "id": uid(theirs)}
    content["objects"]["kubevirt"].append(claim | {"place": away.namespace})
    kube.rewrite_record(content)

    work.stack(secrets=KEY | {"far": {"namespace": away.namespace}})
    assert f"set `adopt: {uid(theirs)}`" in work.refused("--allow-data-loss")
    work.stack(secrets=KEY)
    assert work.apply("--allow-data-loss") == {"secrets.far": "forget"}
    assert away.get("secrets", "theirs") == theirs


@pytest.mark.parametrize(
    ("damage", "words"),
    [({"stack": "other"}, "it is of stack 'other'"), ({"version": 2}, "from a newer trueup")],
)
def test_a_record_that_cannot_be_used_is_named(kube, work, damage, words):
    work.stack(secrets=KEY)
    work.apply()
    kube.rewrite_record(kube.record() | damage)
    message = work.refused()
    assert words in message and f"the Secret '{kube.records()[0]['metadata']['name']}'" in message


def test_a_stack_that_a_server_manages_is_refused_naming_the_server(kube, work):
    work.stack(secrets=KEY)
    work.apply()
    kube.rewrite_record(kube.record() | {"server": {"id": "1", "name": "the server on ops1"}})
    work.stack(secrets=KEY | {"more": {}})
    for command in ("apply", "destroy"):
        assert "is managed by the server on ops1" in work.elsewhere().refused(command=command)
    assert kube.census() == {"secrets": ["key"]}


def test_a_home_that_does_not_exist_is_an_error_even_if_no_entry_is_in_it(kube, work):
    work.settings["namespace"] = "no-such-home"
    work.stack(secrets={"key": {"namespace": kube.namespace}})
    assert "has no namespace 'no-such-home'" in work.refused()
    assert kube.census() == {}


def test_a_stack_of_the_first_release_goes_on_from_any_folder(kube, work, first_release):
    work.stack(secrets={"key": {"data": {"a": "1", "b": "2"}}}, manifests={"notes": NOTES})
    EarlierWorkspace(work, first_release).apply()
    before = uid(kube.get("secrets", "key"))
    assert work.apply() == {}
    runner = work.elsewhere()
    runner.stack(secrets={"key": {"data": {"a": "1"}}})
    runner.apply()
    secret = kube.get("secrets", "key")
    assert (uid(secret), [*secret["data"]]) == (before, ["a"])
    assert kube.census() == {"secrets": ["key"]}


def test_a_stack_makes_and_deletes_its_own_home(kube, work):
    work.settings["namespace"] = kube.namespace = f"{kube.namespace}-own"
    home = manifest("Namespace") | {"name": kube.namespace}
    work.stack(manifests={"home": home}, secrets=KEY)
    work.apply()
    recorded = {each["address"] for each in kube.record()["objects"]["kubevirt"]}
    assert recorded == {"manifests.home", "secrets.key"}
    assert work.elsewhere().run("plan", work.file, "--check").err == ""
    work.elsewhere().destroy()
    assert kube.call("GET", f"/api/v1/namespaces/{kube.namespace}") is None


def test_export_and_look_ups_pass_over_records(kube, work):
    work.stack(secrets=KEY)
    work.apply()
    name = kube.records()[0]["metadata"]["name"]
    done = work.run("export", "kubevirt", "--namespace", kube.namespace, "--stack", "test")
    assert "key" in done.out and name not in done.out + done.err
    work.stack(secrets=KEY | {"record": {"existing": name}})
    assert "is not in this stack or in" in work.refused(status=2)
